#include "structure/move.h"

#include "storage/changes.h"
#include "storage/list_fields.h"
#include "structure/structure.h"

static span one_row(place place) {
    return (span){.chunk = place.chunk, .begin = place.row, .count = 1};
}

void move_start_part(const schema *schema, span rows) {
    const uint32_t column = table_column(rows.chunk->table, schema);
    for (uint32_t f = 0; !schema->shared && f < schema->field_count; f++)
        values_fill(chunk_cell(rows.chunk, column + f, rows.begin),
                    schema->defaults + schema->fields[f].offset, schema->fields[f].size,
                    rows.count);
    if (!schema->watched) return;
    changes_stamp(rows, column + CHANGED_COLUMN, schema->clock);
    changes_stamp(rows, column + ADDED_COLUMN, schema->clock);
}

void move_finish(const store *store, const table *from, span rows) {
    const table *to = rows.chunk->table;
    for (const part *part = to->parts; part < to->parts + to->part_count; part++)
        if (!table_column(from, part->schema)) move_start_part(part->schema, rows);
    for (uint32_t i = 0; store->watching && i < rows.count; i++)
        chunk_note_stamps(rows.chunk, rows.begin + i);
    if (store->removed_sets.count) removed_note_move(store, from, rows);
}

static void copy_part(const part *part, place from, uint32_t from_column, place to,
                      uint32_t to_column) {
    const schema *schema = part->schema;
    const uint32_t *strides = to.chunk->table->strides + to_column;
    uint8_t *const *sources = from.chunk->columns + from_column;
    uint8_t *const *targets = to.chunk->columns + to_column;
    const int end = schema->shared ? 0 : (int)schema->field_count;
    for (int i = schema->watched ? CHANGED_COLUMN : 0; i < end; i++)
        value_copy(targets[i] + (size_t)to.row * strides[i],
                   sources[i] + (size_t)from.row * strides[i], strides[i]);
    /* A shared record starts at its first field. */
    if (schema->watched && schema->shared && schema->field_count &&
        memcmp(sources[0], part->shared, schema->size) != 0)
        changes_stamp(one_row(to), to_column + CHANGED_COLUMN, schema->clock);
}

bool move_reserve(structure *structure, neap_entity entity, const table *from, const table *to,
                  size_t count) {
    store *store = &structure->store;
    VECTOR_EACH (flip, &structure->flips) {
        table *members = (*flip)->sparse;
        if (!sparse_has(members, entity) &&
            !(table_reserve(store, members, count) && sparse_reserve_page(store, members, entity)))
            return false;
        if (store->removed_sets.count && !removed_reserve(store, *flip)) return false;
    }
    if (store->removed_sets.count && !removed_reserve_move(store, from, to)) return false;
    return !structure->observed.count || observer_queue_reserve(structure, from, to, count);
}

static void flip(store *store, neap_entity entity, const schema *schema) {
    if (sparse_has(schema->sparse, entity)) {
        sparse_remove(store, schema->sparse, entity);
        if (store->removed_sets.count) removed_note(store, schema, &entity, 1);
    } else {
        move_start_part(schema, sparse_append(store, schema->sparse, &entity, 1));
    }
}

bool move_entity(structure *structure, neap_entity entity, place *place, table *to) {
    store *store = &structure->store;
    const struct place from = *place;
    const table *old = from.chunk->table;
    if (to == old && !structure->flips.count) return true;
    const bool needs_room =
        structure->flips.count || structure->observed.count || store->removed_sets.count;
    if ((to != old && !table_reserve(store, to, 1)) ||
        (needs_room && !move_reserve(structure, entity, old, to, 1)))
        return false;
    if (structure->observed.count) observer_queue_note(structure, entity, from, to);
    VECTOR_EACH (schema, &structure->flips) flip(store, entity, *schema);
    if (to == old) return true;
    const span added = table_append(store, to, 1);
    *place = (struct place){added.chunk, added.begin};
    chunk_entities(added.chunk)[added.begin] = entity;
    for (const part *part = to->parts; part < to->parts + to->part_count; part++) {
        const uint32_t was = table_column(old, part->schema);
        const uint32_t is = table_column(to, part->schema);
        if (was)
            copy_part(part, from, was, *place, is);
        else
            move_start_part(part->schema, added);
    }
    if (store->watching) chunk_note_stamps(added.chunk, added.begin);
    if (store->removed_sets.count) removed_note_move(store, old, added);
    table_remove(store, from);
    entities_place(&store->entities, entity, added.chunk->id, added.begin);
    return true;
}

void move_write(place row, const bundle *bundle, const uint8_t *values) {
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++) {
        const field *field = m->field;
        const schema *schema = field->schema;
        const place place = schema->sparse ? place_for(row, schema) : row;
        const uint32_t column = place.chunk ? table_column(place.chunk->table, schema) : 0;
        if (!column || schema->shared) continue;

        uint8_t *cell = chunk_cell(place.chunk, column + field->index, place.row);
        if (schema->watched && field_differs(field, cell, values + m->offset))
            changes_stamp(one_row(place), column + CHANGED_COLUMN, schema->clock);
        value_copy(cell, values + m->offset, field->size);
    }
}

const schema *move_missing(const table *table, const bundle *bundle) {
    for (uint32_t i = 0; i < bundle->schema_count; i++)
        if (!table_column(table, bundle->schemas[i])) return bundle->schemas[i];
    return NULL;
}

const schema *move_missing_at(place place, const bundle *bundle) {
    for (uint32_t i = 0; i < bundle->schema_count; i++)
        if (!place_for(place, bundle->schemas[i]).chunk) return bundle->schemas[i];
    return NULL;
}
