/* The bridge for grids; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* The list of the fields' present arrays. The list lasts as long as the world. */
void **neap_bridge_grid_arrays(neap_bridge *bridge, int32_t schema);

#pragma GCC visibility pop
