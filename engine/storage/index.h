/* Indexes: finding entities by key, or by where they are.
 *
 * A listing copies the indexed fields of every match into entries, grouped into buckets by a
 * counting sort, so each bucket is in row order. It is built again whenever what it copied may have
 * changed, and so depends on the world's state alone.
 *
 * An index has three. The snapshot shows the start of the phase, to any number of threads. The live
 * one serves a run that edits the index, or searches between ticks: an entity that changes its key
 * or cell leaves a dead entry behind, and gets a new one chained to its new bucket. The third gives
 * an `order` the present keys, when the snapshot's are out of date. */
#pragma once

#include "storage/query.h"

enum {
    KEY_PART_LIMIT = 8,
    DENSE_PART_LIMIT = 3,
    CARRY_LIMIT = 16
};

/* One axis of a spatial listing. Cells are folded onto `buckets`, so far-flung points cost no
 * memory; two cells may share a bucket, which the distance test sorts out. */
typedef struct axis {
    double scale;  /* cells in a unit of length */
    double extent; /* 0 unless it wraps */
    int64_t first; /* the cell of bucket 0 */
    int64_t buckets;
} axis;

/* Where whole-number keys lie close together, as on a board, each key within their bounds has a
 * bucket to itself. Any other is hashed. */
typedef struct dense_index {
    bool is_used;
    double low[DENSE_PART_LIMIT];
    double sides[DENSE_PART_LIMIT];
} dense_index;

typedef struct entry {
    neap_entity entity; /* 0 if dead */
    double values[];    /* the parts, then the carried fields */
} entry;

typedef struct table_row {
    const table *table;
    uint32_t row;
} table_row;

typedef struct index_buckets {
    uint64_t fingerprint; /* of what it was built from; 0 if it is not built */
    uint64_t builds;
    bool usable; /* false if building it ran out of memory */
    bytes entries;
    size_t stride;
    uint32_t built; /* the entries in buckets; those after are chained */
    uint32_t count;
    VECTOR(uint32_t) starts;  /* of each bucket, and the end of the last */
    VECTOR(uint32_t) rows;    /* for each entry, its place in row order; not if spatial */
    VECTOR(uint32_t) numbers; /* for each row, its entry */
    VECTOR(uint32_t) sorted;  /* the built entries in key order */
    axis axes[3];
    dense_index dense;
    VECTOR(neap_entity) firsts; /* of a small snapshot on a board: each bucket's first, or 0 */

    /* Live only. Links hold 1 + an entry's number. */
    VECTOR(uint32_t) by_slot;
    VECTOR(uint32_t) heads;
    VECTOR(uint32_t) links;         /* for each chained entry, the next */
    size_t wasted;                  /* entries that searches have looked at in vain */
    VECTOR(struct tree_node) nodes; /* see index_tree.h; none while it has no tree */
    uint32_t root;
    bool placed;              /* following by key between ticks, when rows can move */
    VECTOR(table_row) places; /* then for each entry, and in place of `rows` */
} index_buckets;

typedef struct search_index {
    schema *schema;
    query *query;
    const field *fields[KEY_PART_LIMIT + CARRY_LIMIT];
    uint32_t part_count;
    uint32_t field_count; /* with the carried */
    bool sorted;
    bool spatial;
    double cell;
    double wrap[3];
    index_buckets frozen;
    index_buckets live;
    index_buckets ordered; /* without the carried fields */

    /* Between ticks; see index_idle.h. */
    struct search_index *next;
    uint64_t followed_version; /* 0 once there has been a change that it didn't hear of */
    bool changed_since_search;
    bool following;
    bool exact;     /* its live entries are just the matches, and know their places */
    size_t settled; /* results that have had to be put in order */
} search_index;

/* The part of a search's results that is asked for, so that a loop which is left early doesn't pay
 * for the rest. A search may give more than `size`, or fewer and still have others to give. */
typedef struct page {
    uint32_t
        from; /* 0, or the `next` of the page before; the listing must not have changed since */
    uint32_t size;
} page;

#define WHOLE_SEARCH ((struct page){0, UINT32_MAX})
#define FIRST_PAGE ((struct page){0, 128})

/* What a search found. Each array has `count` values, and is good until the next search. */
typedef struct found {
    uint32_t count;
    uint32_t next; /* where the next page begins, or 0 after the last */
    size_t capacity;
    void *block;
    neap_entity *entities;
    double *offsets[3];
    uint64_t *entries; /* their numbers */
} found;

/* These return false or NULL with the store's error set. */
schema *index_declare(store *store, const neap_index_def *def);

/* Has the entries carry a field, and gives its place among their values. */
bool index_carry(store *store, search_index *index, const field *field, uint32_t *at);

/* Whether nothing that the snapshot copied has been written since. */
bool index_is_current(const store *store, const search_index *index);

/* Builds one of its listings again, if that is out of date. */
bool index_refresh(store *store, search_index *index, index_buckets *buckets);

/* A listing of the keys as they are now, which leaves the others alone. `written` says that they
 * may have changed without the index being told. NULL with the store's error set. */
const index_buckets *index_present(store *store, search_index *index, bool written);

/* Brings the live listing up to one entity's fields. False if memory ran out. Any one thread. */
bool index_follow(store *store, search_index *index, neap_entity entity);

/* A hint that changes no result: these two entities are to be followed, in that order. */
void index_prefetch(const store *store, const search_index *index, neap_entity soon,
                    neap_entity later);

/* As index_follow, for an entity that may be new to it, or have left. False if it must be built
 * again. */
bool index_admit(store *store, search_index *index, neap_entity entity);

/* Builds the live listing for index_admit. False if memory ran out. */
bool index_start_following(store *store, search_index *index);
void index_free(memory *memory, search_index *index);

static inline table_row table_row_of(place place) {
    const table *table = place.chunk->table;
    uint32_t at = 0;
    while (table->chunks.items[at] != place.chunk) at++;
    return (table_row){table, (at << table->chunk_shift) + place.row};
}

static inline entry *buckets_entry(const index_buckets *buckets, size_t number) {
    return (entry *)(buckets->entries.items + number * buckets->stride);
}

/* The next live entry of a chain, unlinking dead ones. `*link` is then 1 + its number. */
static inline const entry *buckets_chained(index_buckets *buckets, uint32_t *link) {
    while (*link && !buckets_entry(buckets, *link - 1)->entity)
        *link = buckets->links.items[*link - 1 - buckets->built];
    return *link ? buckets_entry(buckets, *link - 1) : NULL;
}

static inline uint32_t *buckets_next_link(index_buckets *buckets, const uint32_t *link) {
    return &buckets->links.items[*link - 1 - buckets->built];
}

/* Makes room for `extra` more results. False if memory ran out. */
bool found_grow(memory *memory, found *found, size_t extra);

static inline bool found_reserve(memory *memory, found *found, size_t extra) {
    return found->count + extra <= found->capacity || found_grow(memory, found, extra);
}
