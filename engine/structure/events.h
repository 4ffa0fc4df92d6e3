/* Event queues. Events are numbered in the order they were emitted. Each reader has the number of
 * the next that it will see, and a queue keeps only what an enabled reader has yet to see, and the
 * events of the last step, which the host may look at. */
#pragma once

#include "structure/cancels.h"

/* One system's copies of events that have been delivered. An `on` system has a copy of each that it
 * has yet to handle. A consumer with a `when` has one of each delayed event that it has yet to
 * read.
 */
typedef struct inbox {
    timer_heap due;
    timer_heap held; /* the delayed ones that found its `when` false */
} inbox;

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
    VECTOR(inbox *) inboxes; /* of the `on` systems */
    cancels cancels;
    size_t expected; /* the deliveries that there is room for, in that round of making room */
    uint64_t expected_in;
} event_queue;

/* One system's position in the queue of an event that it consumes. */
typedef struct reader {
    event_queue *queue;
    uint64_t next;
    uint64_t seen;   /* what `next` becomes if the present run ends well */
    uint64_t missed; /* how many a passive one has lost to the limit since it last ran */
    bool enabled;
    bool passive;  /* its system writes nothing, so its unread events are not hashed or saved */
    bool is_gated; /* its system has a `when` */
    inbox inbox;
    bytes joined; /* for a run that has held events: those, and then the queue's */
} reader;

static inline size_t events_inbox_count(const event_queue *queue) {
    return queue->inboxes.count + queue->readers.count;
}

static inline inbox *events_inbox(const event_queue *queue, size_t number) {
    return number < queue->inboxes.count
               ? queue->inboxes.items[number]
               : &queue->readers.items[number - queue->inboxes.count]->inbox;
}

static inline size_t events_heap_count(const event_queue *queue) {
    return 1 + 2 * events_inbox_count(queue);
}

/* The first is `waiting`, and the rest are the inboxes'. */
static inline timer_heap *events_heap(const event_queue *queue, size_t number) {
    if (!number) return (timer_heap *)&queue->waiting;
    inbox *inbox = events_inbox(queue, (number - 1) / 2);
    return number % 2 ? &inbox->due : &inbox->held;
}

enum {
    /* A passive reader keeps this many events, or all of the last tick's if those are more. The
     * host is shown those of a step's earlier ticks only while they are no more than this. */
    PASSIVE_EVENT_LIMIT = 65536,
    MOST_HELD = 4000000 /* delayed events, for one system that is shut */
};

/* An event's queue, made if need be. NULL with the store's error set. */
event_queue *events_queue(structure *structure, schema *event);

/* The reader must stay where it is until stopped. */
bool reader_start(structure *structure, reader *reader, schema *event, const char *owner,
                  bool is_gated);
void reader_stop(memory *memory, reader *reader);

/* For a system whose `when` is false: holds its unread events that were delayed, and drops the
 * rest.
 */
void reader_shut(reader *reader);

/* Call these as a run begins, and when it has gone well. False if memory ran out. */
bool reader_begin_run(memory *memory, reader *reader);
void reader_end_run(memory *memory, reader *reader);

static inline inbox inbox_of(schema *event, const char *owner) {
    return (inbox){{.schema = event, .owner = owner}, {.schema = event, .owner = owner}};
}

/* Each keeps its owner. */
void inbox_swap(inbox *a, inbox *b);
void inbox_free(memory *memory, inbox *inbox);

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

/* How many events the present run reads. */
static inline size_t reader_count(const reader *reader) {
    return reader->joined.count ? reader->joined.count / reader->queue->schema->size
                                : reader->queue->end - reader->next;
}

/* One of those, from 0. Their records lie side by side. */
static inline const uint8_t *reader_record(const reader *reader, size_t index) {
    return reader->joined.count ? reader->joined.items + index * reader->queue->schema->size
                                : events_record(reader->queue, reader->next + index);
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
