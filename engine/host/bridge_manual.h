/* The bridge, for the results of manual runs; see bridge.h. All but the first are for just after
 * the run, and take the name of a system that had a part in it. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* On a named thread: keeps the running system's packed result for the main Lua state. */
bool neap_bridge_set_manual_result(neap_bridge *bridge, const char *text, size_t size);

/* NULL if it has none. */
const char *neap_bridge_manual_result(neap_bridge *bridge, const char *system, size_t *size);

bool neap_bridge_has_spawned(neap_bridge *bridge, const char *system);

/* The id for one of its placeholders. Any other number is returned as it is. */
double neap_bridge_real_id(neap_bridge *bridge, const char *system, double number);

#pragma GCC visibility pop
