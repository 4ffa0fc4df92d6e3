/* capture.h: the delayed events, and those that `on` systems have yet to handle. */
#include "base/hash.h"
#include "persist/capture.h"

static void put_heap(writer *writer, const timer_heap *heap) {
    const schema *event = heap->schema;
    const size_t count = heap->timers.count;
    uint8_t *records = writer_scratch(writer, count * event->size + 1);
    if (!records) return;
    writer_begin(writer, "TIME");
    writer_schema(writer, event);
    writer_name(writer, heap->owner ? heap->owner : "");
    writer_number(writer, count);
    /* An inbox is only where its system is declared. */
    if (!heap->owner) writer_state(writer, SUBJECT_EVENTS, true);
    const size_t start = writer->body->count;
    uint8_t *record = records;
    saved_timer *saved = writer_room(writer, sizeof *saved * count);
    for (const listed_timer *next = heap->first_listed; saved && next; next = next->next) {
        *saved++ = (saved_timer){next->timer.at, timers_marked_rank(next)};
        memcpy(record, timer_heap_record(heap, next->timer.slot), event->size);
        record += event->size;
    }
    writer_mark(writer, start, hash_text(event->name));
    writer_records(writer, event, records, count);
    writer_end(writer);
    memory_free(writer->memory, records);
}

/* Ranks that go on from one moment to the next would all change in each delta. */
static void rank_by_moment(timer_list *list) {
    listed_timer first = {0};
    VECTOR_EACH (next, list) {
        if (next->timer.at.tick != first.timer.at.tick ||
            next->timer.at.part != first.timer.at.part)
            first = *next;
        next->rank -= first.rank;
    }
}

void capture_timers(writer *writer, const schema_list *in_order) {
    structure *structure = &writer->world->structure;
    if (writer->failed || !structure->time.is_used) return;
    timer_list list = {0};
    if (!timers_list(structure, writer->memory, writer->whole, &list))
        writer->failed = !FAIL_MEMORY(&structure->store.error);
    if (writer->outline) rank_by_moment(&list);
    VECTOR_EACH (schema, in_order) {
        const event_queue *queue = (*schema)->queue;
        if (queue && queue->waiting.first_listed) put_heap(writer, &queue->waiting);
    }
    /* A load takes a system with no section for a new one, and gives it the fresh events. */
    VECTOR_EACH (system, &writer->world->systems.all) {
        const timer_heap *inbox = &(*system)->inbox;
        const event_queue *queue = inbox->schema ? inbox->schema->queue : NULL;
        if (queue && writer_keeps_events(writer, queue) &&
            (inbox->timers.count || queue->fresh < queue->end))
            put_heap(writer, inbox);
    }
    VECTOR_FREE(writer->memory, &list);
}
