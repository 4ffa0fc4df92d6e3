/* Making new rows, a column at a time. */
#pragma once

#include "structure/bundle.h"

/* The values of new entities: one set for them all, or a column for each member from row `first`.
 */
typedef struct spawn_values {
    const uint8_t *each;
    const bytes *columns;
    size_t first;
} spawn_values;

/* The table that a spawn goes to, once the rules are applied; `values` matters only if the bundle
 * gives shared fields. NULL with the store's error set. */
table *spawn_table(structure *structure, bundle *bundle, const uint8_t *values);

/* Appends rows to the table that spawn_table just gave, or changes nothing and fails. With `ids`
 * NULL it takes new ones. */
bool spawn_rows(structure *structure, const bundle *bundle, table *table, spawn_values values,
                const neap_entity *ids, size_t count);

/* Fills `count` rows that exist already in the bundle's table, from `row` on. No observer is told,
 * and no sparse component is given. Threads may do this, and the next, for different rows at once.
 */
void spawn_write(store *store, const bundle *bundle, spawn_values values, const neap_entity *ids,
                 uint32_t row, size_t count);

/* Fills rows that exist already in the bundle's table. Each span gets the ids and the values from
 * number `first` on. No observer is told. */
void spawn_into(store *store, const bundle *bundle, spawn_values values, const neap_entity *ids,
                const span *spans, uint32_t count);

/* Undoes the latest spawn_rows, which took new ids when there were `slots_before` slots. */
void spawn_undo(structure *structure, table *table, size_t count, size_t slots_before);
