#include "persist/capture.h"

#include "async/pending_state.h"
#include "base/hash.h"
#include "storage/grid.h"
#include "tick/tick.h"

#include <stdlib.h>

enum {
    SORT_COST = 64, /* slots that can be gone through in the time that sorting takes for one */
    BLANK_SCRIPT_BYTES = 7 * WORD /* of VARS, if all is as it was declared */
};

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
    writer_fact(writer, SUBJECT_CHANCE, world->options.seed);
    writer_fact(writer, SUBJECT_CHANCE, world->time.draws);
    if (writer->outline) writer->outline->tick = world->time.tick;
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
    writer_state(writer, SUBJECT_ENTITIES, true);
    const size_t start = writer->body->count;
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
    writer_mark(writer, start, hash_text("FREE"));
    writer_end(writer);
}

static void put_part(writer *writer, const chunk *chunk, const part *part) {
    const schema *schema = part->schema;
    uint8_t *const *columns = chunk->columns + table_column(chunk->table, schema);
    writer_schema(writer, schema);
    if (schema->watched) {
        writer_stamps(writer, schema, (const uint32_t *)columns[CHANGED_COLUMN], chunk->count);
        writer_stamps(writer, schema, (const uint32_t *)columns[ADDED_COLUMN], chunk->count);
    }
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        if (writer_keeps(writer, f))
            writer_column(writer, f, columns[f->index], f->size, part->shared ? 1 : chunk->count);
}

/* Marks the ids, under the names of the table's components. `first` is a row of the table. */
static void mark_rows(writer *writer, const chunk *chunk, size_t first, size_t start) {
    const table *table = chunk->table;
    uint64_t name = 0;
    writer->place = first;
    for (const part *p = table->parts; p < table->parts + table->part_count; p++) {
        name = neap_mix(name) + hash_text(p->schema->name);
        if (p->shared) writer->place += XXH3_64bits_withSeed(p->shared, p->schema->size, name);
    }
    writer->place += name;
    writer_state(writer, SUBJECT_ENTITIES, false);
    writer_mark(writer, start, name);
}

static void put_chunk(writer *writer, const chunk *chunk, size_t first) {
    const table *table = chunk->table;
    writer_begin(writer, "ROWS");
    writer_number(writer, chunk->count);
    const size_t start = writer->body->count;
    writer_bytes(writer, chunk_entities(chunk), sizeof(neap_entity) * chunk->count);
    if (writer->outline) mark_rows(writer, chunk, first, start);
    writer_number(writer, table->part_count);
    for (uint32_t i = 0; i < table->part_count; i++) put_part(writer, chunk, &table->parts[i]);
    writer_end(writer);
}

static void put_resource(writer *writer, const schema *schema) {
    writer_begin(writer, "RSRC");
    writer_schema(writer, schema);
    writer_number(writer, schema->stamp);
    writer_state(writer, SUBJECT_RESOURCES, false);
    writer_records(writer, schema, schema->value, 1);
    writer_state(writer, SUBJECT_NONE, false);
    if (schema->watched) writer_records(writer, schema, schema->noted, 1);
    writer_end(writer);
}

static void put_grid(writer *writer, const grid *grid) {
    const schema *schema = grid->schema;
    writer_begin(writer, "GRID");
    writer_state(writer, SUBJECT_RESOURCES, false);
    writer_schema(writer, schema);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        if (writer_keeps(writer, f))
            writer_column(writer, f, grid->arrays[f->index], f->size, grid->cells);
    writer_end(writer);
}

static void put_events(writer *writer, const event_queue *queue) {
    const uint64_t unread = events_unread(queue, writer->whole);
    const uint64_t first = writer->whole && queue->shown < unread ? queue->shown : unread;
    if (!writer_keeps_events(writer, queue) || first == queue->end) return;
    /* Which older events are kept depends on the readers, so only the fresh ones are compared. */
    if (queue->fresh < queue->end)
        writer_fact(writer, SUBJECT_EVENTS,
                    hash_text(queue->schema->name) + (queue->end - queue->fresh));
    writer_begin(writer, "EVNT");
    writer_schema(writer, queue->schema);
    writer_number(writer, queue->end - first);
    writer_number(writer, queue->fresh - first);
    writer_number(writer, queue->resolved > first ? queue->resolved - first : 0);
    writer_records(writer, queue->schema, events_record(queue, first), queue->end - first);
    if (writer->whole) {
        writer_number(writer, queue->fresh - queue->shown);
        writer_number(writer, queue->began > queue->shown ? queue->began - queue->shown : 0);
    }
    writer_end(writer);
}

/* Lists each link after those that come before it in either of its rings, so that making them in
 * this order makes the same rings. The order in which they were made is one such, so one exists.
 * The first are listed by their sources' slots, as the links' own numbers change in a load. */
static void order_links(const relation *relation, uint32_t *order, uint8_t *waits) {
    size_t count = 0;
    for (uint32_t link = 1; link <= relation->links.count; link++) {
        const neap_entity *ends = relation_at(relation, link)->ends;
        if (!ends[SOURCE]) continue;
        for (end end = SOURCE; end <= TARGET; end++)
            waits[link] += relation_first(relation, end, ends[end]) != link;
        if (!waits[link]) order[count++] = entity_slot(ends[SOURCE]);
    }
    if (count < relation->rings.count / SORT_COST) {
        qsort(order, count, sizeof *order, compare_u32);
    } else {
        count = 0;
        for (uint32_t slot = 1; slot < relation->rings.count; slot++) {
            const uint32_t link = relation_first(relation, SOURCE, slot);
            if (link && !waits[link]) order[count++] = slot;
        }
    }
    for (size_t i = 0; i < count; i++) order[i] = relation_first(relation, SOURCE, order[i]);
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
        writer_state(writer, SUBJECT_LINKS, true);
        const size_t start = writer->body->count;
        neap_entity(*ends)[2] = writer_room(writer, sizeof *ends * count);
        for (size_t i = 0; ends && i < count; i++)
            memcpy(ends[i], relation_at(relation, order[i])->ends, sizeof *ends);
        writer_mark(writer, start, hash_text(schema->name));
        for (size_t i = 0; schema->field_count && i < count; i++)
            memcpy(payloads + i * schema->size, relation_payload(relation, order[i]), schema->size);
        writer_records(writer, schema, payloads, count);
        writer_end(writer);
    }
    memory_free(writer->memory, order);
    memory_free(writer->memory, waits);
    memory_free(writer->memory, payloads);
}

