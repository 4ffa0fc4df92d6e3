#include "tick/ordering.h"

#include "base/random.h"
#include "storage/index_build.h"

#include <stdlib.h>
#include <string.h>

enum {
    LIST_GRAIN = 8192,
    PREFETCH = 16 /* how many entries ahead a slot is prefetched; the entry is twice as far */
};

bool ordering_parse(store *store, const char *text, ordering *ordering) {
    *ordering = (struct ordering){.shuffled = text && strcmp(text, "shuffle") == 0};
    if (!text || ordering->shuffled) return true;
    const schema *named = schema_find(store, text, KIND_INDEX);
    if (!named) {
        error_prefix(&store->error, "order is \"shuffle\" or a sorted index: ");
        return false;
    }
    ordering->index = named->index;
    return named->index->sorted ||
           FAIL(&store->error, "the index %s gives no order; declare it with sorted = true", text);
}

/* ---- Shuffling ---- */

/* A row of a query: the number of its span, and its row in the chunk. */
typedef struct span_row {
    uint32_t span;
    uint32_t row;
} span_row;

/* Fisher and Yates's shuffle, inside out. Only the swaps depend on each other, so the draws before
 * them and the list after them are made in parallel. */
typedef struct shuffler {
    const query *query;
    uint64_t key;
    span_row *order; /* until a place's swap, its `row` is the place to swap with */
    span *rows;
} shuffler;

static inline uint32_t draw_swap(uint64_t key, size_t place) {
    return (uint32_t)(random_unit(key, place) * (double)(uint32_t)(place + 1));
}

static void draw_swaps(void *user, uint32_t part, size_t begin, size_t end) {
    const shuffler self = *(shuffler *)user;
    (void)part;
    for (size_t i = begin; i < end; i++) self.order[i].row = draw_swap(self.key, i);
}

static void list_shuffled(void *user, uint32_t part, size_t begin, size_t end) {
    const shuffler self = *(shuffler *)user;
    const span *spans = self.query->spans.items;
    (void)part;
    for (size_t i = begin; i < end; i++)
        self.rows[i] = (span){spans[self.order[i].span].chunk, self.order[i].row, 1, (uint32_t)i};
}

/* The same shuffle in one pass, for rows of one chunk that are too few to share between threads. */
static void shuffle_chunk(span whole, uint64_t key, span *rows) {
    for (uint32_t i = 0; i < whole.count; i++) {
        const uint32_t other = draw_swap(key, i);
        rows[i] = (span){whole.chunk, whole.begin + i, 1, i};
        rows[i].begin = rows[other].begin;
        rows[other].begin = whole.begin + i;
    }
}

void ordering_shuffle_numbers(uint64_t key, uint32_t *numbers, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t other = draw_swap(key, i);
        numbers[i] = i;
        numbers[i] = numbers[other];
        numbers[other] = i;
    }
}

static bool shuffle(store *store, const query *query, uint64_t key, span_list *rows) {
    const uint32_t parts = parallel_parts(&store->pool, query->rows, LIST_GRAIN);
    if (parts == 1 && query->spans.count == 1) {
        shuffle_chunk(query->spans.items[0], key, rows->items);
        rows->count = query->rows;
        return true;
    }
    span_row *order = store_scratch(store, sizeof *order * query->rows);
    if (!order) return false;
    shuffler self = {query, key, order, rows->items};
    parallel_for(&store->pool, query->rows, parts, draw_swaps, &self);
    span_row *last = order;
    for (uint32_t span = 0; span < query->spans.count; span++)
        for (uint32_t row = query->spans.items[span].begin,
                      end = row + query->spans.items[span].count;
             row < end; row++, last++) {
            span_row *other = &order[last->row];
            *last = *other;
            *other = (span_row){span, row};
        }
    parallel_for(&store->pool, query->rows, parts, list_shuffled, &self);
    rows->count = query->rows;
    return true;
}

/* ---- By an index ---- */

/* Each part of the sorted entries first lists those of its rows that match the query, and then
 * moves them to follow the earlier parts' rows. A single part does both in place. */
typedef struct index_lister {
    const store *store;
    const index_buckets *buckets;
    const query *query;
    span *matches;    /* a part's begin at the same place as its entries */
    uint32_t *starts; /* of each part's matches among `rows`, and the end of the last */
    span *rows;
} index_lister;

