/* The bridge for extending another's data, and for purging what a pack has left. See bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* See persist/reshape.h. NULL or false with the error set. */
neap_snapshot *neap_bridge_reshape_begin(neap_bridge *bridge, int32_t schema);
bool neap_bridge_reshape(neap_bridge *bridge, int32_t schema, const neap_data_def *def);
bool neap_bridge_reshape_finish(neap_bridge *bridge, const neap_snapshot *state);

/* As world_overdraw. */
bool neap_bridge_overdraw(neap_bridge *bridge, bool allows);

const char *neap_bridge_schema_name(neap_bridge *bridge, int32_t schema);

/* Whether any key of a system's definition, or any list of its kernel, names a schema. */
bool neap_bridge_system_uses(neap_bridge *bridge, const char *name, int32_t schema);

/* As purge_named. Gives how many entities were despawned, or -1 with the error set. */
double neap_bridge_purge_named(neap_bridge *bridge, const char *names);

#pragma GCC visibility pop
