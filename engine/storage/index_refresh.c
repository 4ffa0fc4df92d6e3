/* index.h: deciding when an index's buckets are built again. */
#include "storage/index_build.h"

/* With these, a search for the first entity with a key takes one read instead of two. */
static bool list_firsts(memory *memory, index_buckets *buckets) {
    const uint32_t *starts = buckets->starts.items;
    const size_t bucket_count = buckets->starts.count - 1;
    if (!RESIZE(memory, &buckets->firsts, bucket_count)) return false;
    for (size_t i = 0; i < bucket_count; i++)
        buckets->firsts.items[i] =
            starts[i] < starts[i + 1] ? buckets_entry(buckets, starts[i])->entity : 0;
    return true;
}

/* Changes whenever what the index copies may have. Every term only grows, and the layout's version
 * changes when a table leaves the sum. */
static uint64_t fingerprint(const store *store, const search_index *index) {
    uint64_t sum = neap_mix(store->layout_version);
    if (index->query->rows_version == store->rows_version)
        sum += index->query->table_versions;
    else
        VECTOR_EACH (table, &index->query->tables) sum += (*table)->version;
    for (uint32_t i = 0; i < index->field_count; i++) {
        const schema *schema = index->fields[i]->schema;
        sum += schema->writes + (schema->sparse ? schema->sparse->version : 0);
    }
    for (uint32_t i = 0; index->query->has_sparse && i < query_length(index->query); i++) {
        const schema *term = index->query->terms[i];
        if (term && term->sparse) sum += term->sparse->version;
    }
    return sum;
}

bool index_is_current(const store *store, const search_index *index) {
    return index->frozen.fingerprint == fingerprint(store, index);
}

bool index_refresh(store *store, search_index *index, index_buckets *buckets) {
    /* A run's live buckets have no `places`, so they can't follow changes between ticks. */
    if (buckets == &index->live) {
        index->following = false;
        index->followed_version = 0;
    }
    if (!query_refresh(store, index->query)) {
        buckets->usable = false;
        buckets->fingerprint = 0;
        return false;
    }
    const uint64_t now = fingerprint(store, index);
    /* Only buckets that outlast a phase are likely to repay `firsts`. Searches work without it. */
    if (buckets->fingerprint == now && buckets == &index->frozen && buckets->dense.is_used &&
        !buckets->firsts.count && buckets->starts.count <= SMALL_DENSE_INDEX)
        (void)list_firsts(&store->memory, buckets);
    if (buckets->fingerprint == now) return true;
    const bool may_link = buckets == &index->live && !index->spatial && !index->sorted;
    if (!index_build(store, index, buckets, index->query, may_link))
        return FAIL_MEMORY(&store->error);
    buckets->fingerprint = now;
    return true;
}

const index_buckets *index_present(store *store, search_index *index, bool written) {
    if (!query_refresh(store, index->query)) return NULL;
    if (!written && index_is_current(store, index)) return &index->frozen;
    if (written) index->ordered.fingerprint = 0;
    return index_refresh(store, index, &index->ordered) ? &index->ordered : NULL;
}

bool index_start_following(store *store, search_index *index) {
    index_buckets *live = &index->live;
    if (!index_build(store, index, live, index->query, false)) return false;
    if (index->spatial) return true;
    if (!RESIZE(&store->memory, &live->places, live->count)) return false;
    const uint32_t *by_slot = live->by_slot.items;
    VECTOR_EACH (span, &index->query->spans)
        for (uint32_t row = span->begin; row < span->begin + span->count; row++) {
            const uint32_t slot = entity_slot(chunk_entities(span->chunk)[row]);
            live->places.items[by_slot[slot] - 1] =
                (table_row){span->chunk->table, span->chunk->first_row + row};
        }
    return live->placed = true;
}

void index_hold(store *store, search_index *index) {
    if (!index->frozen.usable || !query_refresh(store, index->query)) return;
    buckets_free(&store->memory, &index->held);
    index->held = index->frozen;
    index->frozen = (index_buckets){.builds = index->held.builds};
    index->held_at = fingerprint(store, index);
}

void index_resume(store *store, search_index *index) {
    index->is_resumed = index->held_at && query_refresh(store, index->query) &&
                        index->held_at == fingerprint(store, index);
    if (index->is_resumed) {
        index->held.builds = index->frozen.builds + 1;
        SWAP(index->frozen, index->held);
    }
    buckets_free(&store->memory, &index->held);
    index->held_at = 0;
}
