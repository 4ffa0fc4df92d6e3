#include "structure/timers.h"

#include "structure/placeholders.h"
#include "structure/structure.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEPT_TIMERS = 1024, /* an empty heap keeps this much room */
    FEW_EVENTS = 8
};

/* ---- Sending ---- */

/* A listener's unread events are no part of the world's state, so it has no copies either. */
static inline bool takes_copies(const reader *reader) {
    return reader->is_gated && reader->enabled && !reader->passive;
}

static __attribute__((noinline)) bool reserve_copies(memory *memory, const event_queue *queue,
                                                     size_t count, bool unresolved) {
    VECTOR_EACH (reader, &queue->readers) {
        inbox *inbox = &(*reader)->inbox;
        if (takes_copies(*reader) &&
            !(timer_heap_reserve(memory, &inbox->due, count, unresolved) &&
              timer_heap_reserve(memory, &inbox->held, inbox->due.timers.count + count, true)))
            return false;
    }
    return true;
}

static inline bool reserve_delivery(structure *structure, event_queue *queue, size_t count,
                                    bool unresolved) {
    memory *memory = &structure->store.memory;
    VECTOR_EACH (inbox, &queue->inboxes)
        if (!timer_heap_reserve(memory, &(*inbox)->due, count, unresolved)) return false;
    return (!queue->readers.count || reserve_copies(memory, queue, count, unresolved)) &&
           VECTOR_RESERVE(memory, &queue->records, count * queue->schema->size);
}

/* Records are mostly a word or two, for which a call would cost more than the copy. */
static inline void copy_record(uint8_t *to, const uint8_t *from, size_t size) {
    if (size > 2 * sizeof(uint64_t)) {
        memcpy(to, from, size);
        return;
    }
    memcpy(to, from, sizeof(uint64_t));
    memcpy(to + size - sizeof(uint64_t), from + size - sizeof(uint64_t), sizeof(uint64_t));
}

/* Where the next event of a queue is put together. */
static inline uint8_t *next_record(const event_queue *queue) {
    return queue->records.items + queue->records.count;
}

/* Delivers the event at next_record. */
static inline __attribute__((always_inline)) void deliver(event_queue *queue, const timer *timer,
                                                          bool unresolved, bool is_queued) {
    VECTOR_EACH (inbox, &queue->inboxes)
        copy_record(timer_heap_push(&(*inbox)->due, timer, unresolved), next_record(queue),
                    queue->schema->size);
    for (size_t i = 0; i < queue->readers.count && timer->is_delayed; i++)
        if (takes_copies(queue->readers.items[i]))
            copy_record(timer_heap_push(&queue->readers.items[i]->inbox.due, timer, unresolved),
                        next_record(queue), queue->schema->size);
    if (is_queued || queue->readers.count || queue->end - queue->fresh < PASSIVE_EVENT_LIMIT)
        events_extend(queue, 1);
    else
        queue->lost.fresh++;
}

static inline bool is_due(const structure *structure, moment at) {
    return at.tick <= structure->time.tick;
}

/* There must be room. */
static inline __attribute__((always_inline)) void send(structure *structure, const bundle *bundle,
                                                       const uint8_t *values, const timer *timer,
                                                       bool unresolved, bool is_queued) {
    const schema *event = bundle->schemas[0];
    event_queue *queue = event->queue;
    const bool due = is_due(structure, timer->at);
    uint8_t *record =
        due ? next_record(queue) : timer_heap_push(&queue->waiting, timer, unresolved);
    copy_record(record, event->defaults, event->size);
    if (bundle->member_count) bundle_to_record(bundle, values, event, record);
    if (due)
        deliver(queue, timer, unresolved, is_queued);
    else if (timer->at.tick < structure->time.next_due)
        structure->time.next_due = timer->at.tick;
    structure->time.is_used |= !due;
}

static inline __attribute__((always_inline)) bool
reserve_at(structure *structure, schema *event, moment at, size_t count, bool unresolved) {
    event_queue *queue = event->queue ? event->queue : events_queue(structure, event);
    return queue &&
           (is_due(structure, at)
                ? reserve_delivery(structure, queue, count, unresolved)
                : timer_heap_reserve(&structure->store.memory, &queue->waiting, count, unresolved));
}

