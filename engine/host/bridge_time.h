/* The bridge for delayed events and `on` systems; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* In a run or between ticks. */
bool neap_bridge_emit_after(neap_bridge *bridge, int32_t bundle, const double *numbers,
                            double seconds);
bool neap_bridge_cancel_events(neap_bridge *bridge, int32_t bundle, const double *numbers);

/* Has the counts of delayed events leave out all that have been cancelled, if no tick is under way.
 */
void neap_bridge_sweep_timers(neap_bridge *bridge);

/* How many events of a type are delayed. If any are, it gives the seconds until the first. */
double neap_bridge_waiting(neap_bridge *bridge, int32_t schema, double *seconds);

/* Copies out the event that the running `on` system is called for. */
void neap_bridge_handled_event(neap_bridge *bridge, double *numbers);

#pragma GCC visibility pop
