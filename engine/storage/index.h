/* Indexes: finding entities by key, or by position.
 *
 * An index copies the indexed fields of each matching row into an entry, and groups the entries
 * into buckets, each in row order. The buckets are built again whenever a copied field may have
 * changed, so a search's result depends on the world's state alone.
 *
 * index_keys.h, index_space.h and kd_search.h do the searching, and index_idle.h serves it between
 * ticks. */
#pragma once

#include "os/thread.h"
#include "storage/early_rows.h"
#include "storage/kd_tree.h"

enum {
    CARRY_LIMIT = 16,
    CROWD = 32 /* entries in a bucket, which are then too many to list for a pick */
};

/* One axis of a spatial index's grid. Cells are folded onto `buckets`, so distant points cost no
 * memory. Two cells may share a bucket; a search's distance test tells their points apart. */
typedef struct axis {
    double scale;  /* cells in a unit of length */
    double extent; /* 0 unless the axis wraps */
    int64_t first; /* the cell of bucket 0 */
    int64_t buckets;
} axis;

/* The bounds of whole-number keys that lie close together, such as tile coordinates. Each key
 * within them has a bucket to itself, and any other key is hashed. */
typedef struct dense_index {
    bool is_used;
    double low[DENSE_PART_LIMIT];
    double sides[DENSE_PART_LIMIT]; /* how many values each part spans */
} dense_index;

/* What an index has copied from one row. Entries are known by their number in the array. */
typedef struct entry {
    neap_entity entity; /* 0 if the entry is dead: the entity has left, or has a newer one */
    double values[];    /* the point, the parts of the key, then the carried fields */
} entry;

/* A row by its number in its table, which gives its place in row order. */
typedef struct table_row {
    const table *table;
    uint32_t row;
} table_row;

/* One searchable copy of an index's rows: the entries, and the buckets that they lie in. */
typedef struct index_buckets {
    uint64_t fingerprint; /* of the state that it was built from; 0 if it must be built again */
    uint64_t builds;      /* how many times it has been built */
    bool usable;          /* false if building it ran out of memory */
    const query *source;  /* during a build: its rows */
    bytes entries;
    size_t stride;            /* the bytes of an entry */
    uint32_t built;           /* the entries that the build made; later ones are chained */
    uint32_t count;           /* all the entries */
    VECTOR(uint32_t) starts;  /* each bucket's first entry, and then the end of the last bucket */
    VECTOR(uint32_t) rows;    /* each entry's place in row order; only if sorted, or live by key */
    VECTOR(uint32_t) numbers; /* working memory of a build, one for each row */
    VECTOR(uint32_t) sorted;  /* of a sorted index: the built entries' numbers in key order */
    axis axes[3];
    dense_index dense;
    VECTOR(neap_entity) firsts;  /* if small, dense and frozen: each bucket's first entity, or 0 */
    VECTOR(atomic_bool) unmixed; /* by start / CROWD: a bucket has been seen to hold only one key */
    kd_tree kd;
    atomic_bool has_kd;
    atomic_bool needs_kd; /* a search has asked for the tree since the last build */

    /* Only for live buckets. An entity whose key or cell changes leaves a dead entry behind, and
     * gets a new one, chained to its new bucket. A link is 1 + an entry's number, or 0 for none. */
    VECTOR(uint32_t) by_slot;       /* for each entity's slot, a link to its entry */
    VECTOR(uint32_t) by_early;      /* the same for each of the run's early rows */
    VECTOR(uint32_t) heads;         /* for each bucket, a link to its first chained entry */
    VECTOR(uint32_t) links;         /* for each chained entry, a link to the next */
    bool is_linked;                 /* they have the form of index_linked.h instead */
    size_t wasted;                  /* entries that searches have looked at in vain */
    VECTOR(struct tree_node) nodes; /* see index_tree.h; empty while there is no tree */
    uint32_t root;
    bool placed;              /* `places` gives row order, as rows can move between ticks */
    VECTOR(table_row) places; /* for each entry */
} index_buckets;

/* A declared index: its definition, and its sets of buckets. */
typedef struct search_index {
    schema *schema;
    query *query;
    const field *fields[KEY_PART_LIMIT + CARRY_LIMIT]; /* as in an entry's values */
    uint32_t part_count;                               /* of the point and the key */
    uint32_t axis_count;                               /* of the point */
    uint32_t field_count;                              /* with the carried fields */
    bool sorted;
    bool spatial;
    double cell;
    double wrap[3];
    os_mutex kd_lock;      /* held while a k-d tree is built */
    index_buckets frozen;  /* the world as the phase began; any number of threads may search it */
    index_buckets live;    /* follows changes, for a run that edits the index or between ticks */
    index_buckets ordered; /* the present keys alone, for an `order` when `frozen` is stale */

    /* While a tick is half done; see index_hold. */
    index_buckets held;
    uint64_t held_at; /* the fingerprint of the state that the tick halted in, or 0 */
    bool is_resumed;  /* `frozen` has just been put back, and is not to be refreshed */

    /* Between ticks; see index_idle.h. */
    struct search_index *next; /* in the store's list */
    uint64_t followed_version; /* 0 once there has been a change that it was not told of */
    bool changed_since_search;
    bool following; /* searches use `live` */
    bool exact;     /* the live entries are just the matches, and their `places` are right */
    size_t settled; /* results that index_settle_found has had to put in order */
} search_index;