static void find_matches(void *user, uint32_t part, size_t begin, size_t end) {
    const index_lister self = *(index_lister *)user;
    const uint32_t *sorted = self.buckets->sorted.items;
    uint32_t count = 0;
    for (size_t i = begin; i < end; i++) {
        if (end - i > (size_t)2 * PREFETCH) {
            __builtin_prefetch(buckets_entry(self.buckets, sorted[i + (size_t)2 * PREFETCH]));
            const neap_entity soon = buckets_entry(self.buckets, sorted[i + PREFETCH])->entity;
            __builtin_prefetch(&self.store->entities.slots.items[entity_slot(soon)]);
        }
        const entry *entry = buckets_entry(self.buckets, sorted[i]);
        const place place = store_locate(self.store, entry->entity);
        if (query_holds(self.query, place))
            self.matches[begin + count++] = (span){place.chunk, place.row, 1, 0};
    }
    self.starts[part + 1] = count;
}

static void join_matches(void *user, uint32_t part, size_t begin, size_t end) {
    const index_lister self = *(index_lister *)user;
    const span *match = self.matches + begin;
    (void)end;
    for (uint32_t row = self.starts[part], last = self.starts[part + 1]; row < last; row++, match++)
        self.rows[row] = (span){match->chunk, match->begin, 1, row};
}

static bool follow_index(store *store, const index_buckets *buckets, const query *query,
                         span_list *rows) {
    const size_t count = buckets->sorted.count;
    const uint32_t parts = parallel_parts(&store->pool, count, LIST_GRAIN);
    const size_t apart = parts > 1 ? count : 0;
    span *scratch = store_scratch(store, sizeof(span) * apart + sizeof(uint32_t) * (parts + 1));
    if (!scratch) return false;
    uint32_t *starts = (uint32_t *)(scratch + apart);
    index_lister self = {store, buckets, query, apart ? scratch : rows->items, starts, rows->items};
    parallel_for(&store->pool, count, parts, find_matches, &self);
    starts[0] = 0;
    for (uint32_t part = 0; part < parts; part++) starts[part + 1] += starts[part];
    parallel_for(&store->pool, count, parts, join_matches, &self);
    rows->count = starts[parts];
    return true;
}

bool ordering_list(store *store, const ordering *ordering, const query *query, uint64_t key,
                   span_list *rows) {
    rows->count = 0;
    if (!VECTOR_RESERVE(&store->memory, rows, query->rows + 1)) return FAIL_MEMORY(&store->error);
    if (!ordering->index) return shuffle(store, query, key, rows) || FAIL_MEMORY(&store->error);
    const index_buckets *buckets = index_present(store, ordering->index, ordering->keys_written);
    return buckets && (follow_index(store, buckets, query, rows) || FAIL_MEMORY(&store->error));
}

/* ---- With early rows ---- */

static int compare_rows(const void *left, const void *right, void *user) {
    const key_order *order = user;
    const span *a = left, *b = right;
    double keys[2][KEY_PART_LIMIT];
    for (uint32_t part = 0; part < order->index->part_count; part++) {
        index_read_field(order->index->fields[part], *a, &keys[0][part], 1);
        index_read_field(order->index->fields[part], *b, &keys[1][part], 1);
    }
    const int by_key = keys_compare_values(order, keys[0], keys[1], order->index->part_count);
    return by_key ? by_key : (a->first > b->first) - (a->first < b->first);
}

/* Sorts the early rows among `all` that the index would hold into `rows`. */
static bool merge_early(store *store, const search_index *index, const query *all,
                        span_list *rows) {
    VECTOR_EACH (row, &all->spans)
        if (row->chunk->id == EARLY_CHUNK && early_matches(index->query, row->chunk) &&
            !VECTOR_PUSH(&store->memory, rows, *row))
            return FAIL_MEMORY(&store->error);
    qsort_r(rows->items, rows->count, sizeof(span), compare_rows, &(key_order){store, index, NULL});
    for (uint32_t i = 0; i < rows->count; i++) rows->items[i].first = i;
    return true;
}

bool ordering_list_early(store *store, const ordering *ordering, const query *query,
                         const early_rows *early, uint64_t key, span_list *rows) {
    if (!early_count(early, query)) return ordering_list(store, ordering, query, key, rows);
    struct query all = {0};
    const bool listed =
        (early_join(early, query, &all.spans, &all.rows) || FAIL_MEMORY(&store->error)) &&
        ordering_list(store, ordering, ordering->index ? query : &all, key, rows) &&
        (!ordering->index || merge_early(store, ordering->index, &all, rows));
    VECTOR_FREE(&store->memory, &all.spans);
    return listed;
}
