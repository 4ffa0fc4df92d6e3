/* Early rows: where a run that edits keeps the entities of its spawn_now until it ends.
 *
 * No real row may be added while a stage runs, and other systems must not see these. So each lies
 * in a table that only the run knows, under the placeholder of an ordinary spawn. Such a table has
 * columns for all of an entity's components, sparse ones too, and no stamps. Its rows never move.
 */
#pragma once

#include "storage/query.h"

#define EARLY_CHUNK UINT32_MAX /* the id of each of their chunks */

typedef struct early_table {
    table table;
    chunk *last;
    uint32_t alive;
    struct early_table *next;
} early_table;

typedef struct early_row {
    place place;
    bool is_gone; /* the run has despawned it */
} early_row;

/* It starts zeroed, and its arena is given its memory before the first table is made. */
typedef struct early_rows {
    arena arena;
    VECTOR(early_row) rows; /* in the order of their spawns */
    VECTOR(uint32_t) links; /* a hash table by placeholder: 1 + a row's number, or 0 */
    early_table *tables;
    uint32_t gone;
} early_rows;

/* These three return NULL or false if memory ran out. */
early_table *early_make_table(early_rows *early, const part *parts, uint32_t count);

/* Finds room for a row, whose columns the caller fills before early_add. With `alone` it has a
 * chunk to itself, and so shared values of its own. */
bool early_reserve(early_rows *early, early_table *table, bool alone, place *place);

/* Lists the spans of a refreshed query, and then one for each living early row that matches it. */
bool early_join(const early_rows *early, const query *query, span_list *spans, uint32_t *rows);

void early_add(early_rows *early, place place, neap_entity placeholder);
void early_despawn(early_rows *early, early_row *row);

/* The row of a placeholder, even if it is gone, or NULL. */
early_row *early_find(const early_rows *early, neap_entity entity);
bool early_matches(const query *query, const chunk *chunk);

/* How many living rows match. */
uint32_t early_count(const early_rows *early, const query *query);

/* Forgets them all. */
void early_free(early_rows *early);
