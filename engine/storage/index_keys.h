/* Searching an index by key. A key is a double for each part: an enum's number, a string's handle.
 * -0 is the same key as 0, and NaN is a key of its own that sorts last. */
#pragma once

#include "storage/index.h"

uint32_t keys_bucket(const search_index *index, const listing *listing, const double *key);
void keys_sort(const store *store, const search_index *index, listing *listing);

/* Both return false if memory ran out. */

/* In row order. It may stop once it has the first `enough`. */
bool keys_find(store *store, search_index *index, listing *listing, const double *key,
               uint32_t enough, found *found);

/* Of a sorted index, in key order and then row order. Each bound is inclusive, and has `parts` of
 * the key's first parts, or none. */
typedef struct key_bound {
    const double *key;
    uint32_t parts;
} key_bound;

bool keys_range(store *store, search_index *index, listing *listing, key_bound low, key_bound high,
                found *found);

/* Negative, zero or positive, as the first entry's key sorts before, with or after the second's. */
int keys_compare(const store *store, const search_index *index, const entry *a, const entry *b);
