/* The bridge for the ways in which `neap check` runs a script again; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

typedef struct neap_logged_run {
    char system[256];
    char hash[33];
} neap_logged_run;

typedef struct neap_hash_log {
    neap_logged_run *runs;
    uint32_t count, capacity;
    uint32_t save_after; /* the number of a run, from 1; or 0 */
    const char *path;
    bool failed;
} neap_hash_log;

/* Until it is called with NULL, systems run one at a time in the listed order, and the log gets
 * the world's hash after each. */
void neap_bridge_log_hashes(neap_bridge *bridge, neap_hash_log *log);

/* Has the Lua states of the world's threads start with the JIT off. */
void neap_bridge_interpret(neap_bridge *bridge);

/* Has the next run of each kernel cut up and shared among the threads, however small it is. */
void neap_bridge_force_parallel(neap_bridge *bridge);

/* The name of a task that has a request with no landing tick, or NULL. */
const char *neap_bridge_untimed_task(neap_bridge *bridge);

/* Whether the world has kernels other than the standard ones. */
bool neap_bridge_has_native_packs(neap_bridge *bridge);

/* See tools/bounds_check.h. */
typedef struct neap_stray {
    const char *system, *kernel, *array;
    double tick, index, length;
    bool is_count;
} neap_stray;

void neap_bridge_check_bounds(neap_bridge *bridge, bool at_end);
bool neap_bridge_stray(neap_stray *stray);

#pragma GCC visibility pop
