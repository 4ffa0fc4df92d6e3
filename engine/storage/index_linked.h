/* The linked form of live buckets, for a run that edits an index in which few entities share a key,
 * such as agents on tiles.
 *
 * The entries stay in row order, and each bucket is a list of them in that order. So a build sorts
 * nothing, a change of key moves no entry, and a search meets no dead one. Joining a list walks all
 * of it, so the buckets go back to their usual form if one grows long.
 *
 * `heads` has a link for each bucket, and after those each entry's link to the next. `rows` has, by
 * an entry's link, the place in `heads` that holds that link. */
#pragma once

#include "storage/index_keys.h"

enum {
    LONGEST_LINKED = 24
};

/* Links the rows, whose buckets are in `numbers`, and leaves there the numbers of their entries.
 * `heads` must have room. False if the lists would be too long; only `starts` has then changed. */
bool linked_build(index_buckets *live, uint32_t rows, uint32_t used_buckets);

/* The place in `heads` of the link that follows this one. */
static inline uint32_t linked_after(const index_buckets *live, uint32_t link) {
    return (uint32_t)live->heads.count + link - 1;
}

/* Puts an entry that is in no list at a place of one. `rows[0]` is spare, for the end of a list. */
static inline void linked_insert(index_buckets *live, uint32_t link, uint32_t at) {
    uint32_t *heads = live->heads.items, *holders = live->rows.items;
    const uint32_t next = heads[at], after = linked_after(live, link);
    heads[after] = next;
    holders[next] = after;
    heads[at] = link;
    holders[link] = at;
}

/* Moves an entry to a bucket. False if the buckets must be built again, in their usual form. */
static inline bool linked_move(index_buckets *live, uint32_t link, uint32_t bucket) {
    uint32_t *heads = live->heads.items, *holders = live->rows.items;
    const uint32_t holder = holders[link], follower = heads[linked_after(live, link)];
    heads[holder] = follower;
    holders[follower] = holder;
    uint32_t at = bucket, length = 1;
    for (uint32_t next = heads[at]; next; next = heads[linked_after(live, next)], length++)
        at = next < link ? linked_after(live, next) : at;
    linked_insert(live, link, at);
    return length <= LONGEST_LINKED;
}

/* Finds all the entities with a key, which has been rounded. False if memory ran out. */
static inline bool linked_find(memory *memory, const index_buckets *live, const double *key,
                               uint32_t parts, found *found) {
    if (!found_reserve(memory, found, LONGEST_LINKED)) return false;
    const uint32_t *heads = live->heads.items;
    uint32_t count = 0;
    for (uint32_t link = heads[keys_bucket(live, key, parts)]; link;
         link = heads[linked_after(live, link)]) {
        const entry *candidate = buckets_entry(live, link - 1);
        found->entries[count] = link - 1;
        found->entities[count] = candidate->entity;
        count += keys_match(candidate, key, parts);
    }
    found->count = count;
    return true;
}