/* The part of a search's results that is asked for, so that a loop which is left early doesn't pay
 * for the rest. A search may give more than `size`, or fewer and still have others to give. The
 * buckets must not change between one page and the next. */
typedef struct page {
    uint32_t from; /* 0, or the `next` of the page before */
    uint32_t size;
} page;

#define WHOLE_SEARCH ((struct page){0, UINT32_MAX})
#define FIRST_PAGE ((struct page){0, 128})

/* The results of a search. Each array has `count` values, and is valid until the next search. */
typedef struct found {
    uint32_t count;
    uint32_t next; /* where the next page begins, or 0 after the last */
    size_t capacity;
    void *block; /* holds all the arrays */
    neap_entity *entities;
    double *offsets[3]; /* of a search by position: from the point to each entity */
    uint64_t *entries;  /* the numbers of the entities' entries */
} found;

/* These return false or NULL with the store's error set. */
schema *index_declare(store *store, const neap_index_def *def);

/* Makes the entries carry a field, for searches to return, and gives its place among their
 * values. */
bool index_carry(store *store, search_index *index, const field *field, uint32_t *at);

/* Whether the frozen buckets still show the world as it is. */
bool index_is_current(const store *store, const search_index *index);

/* Builds one of the index's sets of buckets again, if it is out of date. */
bool index_refresh(store *store, search_index *index, index_buckets *buckets);

/* As a phase halts: sets the frozen buckets aside, since they can't be built again from rows that
 * the phase has written. */
void index_hold(store *store, search_index *index);

/* As it goes on: puts them back and sets `is_resumed`, unless the host has changed what the index
 * copies. */
void index_resume(store *store, search_index *index);

/* Gives buckets with the keys as they are now, without changing the frozen or live ones. `written`
 * says that the keys may have changed without the index being told. NULL with the store's error
 * set. */
const index_buckets *index_present(store *store, search_index *index, bool written);

/* Updates the entry of one entity, which may be among the run's early rows, in the live buckets.
 * False if memory ran out. Any thread may call it, but only one at a time. */
bool index_follow(store *store, search_index *index, const early_rows *early, neap_entity entity);

/* Call as a run that has had early rows ends. */
void index_forget_early(search_index *index);

/* Prefetches what index_follow will read for two entities, the first of which comes sooner. */
void index_prefetch(const store *store, const search_index *index, neap_entity soon,
                    neap_entity later);

/* As index_follow, for an entity that may have joined or left the index. False if the live buckets
 * must be built again. */
bool index_admit(store *store, search_index *index, neap_entity entity);

/* Makes an entry of live buckets dead. */
void index_drop(index_buckets *live, uint32_t number);

/* Builds the live buckets for index_admit. False if memory ran out. */
bool index_start_following(store *store, search_index *index);
void buckets_free(memory *memory, index_buckets *buckets);
void index_free(memory *memory, search_index *index);

/* Such an index has no grid: all its searches use the k-d tree. */
static inline bool index_has_keyed_space(const search_index *index) {
    return index->spatial && index->part_count > index->axis_count;
}

static inline bool buckets_have_kd(const index_buckets *buckets) {
    /* Acquire: pairs with the release of the thread that built the tree. */
    return atomic_load_explicit(&buckets->has_kd, memory_order_acquire);
}

/* Relaxed: no other thread searches buckets that are changing. */
static inline void buckets_forget_kd(index_buckets *buckets) {
    atomic_store_explicit(&buckets->has_kd, false, memory_order_relaxed);
}

/* Whether a run has despawned an entity, by a bit for each slot. A placeholder has no slot. */
static inline bool gone_has(const bytes *gone, neap_entity entity) {
    return bits_has(gone, entity_slot(entity)) && entity_is_id(entity);
}

static inline table_row table_row_of(place place) {
    const table *table = place.chunk->table;
    uint32_t at = 0;
    while (table->chunks.items[at] != place.chunk) at++;
    return (table_row){table, (at << table->chunk_shift) + place.row};
}

static inline entry *buckets_entry(const index_buckets *buckets, size_t number) {
    return (entry *)(buckets->entries.items + number * buckets->stride);
}

/* The next entry of a chain, or NULL. It unlinks any dead ones on the way. `*link` is then 1 + its
 * number. */
static inline const entry *buckets_chained(index_buckets *buckets, uint32_t *link) {
    while (*link && !buckets_entry(buckets, *link - 1)->entity)
        *link = buckets->links.items[*link - 1 - buckets->built];
    return *link ? buckets_entry(buckets, *link - 1) : NULL;
}

static inline uint32_t *buckets_next_link(index_buckets *buckets, const uint32_t *link) {
    return &buckets->links.items[*link - 1 - buckets->built];
}

static inline void found_move(found *found, uint32_t from, uint32_t to, uint32_t axes) {
    found->entities[to] = found->entities[from];
    found->entries[to] = found->entries[from];
    for (uint32_t d = 0; d < axes; d++) found->offsets[d][to] = found->offsets[d][from];
}

/* Makes room for `extra` more results. False if memory ran out. */
bool found_grow(memory *memory, found *found, size_t extra);

static inline bool found_reserve(memory *memory, found *found, size_t extra) {
    return found->count + extra <= found->capacity || found_grow(memory, found, extra);
}
