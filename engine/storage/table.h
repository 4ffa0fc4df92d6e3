/* Tables: one for each set of components and shared values. A table's rows lie in chunks, all of
 * them full but the last; a new row is appended, and a removed row is replaced by the last.
 *
 * A chunk has an array for each column. Column 0 holds the ids. Each component then has its two
 * columns of change stamps (see changes.h) followed by its fields. A column with a stride of 0 has
 * no array: stamps that nothing watches, and shared fields, which point at the table's one value.
 */
#pragma once

#include "storage/schema.h"

#include <neap/compiled.h>

enum {
    CHUNK_ROWS = 1 << 14,
    CHUNK_BYTES = 1 << 20, /* wide rows get fewer to a chunk */
    COLUMN_LIMIT = 65535,
    /* Relative to a component's first field. */
    CHANGED_COLUMN = -2,
    ADDED_COLUMN = -1
};

/* A component of a table, with its record if it is shared. */
typedef struct part {
    schema *schema;
    const uint8_t *shared;
} part;

typedef struct table {
    column_map column_map; /* first, where compiled bodies read it */
    arena arena;
    part *parts; /* sorted by name */
    uint32_t part_count;
    uint32_t id_limit; /* above every part's id */
    size_t position;   /* among the store's tables */
    uint32_t column_count;
    uint32_t *strides;
    uint16_t *arrays; /* the columns with a stride */
    uint32_t array_count;
    uint32_t chunk_shift; /* a full chunk has 2^chunk_shift rows */
    uint32_t rows;
    uint64_t version; /* moves when a row is added or removed */
    uint64_t copied;  /* `version` when the host last copied the templates in its object fields */
    VECTOR(chunk *) chunks; /* those past the last row are spare */
    const uint8_t *key;
    size_t key_size;
    bool has_shared;
    bool is_sparse; /* it holds the members of one sparse component: see sparse.h */
    sparse_map members;
    uint32_t expected; /* rows on their way here while a rule is declared, or a save is read */

    /* Cached by rules_final_table, and valid while the version equals the store's layout_version.
     */
    struct table *settled;
    uint64_t settled_version;
} table;

/* The column of the component's first field, or 0 if the table lacks it. */
static inline uint32_t table_column_by_id(const table *table, uint32_t id) {
    return column_map_find(&table->column_map, id);
}

static inline uint32_t table_column(const table *table, const schema *schema) {
    return table_column_by_id(table, schema->id);
}

static inline uint8_t *chunk_cell(const chunk *chunk, uint32_t column, uint32_t row) {
    return chunk->columns[column] + (size_t)row * chunk->table->strides[column];
}

static inline neap_entity *chunk_entities(const chunk *chunk) {
    return (neap_entity *)chunk->columns[0];
}

/* The table of these parts, made if need be. NULL with the store's error set. */
table *table_find(store *store, const part *parts, uint32_t count);

/* An empty table for a sparse component's members, which no query finds. NULL if memory ran out. */
table *table_make_sparse(store *store, schema *schema);

/* The order of rows across tables: by component names, then by shared values. */
int table_compare(const store *store, const table *a, const table *b);

/* Gives a component that is being watched its columns of stamps, for the caller to fill. */
bool table_add_stamps(store *store, table *table, const schema *schema);

/* Frees the empty tables that have shared values, if enough have been made or emptied to repay it.
 */
void tables_reclaim(store *store);

/* Frees those at once, and also the empty tables that have a schema with this id or a later one. */
void tables_drop_from(store *store, uint32_t first_id);
void table_free(store *store, table *table);
