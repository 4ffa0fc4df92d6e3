/* Searching indexes and relations for a context. The results are left in its `found`, without any
 * entity that its run has despawned. All return false with the context's error set.
 *
 * A search in a run can be asked for its FIRST_PAGE. If there is more, `found.next` is then set,
 * and search_more gets it from a copy of the context's `rest`. Between ticks, a search is always
 * whole. */
#pragma once

#include "kernel/context.h"
#include "storage/index_keys.h"

/* Notes that an entity's indexed fields may have been written, for the run's live indexes. */
bool search_touch(context *context, neap_entity entity);

/* Whether a live index of the run has a field of this component in its key or its space. */
bool search_follows(const context *context, const schema *written);

/* The buckets that the context searches: the live ones, brought up to date, if its run edits the
 * index, or else the frozen ones. NULL on failure. */
index_buckets *search_buckets(context *context, search_index *index);

/* Takes the entities that the run has despawned out of the results, which have that many offsets.
 */
void search_drop_gone(context *context, uint32_t axes);

bool search_find(context *context, search_index *index, const double *key, uint32_t parts,
                 page page);

/* The first entity that search_find would give, or 0. It may overwrite `found`. */
bool search_first(context *context, search_index *index, const double *key, neap_entity *first);

/* One of those, other than `except`, or 0. Each has the same chance if `unit` is a random number in
 * [0, 1). It may overwrite `found`. */
bool search_pick(context *context, search_index *index, const double *key, neap_entity except,
                 double unit, neap_entity *picked);

bool search_range(context *context, search_index *index, key_bound low, key_bound high, page page);
bool search_near(context *context, search_index *index, const double *point, double radius,
                 page page);

/* How many links an entity has, but for those to entities that this run has despawned. */
uint32_t search_degree(const context *context, const relation *relation, neap_entity entity);

/* Finds the other ends of the links that have the entity at `end`. `found.entries` gets the links'
 * numbers. */
bool search_links(context *context, const relation *relation, end end, neap_entity entity,
                  page page);

/* Finds the next page, which is larger than the last, or with `whole` all that is left, and
 * advances `rest`. Live buckets change at the first search after a write, so take all the pages
 * before that. */
bool search_more(context *context, search_rest *rest, bool whole);

/* Fills in the results of the last search, which was of `searched`, for a kernel or a C host. */
static inline void search_result(const context *context, const schema *searched,
                                 neap_found *result) {
    const found *found = &context->found;
    const search_index *index = searched->index;
    const uint32_t axes = index ? index->axis_count : 0;
    result->count = found->count;
    result->entities = found->entities;
    result->dx = axes ? found->offsets[0] : NULL;
    result->dy = axes ? found->offsets[1] : NULL;
    result->dz = axes == 3 ? found->offsets[2] : NULL;
    result->carried = NULL;
}
