#include "tick/ordering.h"

#include "base/random.h"

#include <string.h>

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

/* Fisher and Yates, filling the list as it goes. */
static void shuffle(const query *query, uint64_t key, span_list *rows) {
    VECTOR_EACH (source, &query->spans)
        for (uint32_t row = 0; row < source->count; row++) {
            const size_t last = rows->count++;
            const size_t other = (size_t)(random_unit(key, last) * (double)rows->count);
            if (other != last) rows->items[last] = rows->items[other];
            rows->items[other] = (span){source->chunk, row, 1, 0};
        }
}

static void follow_index(const store *store, const index_buckets *buckets, const query *query,
                         span_list *rows) {
    VECTOR_EACH (number, &buckets->sorted) {
        const place place = store_locate(store, buckets_entry(buckets, *number)->entity);
        if (place.chunk && query_matches(query, place.chunk->table))
            rows->items[rows->count++] = (span){place.chunk, place.row, 1, 0};
    }
}

bool ordering_list(store *store, const ordering *ordering, const query *query, uint64_t key,
                   span_list *rows) {
    rows->count = 0;
    if (!VECTOR_RESERVE(&store->memory, rows, query->rows)) return FAIL_MEMORY(&store->error);
    if (ordering->index) {
        const index_buckets *buckets =
            index_present(store, ordering->index, ordering->keys_written);
        if (!buckets) return false;
        follow_index(store, buckets, query, rows);
    } else {
        shuffle(query, key, rows);
    }
    for (uint32_t i = 0; i < rows->count; i++) rows->items[i].first = i;
    return true;
}
