/* Queries: the tables that have some components, lack others, and have any of a third list. Equal
 * queries are one object, which lasts as long as the world. It is brought up to date only by
 * query_refresh or query_count. */
#pragma once

#include "storage/chunk.h"
#include "storage/store.h"

typedef VECTOR(schema *) schema_list;
typedef VECTOR(span) span_list;

/* Of the entities that a batch has despawned, how many have been tested against a query, and how
 * many match. */
typedef struct gone_tally {
    uint64_t batch;
    size_t seen;
    uint32_t matched;
} gone_tally;

typedef struct query {
    VECTOR(table *) tables;
    size_t sorted;      /* how many of them are in row order */
    size_t tables_seen; /* of the store's */
    uint64_t layout_version;

    /* Valid after query_refresh, until rows are added or removed. */
    span_list spans; /* in row order; a chunk each, unless it has a sparse term */
    uint32_t rows;
    uint64_t rows_version;
    uint64_t table_versions; /* the sum of its tables' */

    /* The last result of query_count, and the store's versions then. */
    uint32_t count;
    uint64_t counted_version, counted_layout;

    gone_tally gone; /* for Lua's counts, which are all on one thread */

    bool has_sparse; /* then only some rows of its tables match */
    uint32_t with_count;
    uint32_t term_count;
    uint32_t any_count;
    /* The required components, NULL and the excluded ones, which make `term_count`; then NULL, and
     * those of which it needs any. */
    const schema *terms[];
} query;

/* What a query is made from, in any order. */
typedef struct query_terms {
    schema_list with, without, any;
} query_terms;

/* These return false or NULL with the store's error set. */

/* Appends the components of these names. Each list may be NULL. */
bool query_terms_add(store *store, query_terms *terms, const char *const *with,
                     const char *const *without, const char *const *any);
bool query_terms_require(store *store, query_terms *terms, schema *schema);

/* Finds or makes the query, unless `is_listed` is false. It frees the terms either way. */
query *query_find(store *store, query_terms *terms, bool is_listed);
query *query_by_names(store *store, const char *const *with, const char *const *without,
                      const char *const *any);

/* The refreshed query of every entity. */
query *query_all(store *store);

static inline const schema *const *query_any(const query *query) {
    return query->terms + query->term_count + 1;
}

/* The entries of `terms`, with the NULLs. */
static inline uint32_t query_length(const query *query) {
    return query->term_count + 1 + query->any_count;
}

/* Whether every row of the table satisfies the query's `any`. */
static inline bool query_has_any(const query *query, const table *table) {
    for (uint32_t i = 0; i < query->any_count; i++)
        if (table_column(table, query_any(query)[i])) return true;
    return !query->any_count;
}

/* Whether the table has, and lacks, the components that are not sparse. See query_holds. */
static inline bool query_matches(const query *query, const table *table) {
    for (uint32_t i = 0; i < query->with_count; i++)
        if (!table_column(table, query->terms[i]) && !query->terms[i]->sparse) return false;
    for (uint32_t i = query->with_count + 1; i < query->term_count; i++)
        if (table_column(table, query->terms[i])) return false;
    for (uint32_t i = 0; i < query->any_count; i++)
        if (table_column(table, query_any(query)[i]) || query_any(query)[i]->sparse) return true;
    return !query->any_count;
}

/* Whether a living entity has, and lacks, the components that are sparse. */
static inline bool query_admits(const query *query, place place) {
    const neap_entity entity = place_entity(place);
    for (uint32_t i = 0; query->has_sparse && i < query->term_count; i++) {
        const table *members = query->terms[i] ? query->terms[i]->sparse : NULL;
        if (members && sparse_has(members, entity) != (i < query->with_count)) return false;
    }
    for (uint32_t i = 0; i < query->any_count; i++)
        if (place_for(place, query_any(query)[i]).chunk) return true;
    return !query->any_count;
}

/* Whether the entity at a place matches. A place with no chunk doesn't. */
static inline bool query_holds(const query *query, place place) {
    return place.chunk && query_matches(query, place.chunk->table) &&
           (!query->has_sparse || query_admits(query, place));
}

bool query_rebuild(store *store, query *query);

static inline bool query_refresh(store *store, query *query) {
    return query->rows_version == store->rows_version || query_rebuild(store, query);
}

/* The span that holds a row. */
const span *spans_seek(const span_list *spans, uint32_t row);

bool query_count(store *store, query *query, uint32_t *count);
void query_free(store *store, query *query);
