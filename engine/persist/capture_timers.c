/* capture.h: the delayed events, and those that `on` systems have yet to handle. */
#include "base/hash.h"
#include "persist/capture.h"

/* An inbox's held events follow its others in the same section. */
static void put_heap(writer *writer, const timer_heap *heap, const timer_heap *held) {
    const schema *event = heap->schema;
    const listed_timer *chains[] = {heap->first_listed, held ? held->first_listed : NULL};
    size_t count = 0;
    for (size_t i = 0; i < 2; i++)
        for (const listed_timer *next = chains[i]; next; next = next->next) count++;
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
    for (size_t i = 0; saved && i < 2; i++)
        for (const listed_timer *next = chains[i]; next; next = next->next) {
            *saved++ = (saved_timer){next->timer.at, timers_marked_rank(next)};
            memcpy(record, timer_heap_record(next->heap, next->timer.slot), event->size);
            record += event->size;
        }
    writer_mark(writer, start, hash_text(event->name));
    writer_records(writer, event, records, count);
    writer_end(writer);
    memory_free(writer->memory, records);
}

static void put_inbox(writer *writer, const inbox *inbox, bool even_empty) {
    if (writer_keeps_events(writer, inbox->due.schema->queue) &&
        (even_empty || inbox->due.first_listed || inbox->held.first_listed))
        put_heap(writer, &inbox->due, &inbox->held);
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
    if (!timers_list(structure, writer->memory, writer->whole, &list)) {
        writer->failed = !FAIL_MEMORY(&structure->store.error);
        VECTOR_FREE(writer->memory, &list);
        return;
    }
    if (writer->outline) rank_by_moment(&list);
    VECTOR_EACH (schema, in_order) {
        const event_queue *queue = (*schema)->queue;
        if (queue && queue->waiting.first_listed) put_heap(writer, &queue->waiting, NULL);
    }
    VECTOR_EACH (system, &writer->world->systems.all) {
        const schema *event = (*system)->inbox.due.schema;
        /* A load takes an `on` system with no section for a new one, and gives it the fresh events.
         */
        if (event) put_inbox(writer, &(*system)->inbox, event->queue->fresh < event->queue->end);
        for (uint32_t i = 0; i < (*system)->run.reader_count; i++)
            put_inbox(writer, &(*system)->run.readers[i].inbox, false);
    }
    VECTOR_FREE(writer->memory, &list);
}
