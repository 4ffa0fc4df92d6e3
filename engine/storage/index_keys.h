/* Searching an index by key. A key is a double for each part: an enum's number, a string's handle.
 * -0 is the same key as 0, and NaN is a key of its own that sorts last. */
#pragma once

#include "storage/index.h"

uint32_t keys_bucket(const search_index *index, const index_buckets *buckets, const double *key);
bool keys_are_whole(const search_index *index);
void keys_sort(const store *store, const search_index *index, index_buckets *buckets);

/* Where searches for the first with a key have got to, past entities that are gone. */
enum {
    SKIP_HINTS = 16
};

typedef struct skip_hint {
    const index_buckets *buckets;
    uint64_t build;
    uint32_t entry; /* of those before it with its key, none is left */
} skip_hint;

typedef struct skip_hints {
    skip_hint by_bucket[SKIP_HINTS];
} skip_hints;

/* What a search may pass over. The set may only grow while the skip_hints are kept. */
typedef struct skip_set {
    const bytes *gone; /* by slot; NULL while empty */
    skip_hints *hints;
} skip_set;

/* In row order. This and keys_range return false if memory ran out. */
bool keys_find(store *store, search_index *index, index_buckets *buckets, const double *key,
               page page, skip_set skip, found *found);

/* The first with a key, or 0, if that takes one read. False if it must be searched for. */
static inline bool keys_peek(const search_index *index, const index_buckets *buckets,
                             const double *key, neap_entity *first) {
    const dense_index *dense = &buckets->dense;
    int64_t bucket = 0;
    if (!buckets->firsts.count) return false;
    for (uint32_t i = 0; i < index->part_count; i++) {
        const double at = key[i] - dense->low[i];
        if (!(at >= 0 && at < dense->sides[i]) || (double)(int64_t)at + dense->low[i] != key[i])
            return false;
        bucket = bucket * (int64_t)dense->sides[i] + (int64_t)at;
    }
    *first = buckets->firsts.items[bucket];
    return true;
}

/* Of a sorted index, in key order and then row order. Each bound is inclusive, and has `parts` of
 * the key's first parts, or none. */
typedef struct key_bound {
    const double *key;
    uint32_t parts;
} key_bound;

bool keys_range(store *store, search_index *index, index_buckets *buckets, key_bound low,
                key_bound high, page page, skip_set skip, found *found);

typedef struct key_order {
    const store *store;
    const search_index *index;
    const index_buckets *buckets;
} key_order;

/* As keys_compare: two entries by key and then by row, and an entry's key with a bound. */
int keys_order(const key_order *order, uint32_t a, uint32_t b);
int keys_against(const key_order *order, uint32_t number, key_bound bound);

/* Negative, zero or positive, as the first entry's key sorts before, with or after the second's. */
int keys_compare(const store *store, const search_index *index, const entry *a, const entry *b);
