#include "storage/index_keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SORT_COST = 32 /* for an entry, in looks at one */
};

typedef struct key_order {
    const store *store;
    const search_index *index;
    const listing *listing;
} key_order;

static inline uint32_t hashed(const listing *listing, const double *key, uint32_t parts) {
    uint64_t mixed = 0;
    for (uint32_t i = 0; i < parts; i++) {
        const double plain = isnan(key[i]) ? NAN : key[i] + 0.0;
        uint64_t bits;
        memcpy(&bits, &plain, sizeof bits);
        mixed = neap_mix(mixed ^ bits);
    }
    return (uint32_t)((mixed >> 32) * (listing->starts.count - 1) >> 32);
}

static inline uint32_t bucket_of(const listing *listing, const double *key, uint32_t parts) {
    const board *board = &listing->board;
    if (parts > BOARD_PART_LIMIT || !board->is_used) return hashed(listing, key, parts);
    double square = 0;
    for (uint32_t i = 0; i < parts; i++) {
        const double at = key[i] - board->low[i];
        if (!(at >= 0 && at <= board->sides[i] - 1)) return hashed(listing, key, parts);
        square = i ? square * board->sides[i] + at : at;
    }
    return (uint32_t)square;
}

uint32_t keys_bucket(const search_index *index, const listing *listing, const double *key) {
    return index->part_count == 2 ? bucket_of(listing, key, 2)
                                  : bucket_of(listing, key, index->part_count);
}

bool keys_are_whole(const search_index *index) {
    for (uint32_t i = 0; i < index->part_count; i++) {
        const neap_type type = index->fields[i]->type;
        if (type == NEAP_F32 || type == NEAP_F64 || type == NEAP_STRING) return false;
    }
    return true;
}

