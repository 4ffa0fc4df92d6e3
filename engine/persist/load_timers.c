/* loader.h: the delayed events, and those that `on` systems have yet to handle. */
#include "persist/loader.h"

#include <math.h>

static bool is_sound(const loader *loader, const saved_timer *saved, bool is_waiting) {
    const moment at = saved->at;
    /* The next tick's events may have been delivered, if it failed as it began. */
    const bool is_put_aside = at.tick == LAST_MOMENT_TICK;
    const bool is_timely =
        is_waiting ? at.tick > loader->tick : at.tick <= loader->tick + 1 || is_put_aside;
    return at.tick <= LAST_MOMENT_TICK && at.part >= 1 && at.part <= TICK_PARTS &&
           (is_waiting ? saved->rank : saved->rank & ~DELAYED_RANK) < LAST_MOMENT_TICK && is_timely;
}

static const saved_heap *saved_as(const loader *loader, const timer_heap *heap) {
    const saved_heap *saved = loader->heaps;
    while (saved && saved->now != heap) saved = saved->next;
    return saved;
}

/* Says where a section's events go. `now` stays NULL if they are dropped. */
static void find_heaps(loader *loader, saved_heap *saved, const char *owner) {
    schema *event = saved->schema->now;
    if (!event || (event->transient && !loader->source.whole)) return;
    if (!*owner) {
        event_queue *queue = events_queue(&loader->world->structure, event);
        if (loader_check(loader, queue != NULL) && queue) saved->now = &queue->waiting;
        return;
    }
    struct system *system = systems_get(loader->world, owner);
    reader *consumer = system ? (reader *)run_reader(&system->run, event) : NULL;
    inbox *inbox = consumer ? &consumer->inbox : system ? &system->inbox : NULL;
    if (!inbox || inbox->due.schema != event) return;
    saved->now = &inbox->due;
    saved->held = &inbox->held;
    saved->is_consumers = consumer != NULL;
}

static bool is_held(const saved_heap *saved, const saved_timer *timer) {
    return saved->held &&
           (saved->is_consumers ? timer->rank >= DELAYED_RANK : timer->at.tick == LAST_MOMENT_TICK);
}

static void reserve(loader *loader, timer_heap *heap, size_t count) {
    memory *memory = &loader->store->memory;
    const size_t more = count > heap->timers.count ? count - heap->timers.count : 0;
    loader_has_room(loader, timer_heap_reserve(memory, heap, more, false) &&
                                VECTOR_RESERVE(memory, &heap->unresolved, count));
}

void read_timers(loader *loader) {
    const saved_schema *schema = take_schema(loader, KIND_EVENT);
    const char *owner = take_system_name(loader);
    const size_t count = take_count(loader);
    const saved_timer *timers = take_array(loader, count, sizeof *timers);
    const uint8_t **columns = schema ? take_columns(loader, schema, count) : NULL;
    loader_expect(loader, loader->dt > 0 && loader->dt < INFINITY, "its dt is out of range");
    for (size_t i = 0; !loader->failed && i < count; i++)
        loader_expect(loader, is_sound(loader, &timers[i], !*owner), "a moment is out of range");
    if (loader->failed || !schema) return;
    const load_listener *listener = loader->source.listener;
    if (listener && *owner)
        listener->system(listener->user, owner, "unhandled events of", schema->name, count);
    saved_heap found = {.schema = schema,
                        .timers = timers,
                        .columns = columns,
                        .count = count,
                        .next = loader->heaps};
    find_heaps(loader, &found, owner);
    if (!found.now && *owner && count)
        loader_note(loader, "dropped: the events of \"%s\" that system \"%s\" had yet to handle",
                    schema->name, owner);
    if (!found.now || !loader_expect(loader, !saved_as(loader, found.now), "it is there twice"))
        return;
    saved_heap *saved = loader_alloc(loader, 1, sizeof *saved);
    if (!saved) return;
    *saved = found;
    loader->heaps = saved;
    size_t held = 0;
    for (size_t i = 0; saved->held && i < count; i++) held += is_held(saved, &timers[i]);
    reserve(loader, saved->now, count - held);
    /* A consumer must have room to hold what is due. */
    if (saved->held) reserve(loader, saved->held, saved->is_consumers ? count : held);
}

void reserve_inboxes(loader *loader) {
    VECTOR_EACH (system, &loader->world->systems.all) {
        timer_heap *due = &(*system)->inbox.due;
        const saved_schema *saved = due->schema ? loader_saved_as(loader, due->schema) : NULL;
        if (saved) reserve(loader, due, saved->count - saved->fresh);
    }
}

/* Under another dt, an event keeps the time that it has left. */
static moment convert_moment(const loader *loader, moment at) {
    const moment now = moment_of_tick(loader->tick);
    const double dt = loader->world->options.dt;
    if (dt == loader->dt) return at;
    const moment converted = moment_after(now, moment_ticks_between(now, at) * loader->dt, dt);
    return converted.tick > now.tick ? converted : (moment){now.tick + 1, 1};
}

static void place_heap(const loader *loader, const saved_heap *saved) {
    timekeeper *keeper = &loader->world->structure.time;
    const bool unresolved = loader->spawns > 0;
    for (size_t i = 0; i < saved->count; i++) {
        const saved_timer *next = &saved->timers[i];
        const timer placed = {.at = saved->held ? next->at : convert_moment(loader, next->at),
                              .sender = (next->rank & ~DELAYED_RANK) + 1,
                              .is_delayed = !saved->held || saved->is_consumers ||
                                            next->rank >= DELAYED_RANK};
        uint8_t *record =
            timer_heap_push(is_held(saved, next) ? saved->held : saved->now, &placed, unresolved);
        if (saved->held) convert_records(loader, saved->schema, saved->columns, i, record, 1);
        if (placed.sender > keeper->last_sender) keeper->last_sender = placed.sender;
    }
    if (saved->count && !saved->held)
        convert_records(loader, saved->schema, saved->columns, 0, saved->now->records.items,
                        saved->count);
}

void place_timers(loader *loader) {
    structure *structure = &loader->world->structure;
    timekeeper *keeper = &structure->time;
    keeper->tick = loader->tick;
    keeper->next_due = keeper->last_sender = 0;
    keeper->is_used |= loader->heaps != NULL;
    VECTOR_EACH (queue, &structure->queues) {
        cancels_clear(&loader->store->memory, &(*queue)->cancels);
        for (size_t i = 0; i < events_heap_count(*queue); i++)
            timer_heap_clear(events_heap(*queue, i));
        VECTOR_EACH (inbox, &(*queue)->inboxes)
            if (!saved_as(loader, &(*inbox)->due)) inbox_take_fresh(structure, &(*inbox)->due);
    }
    for (const saved_heap *saved = loader->heaps; saved; saved = saved->next)
        place_heap(loader, saved);
    keeper->settled = keeper->last_sender;
}
