#include "storage/index_idle.h"

#include "storage/index_order.h"

#include <stdlib.h>

enum {
    SPARE_SETTLING = 64
};

/* Changes with any change that the index could show, since every term only grows. Never 0. */
static uint64_t version_of(const store *store, const search_index *index) {
    uint64_t sum = store->rows_version + store->layout_version + index->field_count;
    for (uint32_t i = 0; i < index->field_count; i++) sum += index->fields[i]->schema->writes;
    return sum;
}

static void stop_following(search_index *index) {
    index->following = false;
    index->followed_version = 0;
}

static bool has_string(const search_index *index) {
    for (uint32_t i = 0; i < index->part_count; i++)
        if (index->fields[i]->type == NEAP_STRING) return true;
    return false;
}

bool index_ready(store *store, search_index *index, bool for_range) {
    /* Range and tree searches compare with dead entries, whose strings may have been freed. */
    if (index->sorted && has_string(index)) {
        index->live.wasted = 0;
        if (for_range) stop_following(index);
    }
    const uint64_t version = version_of(store, index);
    /* Settling results is worth it only until it has cost as much as a fresh build. */
    if (index->followed_version != version ||
        (index->following &&
         (!index->live.usable || index->settled > (size_t)index->live.count + SPARE_SETTLING)))
        stop_following(index);
    if (index->following) return true;
    if (!query_refresh(store, index->query)) return false;

    index->following = index->followed_version && index->changed_since_search;
    index->changed_since_search = false;
    index->settled = 0;
    index->exact = !index->spatial;
    index->followed_version = version;
    if (index->following ? index_start_following(store, index) || FAIL_MEMORY(&store->error)
                         : index_refresh(store, index, &index->frozen))
        return true;
    stop_following(index);
    return false;
}

index_change indexes_before_change(store *store, place from) {
    index_change change = {.rows_version = store->rows_version};
    for (search_index *index = store->indexes; index; index = index->next) {
        if (index->followed_version && index->followed_version != version_of(store, index))
            stop_following(index);
        if (index->following && from.chunk && !change.was.table) change.was = table_row_of(from);
    }
    return change;
}

static bool follow_change(store *store, search_index *index, index_change change,
                          neap_entity entity) {
    /* A despawn that takes more rows than its own has moved others, of which nothing is known. */
    if (!store_locate(store, entity).chunk && store->rows_version > change.rows_version + 1)
        index->exact = false;
    if (!index_admit(store, index, entity)) return false;
    const table_row was = change.was;
    if (!index->exact || !was.table || was.row >= was.table->rows) return true;
    const neap_entity successor = place_entity(table_place(was.table, was.row));
    return successor == entity || index_admit(store, index, successor);
}

void indexes_after_change(store *store, index_change change, neap_entity entity) {
    for (search_index *index = store->indexes; index; index = index->next) {
        const uint64_t version = index->followed_version ? version_of(store, index) : 0;
        if (version == index->followed_version) continue;
        index->followed_version = version;
        index->changed_since_search = true;
        /* If it can't follow, the next search builds it again. */
        if (index->following) index->following = follow_change(store, index, change, entity);
    }
}

typedef struct result {
    place place;
    uint64_t entry;
    double offsets[3];
} result;

typedef struct result_order {
    const store *store;
    const search_index *index;
} result_order;

static int compare_results(const void *left, const void *right, void *context) {
    const result_order *order = context;
    const search_index *index = order->index;
    const result *a = left, *b = right;
    const int by_key =
        index->spatial ? 0
                       : keys_compare(order->store, index, buckets_entry(&index->live, a->entry),
                                      buckets_entry(&index->live, b->entry));
    if (by_key) return by_key;
    if (a->place.chunk == b->place.chunk)
        return (a->place.row > b->place.row) - (a->place.row < b->place.row);
    const table_row first = table_row_of(a->place), second = table_row_of(b->place);
    if (first.table != second.table) return table_compare(order->store, first.table, second.table);
    return first.row < second.row ? -1 : 1;
}

bool index_settle_found(store *store, search_index *index, bool only_first, found *found) {
    if (!found->count || (!index->spatial && (!index->following || index->exact))) return true;
    result *results = memory_resize(&store->memory, NULL, sizeof *results * found->count);
    if (!results) return false;
    result_order order = {store, index};
    const uint32_t offsets = index->axis_count;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < found->count; i++) {
        result next = {.place = store_locate(store, found->entities[i]),
                       .entry = found->entries[i]};
        if (!query_holds(index->query, next.place)) continue;
        for (uint32_t d = 0; d < offsets; d++) next.offsets[d] = found->offsets[d][i];
        if (!only_first || !kept)
            results[kept++] = next;
        else if (compare_results(&next, results, &order) < 0)
            results[0] = next;
    }
    qsort_r(results, kept, sizeof *results, compare_results, &order);
    for (uint32_t i = 0; i < kept; i++) {
        found->entities[i] = place_entity(results[i].place);
        found->entries[i] = results[i].entry;
        for (uint32_t d = 0; d < offsets; d++) found->offsets[d][i] = results[i].offsets[d];
    }
    index->settled += found->count - (kept > 0);
    found->count = kept;
    memory_free(&store->memory, results);
    return true;
}
