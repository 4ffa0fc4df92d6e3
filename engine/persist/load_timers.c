/* loader.h: the delayed events, and those that `on` systems have yet to handle. */
#include "persist/loader.h"

#include <math.h>

static bool is_sound(const loader *loader, const saved_timer *saved, bool is_waiting) {
    const moment at = saved->at;
    /* The next tick's events may have been delivered, if it failed as it began. */
    const bool is_held = at.tick == LAST_MOMENT_TICK;
    const bool is_timely =
        is_waiting ? at.tick > loader->tick : at.tick <= loader->tick + 1 || is_held;
    return at.tick <= LAST_MOMENT_TICK && at.part >= 1 && at.part <= TICK_PARTS &&
           (is_waiting ? saved->rank : saved->rank & ~DELAYED_RANK) < LAST_MOMENT_TICK && is_timely;
}

static const saved_heap *saved_as(const loader *loader, const timer_heap *heap) {
    const saved_heap *saved = loader->heaps;
    while (saved && saved->now != heap) saved = saved->next;
    return saved;
}

/* NULL if the events are dropped. */
static timer_heap *find_heap(loader *loader, const saved_schema *saved, const char *owner) {
    if (!saved->now || (saved->now->transient && !loader->source.whole)) return NULL;
    if (*owner) {
        struct system *system = map_get(&loader->world->systems.names.full, owner, strlen(owner));
        return system && system->inbox.schema == saved->now ? &system->inbox : NULL;
    }
    event_queue *queue = events_queue(&loader->world->structure, saved->now);
    return loader_check(loader, queue != NULL) && queue ? &queue->waiting : NULL;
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
    timer_heap *heap = find_heap(loader, schema, owner);
    if (!heap && *owner && count)
        loader_note(loader, "dropped: the events of \"%s\" that system \"%s\" had yet to handle",
                    schema->name, owner);
    if (!heap || !loader_expect(loader, !saved_as(loader, heap), "it is there twice")) return;
    saved_heap *saved = loader_alloc(loader, 1, sizeof *saved);
    if (!saved) return;
    *saved = (saved_heap){heap, schema, timers, columns, count, loader->heaps};
    loader->heaps = saved;
    reserve(loader, heap, count);
}

void reserve_inboxes(loader *loader) {
    VECTOR_EACH (system, &loader->world->systems.all) {
        timer_heap *inbox = &(*system)->inbox;
        const saved_schema *saved = inbox->schema ? loader_saved_as(loader, inbox->schema) : NULL;
        if (saved) reserve(loader, inbox, saved->count - saved->fresh);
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
    for (const saved_timer *next = saved->timers; next < saved->timers + saved->count; next++) {
        const moment at = saved->now->owner ? next->at : convert_moment(loader, next->at);
        const timer placed = {.at = at,
                              .sender = (next->rank & ~DELAYED_RANK) + 1,
                              .is_delayed = next->rank >= DELAYED_RANK};
        timer_heap_push(saved->now, placed, unresolved);
        saved->now->held += saved->now->owner && timer_is_held(&placed);
        if (placed.sender > keeper->last_sender) keeper->last_sender = placed.sender;
    }
    if (saved->count)
        convert_records(loader, saved->schema, saved->columns, 0, saved->now->records.items,
                        saved->count);
}

void place_timers(loader *loader) {
    structure *structure = &loader->world->structure;
    timekeeper *keeper = &structure->time;
    keeper->tick = loader->tick;
    keeper->next_due = keeper->last_sender = 0;
    keeper->is_used |= loader->heaps != NULL;
    VECTOR_EACH (queue, &structure->queues)
        for (size_t i = 0; i < events_heap_count(*queue); i++) {
            timer_heap *heap = events_heap(*queue, i);
            const saved_heap *saved = saved_as(loader, heap);
            timer_heap_clear(heap);
            if (saved)
                place_heap(loader, saved);
            else if (heap->owner)
                inbox_take_fresh(structure, heap);
        }
    keeper->settled = keeper->last_sender;
}
