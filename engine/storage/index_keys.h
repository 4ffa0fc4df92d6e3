/* Searching an index by key. index_order.h says what a key is. */
#pragma once

#include "storage/index_order.h"

#include <string.h>

enum {
    SKIP_HINTS = 16
};

/* Where an earlier search found the first entity with a key, after passing despawned ones. When a
 * run keeps finding the first match and despawning it, each search starts here instead of skipping
 * all the earlier ones again. */
typedef struct skip_hint {
    const index_buckets *buckets;
    uint64_t build;
    uint32_t entry; /* every earlier entry with its key is dead or despawned */
} skip_hint;

typedef struct skip_hints {
    skip_hint by_bucket[SKIP_HINTS];
} skip_hints;

/* The entities that a search may leave out, because the run has despawned them. The hints must be
 * cleared whenever the set shrinks. */
typedef struct skip_set {
    const bytes *gone; /* a bit for each slot; NULL while the set is empty */
    skip_hints *hints;
} skip_set;

/* A number is looked for as its field would have stored it: 0.1 finds the f32 nearest to 0.1. */
static inline void keys_round(const field *const *fields, const double *key, uint32_t parts,
                              double *out) {
    for (uint32_t i = 0; i < parts; i++) {
        const neap_type type = fields[i]->type;
        const bool bad_handle = type == NEAP_STRING && !(key[i] >= 0 && key[i] <= UINT32_MAX);
        out[i] = type == NEAP_F32 ? (float)key[i] : bad_handle ? 0 : key[i];
    }
}

static inline bool keys_match(const entry *entry, const double *key, uint32_t parts) {
    for (uint32_t i = 0; i < parts; i++)
        if (!keys_same_part(entry->values[i], key[i])) return false;
    return true;
}

static inline uint64_t keys_hash(const double *key, uint32_t parts) {
    uint64_t mixed = 0;
    for (uint32_t i = 0; i < parts; i++) {
        const double plain = isnan(key[i]) ? NAN : key[i] + 0.0;
        uint64_t bits;
        memcpy(&bits, &plain, sizeof bits);
        mixed = neap_mix(mixed ^ bits);
    }
    return mixed;
}

static inline uint32_t keys_hashed_bucket(const index_buckets *buckets, const double *key,
                                          uint32_t parts) {
    return (uint32_t)((keys_hash(key, parts) >> 32) * (buckets->starts.count - 1) >> 32);
}

/* The bucket for a key. It is quickest where `parts` is a constant. */
static inline uint32_t keys_bucket(const index_buckets *buckets, const double *key,
                                   uint32_t parts) {
    const dense_index *dense = &buckets->dense;
    if (parts > DENSE_PART_LIMIT || !dense->is_used) return keys_hashed_bucket(buckets, key, parts);
    double bucket = 0;
    for (uint32_t i = 0; i < parts; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): a key has all parts */
        const double at = key[i] - dense->low[i];
        if (!(at >= 0 && at <= dense->sides[i] - 1)) return keys_hashed_bucket(buckets, key, parts);
        bucket = i ? bucket * dense->sides[i] + at : at;
    }
    return (uint32_t)bucket;
}

/* Whether every part of the key has a type of whole numbers, as a dense index needs. */
bool keys_are_whole(const search_index *index);

/* Finds the entities with a key, in row order. False if memory ran out. */
bool keys_find(store *store, search_index *index, index_buckets *buckets, const double *key,
               page page, skip_set skip, found *found);

/* Finds the entities of a sorted index between two bounds, in key order and then row order. False
 * if memory ran out. */
bool keys_range(store *store, search_index *index, index_buckets *buckets, key_bound low,
                key_bound high, page page, skip_set skip, found *found);

/* A fast path for a small dense index: sets `first` to the first entity with a key, or 0. False if
 * it doesn't apply, and keys_find must be used. */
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
