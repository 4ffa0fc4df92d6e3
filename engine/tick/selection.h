/* A system's selection: which rows its runs visit, and in what order. */
#pragma once

#include "kernel/binding.h"
#include "tick/cells.h"
#include "tick/hierarchy_order.h"
#include "tick/ordering.h"
#include "tick/walk.h"

/* Finding a column goes through the chunk, its table and the table's lists: a cache miss each where
 * tables are many. So if a kernel's columns are all plain arrays, their addresses are kept. */
typedef struct column_cache {
    uint64_t version;       /* the store's `rows_version` when they were kept, or 0 */
    VECTOR(void *) arrays;  /* for each span, each column's */
    VECTOR(uint32_t) sizes; /* of each column's values */
} column_cache;

typedef struct selection {
    query *query;   /* NULL if the system runs once, with no rows, or is over a grid */
    watch *watches; /* its change filters: those on components, then those on resources */
    uint32_t row_watch_count;
    uint32_t watch_count;
    removed_set *removed; /* one for each component under `removed` */
    uint32_t removed_count;
    schema_list sparse; /* the sparse components of its own rows that it reads, writes or watches */
    ordering ordering;
    hierarchy_order hierarchy;
    cells cells;

    /* The rows of the present run. */
    neap_entity target; /* the only one, or 0: see target.h */
    uint32_t count;
    const span_list *spans; /* the query's own, or else `ordered` */
    span_list ordered;
    removed_rows removed_rows;
    column_cache columns;
} selection;

static inline bool selection_has_rows(const selection *selection) {
    return selection->query || selection->cells.grid;
}

/* Lists the rows for a run. `seed` decides a shuffle. False with the store's error set. */
bool selection_list(structure *structure, selection *selection, const bound_list *columns,
                    uint64_t seed);

static inline bool selection_has_sparse(const selection *selection) {
    return selection->sparse.count || (selection->query && selection->query->has_sparse);
}

/* Whether change filters leave out some of its rows. */
static inline bool selection_is_filtered(const selection *selection) {
    return selection->row_watch_count || selection->removed_count;
}

/* NULL unless the component is under `removed`. */
static inline removed_set *selection_removed(const selection *selection, const schema *schema) {
    for (uint32_t i = 0; i < selection->removed_count; i++)
        if (selection->removed[i].schema == schema) return &selection->removed[i];
    return NULL;
}

/* A walk over `count` rows from number `first`, which is in the span `from`. */
static inline walk selection_walk(const selection *selection, const span *from, uint32_t first,
                                  uint32_t count) {
    return (walk){.span = from,
                  .row = first,
                  .end = first + count,
                  .longest = CHUNK_ROWS,
                  .watch_count = selection->row_watch_count,
                  .watches = selection->watches,
                  .removed = selection->removed_count ? &selection->removed_rows : NULL,
                  .sparse = selection->sparse.count ? &selection->sparse : NULL};
}

/* A kernel's column in a chunk, or NULL if the chunk lacks it. */
static inline void *selection_array(const bound *column, chunk *chunk) {
    const uint32_t first = table_column(chunk->table, column->schema);
    if (!first || column->access == NEAP_WITH) return NULL;
    /* For an optional tag, only not being NULL counts. */
    return column->field ? (void *)chunk->columns[first + column->field->index] : (void *)chunk;
}

void selection_free(memory *memory, selection *selection);
