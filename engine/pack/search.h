/* Searching indexes and relations for a context. The results are left in its `found`, without any
 * entity that its run has made gone. All return false with the context's error set. */
#pragma once

#include "pack/context.h"
#include "storage/index_keys.h"

/* Notes that an entity's indexed fields may have been written, for the run's live indexes. */
bool search_touch(context *context, neap_entity entity);

/* Whether one of those has a field of this component in its key or its space. */
bool search_follows(const context *context, const schema *written);

/* The listing that the context reads: the live one, brought up to date, if its run edits the index.
 * NULL on failure. */
listing *search_listing(context *context, search_index *index);

bool search_find(context *context, search_index *index, const double *key, uint32_t parts);

/* As that, but only the first result is sure to be there. */
bool search_first(context *context, search_index *index, const double *key);
bool search_range(context *context, search_index *index, key_bound low, key_bound high);
bool search_near(context *context, search_index *index, const double *point, double radius);

/* The other ends of the links that have the entity at `end`. Their numbers are the `entries`. */
bool search_links(context *context, const relation *relation, end end, neap_entity entity);

/* The last search, of that index or relation, as kernels and C hosts get it. */
neap_found search_result(const context *context, const schema *searched);
