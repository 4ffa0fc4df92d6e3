#include "storage/index_keys.h"

#include "storage/index_linked.h"
#include "storage/index_tree.h"

#include <math.h>
#include <stdlib.h>

enum {
    FEW_RESULTS = 8, /* which are sorted by insertion */
    /* Costs, counted in entries looked at. */
    TREE_COST = 8,  /* of putting one in a tree */
    SORT_COST = 16, /* of sorting one among a search's results */
    FREE_LOOKS = 64 /* what a search of a tree would cost */
};

bool keys_are_whole(const search_index *index) {
    for (uint32_t i = 0; i < index->part_count; i++) {
        const neap_type type = index->fields[i]->type;
        if (type == NEAP_F32 || type == NEAP_F64 || type == NEAP_STRING) return false;
    }
    return true;
}

static int compare_found(const void *a, const void *b, void *order) {
    return keys_order(order, (uint32_t) * (const uint64_t *)a, (uint32_t) * (const uint64_t *)b);
}

static inline bool add(store *store, found *found, uint32_t number, neap_entity entity) {
    if (!found_reserve(&store->memory, found, 1)) return false;
    found->entities[found->count] = entity;
    found->entries[found->count++] = number;
    return true;
}

/* The first `in_order` results are sorted already. */
static void sort_found(key_order *order, found *found, uint32_t in_order) {
    uint64_t *entries = found->entries;
    if (found->count > FEW_RESULTS)
        qsort_r(entries, found->count, sizeof *entries, compare_found, order);
    else
        for (uint32_t i = in_order; i < found->count; i++)
            for (uint32_t at = i; at && compare_found(entries + at - 1, entries + at, order) > 0;
                 at--)
                SWAP(entries[at - 1], entries[at]);
    for (uint32_t i = 0; i < found->count; i++)
        found->entities[i] = buckets_entry(order->buckets, found->entries[i])->entity;
}

static inline bool is_present(const entry *entry, const bytes *gone) {
    return entry->entity && !(gone && gone_has(gone, entry->entity));
}

/* Notes what a search of live buckets looked at beyond the page that it was asked for. */
static inline void count_waste(const search_index *index, index_buckets *buckets, size_t looked_at,
                               page page, const found *found) {
    if (buckets != &index->live) return;
    const uint32_t wanted = found->count < page.size ? found->count : page.size;
    const size_t cost = looked_at + (size_t)(found->count - wanted) * SORT_COST;
    if (cost > FREE_LOOKS + wanted) buckets->wasted += cost - FREE_LOOKS - wanted;
}

static inline bool wants_tree(const index_buckets *buckets) {
    return buckets->wasted > (size_t)buckets->count * TREE_COST || tree_exists(buckets);
}

/* Entries that are dead or despawned are removed from the tree, so that no later search meets
 * them. */
static bool search_tree(store *store, search_index *index, index_buckets *buckets, key_bound low,
                        key_bound high, page page, const bytes *gone, found *found) {
    if ((!tree_exists(buckets) && !tree_build(store, index, buckets)) ||
        !tree_search(store, index, buckets, low, high, page, found))
        return false;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < found->count; i++) {
        const uint32_t number = (uint32_t)found->entries[i];
        entry *entry = buckets_entry(buckets, number);
        if (is_present(entry, gone)) {
            found->entries[kept] = number;
            found->entities[kept++] = entry->entity;
        } else {
            tree_remove(store, index, buckets, number);
            entry->entity = buckets->fingerprint = 0;
        }
    }
    found->count = kept;
    return true;
}

/* Moves the last result to its place among the others, which have the same key and are in row
 * order. It is for live buckets that are not `placed`. */
