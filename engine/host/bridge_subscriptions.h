/* The bridge for a host that follows a world and leaves it as it is; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

void neap_bridge_forget_events(neap_bridge *bridge);

/* False, with the error set, if some of the events of the last step or tick were not kept. */
bool neap_bridge_check_shown(neap_bridge *bridge, int32_t event, bool of_tick);

/* Gives the numbers of one of the events of the last step or tick, from 0. False past the last. */
bool neap_bridge_shown_event(neap_bridge *bridge, int32_t event, bool of_tick, double index,
                             double *numbers);

void neap_bridge_read_resource(neap_bridge *bridge, int32_t resource, double *numbers);

/* A number that rises whenever a component may have been written, or any row has come or gone. It
 * is good from the first call on. */
double neap_bridge_component_version(neap_bridge *bridge, int32_t component);

#pragma GCC visibility pop
