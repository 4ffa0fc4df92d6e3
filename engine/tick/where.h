/* Testing rows against a `where`. A run or a loop tests all its rows as it begins, so nothing that
 * it writes changes which it takes. The result is a mask: a byte for each row, 1 if it passes.
 *
 * Every row must have the components that the conditions name. */
#pragma once

#include "kernel/context.h"
#include "tick/cells.h"
#include "tick/condition.h"

/* Of a query that is not a system's own: every condition must be on a component, or with `over` on
 * a grid of that size. False with the store's error set. */
bool where_parse(store *store, arena *arena, const char *const *texts, const grid *over,
                 conditions *where);

/* Leaves out the spans of the tables whose shared values fail, and numbers the rest afresh. `from`
 * may be `to`. False if memory ran out. */
bool where_skip_tables(memory *memory, const conditions *where, const span_list *from,
                       span_list *to, uint32_t *rows);

/* These fill a mask, on the pool's threads if they are free. False with the store's error set. */
bool where_mark(store *store, const conditions *where, const span_list *spans, uint32_t rows,
                bytes *mask);
bool where_mark_cells(store *store, const conditions *where, const grid *grid,
                      const cell_order *order, bytes *mask);

/* Lists just the rows that pass. Any thread. False if memory ran out. */
bool where_list(const conditions *where, const span_list *from, span_list *to);

/* How many rows of a refreshed query pass, as the context's run sees them. `context` may be NULL.
 */
uint32_t where_count(const conditions *where, const query *query, const context *context);

/* The first place from `at` on whose byte is `wanted`, or else `end`. */
static inline uint32_t mask_find(const uint8_t *mask, uint32_t at, uint32_t end, bool wanted) {
    const uint8_t *found = memchr(mask + at, wanted, end - at);
    return found ? (uint32_t)(found - mask) : end;
}

/* Lists the places of the bytes that are set, plus `base`, and returns how many. */
uint32_t mask_list(const uint8_t *mask, uint32_t count, uint32_t base, uint32_t *places);