bool timers_send(structure *structure, const bundle *bundle, const uint8_t *values, moment at) {
    if (!reserve_at(structure, bundle->schemas[0], at, 1, false))
        return FAIL_MEMORY(&structure->store.error);
    const timer timer = {.at = at,
                         .sender = timers_next_sender(&structure->time),
                         .is_delayed = !is_due(structure, at)};
    send(structure, bundle, values, &timer, false, true);
    return true;
}

bool timers_cancel(structure *structure, const bundle *bundle, const uint8_t *values) {
    if (!cancels_check(bundle, &structure->store.error)) return false;
    event_queue *queue = events_queue(structure, bundle->schemas[0]);
    if (!queue || !cancels_reserve(&structure->store.memory, &queue->cancels, bundle, values))
        return FAIL_MEMORY(&structure->store.error);
    cancels_add(&queue->cancels, bundle, values, timers_next_sender(&structure->time), 0);
    return true;
}

static inline moment moment_of(const command *emit, const emitter *emitter) {
    return emit->entity ? moment_after(emitter->now, command_delay(emit), emitter->dt)
                        : emitter->now;
}

/* Makes room for all of a run's events, so that none is sent unless all can be. Each counts as
 * waiting or as due by its delay alone, unless that is near enough to be either. Counts its
 * cancels. */
static bool reserve_all(structure *structure, const command_queue *commands, const emitter *emitter,
                        bool unresolved, size_t *cancel_count) {
    const double ahead = (double)(int64_t)(structure->time.tick - emitter->now.tick + 2);
    const uint64_t round = ++structure->time.rounds;
    VECTOR_EACH (range, &commands->ranges)
        for (size_t at = range->events.begin; at < range->events.end; at++) {
            const command *emit = &range->buffer->events.commands.items[at];
            const bundle *bundle = structure->bundles.items[emit->bundle];
            schema *event = bundle->schemas[0];
            event_queue *queue = event->queue ? event->queue : events_queue(structure, event);
            if (!queue) return false;
            if (emit->kind == COMMAND_CANCEL) {
                if (!cancels_reserve(&structure->store.memory, &queue->cancels, bundle,
                                     range->buffer->events.values.items + emit->data))
                    return false;
                ++*cancel_count;
                continue;
            }
            if (queue->expected_in != round) queue->expected = queue->waiting.expected = 0;
            queue->expected_in = round;
            if (emit->entity && !timer_heap_reserve(&structure->store.memory, &queue->waiting,
                                                    ++queue->waiting.expected, unresolved))
                return false;
            if (command_delay(emit) <= ahead * emitter->dt &&
                !reserve_delivery(structure, queue, ++queue->expected, unresolved))
                return false;
        }
    return true;
}

static void add_cancels(structure *structure, const command_queue *commands, uint64_t sender) {
    uint32_t calls = 0;
    VECTOR_EACH (range, &commands->ranges)
        for (size_t at = range->events.begin; at < range->events.end; at++, calls++) {
            const stream *events = &range->buffer->events;
            const command *cancel = &events->commands.items[at];
            const bundle *bundle = structure->bundles.items[cancel->bundle];
            if (cancel->kind == COMMAND_CANCEL)
                cancels_add(&bundle->schemas[0]->queue->cancels, bundle,
                            events->values.items + cancel->data, sender, calls);
        }
}

/* Whether an event is cancelled before it is sent. This can't wait, as its placeholders will become
 * ids, and those of the cancel won't. It is put together in the room that was made for it. */
static bool is_taken_back(const bundle *bundle, const uint8_t *values, const timer *timer) {
    const schema *event = bundle->schemas[0];
    if (!timer->is_delayed || !event->queue->cancels.patterns.count) return false;
    const timer_heap *waiting = &event->queue->waiting;
    const size_t at = waiting->timers.count;
    uint8_t *record = timer_heap_record(
        waiting, at < waiting->slots ? waiting->timers.items[at].slot : (uint32_t)at);
    copy_record(record, event->defaults, event->size);
    bundle_to_record(bundle, values, event, record);
    return cancels_match(&event->queue->cancels, timer, record);
}

