#include "host/bridge_check.h"

#include "async/async.h"
#include "persist/file.h"
#include "persist/hash.h"
#include "tools/bounds_check.h"

#include <stdio.h>

static void note_run(neap_world *world, const struct system *system) {
    neap_hash_log *log = world->debug.user;
    if (log->count == log->capacity) return;
    neap_logged_run *run = &log->runs[log->count++];
    snprintf(run->system, sizeof run->system, "%s", system->declaration.name);
    log->failed |= !hash_world(world, run->hash) ||
                   (log->count == log->save_after && !file_save(world, log->path));
}

void neap_bridge_log_hashes(neap_bridge *bridge, neap_hash_log *log) {
    bridge->world->debug.after_run = log ? note_run : NULL;
    bridge->world->debug.user = log;
}

void neap_bridge_interpret(neap_bridge *bridge) {
    bridge->world->debug.interprets = true;
}

/* A kernel that has never been timed is taken to be heavy. */
void neap_bridge_force_parallel(neap_bridge *bridge) {
    VECTOR_EACH (system, &bridge->world->systems.all) (*system)->stats.row_cost = -1;
}

const char *neap_bridge_untimed_task(neap_bridge *bridge) {
    if (!async_of(bridge->world)) return NULL;
    VECTOR_EACH (pending, &async_of(bridge->world)->tasks.pending)
        if (!pending->due && !task_job_is_cancelled(pending->job))
            return pending->job->target.task->signature.name;
    return NULL;
}

bool neap_bridge_has_native_packs(neap_bridge *bridge) {
    VECTOR_EACH (pack, &bridge->world->registry.packs)
        if (!(*pack)->standard) return true;
    return false;
}

void neap_bridge_check_bounds(neap_bridge *bridge, bool at_end) {
    bounds_check_start(bridge->world, at_end);
}

bool neap_bridge_stray(neap_stray *stray) {
    const stray_access *found = bounds_check_stray();
    if (found)
        *stray = (neap_stray){found->system,       found->kernel,        found->array,
                              (double)found->tick, (double)found->index, (double)found->length,
                              found->is_count};
    return found != NULL;
}
