#include "host/bridge_check.h"

#include "exec/beside/beside.h"
#include "persist/file.h"
#include "persist/hash.h"

#include <stdio.h>

static void note_run(neap_world *world, const struct system *system) {
    neap_probe *probe = world->probe_user;
    if (probe->count == probe->capacity) return;
    neap_probed_run *run = &probe->runs[probe->count++];
    snprintf(run->system, sizeof run->system, "%s", system->declaration.name);
    probe->failed |= !hash_world(world, run->hash) ||
                     (probe->count == probe->save_after && !file_save(world, probe->path));
}

void neap_bridge_probe(neap_bridge *bridge, neap_probe *probe) {
    bridge->world->probe = probe ? note_run : NULL;
    bridge->world->probe_user = probe;
}

void neap_bridge_interpret(neap_bridge *bridge) {
    bridge->world->interprets = true;
}

/* A kernel that has never been timed is taken to be heavy. */
void neap_bridge_share_all(neap_bridge *bridge) {
    VECTOR_EACH (system, &bridge->world->systems) (*system)->row_cost = -1;
}

const char *neap_bridge_untimed_task(neap_bridge *bridge) {
    if (!bridge->world->beside) return NULL;
    VECTOR_EACH (booking, &bridge->world->beside->tasks.bookings)
        if (!booking->due && !chore_is_dropped(booking->chore))
            return booking->chore->target.task->sign.name;
    return NULL;
}
