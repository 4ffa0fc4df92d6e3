#include "structure/spawn.h"
#include "structure/flips.h"

#include "storage/changes.h"
#include "storage/value.h"
#include "structure/structure.h"

enum {
    SPAWN_GRAIN = 2048
};

static column_source source_for(const bundle *bundle, const field *field, uint32_t column) {
    for (uint32_t i = 0; i < bundle->member_count; i++)
        if (bundle->members[i].field == field) return (column_source){column, i, NULL};
    return (column_source){column, 0, prefab_record(bundle->prefab, field->schema) + field->offset};
}

/* Tables that differ only in shared values have the same columns, so one plan serves them all. */
static bool plan_sources(store *store, bundle *bundle, const table *table) {
    bundle->sources.count = 0;
    if (!VECTOR_RESERVE(&store->memory, &bundle->sources, table->column_count))
        return FAIL_MEMORY(&store->error);
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const schema *schema = part->schema;
        for (uint32_t f = 0; !schema->shared && f < schema->field_count; f++)
            bundle->sources.items[bundle->sources.count++] =
                source_for(bundle, &schema->fields[f], table_column(table, schema) + f);
    }
    return true;
}

table *spawn_table(structure *structure, bundle *bundle, const uint8_t *values) {
    store *store = &structure->store;
    const bool planned = bundle->layout_version == store->layout_version;
    if (planned && !bundle->gives_shared) return bundle->table;
    table *table = shape_spawn(structure, bundle, values);
    if (!table || !flips_list(store, &structure->flips, 0, CHANGE_ADD, bundle)) return NULL;
    table = rules_final_for(structure, 0, table);
    if (!table || (!planned && !plan_sources(store, bundle, table))) return NULL;
    SWAP(bundle->sparse, structure->flips);
    bundle->layout_version = store->layout_version;
    return bundle->table = table;
}

static inline void fill(const bundle *bundle, const column_source *source, span rows,
                        spawn_values values) {
    const uint32_t size = rows.chunk->table->strides[source->column];
    uint8_t *to = chunk_cell(rows.chunk, source->column, rows.begin);
    const uint8_t *from = source->constant;
    if (!from && values.columns)
        from = values.columns[source->member].items + values.first * size;
    else if (!from)
        from = values.each + bundle->members[source->member].offset;
    if (rows.count == 1)
        value_copy(to, from, size);
    else if (!source->constant && values.columns)
        memcpy(to, from, (size_t)size * rows.count);
    else
        values_fill(to, from, size, rows.count);
}

static void stamp(span rows) {
    const table *table = rows.chunk->table;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        if (!part->schema->watched) continue;
        const uint32_t column = table_column(table, part->schema);
        changes_stamp(rows, column + CHANGED_COLUMN, part->schema->clock);
        changes_stamp(rows, column + ADDED_COLUMN, part->schema->clock);
    }
}

/* With `ids` NULL, for those that will be taken next. */
static bool reserve_sparse(store *store, table *members, const neap_entity *ids, size_t count) {
    const entities *entities = &store->entities;
    if (!table_reserve(store, members, count)) return false;
    for (size_t i = 0, free = entities->first_free, fresh = entities->slots.count; i < count; i++) {
        if (!sparse_reserve_page(store, members, ids ? ids[i] : free ? free : fresh++))
            return false;
        if (!ids && free) free = entities->slots.items[free].chunk & ~SLOT_VACANT;
    }
    return true;
}

static void write_sparse(store *store, const bundle *bundle, spawn_values values,
                         const neap_entity *ids, size_t count) {
    VECTOR_EACH (each, &bundle->sparse) {
        const schema *schema = *each;
        spawn_values rest = values;
        for (size_t done = 0; done < count;) {
            const span rows =
                sparse_append(store, schema->sparse, ids + done, (uint32_t)(count - done));
            for (uint32_t f = 0; f < schema->field_count; f++) {
                const column_source source =
                    source_for(bundle, &schema->fields[f], SPARSE_FIELDS + f);
                fill(bundle, &source, rows, rest);
            }
            stamp(rows);
            rest.first += rows.count;
            done += rows.count;
        }
    }
}

/* Slots are reserved after rows, since their memory is never freed. */
static bool make_room(structure *structure, table *table, size_t ids, size_t rows) {
    store *store = &structure->store;
    if ((!ids || entities_allow(&store->entities, ids, &store->error)) &&
        table_reserve(store, table, rows) &&
        (!ids || entities_reserve(&store->memory, &store->entities, ids, &store->error)) &&
        (!structure->observed.count || observer_queue_reserve(structure, NULL, table, rows)))
        return true;
    table_trim(store, table, 0);
    return false;
}

