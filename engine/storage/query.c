#include "storage/query.h"

#include "storage/query_sparse.h"
#include <stdlib.h>

static int compare_ids(const void *a, const void *b) {
    return (int)(*(schema *const *)a)->id - (int)(*(schema *const *)b)->id;
}

static void append_terms(query *query, schema_list *list) {
    VECTOR_SORT(list, compare_ids);
    VECTOR_EACH (term, list) query->has_sparse |= (*term)->sparse != NULL;
    for (size_t i = 0; i < list->count; i++)
        if (i == 0 || list->items[i] != list->items[i - 1])
            query->terms[query->term_count++] = list->items[i];
}

static query *find(store *store, schema_list *with, schema_list *without, schema_list *any) {
    memory *memory = &store->memory;
    query *made = memory_alloc(
        memory, sizeof *made + (with->count + without->count + any->count + 2) * sizeof(schema *));
    if (made) {
        append_terms(made, with);
        made->with_count = made->term_count++;
        append_terms(made, without);
        const uint32_t term_count = made->term_count++;
        append_terms(made, any);
        made->any_count = made->term_count - term_count - 1;
        made->term_count = term_count;
        const size_t size = query_length(made) * sizeof(schema *);
        query *found = map_get(&store->query_keys, made->terms, size);
        if (!found && VECTOR_RESERVE(memory, &store->queries, 1) &&
            map_put(memory, &store->query_keys, made->terms, size, made))
            return store->queries.items[store->queries.count++] = made;
        memory_free(memory, made);
        if (found) return found;
    }
    return FAIL_MEMORY_NULL(&store->error);
}

query *query_find(store *store, query_terms *terms, bool is_listed) {
    query *found = is_listed ? find(store, &terms->with, &terms->without, &terms->any) : NULL;
    VECTOR_FREE(&store->memory, &terms->with);
    VECTOR_FREE(&store->memory, &terms->without);
    VECTOR_FREE(&store->memory, &terms->any);
    return found;
}

static bool add_names(store *store, schema_list *list, const char *const *names) {
    for (; names && *names; names++) {
        schema *found = schema_find(store, *names, KIND_COMPONENT);
        if (!found) return false;
        if (!VECTOR_PUSH(&store->memory, list, found)) return FAIL_MEMORY(&store->error);
    }
    return true;
}

bool query_terms_add(store *store, query_terms *terms, const char *const *with,
                     const char *const *without, const char *const *any) {
    return add_names(store, &terms->with, with) && add_names(store, &terms->without, without) &&
           add_names(store, &terms->any, any);
}

bool query_terms_require(store *store, query_terms *terms, schema *schema) {
    return VECTOR_PUSH(&store->memory, &terms->with, schema) || FAIL_MEMORY(&store->error);
}

query *query_by_names(store *store, const char *const *with, const char *const *without,
                      const char *const *any) {
    query_terms terms = {0};
    return query_find(store, &terms, query_terms_add(store, &terms, with, without, any));
}

query *query_all(store *store) {
    query *all = query_by_names(store, NULL, NULL, NULL);
    return all && query_refresh(store, all) ? all : NULL;
}

static bool match_new_tables(store *store, query *query) {
    if (query->layout_version != store->layout_version) {
        query->layout_version = store->layout_version;
        query->tables.count = query->sorted = query->tables_seen = 0;
    }
    if (query->tables_seen == store->tables.count) return true;
    /* Only the tables of its rarest component can match. */
    table *const *candidates = store->tables.items;
    size_t count = store->tables.count;
    for (uint32_t i = 0; i < query->with_count; i++) {
        if (query->terms[i]->sparse || query->terms[i]->tables.count >= count) continue;
        candidates = query->terms[i]->tables.items;
        count = query->terms[i]->tables.count;
    }
    size_t at = count;
    while (at && candidates[at - 1]->position >= query->tables_seen) at--;
    for (; at < count; at++) {
        table *table = candidates[at];
        if (query_matches(query, table) && !VECTOR_PUSH(&store->memory, &query->tables, table))
            return FAIL_MEMORY(&store->error);
        query->tables_seen = table->position + 1;
    }
    query->tables_seen = store->tables.count;
    return true;
}

