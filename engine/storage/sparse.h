/* Sparse components, and finding an entity's component wherever it is stored.
 *
 * A sparse component is no part of an entity's table, so adding or removing it moves no row. Its
 * values lie in a table of its own, with a row for each member, and a paged map leads from an id's
 * slot to that row. The order of those rows depends on history, so no result may depend on it. */
#pragma once
#include "storage/chunk.h"

static inline schema *sparse_schema(const table *members) {
    return members->parts->schema;
}

/* In this header an entity is alive, or 0, which is a member of nothing. */
static inline bool sparse_has(const table *members, neap_entity entity) {
    return sparse_map_find(&members->members, entity) != 0;
}

static inline place sparse_locate(const table *members, neap_entity entity) {
    const uint32_t number = sparse_map_find(&members->members, entity);
    return number && entity_is_id(entity) ? table_place(members, number - 1) : (place){0};
}

/* Where the entity at `row` has a component: that row, or one in a sparse component's table. It has
 * no chunk if `row` has none, or if the entity lacks the component. */
static inline place place_for(place row, const schema *schema) {
    if (!row.chunk || table_column(row.chunk->table, schema)) return row;
    return schema->sparse ? sparse_locate(schema->sparse, place_entity(row)) : (place){0};
}

/* The value of a field of the entity at `row`, or NULL. */
static inline uint8_t *place_field(place row, const field *field) {
    const place at = place_for(row, field->schema);
    if (!at.chunk) return NULL;
    return chunk_cell(at.chunk, table_column(at.chunk->table, field->schema) + field->index,
                      at.row);
}

/* As place_for, for rows whose values lie side by side, as those of a slice do. */
static inline span span_for(span rows, const schema *schema) {
    const place at = place_for((place){rows.chunk, rows.begin}, schema);
    return (span){at.chunk, at.row, rows.count, rows.first};
}

/* Notes where a member's row is. Its slot must have a page. */
static inline void sparse_point(neap_entity entity, place place) {
    uint32_t *page = place.chunk->table->members.pages[entity_slot(entity) / SPARSE_PAGE];
    page[entity % SPARSE_PAGE] = place.chunk->first_row + place.row + 1;
}

/* Gives a component its table. False if memory ran out. */
bool sparse_start(store *store, schema *schema);

/* Gives it a new, empty table, for the fields that it has now. False if memory ran out. */
bool sparse_restart(store *store, schema *schema);
void sparse_free(store *store, table *members);

/* Gives the entity's slot a page. False with the store's error set. */
bool sparse_reserve_page(store *store, table *members, neap_entity entity);

/* As table_append, for entities that have their pages. It writes their ids. */
span sparse_append(store *store, table *members, const neap_entity *entities, uint32_t count);

/* Removes the entity if it is a member. It may have just been despawned. */
void sparse_remove(store *store, table *members, neap_entity entity);

/* The same for every sparse component. */
void sparse_forget(store *store, const neap_entity *entities, size_t count);

/* Removes every member, and keeps the memory. */
void sparse_clear(store *store, table *members);

/* Gives back the chunks and the pages that the members no longer need. */
void sparse_tidy(store *store, table *members);

/* How many of these entities, from the first, have their rows side by side in one chunk, or else
 * are no members. */
uint32_t sparse_count_adjacent(const table *members, const neap_entity *entities, uint32_t most);
