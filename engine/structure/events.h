/* Event queues. Events are numbered in the order they were emitted. Each reader has the number of
 * the next that it will see, and a queue keeps only what an enabled reader has yet to see, and the
 * events of the last step, which the host may look at. */
#pragma once

#include "structure/bundle.h"
#include "structure/timer_heap.h"

typedef struct event_queue {
    schema *schema;
    bytes records;
    uint64_t first; /* the number of the first record */
    uint64_t end;
    uint64_t fresh;    /* the first emitted since the last tick ended: where a new reader starts */
    uint64_t shown;    /* the last step's events are those from here up to `fresh` */
    uint64_t began;    /* and the last tick's from here, unless `shown` is later */
    uint64_t resolved; /* events before this one have had their placeholders resolved */
    /* How many the host can't be shown: of those since `fresh`, the last tick's and the step's. */
    struct {
        uint64_t fresh, of_tick, of_step;
    } lost;
    VECTOR(struct reader *) readers;
    size_t position; /* among the structure's queues, while a run's events are published */

    /* See timers.h. */
    timer_heap waiting;
    VECTOR(timer_heap *) inboxes;
    size_t expected; /* the deliveries that there is room for, in that round of making room */
    uint64_t expected_in;
} event_queue;

static inline size_t events_heap_count(const event_queue *queue) {
    return 1 + queue->inboxes.count;
}

/* The first is `waiting`, and the rest are the inboxes. */
static inline timer_heap *events_heap(const event_queue *queue, size_t number) {
    return number ? queue->inboxes.items[number - 1] : (timer_heap *)&queue->waiting;
}

/* One system's position in the queue of an event that it consumes. */
typedef struct reader {
    event_queue *queue;
    uint64_t next;
    uint64_t seen;   /* what `next` becomes if the present run ends well */
    uint64_t missed; /* how many a passive one has lost to the limit since it last ran */
    bool enabled;
    bool passive; /* its system writes nothing, so its unread events are not hashed or saved */
} reader;

enum {
    /* A passive reader keeps this many events, or all of the last tick's if those are more. The
     * host is shown those of a step's earlier ticks only while they are no more than this. */
    PASSIVE_EVENT_LIMIT = 65536
};

/* An event's queue, made if need be. NULL with the store's error set. */
event_queue *events_queue(structure *structure, schema *event);

/* The reader must stay where it is until stopped. */
bool reader_start(structure *structure, reader *reader, schema *event);
void reader_stop(reader *reader);

/* Makes room for `count` more events. False if memory ran out. */
bool events_reserve(structure *structure, event_queue *queue, size_t count);

/* Adds events for which there is room, and returns their records for the caller to fill. */
static inline uint8_t *events_extend(event_queue *queue, size_t count) {
    uint8_t *records = queue->records.items + queue->records.count;
    queue->records.count += count * queue->schema->size;
    queue->end += count;
    return records;
}

static inline uint8_t *events_record(const event_queue *queue, uint64_t number) {
    return queue->records.items + (number - queue->first) * queue->schema->size;
}

/* One of the events of the last step, or of just its last tick, from 0; or NULL past the last. The
 * queue may be NULL. */
static inline const uint8_t *events_shown(const event_queue *queue, bool of_tick, uint64_t index) {
    if (!queue) return NULL;
    const uint64_t from = of_tick && queue->began > queue->shown ? queue->began : queue->shown;
    return index < queue->fresh - from ? events_record(queue, from + index) : NULL;
}

/* False, with the error set, if events_shown lacks some of those events. */
bool events_check_shown(const event_queue *queue, bool of_tick, neap_error *error);

/* False, with the error set, if the reader has missed events since this was last asked. */
bool reader_check_missed(reader *reader, const char *system, neap_error *error);

/* The number of the first event that some reader has yet to see. Passive readers count only with
 * `passive_too`. */
uint64_t events_unread(const event_queue *queue, bool passive_too);

/* Call as a host's step begins. */
void events_forget_shown(structure *structure);

/* Discards the events that every reader has seen, and that the host won't be shown. */
void events_begin_tick(structure *structure);
void events_end_tick(structure *structure);
void events_free_queue(memory *memory, event_queue *queue);
void events_free(structure *structure);
