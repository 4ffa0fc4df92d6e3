#include "persist/capture.h"

#include "async/pending_state.h"
#include "storage/grid.h"
#include "tick/tick.h"

static bool is_saved(const schema *schema) {
    return schema->kind != KIND_INDEX && !schema->undeclared;
}

static void put_world(writer *writer, const neap_world *world) {
    writer_begin(writer, "WRLD");
    writer_name(writer, NEAP_VERSION);
    writer_number(writer, world->time.tick);
    writer_number(writer, world->options.seed);
    writer_number(writer, world->time.draws);
    writer_number(writer, world->time.manual_runs);
    writer_number(writer, world->time.tags);
    writer_bytes(writer, &world->options.dt, sizeof world->options.dt);
    writer_number(writer, world->script.origin.count);
    writer_bytes(writer, world->script.origin.items, world->script.origin.count);
    writer_end(writer);
}

static void put_shape(writer *writer, const neap_grid *shape) {
    for (int axis = 0; axis < 3; axis++) writer_number(writer, shape->size[axis]);
    writer_number(writer, shape->axes);
    writer_number(writer, shape->wrap);
}

static void put_element(writer *writer, const field *field) {
    uint64_t initial;
    value_store(field->kind.type, &initial, field->kind.initial);
    writer_number(writer, field->kind.type);
    writer_column(writer, field->element, (const uint8_t *)&initial, field->element->size, 1);
    writer_name(writer, field->records ? field->records : "");
}

static void put_schema(writer *writer, const schema *schema) {
    writer_begin(writer, "SCHM");
    writer_name(writer, schema->name);
    writer_number(writer, schema->kind);
    writer_number(writer, format_flags(schema));
    const struct schema *within = schema->owner ? schema->owner : schema->within;
    writer_number(writer, within ? 1 + writer->schema_numbers[within->id] : 0);
    writer_number(writer, schema->clock);
    if (schema->grid) put_shape(writer, &schema->grid->shape);
    writer_number(writer, schema->field_count);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        writer_name(writer, f->name);
        writer_number(writer, f->type);
        if (f->element) put_element(writer, f);
        writer_number(writer, f->is_array ? f->count : 0);
        writer_number(writer, f->value_count);
        for (uint32_t i = 0; i < f->value_count; i++) writer_name(writer, f->values[i]);
        if (writer->whole || f->type != NEAP_OBJECT)
            writer_column(writer, f, schema->defaults + f->offset, f->size, 1);
    }
    writer_name(writer, schema->was ? schema->was : "");
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        writer_name(writer, f->was ? f->was : "");
    writer_end(writer);
}

/* A retired slot has no next, and nor has the last of the free list. */
static void put_ids(writer *writer, const store *store) {
    const entities *entities = &store->entities;
    const slot *slots = entities->slots.items;
    writer_begin(writer, "FREE");
    writer_number(writer, entities->free_count);
    uint32_t last = 0;
    for (uint32_t at = entities->first_free; at; at = slots[at].chunk & ~SLOT_VACANT) {
        writer_number(writer, (uint64_t)(slots[at].state >> ROW_BITS) << SLOT_BITS | at);
        last = at;
    }
    const size_t retired = writer_counter(writer);
    const bool any = entities->slots.count - 1 > store_entity_count(store) + entities->free_count;
    for (uint32_t at = 1; any && at < entities->slots.count; at++) {
        if (slots[at].chunk != SLOT_VACANT || at == last) continue;
        writer_number(writer, at);
        writer_count(writer, retired);
    }
    writer_end(writer);
}

static void put_part(writer *writer, const chunk *chunk, const part *part) {
    const schema *schema = part->schema;
    uint8_t *const *columns = chunk->columns + table_column(chunk->table, schema);
    writer_schema(writer, schema);
    if (schema->watched) {
        writer_bytes(writer, columns[CHANGED_COLUMN], sizeof(uint32_t) * chunk->count);
        writer_bytes(writer, columns[ADDED_COLUMN], sizeof(uint32_t) * chunk->count);
    }
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        if (writer_keeps(writer, f))
            writer_column(writer, f, columns[f->index], f->size, part->shared ? 1 : chunk->count);
}

static void put_chunk(writer *writer, const chunk *chunk) {
    const table *table = chunk->table;
    writer_begin(writer, "ROWS");
    writer_number(writer, chunk->count);
    writer_bytes(writer, chunk_entities(chunk), sizeof(neap_entity) * chunk->count);
    writer_number(writer, table->part_count);
    for (uint32_t i = 0; i < table->part_count; i++) put_part(writer, chunk, &table->parts[i]);
    writer_end(writer);
}

static void put_resource(writer *writer, const schema *schema) {
    writer_begin(writer, "RSRC");
    writer_schema(writer, schema);
    writer_number(writer, schema->stamp);
    writer_records(writer, schema, schema->value, 1);
    if (schema->watched) writer_records(writer, schema, schema->noted, 1);
    writer_end(writer);
}

static void put_grid(writer *writer, const grid *grid) {
    const schema *schema = grid->schema;
    writer_begin(writer, "GRID");
    writer_schema(writer, schema);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        if (writer_keeps(writer, f))
            writer_column(writer, f, grid->arrays[f->index], f->size, grid->cells);
    writer_end(writer);
}

static void put_events(writer *writer, const event_queue *queue) {
    const uint64_t first = events_unread(queue, writer->whole);
    if (!writer_keeps_events(writer, queue) || first == queue->end) return;
    writer_begin(writer, "EVNT");
    writer_schema(writer, queue->schema);
    writer_number(writer, queue->end - first);
    writer_number(writer, queue->fresh - first);
    writer_number(writer, queue->resolved > first ? queue->resolved - first : 0);
    writer_records(writer, queue->schema, events_record(queue, first), queue->end - first);
    writer_end(writer);
}

