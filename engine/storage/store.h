/* The store: all of a world's data. Tables and rows are added and removed only under the stepping
 * thread's control, and never while a stage runs. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "jobs/parallel_for.h"
#include "storage/chunk.h"
#include "storage/entities.h"
#include "storage/lists.h"
#include "storage/sparse.h"
#include "storage/strings.h"

/* One change in a table's number of rows, and the store's `rows_version` after it. */
typedef struct row_change {
    uint64_t rows_version;
    const table *table;
    int64_t rows;
} row_change;

enum {
    RECENT_CHANGES = 64
};

struct store {
    memory memory;
    neap_error error; /* the stepping thread's */
    bool avx2;

    VECTOR(schema *) schemas; /* by id */
    map names;
    entities entities;
    strings strings;
    list_pool lists;

    VECTOR(table *) tables;
    map table_keys;
    bytes key; /* scratch: the key of the table that is being looked up */
    /* Tables with shared values that were made or emptied since empty ones were last freed. */
    size_t shared_tables_passed;
    VECTOR(table *) sparse; /* one for each sparse component; none of them is among `tables` */
    /* Working memory of query_sparse.c. */
    VECTOR(uint64_t) row_bits;
    VECTOR(uint64_t *) chunk_bits;

    VECTOR(chunk *) chunks; /* by id */
    VECTOR(uint32_t) free_chunks;
    size_t new_small_bytes; /* given to small tables since slab_gather was last called */

    VECTOR(struct query *) queries;
    map query_keys;

    VECTOR(struct removed_set *) removed_sets;

    struct search_index *indexes; /* a list */

    uint64_t rows_version;   /* moves when any row is added or removed, or an array moves */
    uint64_t layout_version; /* moves when whatever is cached about tables goes stale */
    row_change recent[RECENT_CHANGES]; /* the latest, by version, for query_count */
    bool watching;                     /* some component has change stamps */
    bool indexing;                     /* there is an index */
    bool rebase_due;                   /* changes_rebase must run at the end of the tick */

    pool pool;     /* the world's threads */
    bytes scratch; /* see store_scratch */
};

/* The store must be zeroed, with its memory set up. It can be freed even if this fails. */
bool store_init(store *store, uint32_t max_entities);
void store_free(store *store);

static inline place store_locate(const store *store, neap_entity entity) {
    const slot *found = entities_find(&store->entities, entity);
    return found ? (place){store->chunks.items[found->chunk], slot_row(found)} : (place){0};
}

/* Working memory for one job of the stepping thread, or NULL if memory ran out. It is not zeroed,
 * and the next call reuses it. */
void *store_scratch(store *store, size_t size);

/* Memory from the same allocator that doesn't count against the world's limit, so that a world at
 * that limit can still be saved, reloaded or rolled back. */
memory store_memory_apart(const store *store);

uint32_t store_entity_count(const store *store);

/* Gathers one row's component into a record whose padding is already zero. */
void store_read_record(place place, const schema *schema, uint8_t *record);
