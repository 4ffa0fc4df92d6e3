/* The bridge for recording and replaying; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* How many numbers the world's own random stream has given. */
double neap_bridge_draws(neap_bridge *bridge);
void neap_bridge_set_draws(neap_bridge *bridge, double draws);

/* These concern the tasks with no `ticks`. A landing is two numbers: a tick, and a handle. The
 * first two hold until neap_bridge_end_landings: each landing is noted; or only those given happen.
 * The last returns how many numbers were noted, which are good until the next step. */
void neap_bridge_note_landings(neap_bridge *bridge);
bool neap_bridge_give_landings(neap_bridge *bridge, const double *numbers, uint32_t count);
double neap_bridge_end_landings(neap_bridge *bridge, const double **numbers);

#pragma GCC visibility pop
