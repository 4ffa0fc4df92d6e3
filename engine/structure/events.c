#include "structure/events.h"

#include "structure/structure.h"

#include <string.h>

event_queue *events_queue(structure *structure, schema *event) {
    if (event->queue) return event->queue;
    event_queue *made = arena_alloc(&event->arena, sizeof *made);
    if (!made || !VECTOR_PUSH(&structure->store.memory, &structure->queues, made)) {
        (void)FAIL_MEMORY(&structure->store.error);
        return NULL;
    }
    made->schema = event;
    return event->queue = made;
}

bool reader_start(structure *structure, reader *reader, schema *event) {
    event_queue *queue = events_queue(structure, event);
    if (!queue) return false;
    *reader = (struct reader){.queue = queue, .next = queue->fresh, .enabled = true};
    return VECTOR_PUSH(&structure->store.memory, &queue->readers, reader) ||
           FAIL_MEMORY(&structure->store.error);
}

void reader_stop(reader *reader) {
    if (reader->queue) VECTOR_REMOVE(&reader->queue->readers, reader);
}

bool events_append(structure *structure, const bundle *bundle, const uint8_t *values) {
    schema *event = bundle->schemas[0];
    event_queue *queue = events_queue(structure, event);
    if (!queue) return false;
    uint8_t *record =
        bytes_append(&structure->store.memory, &queue->records, event->defaults, event->size);
    if (!record) return FAIL_MEMORY(&structure->store.error);
    bundle_to_record(bundle, values, event, record);
    queue->end++;
    return true;
}

uint64_t events_unread(const event_queue *queue, bool passive_too) {
    uint64_t first = queue->fresh;
    VECTOR_EACH (reader, &queue->readers)
        if ((*reader)->next < first && (passive_too || !(*reader)->passive))
            first = (*reader)->next;
    return first;
}

static void skip_missed(reader *reader) {
    const event_queue *queue = reader->queue;
    if (!reader->enabled) reader->next = queue->end;
    if (!reader->passive || reader->next >= queue->fresh) return;
    if (queue->end - reader->next > PASSIVE_EVENT_LIMIT)
        reader->next = queue->end - PASSIVE_EVENT_LIMIT;
    if (reader->next > queue->fresh) reader->next = queue->fresh;
}

void events_end_tick(structure *structure) {
    VECTOR_EACH (item, &structure->queues) {
        event_queue *queue = *item;
        VECTOR_EACH (reader, &queue->readers) skip_missed(*reader);
        queue->fresh = queue->end;
        const uint64_t unread = events_unread(queue, true);
        /* Moving records only once half are read keeps the cost for each constant. */
        if (unread == queue->first || unread - queue->first < queue->end - unread) continue;
        const bool oversized = queue->records.capacity > 4096 + queue->records.count * 16;
        queue->records.count = (queue->end - unread) * queue->schema->size;
        memmove(queue->records.items, events_record(queue, unread), queue->records.count);
        queue->first = unread;
        if (oversized && !queue->records.count)
            VECTOR_FREE(&structure->store.memory, &queue->records);
    }
}

void events_free(structure *structure) {
    memory *memory = &structure->store.memory;
    VECTOR_EACH (queue, &structure->queues) {
        VECTOR_FREE(memory, &(*queue)->records);
        VECTOR_FREE(memory, &(*queue)->readers);
    }
    VECTOR_FREE(memory, &structure->queues);
}
