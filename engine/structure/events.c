#include "structure/events.h"

#include "structure/structure.h"

#include <string.h>

enum {
    COPY_GRAIN = 1 << 18 /* bytes */
};

event_queue *events_queue(structure *structure, schema *event) {
    if (event->queue) return event->queue;
    event_queue *made = arena_alloc(&event->arena, sizeof *made);
    if (!made || !VECTOR_PUSH(&structure->store.memory, &structure->queues, made))
        return FAIL_MEMORY_NULL(&structure->store.error);
    made->schema = made->waiting.schema = event;
    return event->queue = made;
}

bool reader_start(structure *structure, reader *reader, schema *event, const char *owner,
                  bool is_gated) {
    event_queue *queue = events_queue(structure, event);
    if (!queue) return false;
    *reader = (struct reader){.queue = queue,
                              .next = queue->fresh,
                              .enabled = true,
                              .is_gated = is_gated,
                              .inbox = inbox_of(event, owner)};
    return VECTOR_PUSH(&structure->store.memory, &queue->readers, reader) ||
           FAIL_MEMORY(&structure->store.error);
}

void reader_stop(memory *memory, reader *reader) {
    if (reader->queue) VECTOR_REMOVE(&reader->queue->readers, reader);
    inbox_free(memory, &reader->inbox);
    VECTOR_FREE(memory, &reader->joined);
}

/* Room to hold them was made as they were delivered. */
void reader_shut(reader *reader) {
    timer_heap *due = &reader->inbox.due;
    while (reader->enabled && due->timers.count)
        timer_heap_move(due, &reader->inbox.held, *due->timers.items, due->unresolved.count > 0);
    timer_heap_clear(due);
    reader->next = reader->queue->end;
}

bool reader_begin_run(memory *memory, reader *reader) {
    const event_queue *queue = reader->queue;
    const size_t size = queue->schema->size, unread = queue->end - reader->next;
    timer_heap *held = &reader->inbox.held;
    bytes *joined = &reader->joined;
    joined->count = 0;
    if (!held->timers.count) return true;
    if (!VECTOR_RESERVE(memory, joined, (held->timers.count + unread) * size)) return false;
    cancels_sweep(&queue->cancels, held);
    timer_heap_sort(held);
    VECTOR_EACH (timer, &held->timers)
        (void)bytes_append(memory, joined, timer_heap_record(held, timer->slot), size);
    if (unread)
        (void)bytes_append(memory, joined, events_record(queue, reader->next), unread * size);
    return true;
}

void reader_end_run(memory *memory, reader *reader) {
    reader->next = reader->seen;
    timer_heap_clear(&reader->inbox.due);
    timer_heap_clear(&reader->inbox.held);
    if (reader->joined.items) VECTOR_FREE(memory, &reader->joined);
}

void inbox_swap(inbox *a, inbox *b) {
    SWAP(*a, *b);
    SWAP(a->due.owner, b->due.owner);
    SWAP(a->held.owner, b->held.owner);
}

void inbox_free(memory *memory, inbox *inbox) {
    timer_heap_free(memory, &inbox->due);
    timer_heap_free(memory, &inbox->held);
}

bool events_reserve(structure *structure, event_queue *queue, size_t count) {
    return VECTOR_RESERVE(&structure->store.memory, &queue->records, count * queue->schema->size);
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
    if (!reader->enabled) reader_shut(reader);
    if (!reader->passive || reader->next >= queue->fresh) return;
    const uint64_t was = reader->next;
    if (queue->end - reader->next > PASSIVE_EVENT_LIMIT)
        reader->next = queue->end - PASSIVE_EVENT_LIMIT;
    if (reader->next > queue->fresh) reader->next = queue->fresh;
    reader->missed += reader->next - was;
}

bool reader_check_missed(reader *reader, const char *system, neap_error *error) {
    if (!reader->missed) return true;
    error_set(error, NEAP_LIMIT,
              "system \"%s\" has run, but missed %llu events of %s, as only 65,536 are kept for "
              "one that only listens; run it more often, or disable it while they don't matter",
              system, (unsigned long long)reader->missed, reader->queue->schema->name);
    reader->missed = 0;
    return false;
}

bool events_check_shown(const event_queue *queue, bool of_tick, neap_error *error) {
    const uint64_t lost = !queue ? 0 : of_tick ? queue->lost.of_tick : queue->lost.of_step;
    if (!lost) return true;
    error_set(error, NEAP_LIMIT,
              "%llu of the last step's events of %s were not kept, as it had over 65,536; %s",
              (unsigned long long)lost, queue->schema->name,
              queue->lost.of_tick ? "take them with a system that has consume"
                                  : "step fewer ticks at a time");
    return false;
}

typedef struct copy_job {
    uint8_t *to;
    const uint8_t *from;
} copy_job;

static void copy_bytes(void *user, uint32_t part, size_t begin, size_t end) {
    const copy_job *job = user;
    (void)part;
    memcpy(job->to + begin, job->from + begin, end - begin);
}

void events_forget_shown(structure *structure) {
    VECTOR_EACH (queue, &structure->queues) {
        (*queue)->shown = (*queue)->fresh;
        (*queue)->lost.of_tick = (*queue)->lost.of_step = 0;
    }
}

void events_end_tick(structure *structure) {
    VECTOR_EACH (queue, &structure->queues) {
        VECTOR_EACH (reader, &(*queue)->readers) skip_missed(*reader);
        (*queue)->began = (*queue)->fresh;
        (*queue)->fresh = (*queue)->end;
        (*queue)->lost.of_step += (*queue)->lost.of_tick = (*queue)->lost.fresh;
        (*queue)->lost.fresh = 0;
    }
}

void events_begin_tick(structure *structure) {
    VECTOR_EACH (item, &structure->queues) {
        event_queue *queue = *item;
        if (queue->first == queue->end) continue;
        if (queue->fresh - queue->shown > PASSIVE_EVENT_LIMIT) {
            queue->lost.of_step += queue->fresh - queue->shown;
            queue->shown = queue->fresh;
        }
        uint64_t unread = events_unread(queue, true);
        if (queue->shown < unread) unread = queue->shown;
        /* Records move only once half are read, so the cost for each is constant, and the old and
         * new places never overlap. */
        if (unread == queue->first || unread - queue->first < queue->end - unread) continue;
        const bool oversized = queue->records.capacity > 4096 + queue->records.count * 16;
        queue->records.count = (queue->end - unread) * queue->schema->size;
        pool *pool = &structure->store.pool;
        parallel_for(pool, queue->records.count,
                     parallel_parts(pool, queue->records.count, COPY_GRAIN), copy_bytes,
                     &(copy_job){queue->records.items, events_record(queue, unread)});
        queue->first = unread;
        if (oversized && !queue->records.count)
            VECTOR_FREE(&structure->store.memory, &queue->records);
    }
}

void events_free_queue(memory *memory, event_queue *queue) {
    VECTOR_FREE(memory, &queue->records);
    VECTOR_FREE(memory, &queue->readers);
    VECTOR_FREE(memory, &queue->inboxes);
    timer_heap_free(memory, &queue->waiting);
    cancels_clear(memory, &queue->cancels);
}

void events_free(structure *structure) {
    memory *memory = &structure->store.memory;
    VECTOR_EACH (queue, &structure->queues) events_free_queue(memory, *queue);
    VECTOR_FREE(memory, &structure->queues);
}