static int compare_tables(const void *a, const void *b, void *store) {
    return table_compare(store, *(table *const *)a, *(table *const *)b);
}

/* Whether all the changes since its spans were listed are recent ones, to tables that it doesn't
 * match. */
static bool is_untouched(const store *store, const query *query) {
    if (!query->rows_version || query->has_sparse || query->tables_seen != store->tables.count ||
        query->layout_version != store->layout_version || query->sorted != query->tables.count)
        return false;
    for (uint64_t version = query->rows_version + 1; version <= store->rows_version; version++) {
        const row_change *change = &store->recent[version % RECENT_CHANGES];
        if (change->rows_version != version ||
            (!change->table->is_sparse && query_matches(query, change->table)))
            return false;
    }
    return true;
}

bool query_rebuild(store *store, query *query) {
    query->rows_version = is_untouched(store, query) ? store->rows_version : 0;
    if (query->rows_version) return true;
    if (!match_new_tables(store, query)) return false;
    if (query->sorted < query->tables.count)
        qsort_r(query->tables.items, query->tables.count, sizeof(table *), compare_tables, store);
    query->sorted = query->tables.count;
    query->spans.count = query->rows = 0;
    VECTOR_EACH (table, &query->tables)
        VECTOR_EACH (chunk, &(*table)->chunks) {
            if (!(*chunk)->count) break;
            if (!VECTOR_PUSH(&store->memory, &query->spans,
                             (span){*chunk, 0, (*chunk)->count, query->rows}))
                return FAIL_MEMORY(&store->error);
            query->rows += (*chunk)->count;
        }
    if (query->has_sparse && !query_sparse_filter(store, query)) return FAIL_MEMORY(&store->error);
    query->table_versions = 0;
    VECTOR_EACH (table, &query->tables) query->table_versions += (*table)->version;
    query->rows_version = store->rows_version;
    return true;
}

const span *spans_seek(const span_list *spans, uint32_t row) {
    const span *found = spans->items;
    for (size_t count = spans->count; count > 1; count -= count / 2)
        if (found[count / 2].first <= row) found += count / 2;
    return found;
}

/* False if some change since the last count is not among the recent ones. */
static bool catch_up(const store *store, query *query) {
    while (query->counted_version < store->rows_version) {
        const row_change *change = &store->recent[(query->counted_version + 1) % RECENT_CHANGES];
        if (change->rows_version != query->counted_version + 1) return false;
        if (!change->table->is_sparse && query_matches(query, change->table))
            query->count += (uint32_t)change->rows;
        query->counted_version++;
    }
    return true;
}

static bool count_sparse(store *store, query *query, uint32_t *count) {
    const bool is_one_term = query->with_count == 1 && query_length(query) == 3;
    if (!is_one_term && !query_refresh(store, query)) return false;
    *count = is_one_term ? query->terms[0]->sparse->rows : query->rows;
    return true;
}

bool query_count(store *store, query *query, uint32_t *count) {
    if (query->has_sparse) return count_sparse(store, query, count);
    /* A new layout may have freed the tables that the changes name. */
    if (query->counted_layout != store->layout_version || !catch_up(store, query)) {
        if (!match_new_tables(store, query)) return false;
        query->count = 0;
        VECTOR_EACH (table, &query->tables) query->count += (*table)->rows;
        query->counted_version = store->rows_version;
        query->counted_layout = store->layout_version;
    }
    *count = query->count;
    return true;
}

void query_free(store *store, query *query) {
    VECTOR_FREE(&store->memory, &query->tables);
    VECTOR_FREE(&store->memory, &query->spans);
    memory_free(&store->memory, query);
}
