#include "tick/observers.h"

#include "tick/failure.h"
#include "tick/runs.h"
#include "tick/sync.h"

#include <string.h>

/* Such an observer's runs are not counted, since the count goes into others' random numbers. */
static bool follows_transient(const struct system *observer) {
    const query *query = observer->observed.query;
    for (uint32_t i = 0; query->has_sparse && i < query_length(query); i++)
        if (query->terms[i] && query->terms[i]->transient) return true;
    return false;
}

/* After a failure, the notifications that were not reached stay for the next sync point. */
static void notify(neap_world *world, struct system *observer, uint64_t tick) {
    observer_queue *observed = &observer->observed;
    runs_whole(world, observer, tick);
    world->time.upheavals++;
    /* At once, so that no request waits between ticks. */
    if (world->addon) world->addon_hooks->observer_ran(world);
    world->time.manual_runs += !follows_transient(observer);
    observed->log.count -= observed->told;
    memmove(observed->log.items, observed->log.items + observed->told,
            observed->log.count * sizeof(notification));
    observed->told = 0;
    if (!observed->log.count) observed->kept.count = 0;
}

static void notify_with_changes(neap_world *world, struct system *observer, uint64_t tick) {
    store *store = world_store(world);
    if (!observers_log_changes(store, observer)) {
        failure_halt(&world->failures, &store->error);
    } else if (observer->observed.log.count) {
        notify(world, observer, tick);
        /* It is not told of its own writes. */
        selection_catch_up(store, &observer->rows);
    }
}

void observers_run(neap_world *world, uint64_t tick) {
    VECTOR_EACH (observer, &world->systems.observers) {
        if (!(*observer)->state.enabled)
            observer_queue_drop_entries(&(*observer)->observed);
        else if ((*observer)->def.change && !failure_has_halted(&world->failures))
            notify_with_changes(world, *observer, tick);
        else if ((*observer)->observed.log.count && !failure_has_halted(&world->failures))
            notify(world, *observer, tick);
    }
}

void observers_run_transient(neap_world *world, uint64_t tick) {
    VECTOR_EACH (each, &world->systems.observers) {
        struct system *observer = *each;
        bool is_ready =
            observer->state.enabled && observer->observed.log.count && follows_transient(observer);
        VECTOR_EACH (waiting, &world->sync_queue.systems) is_ready &= *waiting != observer;
        if (is_ready && !failure_has_halted(&world->failures)) notify(world, observer, tick);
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
