#include "exec/observers.h"

#include "exec/batch.h"
#include "exec/beside/tasks.h"
#include "exec/failure.h"
#include "exec/runs.h"
#include "exec/sync.h"

#include <string.h>

const sighting *observers_next(context *context, struct system *observer) {
    const store *store = &context->structure->store;
    sightings *sightings = &observer->sightings;
    while (sightings->told < sightings->log.count && run_failed_row(&observer->run) == NO_FAILURE) {
        const uint32_t row = (uint32_t)sightings->told++;
        const sighting *next = &sightings->log.items[row];
        place place = {0};
        if (next->kept == SIGHTING_ENTER) {
            if (!sightings_admit(store, sightings, next->entity)) continue;
            place = store_locate(store, next->entity);
        }
        batch_enter(context, (span){place.chunk, place.row, 1, row});
        context->batch.count = 1;
        context->batch.entities = &next->entity;
        return next;
    }
    return NULL;
}

static void call_exit(context *context, const struct system *observer, const sighting *exit) {
    const bound_list *columns = &observer->run.binding.columns;
    for (uint32_t i = 0; i < columns->count; i++) {
        const bound *b = &columns->items[i];
        uint8_t *record = sighting_record(&observer->sightings, exit, b->schema);
        context->columns.items[i] = record && b->field ? record + b->field->offset : record;
    }
    batch_invoke(context, observer->body.exit);
}

void observers_call(context *context, struct system *observer) {
    for (const sighting *next; (next = observers_next(context, observer));) {
        if (next->kept == SIGHTING_ENTER && observer->body.enter)
            batch_call(context, observer, context->slice, observer->body.enter);
        else if (next->kept != SIGHTING_ENTER && observer->body.exit)
            call_exit(context, observer, next);
    }
}

/* After a failure, the sightings that were not reached stay for the next sync point. */
static void tell(neap_world *world, struct system *observer, uint64_t tick) {
    sightings *sightings = &observer->sightings;
    runs_whole(world, observer, tick);
    /* At once, so that no request waits between ticks. */
    if (world->beside) tasks_admit(world);
    world->manual_runs++;
    sightings->log.count -= sightings->told;
    memmove(sightings->log.items, sightings->log.items + sightings->told,
            sightings->log.count * sizeof(sighting));
    sightings->told = 0;
    if (!sightings->log.count) sightings->kept.count = 0;
}

void observers_run(neap_world *world, uint64_t tick) {
    VECTOR_EACH (observer, &world->observers) {
        if (!(*observer)->enabled)
            sightings_drop_entries(&(*observer)->sightings);
        else if ((*observer)->sightings.log.count && world->halted_at == NO_FAILURE)
            tell(world, *observer, tick);
    }
}

void observers_tell_unheard(neap_world *world, struct system *observer) {
    sightings *sightings = &observer->sightings;
    for (size_t left = SIZE_MAX; sightings->log.count && sightings->log.count < left;) {
        left = sightings->log.count;
        tell(world, observer, world->tick);
        sync_discard(world);
    }
    sightings->log.count = sightings->kept.count = 0;
}

bool observers_finish(neap_world *world, struct system *observer) {
    guard_enter(world);
    /* Its outbox is about to be used again. */
    sync_land(world);
    if (!sightings_leave_all(&world->structure, &observer->sightings))
        failure_halt(world, &world_store(world)->error);
    /* One finalizer that fails must not cost the others their turn. */
    for (size_t left = SIZE_MAX;
         observer->sightings.log.count && observer->sightings.log.count < left;) {
        left = observer->sightings.log.count;
        tell(world, observer, world->tick);
        if (observer->sightings.log.count) sync_land(world);
    }
    guard_leave(world);
    return failure_take(world);
}
