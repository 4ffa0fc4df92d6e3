#include "host/bridge_check.h"

#include "async/async.h"
#include "persist/file.h"
#include "persist/hash.h"

#include <stdio.h>

static void note_run(neap_world *world, const struct system *system) {
    neap_probe *probe = world->debug.user;
    if (probe->count == probe->capacity) return;
    neap_probed_run *run = &probe->runs[probe->count++];
    snprintf(run->system, sizeof run->system, "%s", system->declaration.name);
    probe->failed |= !hash_world(world, run->hash) ||
                     (probe->count == probe->save_after && !file_save(world, probe->path));
}

void neap_bridge_probe(neap_bridge *bridge, neap_probe *probe) {
    bridge->world->debug.after_run = probe ? note_run : NULL;
    bridge->world->debug.user = probe;
}

void neap_bridge_interpret(neap_bridge *bridge) {
    bridge->world->debug.interprets = true;
}

/* A kernel that has never been timed is taken to be heavy. */
void neap_bridge_share_all(neap_bridge *bridge) {
    VECTOR_EACH (system, &bridge->world->systems.all) (*system)->stats.row_cost = -1;
}

const char *neap_bridge_untimed_task(neap_bridge *bridge) {
    if (!async_of(bridge->world)) return NULL;
    VECTOR_EACH (pending, &async_of(bridge->world)->tasks.pending)
        if (!pending->due && !task_job_is_dropped(pending->request_job))
            return pending->request_job->target.task->sign.name;
    return NULL;
}