bool timers_publish(structure *structure, const command_queue *commands, const emitter *emitter) {
    bool unresolved = false;
    size_t cancel_count = 0;
    VECTOR_EACH (range, &commands->ranges) unresolved |= range->spawns > 0;
    if (!reserve_all(structure, commands, emitter, unresolved, &cancel_count))
        return FAIL_MEMORY(&structure->store.error);
    if (cancel_count) add_cancels(structure, commands, emitter->sender);
    uint32_t calls = 0;
    VECTOR_EACH (range, &commands->ranges)
        for (size_t at = range->events.begin; at < range->events.end; at++) {
            const stream *events = &range->buffer->events;
            const command *emit = &events->commands.items[at];
            const bundle *bundle = structure->bundles.items[emit->bundle];
            const uint8_t *values = events->values.items + emit->data;
            const timer timer = {moment_of(emit, emitter), emitter->sender, calls++, 0,
                                 emit->entity != 0};
            if (cancel_count &&
                (emit->kind == COMMAND_CANCEL || is_taken_back(bundle, values, &timer)))
                continue;
            send(structure, bundle, values, &timer, unresolved, !emitter->is_handler);
        }
    return true;
}

/* A call has few events, so each can make room for them all. */
bool timers_publish_call(structure *structure, const command_queue *commands,
                         const emitter *emitter) {
    const command_range *range = commands->ranges.items;
    const stream *events = &range->buffer->events;
    const command *emits = events->commands.items + range->events.begin;
    const size_t count = range->events.end - range->events.begin;
    if (count > FEW_EVENTS) return timers_publish(structure, commands, emitter);
    bundle *const *bundles = structure->bundles.items;
    moment moments[FEW_EVENTS];
    for (size_t i = 0; i < count; i++) {
        if (emits[i].kind == COMMAND_CANCEL) return timers_publish(structure, commands, emitter);
        moments[i] = moment_of(&emits[i], emitter);
        if (!reserve_at(structure, bundles[emits[i].bundle]->schemas[0], moments[i], count, false))
            return FAIL_MEMORY(&structure->store.error);
    }
    for (size_t i = 0; i < count; i++)
        send(structure, bundles[emits[i].bundle], events->values.items + emits[i].data,
             &(timer){moments[i], emitter->sender, (uint32_t)i, 0, emits[i].entity != 0}, false,
             false);
    return true;
}

bool timers_release(structure *structure) {
    uint64_t next_due = UINT64_MAX;
    VECTOR_EACH (each, &structure->queues) {
        event_queue *queue = *each;
        timer_heap *waiting = &queue->waiting;
        const bool unresolved = waiting->unresolved.count > 0;
        while (waiting->timers.count && is_due(structure, waiting->timers.items->at)) {
            queue->cancels.debt += queue->cancels.patterns.count;
            if (timer_is_cancelled(&queue->cancels, waiting, waiting->timers.items)) {
                timer_heap_pop(waiting);
                continue;
            }
            if (!reserve_delivery(structure, queue, 1, unresolved))
                return FAIL_MEMORY(&structure->store.error);
            copy_record(next_record(queue), timer_heap_record(waiting, waiting->timers.items->slot),
                        queue->schema->size);
            deliver(queue, waiting->timers.items, unresolved, false);
            timer_heap_pop(waiting);
        }
        if (waiting->timers.count && waiting->timers.items->at.tick < next_due)
            next_due = waiting->timers.items->at.tick;
    }
    structure->time.next_due = next_due;
    return true;
}

/* ---- Inboxes ---- */

void inbox_take_fresh(const structure *structure, timer_heap *inbox) {
    const event_queue *queue = inbox->schema->queue;
    for (uint64_t number = queue->fresh; number < queue->end; number++) {
        const timer timer = {.at = moment_of_tick(structure->time.tick),
                             .call = (uint32_t)(number - queue->fresh)};
        memcpy(timer_heap_push(inbox, &timer, true), events_record(queue, number),
               queue->schema->size);
    }
}

bool inbox_start(structure *structure, inbox *inbox, schema *event, const char *owner) {
    memory *memory = &structure->store.memory;
    event_queue *queue = events_queue(structure, event);
    if (!queue) return false;
    *inbox = inbox_of(event, owner);
    if (!timer_heap_reserve(memory, &inbox->due, queue->end - queue->fresh, true) ||
        !VECTOR_PUSH(memory, &queue->inboxes, inbox))
        return FAIL_MEMORY(&structure->store.error);
    inbox_take_fresh(structure, &inbox->due);
    return structure->time.is_used = true;
}

