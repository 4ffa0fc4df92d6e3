#include "tick/collector.h"

#include "storage/grid.h"
#include "storage/list_fields.h"
#include "tick/script_data.h"

enum {
    FEW_TIMERS = 1024,
    LEAST_LIST_COST = 4096 /* so that a small world is not marked for every few lists */
};

typedef struct marker {
    neap_type type;
    bytes *marks;
    size_t cost;
} marker;

static void mark_values(void *user, const field *field, const uint8_t *values, size_t count) {
    marker *marker = user;
    for (size_t i = 0; field->kind.type == marker->type && i < count; i++) {
        const list *list = field_list(field, values + i * field->size);
        mark_values(marker, field->element, list->items, list->count);
        marker->cost++;
    }
    if (field->type != marker->type) return;
    const uint32_t *handles = (const uint32_t *)values;
    marker->cost += count * field->count;
    const uint32_t mask = field->type == NEAP_OBJECT ? ~OBJECT_TEMPLATE : UINT32_MAX;
    for (size_t i = 0; i < count * field->count; i++) {
        const uint32_t handle = handles[i] & mask;
        if (handle / 8 < marker->marks->count) bits_put(marker->marks, handle, true);
    }
}

static void mark_record(marker *marker, const schema *schema, const uint8_t *record) {
    marker->cost++;
    if (!record || !schema_has_type(schema, marker->type)) return;
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        mark_values(marker, f, record + f->offset, 1);
}

static void mark_table(marker *marker, const table *table) {
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const schema *schema = part->schema;
        mark_record(marker, schema, part->shared);
        if (schema->shared || !schema_has_type(schema, marker->type)) continue;
        const uint32_t column = table_column(table, schema);
        VECTOR_EACH (chunk, &table->chunks)
            for (uint32_t f = 0; f < schema->field_count; f++)
                mark_values(marker, &schema->fields[f], (*chunk)->columns[column + f],
                            (*chunk)->count);
    }
}

static void mark_schema(marker *marker, const schema *schema) {
    mark_record(marker, schema, schema->defaults);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        if (f->kind.type == NEAP_STRING)
            mark_values(marker, f->element, (uint8_t *)&(neap_string){(neap_string)f->kind.initial},
                        1);
    mark_record(marker, schema, schema->value);
    mark_record(marker, schema, schema->noted);
    for (uint32_t f = 0; schema->grid && f < schema->field_count; f++)
        mark_values(marker, &schema->fields[f], schema->grid->arrays[f], schema->grid->cells);
    const relation *relation = schema_has_type(schema, marker->type) ? schema->relation : NULL;
    for (uint32_t link = 1; relation && link <= relation->links.count; link++)
        if (relation_at(relation, link)->ends[SOURCE])
            mark_record(marker, schema, relation_payload(relation, link));
    const event_queue *queue = schema->queue;
    if (!queue || !schema_has_type(schema, marker->type)) return;
    for (uint64_t number = queue->first; number < queue->end; number++)
        mark_record(marker, schema, events_record(queue, number));
    for (size_t i = 0; i < events_heap_count(queue); i++)
        VECTOR_EACH (timer, &events_heap(queue, i)->timers)
            mark_record(marker, schema, timer_heap_record(events_heap(queue, i), timer->slot));
}

static void mark_observer_queue(marker *marker, const observer_queue *observed) {
    VECTOR_EACH (notification, &observed->log)
        VECTOR_EACH (schema, &observed->keeps)
            if (notification->kept != NOTIFY_ENTER)
                mark_record(marker, *schema, notification_record(observed, notification, *schema));
}

size_t collect_mark(const structure *structure, const sync_queue *waiting, neap_type type,
                    bytes *marks) {
    marker marker = {type, marks, 0};
    VECTOR_EACH (schema, &structure->store.schemas) mark_schema(&marker, *schema);
    VECTOR_EACH (table, &structure->store.tables) mark_table(&marker, *table);
    VECTOR_EACH (members, &structure->store.sparse) mark_table(&marker, *members);
    VECTOR_EACH (observed, &structure->observed) mark_observer_queue(&marker, *observed);
    VECTOR_EACH (prefab, &structure->prefabs)
        for (uint32_t i = 0; i < (*prefab)->part_count; i++)
            mark_record(&marker, (*prefab)->parts[i].schema, (*prefab)->parts[i].shared);
    sync_queue_visit(waiting, structure,
                     &(command_visitor){.user = &marker, .values = mark_values});
    return marker.cost;
}

/* The delayed events that a pass would have to mark. */
static size_t count_timers(const structure *structure) {
    size_t count = 0;
    VECTOR_EACH (queue, &structure->queues)
        if (schema_has_type((*queue)->schema, NEAP_STRING) ||
            schema_has_type((*queue)->schema, NEAP_LIST))
            count += (*queue)->waiting.timers.count;
    return count;
}

void collect_strings(collector *collector, structure *structure, const sync_queue *waiting) {
    store *store = &structure->store;
    strings *strings = &store->strings;
    list_pool *lists = &store->lists;
    strings_sweep(&store->memory, strings);
    /* Relaxed: no run is going on. */
    const size_t debt = strings->debt + atomic_load_explicit(&lists->debt, memory_order_relaxed);
    if (collector->credit + debt / 8 <= collector->cost) return;
    /* Waiting must cost nothing a tick, so only new values pay for marking many timers. */
    if (count_timers(structure) > FEW_TIMERS + debt / 8) {
        collector->credit = 0;
        return;
    }
    bytes marks = {0}, list_marks = {0};
    if (bits_reserve(&store->memory, &marks, strings_limit(strings)) &&
        (!lists_limit(lists) || bits_reserve(&store->memory, &list_marks, lists_limit(lists)))) {
        *collector = (struct collector){.cost = strings_limit(strings)};
        if (strings->count)
            collector->cost += collect_mark(structure, waiting, NEAP_STRING, &marks);
        strings_keep_marked(&store->memory, strings, &marks);
    }
    if (list_marks.count) {
        list_marks.count = lists_limit(lists) / 8;
        collector->cost += collect_mark(structure, waiting, NEAP_LIST, &list_marks) +
                           list_marks.count + LEAST_LIST_COST;
        lists_keep_marked(&store->memory, lists, &list_marks);
    }
    VECTOR_FREE(&store->memory, &marks);
}
