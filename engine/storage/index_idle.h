/* Searching an index between ticks, where searches and changes to single entities take turns.
 *
 * While those are the only changes, the live listing follows them instead of being built again.
 * After a cascade, or if it is spatial, its entries may be out of row order or of entities that
 * have left. What a search finds is then checked against the world and put in order, so the result
 * always depends on the world's state alone. */
#pragma once

#include "storage/index.h"

/* Readies the listing for a search: the live one if `following` is then set, else the snapshot.
 * False with the store's error set. */
bool index_ready(store *store, search_index *index, bool for_range);

typedef struct index_change {
    table_row was; /* where the entity was, if it may move */
    uint64_t rows_version;
} index_change;

/* These go round a spawn, a despawn, or a change to one entity's fields or components. `from` is
 * its place, if it may leave that. */
index_change indexes_before_change(store *store, place from);
void indexes_after_change(store *store, index_change change, neap_entity entity);

/* Leaves, of what a search found, those that the index still holds, by key and then in row order;
 * or only the first of them. False if memory ran out. */
bool index_settle_found(store *store, search_index *index, bool only_first, found *found);