/* The first `shared` of them are the state's. */
static void put_strings(writer *writer, const strings *strings, size_t shared) {
    writer_begin(writer, "STRS");
    writer_state(writer, SUBJECT_CONTENTS, true);
    writer_number(writer, writer->strings.count);
    const size_t start = writer->body->count;
    for (size_t i = 0; i < writer->strings.count; i++) {
        size_t length;
        const char *text = strings_text(strings, writer->strings.items[i], &length);
        writer_text(writer, text, length);
        if (i + 1 == shared) writer_mark(writer, start, hash_text("STRS"));
    }
    writer_end(writer);
}

static stretch *put_variables(writer *writer, const bytes *data) {
    const size_t start = writer->body->count;
    writer_bytes(writer, data->items, data->count);
    writer_state(writer, SUBJECT_VARIABLES, true);
    return data->count > BLANK_SCRIPT_BYTES ? writer_mark(writer, start, hash_text("VARS")) : NULL;
}

/* If only some of it is state, that part goes to `shared`. So do the first `objects` objects. */
static void put_script_data(writer *writer, size_t objects, bytes *shared) {
    neap_world *world = writer->world;
    const script_data *script = &world->script;
    if (writer->failed || writer->whole || !(script->hooks || script->carried.count)) return;
    bytes written = {0};
    if (script->hooks)
        writer->failed =
            !script->hooks->write(world, &writer->objects, false, writer->memory, &written) ||
            (writer->outline &&
             !script->hooks->share(world, &writer->objects, objects, writer->memory, shared));
    const bytes *data = script->hooks ? &written : &script->carried;
    writer_begin(writer, "VARS");
    writer_number(writer, data->count);
    stretch *made = put_variables(writer, data);
    if (made) made->is_source = !shared->count;
    writer_end(writer);
    VECTOR_FREE(writer->memory, &written);
}

/* The variables are the last source, as those that are shared may have to lie past the body's end.
 */
static void put_contents(writer *writer, const strings *strings, bool has_lists) {
    writer_state(writer, SUBJECT_CONTENTS, true);
    if (has_lists) writer_lists(writer);
    writer_state(writer, SUBJECT_NONE, false);
    const size_t shared_strings = writer->strings.count, shared_objects = writer->objects.count;
    writer_number_late(writer);
    if (writer->lists_written < writer->lists.count) writer_lists(writer);
    put_strings(writer, strings, shared_strings);
    bytes shared = {0};
    put_script_data(writer, shared_objects, &shared);
    const size_t end = writer->body->count;
    stretch *made = put_variables(writer, &shared);
    if (made) made->is_target = false;
    writer->body->count = end;
    VECTOR_FREE(writer->memory, &shared);
}

/* The data that is not in tables, in the order of its names. */
static void put_records(writer *writer, const store *store) {
    schema_list sorted = {writer_scratch(writer, sizeof(schema *) * store->schemas.count), 0, 0};
    if (!sorted.items) return;
    VECTOR_EACH (schema, &store->schemas)
        if (is_saved(*schema) && (*schema)->kind != KIND_COMPONENT)
            sorted.items[sorted.count++] = *schema;
    VECTOR_SORT(&sorted, compare_schemas);
    writer->place = 0;
    VECTOR_EACH (each, &sorted) {
        const schema *schema = *each;
        if (schema->value) put_resource(writer, schema);
        if (schema->grid) put_grid(writer, schema->grid);
        if (schema->queue) put_events(writer, schema->queue);
        if (schema->relation && schema->relation->count) put_links(writer, schema->relation);
    }
    capture_timers(writer, &sorted);
    memory_free(writer->memory, sorted.items);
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
    size_t first = 0;
    VECTOR_EACH (span, &all->spans) {
        const bool goes_on = span > all->spans.items && span[-1].chunk->table == span->chunk->table;
        first = goes_on ? first + span[-1].count : 0;
        put_chunk(writer, span->chunk, first);
        capture_sparse(writer, cursors, span->chunk);
    }
    memory_free(writer->memory, cursors);
    writer_finish_copies(writer);
    put_records(writer, store);
    capture_systems(writer);
    capture_async(writer);
    put_contents(writer, &store->strings, has_lists);
}

bool capture_world(writer *writer) {
    store *store = world_store(writer->world);
    if (!writer->whole && !tick_check_whole(writer->world)) return false;
    const query *all = query_all(store);
    if (!all) return false;
    pending_state_settle(writer->world, true);
    writer->schema_numbers = writer_scratch(writer, sizeof(uint32_t) * store->schemas.count);
    if (!writer->failed) put_all(writer, store, all);
    VECTOR_FREE(writer->memory, &writer->string_numbers);
    memory_free(writer->memory, writer->schema_numbers);
    VECTOR_FREE(writer->memory, &writer->strings);
    VECTOR_FREE(writer->memory, &writer->lists);
    VECTOR_FREE(writer->memory, &writer->objects);
    VECTOR_FREE(writer->memory, &writer->late);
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
