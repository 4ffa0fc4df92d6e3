/* A system's selection: which rows its runs visit, and in what order. */
#pragma once

#include "kernel/binding.h"
#include "tick/cells.h"
#include "tick/condition.h"
#include "tick/hierarchy_order.h"
#include "tick/lookup_changes.h"
#include "tick/ordering.h"
#include "tick/walk.h"

/* Finding a column goes through the chunk, its table and the table's lists: a cache miss each where
 * tables are many. So if a kernel's columns are all plain arrays, their addresses are kept. */
typedef struct column_cache {
    uint64_t version;       /* the store's `rows_version` when they were kept, or 0 */
    VECTOR(void *) arrays;  /* for each span, each column's and then its ids */
    VECTOR(uint32_t) sizes; /* of each column's values */
} column_cache;

/* A `where`. Tables whose shared values fail are left out of the run's rows, and other rows that
 * fail are 0 in its mask. With change filters, news goes into the `owed` sets as a run begins, and
 * comes out when its row has been visited; the mask then has just the rows that are owed. */
typedef struct row_filter {
    conditions tests;
    query *narrowed; /* only its spans, rows and version are used; NULL if no table is left out */
    bool has_mask;
    bytes mask;        /* of the present run: see where.h */
    removed_set *owed; /* one for all that has changed, then one for each under `removed` */
    uint32_t owed_count;
} row_filter;

typedef struct selection {
    query *query;   /* NULL if the system runs once, with no rows, or is over a grid */
    watch *watches; /* its change filters: on its rows, then on lookups and resources */
    uint32_t row_watch_count;
    uint32_t watch_count;
    removed_set *removed; /* one for each component under `removed` */
    uint32_t removed_count;
    schema_list sparse; /* the sparse components of its own rows that it reads, writes or watches */
    row_filter where;
    lookup_changes lookups;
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

/* A walk over `count` rows from number `first`, which is in the span `from`. It takes no notice of
 * the mask. */
static inline walk selection_walk(const selection *selection, const span *from, uint32_t first,
                                  uint32_t count) {
    const bool filters = !selection->where.has_mask && !selection->lookups.has_news;
    return (walk){.span = from,
                  .row = first,
                  .end = first + count,
                  .longest = CHUNK_ROWS,
                  .watch_count = filters ? selection->row_watch_count : 0,
                  .watches = selection->watches,
                  .removed = filters && selection->removed_count ? &selection->removed_rows : NULL,
                  .sparse = selection->sparse.count ? &selection->sparse : NULL};
}

/* A kernel's column in a chunk, or NULL if the chunk lacks it. */
static inline void *selection_array(const bound *column, chunk *chunk) {
    const uint32_t first = table_column(chunk->table, column->schema);
    if (!first || column->access == NEAP_WITH) return NULL;
    /* For an optional tag, only not being NULL counts. */
    return column->field ? (void *)chunk->columns[first + column->field->index] : (void *)chunk;
}

/* Call when its system has been told of all changes so far. */
void selection_catch_up(store *store, selection *selection);

/* ---- `where`. What can fail returns false or NULL with the store's error set. ---- */

/* Call once its tests are parsed and its change filters have started. */
bool selection_start_where(store *store, arena *arena, selection *selection, bool is_manual);

/* Its refreshed query, without the tables that fail. */
query *selection_narrow(store *store, selection *selection);

/* Fills the mask for the rows that have been listed. */
bool selection_mark(store *store, selection *selection);

/* NULL if it takes every row that is listed. */
static inline const uint8_t *selection_mask(const selection *selection) {
    return selection->where.has_mask ? selection->where.mask.items : NULL;
}

/* After a run that went well: its rows are owed nothing more. */
void selection_pay(selection *selection);

/* The set for those that are owed the loss of a component, or with NULL a change. Without a `where`
 * that is the `removed` filter's own, or for a change NULL. */
removed_set *selection_owed(const selection *selection, const schema *lost);

/* If a change is owed and there is no longer a `where`, every row becomes news. */
void selection_inherit_owed(const store *store, selection *self, selection *old);

void selection_free(memory *memory, selection *selection);
