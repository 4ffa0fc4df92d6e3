/* Searching an index between ticks, while the world is idle, and searches alternate with changes to
 * single entities.
 *
 * While those are the only changes, the live buckets follow them instead of being built again.
 * After a cascading despawn, or in a spatial index, the entries may be out of row order or belong
 * to entities that have left. What a search finds is then checked against the world and put in
 * order, so the result always depends on the world's state alone. */
#pragma once

#include "storage/index.h"

/* Brings buckets up to date for a search: the live ones if `following` is then set, or else the
 * frozen ones. False with the store's error set. */
bool index_ready(store *store, search_index *index, bool for_range);

/* What the indexes need to remember from before a change. */
typedef struct index_change {
    table_row was; /* where the entity was, if it may move */
    uint64_t rows_version;
} index_change;

/* Call these before and after a spawn, a despawn, or a change to one entity's fields or components.
 * `from` is the entity's place, if the change may move it. */
index_change indexes_before_change(store *store, place from);
void indexes_after_change(store *store, index_change change, neap_entity entity);

/* Drops the results that the index no longer holds, and sorts the rest by key and then row order.
 * With `only_first` it keeps just the first. False if memory ran out. */
bool index_settle_found(store *store, search_index *index, bool only_first, found *found);