void inbox_stop(structure *structure, inbox *inbox) {
    if (inbox->due.schema) VECTOR_REMOVE(&inbox->due.schema->queue->inboxes, inbox);
    inbox_free(&structure->store.memory, inbox);
    *inbox = inbox_of(NULL, NULL);
}

/* ---- Upkeep ---- */

void timers_resolve(structure *structure, const command_queue *commands, const event_queue *queue) {
    for (size_t i = 0; i < events_heap_count(queue); i++) {
        const timer_heap *heap = events_heap(queue, i);
        VECTOR_EACH (slot, &heap->unresolved)
            placeholders_resolve_records(structure, commands, queue->schema,
                                         timer_heap_record(heap, *slot), 1);
    }
}

void timers_end_resolving(const event_queue *queue) {
    for (size_t i = 0; i < events_heap_count(queue); i++)
        events_heap(queue, i)->unresolved.count = 0;
}

void timers_sweep(structure *structure, bool now) {
    VECTOR_EACH (each, &structure->queues) {
        event_queue *queue = *each;
        if (!queue->cancels.patterns.count) continue;
        size_t count = 0;
        for (size_t i = 0; i < events_heap_count(queue); i++)
            count += events_heap(queue, i)->timers.count;
        if (!now && queue->cancels.debt * 2 < count) continue;
        for (size_t i = 0; i < events_heap_count(queue); i++)
            cancels_sweep(&queue->cancels, events_heap(queue, i));
        cancels_clear(&structure->store.memory, &queue->cancels);
    }
}

static void trim(memory *memory, timer_heap *heap) {
    if (!heap->timers.count && heap->timers.capacity > KEPT_TIMERS) timer_heap_free(memory, heap);
}

void timers_trim(structure *structure) {
    memory *memory = &structure->store.memory;
    VECTOR_EACH (queue, &structure->queues) {
        trim(memory, &(*queue)->waiting);
        for (size_t i = 0; i < events_inbox_count(*queue); i++) {
            inbox *inbox = events_inbox(*queue, i);
            trim(memory, &inbox->due);
            /* A consumer must have room to hold what is due. */
            if (!inbox->due.timers.count) trim(memory, &inbox->held);
        }
    }
}

size_t timers_count_waiting(const structure *structure) {
    size_t count = 0;
    VECTOR_EACH (queue, &structure->queues) count += (*queue)->waiting.timers.count;
    return count;
}

/* ---- Listing ---- */

/* A merge sort that compares in line, unlike qsort. `spare` has room for half of them. */
static void sort_listed(listed_timer *items, size_t count, listed_timer *spare) {
    if (count < 2) return;
    const size_t half = count / 2;
    sort_listed(items, half, spare);
    sort_listed(items + half, count - half, spare);
    const listed_timer *left = spare, *right = items + half, *end = items + count;
    if (!timer_precedes(&right->timer, &right[-1].timer)) return;
    memcpy(spare, items, sizeof *items * half);
    while (left < spare + half)
        *items++ = right < end && timer_precedes(&right->timer, &left->timer) ? *right++ : *left++;
}

bool timers_list(const structure *structure, memory *memory, bool whole, timer_list *list) {
    VECTOR_EACH (queue, &structure->queues)
        for (size_t i = 0; i < events_heap_count(*queue); i++) {
            timer_heap *heap = events_heap(*queue, i);
            heap->first_listed = NULL;
            if (heap->schema->undeclared || (heap->schema->transient && !whole)) continue;
            if (!VECTOR_RESERVE(memory, list, heap->timers.count)) return false;
            const bool marks = i && (i <= 2 * (*queue)->inboxes.count || i % 2 == 0);
            VECTOR_EACH (timer, &heap->timers)
                if (!timer_is_cancelled(&(*queue)->cancels, heap, timer))
                    list->items[list->count++] =
                        (listed_timer){*timer, heap, marks && timer->is_delayed, 0, NULL};
        }
    if (!VECTOR_RESERVE(memory, list, list->count / 2)) return false;
    listed_timer *items = list->items;
    if (list->count) sort_listed(items, list->count, items + list->count);
    for (size_t i = 1; i < list->count; i++)
        items[i].rank = items[i - 1].rank + timer_precedes(&items[i - 1].timer, &items[i].timer);
    for (size_t i = list->count; i--;) {
        items[i].next = items[i].heap->first_listed;
        items[i].heap->first_listed = &items[i];
    }
    return true;
}
