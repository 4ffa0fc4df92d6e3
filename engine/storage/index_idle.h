/* Searching an index between ticks, where searches and changes to single entities take turns.
 *
 * While those are the only changes, the live listing follows them instead of being built again. Its
 * entries may then be out of row order, or of entities that have left, so what a search finds is
 * checked against the world and put in order: the result depends on the world's state alone. */
#pragma once

#include "storage/index.h"

/* Readies the listing for a search: the live one if `following` is then set, else the snapshot.
 * False with the store's error set. */
bool index_ready(store *store, search_index *index, bool for_range);

/* These go round a change to one entity's fields or components, or round a despawn with 0. */
void indexes_before_change(store *store);
void indexes_after_change(store *store, neap_entity entity);

/* Leaves, of what a search found, those that the index still holds, by key and then in row order;
 * or only the first of them. False if memory ran out. */
bool index_settle_found(store *store, search_index *index, bool only_first, found *found);
