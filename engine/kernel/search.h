/* Searching indexes and relations for a context. The results are left in its `found`, without any
 * entity that its run has made gone. All return false with the context's error set.
 *
 * A search in a run can be asked for its FIRST_PAGE. If there is more, `found.next` is then set,
 * and a copy of the context's `rest` gets it. Between ticks, a search is always whole. */
#pragma once

#include "kernel/context.h"
#include "storage/index_keys.h"

/* Notes that an entity's indexed fields may have been written, for the run's live indexes. */
bool search_touch(context *context, neap_entity entity);

/* Whether one of those has a field of this component in its key or its space. */
bool search_follows(const context *context, const schema *written);

/* The listing that the context reads: the live one, brought up to date, if its run edits the index.
 * NULL on failure. */
index_buckets *search_buckets(context *context, search_index *index);

bool search_find(context *context, search_index *index, const double *key, uint32_t parts,
                 page page);

/* The first that `search_find` would give, or 0. It may overwrite `found`. */
bool search_first(context *context, search_index *index, const double *key, neap_entity *first);

bool search_range(context *context, search_index *index, key_bound low, key_bound high, page page);
bool search_near(context *context, search_index *index, const double *point, double radius,
                 page page);

/* The other ends of the links that have the entity at `end`. Their numbers are the `entries`. */
bool search_links(context *context, const relation *relation, end end, neap_entity entity,
                  page page);

/* The next page, which is larger than the last, or with `whole` all that is left. It moves `rest`
 * on. A live listing changes when another search follows a write, so its pages must all be taken
 * before that. */
bool search_more(context *context, search_rest *rest, bool whole);

/* The last search, of that index or relation, as kernels and C hosts get it. */
static inline void search_result(const context *context, const schema *searched,
                                 neap_found *result) {
    const found *found = &context->found;
    const search_index *index = searched->index;
    const uint32_t axes = index && index->spatial ? index->part_count : 0;
    result->count = found->count;
    result->entities = found->entities;
    result->dx = axes ? found->offsets[0] : NULL;
    result->dy = axes ? found->offsets[1] : NULL;
    result->dz = axes == 3 ? found->offsets[2] : NULL;
    result->carried = NULL;
}