static bool same_part(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

static int compare_keys(const key_order *order, const double *a, const double *b, uint32_t parts) {
    for (uint32_t i = 0; i < parts; i++) {
        if (same_part(a[i], b[i])) continue;
        if (order->index->fields[i]->type == NEAP_STRING)
            return strings_compare(&order->store->strings, (neap_string)a[i], (neap_string)b[i]);
        return a[i] < b[i] || isnan(b[i]) ? -1 : 1;
    }
    return 0;
}

int keys_compare(const store *store, const search_index *index, const entry *a, const entry *b) {
    return compare_keys(&(key_order){store, index, NULL}, a->values, b->values, index->part_count);
}

static int compare_entries(const key_order *order, uint64_t a, uint64_t b) {
    const listing *listing = order->listing;
    const int by_key = compare_keys(order, listing_entry(listing, a)->values,
                                    listing_entry(listing, b)->values, order->index->part_count);
    return by_key ? by_key : listing->rows.items[a] < listing->rows.items[b] ? -1 : 1;
}

static int compare_sorted(const void *a, const void *b, void *order) {
    return compare_entries(order, *(const uint32_t *)a, *(const uint32_t *)b);
}

static int compare_found(const void *a, const void *b, void *order) {
    return compare_entries(order, *(const uint64_t *)a, *(const uint64_t *)b);
}

void keys_sort(const store *store, const search_index *index, listing *listing) {
    for (uint32_t i = 0; i < listing->built; i++) listing->sorted.items[i] = i;
    qsort_r(listing->sorted.items, listing->built, sizeof(uint32_t), compare_sorted,
            &(key_order){store, index, listing});
}

/* A number is looked for as its field would have stored it: 0.1 finds the f32 nearest to 0.1. */
static inline void round_key(const search_index *index, const double *key, uint32_t parts,
                             double *out) {
    for (uint32_t i = 0; i < parts; i++) {
        const neap_type type = index->fields[i]->type;
        const bool bad_handle = type == NEAP_STRING && !(key[i] >= 0 && key[i] <= UINT32_MAX);
        out[i] = type == NEAP_F32 ? (float)key[i] : bad_handle ? 0 : key[i];
    }
}

static inline bool add(store *store, found *found, uint32_t number) {
    if (!found_reserve(&store->memory, found, 1)) return false;
    found->entries[found->count++] = number;
    return true;
}

/* The first `in_order` results are sorted already. */
static inline void finish(key_order *order, found *found, uint32_t in_order) {
    if (found->count > in_order && found->count > 1)
        qsort_r(found->entries, found->count, sizeof(uint64_t), compare_found, order);
    for (uint32_t i = 0; i < found->count; i++)
        found->entities[i] = listing_entry(order->listing, found->entries[i])->entity;
}

static inline bool has_key(const entry *entry, const double *key, uint32_t parts) {
    for (uint32_t i = 0; i < parts; i++)
        if (!same_part(entry->values[i], key[i])) return false;
    return true;
}

/* Searches look through chained entries until that has cost as much as building anew. */
static bool rebuild_if_due(store *store, search_index *index, const listing *listing) {
    return listing->scanned / SORT_COST <= listing->count || index_rebuild_live(store, index);
}

static bool add_chained(store *store, const search_index *index, listing *listing, uint32_t bucket,
                        const double *key, found *found) {
    uint32_t *link = &listing->heads.items[bucket];
    for (const entry *e; (e = listing_chained(listing, link));
         link = listing_next_link(listing, link))
        if (has_key(e, key, index->part_count) && !add(store, found, *link - 1)) return false;
    return true;
}

/* Inlined with the usual numbers of parts as constants. */
static inline __attribute__((always_inline)) bool
search(store *store, const search_index *index, listing *listing, const double *given,
       bool only_first, const bytes *gone, bookmarks *bookmarks, found *found, uint32_t parts) {
    double rounded[KEY_PART_LIMIT];
    const double *key = listing->board.is_used ? given : rounded;
    if (!listing->board.is_used) round_key(index, given, parts, rounded);
    const uint32_t bucket = bucket_of(listing, key, parts), end = listing->starts.items[bucket + 1];
    uint32_t at = listing->starts.items[bucket];
    bookmark *mark = gone ? &bookmarks->by_bucket[bucket % BOOKMARKS] : NULL;
    if (mark && mark->listing == listing && mark->build == listing->builds && mark->entry > at &&
        mark->entry < end && has_key(listing_entry(listing, mark->entry), key, parts))
        at = mark->entry;
    const uint32_t began = at;
    found->count = 0;
    for (; at < end; at++) {
        const entry *entry = listing_entry(listing, at);
        if (!has_key(entry, key, parts)) continue;
        if (mark && at > began) *mark = (bookmark){listing, listing->builds, at};
        if (!entry->entity || (gone && bits_has(gone, entity_slot(entry->entity)))) continue;
        if (!add(store, found, at)) return false;
        if (only_first) break;
    }
    const uint32_t in_order = found->count;
    if (listing->count > listing->built) {
        if (!add_chained(store, index, listing, bucket, key, found)) return false;
        /* A fresh listing would have had the first at once, and with no sorting. */
        const size_t looked_at = at - began + found->count - in_order;
        if (only_first && looked_at > 1) listing->scanned += (looked_at - 1) * SORT_COST / 4;
    }
    finish(&(key_order){store, index, listing}, found, in_order);
    return true;
}

#define FOR_PARTS(parts, ...)                                                                      \
    ((parts) == 1   ? search(__VA_ARGS__, 1)                                                       \
     : (parts) == 2 ? search(__VA_ARGS__, 2)                                                       \
                    : search(__VA_ARGS__, parts))

bool keys_find(store *store, search_index *index, listing *listing, const double *key,
               found *found) {
    return FOR_PARTS(index->part_count, store, index, listing, key, false, NULL, NULL, found);
}

bool keys_first(store *store, search_index *index, listing *listing, const double *key,
                const bytes *gone, bookmarks *bookmarks, found *found) {
    return rebuild_if_due(store, index, listing) &&
           FOR_PARTS(index->part_count, store, index, listing, key, true, gone, bookmarks, found);
}

static uint32_t first_at_least(const key_order *order, key_bound low) {
    const listing *listing = order->listing;
    uint32_t first = 0;
    for (uint32_t end = listing->built; first < end;) {
        const uint32_t middle = first + (end - first) / 2;
        const entry *entry = listing_entry(listing, listing->sorted.items[middle]);
        if (compare_keys(order, entry->values, low.key, low.parts) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

bool keys_range(store *store, search_index *index, listing *listing, key_bound low, key_bound high,
                found *found) {
    if (listing->count > listing->built) {
        listing->scanned += listing->count - listing->built;
        if (!rebuild_if_due(store, index, listing)) return false;
    }
    double keys[2][KEY_PART_LIMIT];
    round_key(index, low.key, low.parts, keys[0]);
    round_key(index, high.key, high.parts, keys[1]);
    low.key = keys[0];
    key_order order = {store, index, listing};
    found->count = 0;
    for (uint32_t at = first_at_least(&order, low); at < listing->built; at++) {
        const entry *entry = listing_entry(listing, listing->sorted.items[at]);
        if (compare_keys(&order, entry->values, keys[1], high.parts) > 0) break;
        if (entry->entity && !add(store, found, listing->sorted.items[at])) return false;
    }
    const uint32_t in_order = found->count;
    for (uint32_t at = listing->built; at < listing->count; at++) {
        const entry *entry = listing_entry(listing, at);
        if (entry->entity && compare_keys(&order, entry->values, keys[0], low.parts) >= 0 &&
            compare_keys(&order, entry->values, keys[1], high.parts) <= 0 && !add(store, found, at))
            return false;
    }
    finish(&order, found, in_order);
    return true;
}