static inline void place_last(const index_buckets *live, found *found) {
    const uint32_t *rows = live->rows.items;
    uint64_t *entries = found->entries;
    neap_entity *entities = found->entities;
    size_t at = found->count - 1;
    const uint64_t number = entries[at], rank = (uint64_t)rows[number] << 32 | number;
    const neap_entity entity = entities[at];
    for (; at && ((uint64_t)rows[entries[at - 1]] << 32 | entries[at - 1]) > rank; at--) {
        entries[at] = entries[at - 1];
        entities[at] = entities[at - 1];
    }
    entries[at] = number;
    entities[at] = entity;
}

/* Adds a bucket's chained entries with the key, and leaves all the results in row order. */
static inline __attribute__((always_inline)) bool
add_chained(store *store, const search_index *index, index_buckets *live, uint32_t bucket,
            const double *key, uint32_t parts, size_t *looked_at, found *found) {
    uint32_t *link = &live->heads.items[bucket], in_order = found->count;
    for (const entry *e; (e = buckets_chained(live, link));
         link = buckets_next_link(live, link), ++*looked_at) {
        if (!keys_match(e, key, parts)) continue;
        if (!add(store, found, *link - 1, e->entity)) return false;
        if (live->placed || found->count > FEW_RESULTS) continue;
        place_last(live, found);
        in_order++;
    }
    if (found->count > in_order) sort_found(&(key_order){store, index, live}, found, in_order);
    return true;
}

/* Adds the entries from `at` to `end` that have the key and are not dead. There must be room for
 * them all. Which are dead can't be predicted, so nothing branches on it. */
static inline void add_built(const index_buckets *buckets, uint32_t at, uint32_t end,
                             const double *key, uint32_t parts, found *found) {
    uint64_t *entries = found->entries;
    neap_entity *entities = found->entities;
    const size_t stride = buckets->stride;
    size_t count = 0;
    for (const uint8_t *next = (const uint8_t *)buckets_entry(buckets, at); at < end;
         at++, next += stride) {
        const entry *candidate = (const entry *)next;
        if (!keys_match(candidate, key, parts)) continue;
        const neap_entity entity = candidate->entity;
        entries[count] = at;
        entities[count] = entity;
        count += entity != 0;
    }
    found->count = (uint32_t)count;
}

/* Inlined with the usual numbers of parts as constants. */
static inline __attribute__((always_inline)) bool
search(store *store, search_index *index, index_buckets *buckets, const double *given, page page,
       skip_set skip, found *found, uint32_t parts) {
    double rounded[KEY_PART_LIMIT];
    const double *key = buckets->dense.is_used ? given : rounded;
    if (!buckets->dense.is_used) keys_round(index->fields, given, parts, rounded);
    found->count = found->next = 0;
    if (wants_tree(buckets))
        return search_tree(store, index, buckets, (key_bound){key, parts}, (key_bound){key, parts},
                           page, skip.gone, found);
    const uint32_t bucket = keys_bucket(buckets, key, parts),
                   end = buckets->starts.items[bucket + 1];
    uint32_t at = page.from ? page.from - 1 : buckets->starts.items[bucket];
    skip_hint *hint = skip.gone && !page.from ? &skip.hints->by_bucket[bucket % SKIP_HINTS] : NULL;
    if (hint && hint->buckets == buckets && hint->build == buckets->builds && hint->entry > at &&
        hint->entry < end && keys_match(buckets_entry(buckets, hint->entry), key, parts))
        at = hint->entry;
    /* Chained entries may belong anywhere, so any page but that of one result must be the whole
     * search. */
    const bool chained = buckets->count > buckets->built;
    const uint32_t began = at, most = chained && page.size > 1 ? UINT32_MAX : page.size;
    /* The caller drops what is gone, so leaving it out here pays only in a long bucket. */
    if ((!skip.gone || end - at <= FEW_RESULTS) && page.size > 1 && end - at <= most &&
        found->capacity >= end - at) {
        add_built(buckets, at, end, key, parts, found);
        at = end;
    }
    for (; at < end && found->count < most; at++) {
        const entry *entry = buckets_entry(buckets, at);
        if (!keys_match(entry, key, parts)) continue;
        if (hint && at > began && !found->count) *hint = (skip_hint){buckets, buckets->builds, at};
        if (is_present(entry, skip.gone) && !add(store, found, at, entry->entity)) return false;
    }
    /* The next page begins at an entry with the key, so that a tree search could resume there. */
    while (page.size > 1 && at < end && !keys_match(buckets_entry(buckets, at), key, parts)) at++;
    if (page.size > 1 && at < end) found->next = at + 1;
    size_t looked_at = at - began;
    if (chained && !add_chained(store, index, buckets, bucket, key, parts, &looked_at, found))
        return false;
    count_waste(index, buckets, looked_at, page, found);
    return true;
}

