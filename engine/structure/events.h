/* Event queues. Events are numbered in the order they were emitted. Each reader has the number of
 * the next that it will see, and a queue keeps only what an enabled reader has yet to see. */
#pragma once

#include "structure/bundle.h"

typedef struct event_queue {
    schema *schema;
    bytes records;
    uint64_t first; /* the number of the first record */
    uint64_t end;
    uint64_t fresh;    /* the first emitted since the last tick ended: where a new reader starts */
    uint64_t resolved; /* those before this hold no placeholders that can still be resolved */
    VECTOR(struct reader *) readers;
} event_queue;

typedef struct reader {
    event_queue *queue;
    uint64_t next;
    uint64_t seen; /* what `next` becomes if the present run ends well */
    bool enabled;
    bool passive; /* it changes nothing, so what it has yet to see is no part of the state */
} reader;

enum {
    /* A passive reader keeps this many events, or all of the last tick's if those are more. */
    PASSIVE_EVENT_LIMIT = 65536
};

/* An event's queue, made if need be. NULL with the store's error set. */
event_queue *events_queue(structure *structure, schema *event);

/* The reader must stay where it is until stopped. */
bool reader_start(structure *structure, reader *reader, schema *event);
void reader_stop(reader *reader);

/* Fields that the bundle leaves out take their defaults. */
bool events_append(structure *structure, const bundle *bundle, const uint8_t *values);

static inline uint8_t *events_record(const event_queue *queue, uint64_t number) {
    return queue->records.items + (number - queue->first) * queue->schema->size;
}

/* The first event that someone may still see, with or without the passive readers. */
uint64_t events_unread(const event_queue *queue, bool passive_too);

void events_end_tick(structure *structure);
void events_free(structure *structure);