/* Lists each link after those that come before it in either of its rings, so that making them in
 * this order makes the same rings. The order in which they were made is one such, so one exists. */
static void order_links(const relation *relation, uint32_t *order, uint8_t *waits) {
    size_t count = 0;
    for (uint32_t link = 1; link <= relation->links.count; link++) {
        const neap_entity *ends = relation_at(relation, link)->ends;
        if (!ends[SOURCE]) continue;
        for (end end = SOURCE; end <= TARGET; end++)
            waits[link] += relation_first(relation, end, ends[end]) != link;
        if (!waits[link]) order[count++] = link;
    }
    for (size_t i = 0; i < count; i++)
        for (end end = SOURCE; end <= TARGET; end++) {
            const uint32_t next = relation_next(relation, end, order[i]);
            if (next && !--waits[next]) order[count++] = next;
        }
}

static void put_links(writer *writer, const relation *relation) {
    const schema *schema = relation->schema;
    const size_t count = relation->count;
    uint32_t *order = writer_scratch(writer, sizeof *order * count);
    uint8_t *waits = writer_scratch(writer, relation->links.count + 1);
    uint8_t *payloads = writer_scratch(writer, schema->field_count ? schema->size * count : 0);
    if (!writer->failed) {
        order_links(relation, order, waits);
        writer_begin(writer, "LINK");
        writer_schema(writer, schema);
        writer_number(writer, count);
        for (size_t i = 0; i < count; i++)
            writer_bytes(writer, relation_at(relation, order[i])->ends, sizeof(neap_entity) * 2);
        for (size_t i = 0; schema->field_count && i < count; i++)
            memcpy(payloads + i * schema->size, relation_payload(relation, order[i]), schema->size);
        writer_records(writer, schema, payloads, count);
        writer_end(writer);
    }
    memory_free(writer->memory, order);
    memory_free(writer->memory, waits);
    memory_free(writer->memory, payloads);
}

static void put_strings(writer *writer, const strings *strings) {
    writer_begin(writer, "STRS");
    writer_number(writer, writer->strings.count);
    VECTOR_EACH (handle, &writer->strings) {
        size_t length;
        const char *text = strings_text(strings, *handle, &length);
        writer_text(writer, text, length);
    }
    writer_end(writer);
}

static void put_script_data(writer *writer) {
    const script_data *script = &writer->world->script;
    if (writer->failed || writer->whole || !(script->hooks || script->carried.count)) return;
    bytes written = {0};
    if (script->hooks)
        writer->failed =
            !script->hooks->write(writer->world, &writer->objects, false, writer->memory, &written);
    const bytes *data = script->hooks ? &written : &script->carried;
    writer_begin(writer, "VARS");
    writer_number(writer, data->count);
    writer_bytes(writer, data->items, data->count);
    writer_end(writer);
    VECTOR_FREE(writer->memory, &written);
}

static void put_all(writer *writer, store *store, const query *all) {
    uint32_t count = 0;
    bool has_lists = false;
    put_world(writer, writer->world);
    VECTOR_EACH (schema, &store->schemas) {
        if (!is_saved(*schema)) continue;
        writer->schema_numbers[(*schema)->id] = count++;
        put_schema(writer, *schema);
        has_lists |= schema_has_type(*schema, NEAP_LIST);
    }
    put_ids(writer, store);
    writer_defer_copies(writer);
    sparse_cursor *cursors = capture_sparse_begin(writer);
    VECTOR_EACH (span, &all->spans) {
        put_chunk(writer, span->chunk);
        capture_sparse(writer, cursors, span->chunk);
    }
    memory_free(writer->memory, cursors);
    writer_finish_copies(writer);
    VECTOR_EACH (each, &store->schemas) {
        const schema *schema = *each;
        if (!is_saved(schema)) continue;
        if (schema->value) put_resource(writer, schema);
        if (schema->grid) put_grid(writer, schema->grid);
        if (schema->queue) put_events(writer, schema->queue);
        if (schema->relation && schema->relation->count) put_links(writer, schema->relation);
    }
    capture_timers(writer);
    capture_systems(writer);
    capture_async(writer);
    put_script_data(writer);
    if (has_lists) writer_lists(writer);
    put_strings(writer, &store->strings);
}

bool capture_world(writer *writer) {
    store *store = world_store(writer->world);
    if (!writer->whole && !tick_check_whole(writer->world)) return false;
    query *all = query_by_names(store, NULL, NULL);
    if (!all || !query_refresh(store, all)) return false;
    pending_state_settle(writer->world, true);
    writer->schema_numbers = writer_scratch(writer, sizeof(uint32_t) * store->schemas.count);
    if (!writer->failed) put_all(writer, store, all);
    VECTOR_FREE(writer->memory, &writer->string_numbers);
    memory_free(writer->memory, writer->schema_numbers);
    VECTOR_FREE(writer->memory, &writer->strings);
    VECTOR_FREE(writer->memory, &writer->lists);
    VECTOR_FREE(writer->memory, &writer->objects);
    return !writer->failed;
}

bool capture_whole(neap_world *world, memory *memory, bytes *body) {
    const size_t observers = world->systems.observers.count;
    world->systems.observers.count = 0;
    const bool captured =
        capture_world(&(writer){.world = world, .memory = memory, .body = body, .whole = true});
    world->systems.observers.count = observers;
    return captured;
}
