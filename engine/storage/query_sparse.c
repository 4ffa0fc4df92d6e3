#include "storage/query_sparse.h"
#include <string.h>

/* Each chunk of the query has a bit for each row in the store's `row_bits`, and its entry of
 * `chunk_bits` points at them. All other entries are NULL. */
enum {
    BITS = 64,
    AHEAD = 32 /* members, whose slots are prefetched */
};

static size_t words_for(const chunk *chunk) {
    return chunk->count / BITS + 1;
}

bool query_sparse_reserve(store *store, size_t rows, size_t chunks) {
    if (!VECTOR_EXTEND(&store->memory, &store->chunk_bits, store->chunks.count)) return false;
    return VECTOR_RESERVE(&store->memory, &store->row_bits, rows / BITS + chunks + 1);
}

static void start_bits(store *store, const query *query, bool may_be_on) {
    uint64_t *words = store->row_bits.items;
    VECTOR_EACH (span, &query->spans) {
        const size_t count = words_for(span->chunk);
        const bool on = may_be_on && query_has_any(query, span->chunk->table);
        store->chunk_bits.items[span->chunk->id] =
            memset(words, on ? 0xff : 0, sizeof *words * count);
        words += count;
        words[-1] &= (UINT64_C(1) << span->count % BITS) - 1;
    }
}

/* Sets or clears the bits of a component's members. */
static void mark_members(const store *store, const table *members, bool on) {
    const slot *slots = store->entities.slots.items;
    uint64_t *const *chunk_bits = store->chunk_bits.items;
    VECTOR_EACH (chunk, &members->chunks) {
        const neap_entity *ids = chunk_entities(*chunk);
        for (uint32_t i = 0, count = (*chunk)->count; i < count; i++) {
            if (i + AHEAD < count) __builtin_prefetch(&slots[entity_slot(ids[i + AHEAD])]);
            const slot slot = slots[entity_slot(ids[i])];
            uint64_t *words = chunk_bits[slot.chunk];
            const uint32_t row = slot_row(&slot);
            const uint64_t bit = UINT64_C(1) << row % BITS;
            if (words) words[row / BITS] = on ? words[row / BITS] | bit : words[row / BITS] & ~bit;
        }
    }
}

/* Clears the bits of the rows that are no members, or that are. */
static void test_rows(const store *store, const query *query, const table *members, bool wanted) {
    VECTOR_EACH (span, &query->spans) {
        const neap_entity *ids = chunk_entities(span->chunk);
        uint64_t *words = store->chunk_bits.items[span->chunk->id];
        for (size_t at = 0; at < words_for(span->chunk); at++)
            for (uint64_t left = words[at]; left; left &= left - 1) {
                const int bit = __builtin_ctzll(left);
                words[at] ^= (uint64_t)(sparse_has(members, ids[at * BITS + bit]) != wanted) << bit;
            }
    }
}

/* Each term costs a step for each of its members or for each row that is left, if those are fewer.
 */
static void mark_matches(store *store, const query *query) {
    const table *rarest = NULL;
    uint32_t left = query->rows;
    bool marks_any = false;
    for (uint32_t i = 0; i < query->any_count; i++)
        marks_any |= query_any(query)[i]->sparse != NULL;
    for (uint32_t i = 0; !marks_any && i < query->with_count; i++) {
        if (!query->terms[i]->sparse || query->terms[i]->sparse->rows > left) continue;
        rarest = query->terms[i]->sparse;
        left = rarest->rows;
    }
    start_bits(store, query, !rarest);
    if (rarest) mark_members(store, rarest, true);
    for (uint32_t i = 0; i < query->any_count; i++)
        if (query_any(query)[i]->sparse) mark_members(store, query_any(query)[i]->sparse, true);
    for (uint32_t i = 0; i < query->term_count; i++) {
        const table *members = query->terms[i] ? query->terms[i]->sparse : NULL;
        const bool wanted = i < query->with_count;
        if (!members || (wanted && members == rarest)) continue;
        if (!wanted && members->rows < left)
            mark_members(store, members, false);
        else
            test_rows(store, query, members, wanted);
    }
}

/* An edge is a bit that differs from the one before it. The last bit of a chunk's words is clear,
 * so the edges come in pairs, round each stretch of matches. */
static inline uint64_t edges_of(const uint64_t *words, size_t at) {
    return words[at] ^ (words[at] << 1 | (at ? words[at - 1] >> (BITS - 1) : 0));
}

static bool list_matches(store *store, query *query, chunk *chunk) {
    const uint64_t *words = store->chunk_bits.items[chunk->id];
    size_t edge_count = 0;
    for (size_t at = 0; at < words_for(chunk); at++)
        if (edges_of(words, at)) edge_count += (size_t)__builtin_popcountll(edges_of(words, at));
    if (!edge_count) return true;
    if (!VECTOR_RESERVE(&store->memory, &query->spans, edge_count / 2)) return false;
    span *next = query->spans.items + query->spans.count;
    uint32_t rows = query->rows, begin = 0;
    bool is_open = false;
    for (size_t at = 0; at < words_for(chunk); at++)
        for (uint64_t edges = edges_of(words, at); edges; edges &= edges - 1, is_open = !is_open) {
            const uint32_t row = (uint32_t)(at * BITS) + (uint32_t)__builtin_ctzll(edges);
            if (is_open) {
                *next++ = (span){chunk, begin, row - begin, rows};
                rows += row - begin;
            }
            begin = row;
        }
    query->spans.count += edge_count / 2;
    query->rows = rows;
    return true;
}

bool query_sparse_filter(store *store, query *query) {
    if (!query->rows) return true;
    bool listed = query_sparse_reserve(store, query->rows, query->spans.count);
    if (listed) mark_matches(store, query);
    query->spans.count = query->rows = 0;
    if (!listed) return false;
    VECTOR_EACH (table, &query->tables)
        VECTOR_EACH (chunk, &(*table)->chunks) {
            if (!(*chunk)->count) break;
            listed = listed && list_matches(store, query, *chunk);
            store->chunk_bits.items[(*chunk)->id] = NULL;
        }
    return listed;
}
