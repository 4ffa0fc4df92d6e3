#include "tick/observers.h"

#include "tick/failure.h"
#include "tick/runs.h"
#include "tick/sync.h"

#include <string.h>

/* After a failure, the notifications that were not reached stay for the next sync point. */
static void notify(neap_world *world, struct system *observer, uint64_t tick) {
    observer_queue *observed = &observer->observed;
    runs_whole(world, observer, tick);
    /* At once, so that no request waits between ticks. */
    if (world->addon) world->addon_hooks->observer_ran(world);
    world->time.manual_runs++;
    observed->log.count -= observed->told;
    memmove(observed->log.items, observed->log.items + observed->told,
            observed->log.count * sizeof(notification));
    observed->told = 0;
    if (!observed->log.count) observed->kept.count = 0;
}

void observers_run(neap_world *world, uint64_t tick) {
    VECTOR_EACH (observer, &world->systems.observers) {
        if (!(*observer)->state.enabled)
            observer_queue_drop_entries(&(*observer)->observed);
        else if ((*observer)->observed.log.count && !failure_has_halted(&world->failures))
            notify(world, *observer, tick);
    }
}

void observers_drain(neap_world *world, struct system *observer) {
    observer_queue *observed = &observer->observed;
    for (size_t left = SIZE_MAX; observed->log.count && observed->log.count < left;) {
        left = observed->log.count;
        notify(world, observer, world->time.tick);
        sync_discard(world);
    }
    observed->log.count = observed->kept.count = 0;
}

bool observers_finish(neap_world *world, struct system *observer) {
    world_enter(world);
    /* Its command queue is about to be used again. */
    sync_land(world);
    if (!observer_queue_leave_all(&world->structure, &observer->observed))
        failure_halt(&world->failures, &world_store(world)->error);
    /* One finalizer that fails must not cost the others their turn. */
    for (size_t left = SIZE_MAX;
         observer->observed.log.count && observer->observed.log.count < left;) {
        left = observer->observed.log.count;
        notify(world, observer, world->time.tick);
        if (observer->observed.log.count) sync_land(world);
    }
    world_leave(world);
    return failure_take(&world->failures, &world_store(world)->error);
}
