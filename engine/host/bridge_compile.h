/* The bridge for compiled bodies: what lua/neap/compile calls. See bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* Whether neap_bridge_system could declare this. It declares nothing. */
bool neap_bridge_compiled_try(neap_bridge *bridge, const neap_system_def *def, bool once,
                              bool observes);

/* Loads and registers a library, which must hold the pack of this name. */
bool neap_bridge_compiled_load(neap_bridge *bridge, const char *path, const char *pack);

/* Gives a Lua system or observer the first kernel of a pack as its body. Each run reads the
 * kernel's params from `captures`, which must outlast the system, after a call of the dispatcher if
 * `changing`. That call can have the body run as Lua, in states that find their modules by these
 * paths. */
bool neap_bridge_compiled_swap(neap_bridge *bridge, const char *system, const char *pack,
                               const double **captures, bool changing, bool prints,
                               const char *path, const char *cpath);

/* How many rows a system matches now; 0 if it is off. */
uint32_t neap_bridge_system_rows(neap_bridge *bridge, const char *name);

int32_t neap_bridge_index_carried(neap_bridge *bridge, int32_t index); /* how many fields */
bool neap_bridge_index_is_sorted(neap_bridge *bridge, int32_t index);

/* What is said of another run's placeholder. */
void neap_bridge_foreign_placeholder(neap_error *error);

#pragma GCC visibility pop