/* Completes rows whose ids have been written. */
static inline void write_span(store *store, const bundle *bundle, span rows, spawn_values values) {
    entities_place_all(&store->entities, chunk_entities(rows.chunk) + rows.begin, rows);
    VECTOR_EACH (source, &bundle->sources) fill(bundle, source, rows, values);
    if (store->watching) stamp(rows);
}

void spawn_write(store *store, const bundle *bundle, spawn_values values, const neap_entity *ids,
                 uint32_t row, size_t count) {
    for (size_t done = 0; done < count;) {
        const span rows = table_span(bundle->table, row + (uint32_t)done, count - done);
        memcpy(chunk_entities(rows.chunk) + rows.begin, ids + done, sizeof *ids * rows.count);
        write_span(store, bundle, rows, values);
        values.first += rows.count;
        done += rows.count;
    }
}

typedef struct spawn_job {
    store *store;
    const bundle *bundle;
    spawn_values values;
    const neap_entity *ids;
    uint32_t row;
} spawn_job;

static void write_part(void *user, uint32_t part, size_t begin, size_t end) {
    spawn_job job = *(const spawn_job *)user;
    (void)part;
    job.values.first += begin;
    spawn_write(job.store, job.bundle, job.values, job.ids + begin, job.row + (uint32_t)begin,
                end - begin);
}

bool spawn_rows(structure *structure, const bundle *bundle, table *table, spawn_values values,
                const neap_entity *ids, size_t count) {
    store *store = &structure->store;
    VECTOR_EACH (schema, &bundle->sparse)
        if ((!ids && !entities_allow(&store->entities, count, &store->error)) ||
            !reserve_sparse(store, (*schema)->sparse, ids, count))
            return false;
    if (!make_room(structure, table, ids ? 0 : count, count)) return false;
    if (ids && count > SPAWN_GRAIN && !observer_queue_notices(structure, NULL, table)) {
        spawn_job job = {store, bundle, values, ids, table->rows};
        table_resize(store, table, table->rows + (uint32_t)count);
        parallel_for(&store->pool, count, parallel_parts(&store->pool, count, SPAWN_GRAIN),
                     write_part, &job);
        write_sparse(store, bundle, values, ids, count);
        return true;
    }
    for (size_t done = 0; done < count;) {
        const span rows = table_append(store, table, (uint32_t)(count - done));
        neap_entity *entities = chunk_entities(rows.chunk) + rows.begin;
        if (ids)
            memcpy(entities, ids + done, sizeof *ids * rows.count);
        else
            entities_take(&store->entities, &store->pool, entities, rows.count);
        write_span(store, bundle, rows, values);
        if (bundle->sparse.count) write_sparse(store, bundle, values, entities, rows.count);
        for (uint32_t i = 0; structure->observed.count && i < rows.count; i++)
            observer_queue_note(structure, entities[i], (place){0}, table);
        values.first += rows.count;
        done += rows.count;
    }
    return true;
}

static inline void scatter(const span *spans, uint32_t count, uint32_t column, const uint8_t *from,
                           size_t step, size_t size) {
    for (const span *rows = spans; rows < spans + count; rows++) {
        uint8_t *to = rows->chunk->columns[column] + rows->begin * size;
        if (rows->count == 1)
            memcpy(to, from + rows->first * step, size);
        else if (step)
            memcpy(to, from + rows->first * step, rows->count * size);
        else
            values_fill(to, from, (uint32_t)size, rows->count);
    }
}

void spawn_into(store *store, const bundle *bundle, spawn_values values, const neap_entity *ids,
                const span *spans, uint32_t count) {
    scatter(spans, count, 0, (const uint8_t *)ids, sizeof *ids, sizeof *ids);
    for (const span *rows = spans; rows < spans + count; rows++)
        entities_place_all(&store->entities, ids + rows->first, *rows);
    VECTOR_EACH (source, &bundle->sources) {
        const size_t size = bundle->table->strides[source->column];
        if (source->constant)
            FOR_SIZE(size, scatter, spans, count, source->column, source->constant, 0);
        else
            FOR_SIZE(size, scatter, spans, count, source->column,
                     values.columns[source->member].items + values.first * size, size);
    }
    for (uint32_t i = 0; store->watching && i < count; i++) stamp(spans[i]);
}

void spawn_undo(structure *structure, table *table, size_t count, size_t slots_before) {
    store *store = &structure->store;
    while (count--) {
        const place last = table_place(table, table->rows - 1);
        const neap_entity entity = place_entity(last);
        VECTOR_EACH (each, &structure->observed) {
            observer_queue *queue = *each;
            if (queue->log.count && queue->log.items[queue->log.count - 1].entity == entity)
                queue->log.count--;
        }
        sparse_forget(store, &entity, 1);
        table_remove(store, last);
        entities_put_back(&store->entities, entity, slots_before);
    }
}
