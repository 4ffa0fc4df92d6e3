/* Statistics of one field over a query's rows or a grid's cells, between ticks and on the pool's
 * threads. Sums fold the same blocks as a reduction does, so no result depends on the threads. */
#pragma once

#include "tick/where.h"

/* The rows that pass a `where`. */
typedef struct population {
    store *store;
    const field *field; /* neither an array nor a list; NULL if the rows are only counted */
    span_list spans;    /* empty for a grid */
    uint32_t rows;      /* with those that fail */
    bytes mask;         /* empty if none can fail */
} population;

/* With no rows, `least` is infinity and `most` minus infinity. Both ignore NaN. */
typedef struct totals {
    double count, sum, least, most;
    bool has_nan;
} totals;

/* What to find beside the count. */
typedef enum total_kind {
    TOTAL_COUNT,
    TOTAL_SUM,
    TOTAL_SQUARES, /* the sum of the squared distances from a centre */
    TOTAL_RANGE    /* `least`, `most` and `has_nan` */
} total_kind;

/* These return false with the store's error set. */

/* Give a query that requires the field's component and those of `where`, or else a grid. Close the
 * population also after a failure. */
bool population_open(population *self, query *query, const grid *grid, const conditions *where);
void population_close(population *self);

bool population_total(const population *self, total_kind kind, double centre, totals *result);

enum {
    TILE_ROWS = 8 * BLOCK_ROWS
};

/* The values of up to TILE_ROWS rows from `first`, whether they pass or not. Any thread. */
void population_load(const population *self, uint32_t first, uint32_t count, double *values);
