/* The bridge, for Lua states on other threads; see bridge.h and worker_lua.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* Blob 0 describes the world's schemas. System n has blob 2n for its code, and 2n + 1 for its
 * upvalues. */
enum {
    NEAP_BLOB_CATALOGUE = 0
};

/* As neap_bridge_system. The dispatcher is called on the stepping thread before each run. */
bool neap_bridge_parallel_system(neap_bridge *bridge, neap_system_def *def, int32_t number,
                                 bool has_upvalues, bool patch, const char *path,
                                 const char *cpath);

/* Makes a main-thread system parallel. The dispatcher is asked to refresh it before each run, and
 * the run is on the main thread if that says false. */
bool neap_bridge_parallel_swap(neap_bridge *bridge, const char *name, const char *path,
                               const char *cpath);

/* Setting NULL removes a blob, whose version is then 0. */
bool neap_bridge_set_blob(neap_bridge *bridge, uint32_t blob, const char *text, size_t size);
const char *neap_bridge_blob(neap_bridge *bridge, uint32_t blob, size_t *size);
double neap_bridge_blob_version(neap_bridge *bridge, uint32_t blob);

/* Keeps the first reason that any Lua state gives for not JIT-compiling the running system. */
void neap_bridge_set_jit_note(neap_bridge *bridge, const char *text);
const char *neap_bridge_jit_note(neap_bridge *bridge, const char *system);

#pragma GCC visibility pop