/* Out of line, so that a search of linked buckets doesn't pay for its frame. */
static __attribute__((noinline)) bool search_sorted(store *store, search_index *index,
                                                    index_buckets *buckets, const double *key,
                                                    page page, skip_set skip, found *found) {
    const uint32_t parts = index->part_count;
    return parts == 1   ? search(store, index, buckets, key, page, skip, found, 1)
           : parts == 2 ? search(store, index, buckets, key, page, skip, found, 2)
                        : search(store, index, buckets, key, page, skip, found, parts);
}

bool keys_find(store *store, search_index *index, index_buckets *buckets, const double *key,
               page page, skip_set skip, found *found) {
    if (!buckets->is_linked) return search_sorted(store, index, buckets, key, page, skip, found);
    const uint32_t parts = index->part_count;
    double rounded[KEY_PART_LIMIT];
    found->count = found->next = 0;
    if (buckets->dense.is_used && parts == 2)
        return linked_find(&store->memory, buckets, key, 2, found);
    keys_round(index->fields, key, parts, rounded);
    return linked_find(&store->memory, buckets, rounded, parts, found);
}

/* Where a page of a range begins among the sorted entries. */
static uint32_t page_start(const key_order *order, key_bound low, page page) {
    const index_buckets *buckets = order->buckets;
    uint32_t first = 0;
    for (uint32_t end = buckets->built; first < end;) {
        const uint32_t middle = first + (end - first) / 2, number = buckets->sorted.items[middle];
        if ((page.from ? keys_order(order, number, page.from - 1)
                       : keys_against(order, number, low)) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

bool keys_range(store *store, search_index *index, index_buckets *buckets, key_bound low,
                key_bound high, page page, skip_set skip, found *found) {
    double keys[2][KEY_PART_LIMIT];
    keys_round(index->fields, low.key, low.parts, keys[0]);
    keys_round(index->fields, high.key, high.parts, keys[1]);
    low.key = keys[0];
    high.key = keys[1];
    found->count = found->next = 0;
    if (wants_tree(buckets))
        return search_tree(store, index, buckets, low, high, page, skip.gone, found);
    key_order order = {store, index, buckets};
    const uint32_t began = page_start(&order, low, page);
    const uint32_t most = buckets->count > buckets->built ? UINT32_MAX : page.size;
    uint32_t at = began;
    for (; at < buckets->built && !found->next; at++) {
        const uint32_t number = buckets->sorted.items[at];
        if (keys_against(&order, number, high) > 0) break;
        if (found->count == most)
            found->next = number + 1;
        else if (is_present(buckets_entry(buckets, number), skip.gone) &&
                 !add(store, found, number, buckets_entry(buckets, number)->entity))
            return false;
    }
    const uint32_t in_order = found->count;
    for (uint32_t number = buckets->built; number < buckets->count; number++)
        if (buckets_entry(buckets, number)->entity && keys_against(&order, number, low) >= 0 &&
            keys_against(&order, number, high) <= 0 &&
            !add(store, found, number, buckets_entry(buckets, number)->entity))
            return false;
    count_waste(index, buckets, at - began + buckets->count - buckets->built, page, found);
    if (found->count > in_order) sort_found(&order, found, in_order);
    return true;
}
