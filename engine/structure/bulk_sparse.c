/* bulk.h: adds, sets and removes of one sparse component, whatever the entities' tables. */
#include "structure/bulk.h"
#include "structure/move.h"
#include "structure/structure.h"

static const command *sequence_end(const command_cursor *cursor, size_t most) {
    if (most > BULK_ROWS) most = BULK_ROWS;
    return most < (size_t)(cursor->end - cursor->next) ? cursor->next + most : cursor->end;
}

/* Adds to entities that are not yet members, as far as there is room. */
static bool add_members(structure *structure, command_cursor *cursor, const schema *schema) {
    store *store = &structure->store;
    table *members = schema->sparse;
    if (!table_room(members)) return false;
    const place start = table_place(members, members->rows);
    const entities ids = store->entities;
    const sparse_map map = members->members;
    const struct schema *within = schema->within;
    neap_entity *arrived = chunk_entities(start.chunk) + start.row;
    const command *next = cursor->next, first = *next;
    const command *end = sequence_end(cursor, start.chunk->capacity - start.row);
    for (uint32_t number = members->rows; next < end && command_is_like(next, &first); next++) {
        const neap_entity entity = next->entity;
        uint32_t *entry = sparse_map_entry(&map, entity);
        if (!entry || *entry || !entities_find(&ids, entity)) break;
        if (within && !place_for(store_locate(store, entity), within).chunk) break;
        *entry = ++number;
        *arrived++ = entity;
    }
    if (next == cursor->next) return false;
    const span rows = table_append(store, members, (uint32_t)(next - cursor->next));
    move_start_part(schema, rows);
    bulk_write_moved(structure, cursor, rows);
    return true;
}

/* Writes the values of sets, or of adds to entities that are members already. */
static bool write_members(structure *structure, command_cursor *cursor, const bundle *bundle) {
    const table *members = bundle->schemas[0]->sparse;
    holes rows;
    rows.count = 0;
    for (const command *next = cursor->next, *end = sequence_end(cursor, BULK_ROWS);
         next < end && command_is_like(next, cursor->next); next++) {
        const place place = sparse_locate(members, next->entity);
        if (!place.chunk || place_entity(place) != next->entity) break;
        rows.places[rows.count++] = place;
        rows.last = place.chunk;
    }
    if (!rows.count) return false;
    bulk_write_rows(structure, cursor, &rows, (span){0}, bundle);
    cursor->next += rows.count;
    return true;
}

static bool remove_members(store *store, command_cursor *cursor, table *members) {
    const schema *schema = sparse_schema(members);
    if (!members->rows || !removed_reserve(store, schema)) return false;
    if (cursor_covers_table(*cursor, members)) {
        for (uint32_t row = 0, count; row < members->rows; row += count, cursor->next += count)
            count = cursor_next_rows(cursor, members, row).count;
        VECTOR_EACH (chunk, &members->chunks)
            removed_note(store, schema, chunk_entities(*chunk), (*chunk)->count);
        sparse_clear(store, members);
        table_shed(store, members);
        return true;
    }
    const bool is_noted = store->removed_sets.count > 0;
    holes holes;
    holes.last = table_place(members, members->rows - 1).chunk;
    holes.count = 0;
    const sparse_map map = members->members;
    const neap_entity *last = chunk_entities(holes.last) + holes.last->count;
    const command *next = cursor->next, first = *next;
    for (const command *end = sequence_end(cursor, holes.last->count);
         next < end && command_is_like(next, &first); next++) {
        uint32_t *entry = sparse_map_entry(&map, next->entity);
        if (!entry || !*entry) {
            if (entities_find(&store->entities, next->entity)) continue;
            break;
        }
        const place hole = table_place(members, *entry - 1);
        if (place_entity(hole) != next->entity) break;
        const neap_entity moved = chunk_entities(hole.chunk)[hole.row] = *--last;
        map.pages[entity_slot(moved) / SPARSE_PAGE][moved % SPARSE_PAGE] = *entry;
        *entry = 0;
        if (is_noted) removed_note(store, schema, &next->entity, 1);
        holes.places[holes.count++] = hole;
    }
    if (next == cursor->next) return false;
    cursor->next = next;
    if (!holes.count) return true;
    for (uint32_t i = 1; i < members->array_count; i++)
        holes_fill_column(&holes, members->arrays[i]);
    holes_close(store, &holes);
    if (!holes.last->count) table_shed(store, members);
    return true;
}

static bool is_observed(const structure *structure, const schema *schema) {
    VECTOR_EACH (observed, &structure->observed)
        for (uint32_t i = 0; i < query_length((*observed)->query); i++)
            if ((*observed)->query->terms[i] == schema) return true;
    return false;
}

bool bulk_sparse(structure *structure, command_cursor *cursor) {
    const command_kind kind = cursor->next->kind;
    if (kind != COMMAND_ADD && kind != COMMAND_SET && kind != COMMAND_REMOVE) return false;
    const bundle *bundle = structure->bundles.items[cursor->next->bundle];
    if (!bundle->has_sparse || bundle->schema_count != 1) return false;
    const schema *schema = bundle->schemas[0];
    const bool is_plain = !schema->needed && !schema->derived && !is_observed(structure, schema);
    if (kind == COMMAND_REMOVE)
        return is_plain && remove_members(&structure->store, cursor, schema->sparse);
    move_count_writes(bundle);
    return (kind == COMMAND_ADD && is_plain && add_members(structure, cursor, schema)) ||
           write_members(structure, cursor, bundle);
}
