/* The bridge for grids; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* The list of the fields' present arrays. The list lasts as long as the world. */
void **neap_bridge_grid_arrays(neap_bridge *bridge, int32_t schema);

/* Lets the run's own loop write to a field, which is this one of its cursor's columns. */
bool neap_bridge_claim(neap_bridge *bridge, int32_t schema, int32_t field, int32_t column);

/* `ends` has three numbers for each end of the segment. */
bool neap_bridge_raycast(neap_bridge *bridge, int32_t schema, int32_t field, const double *ends,
                         neap_hit *hit);

#pragma GCC visibility pop
