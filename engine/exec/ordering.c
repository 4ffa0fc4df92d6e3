#include "exec/ordering.h"

#include "base/random.h"

#include <string.h>

bool ordering_parse(store *store, const char *text, ordering *ordering) {
    *ordering = (struct ordering){.shuffled = text && strcmp(text, "shuffle") == 0};
    return !text || ordering->shuffled ||
           FAIL(&store->error, "unknown order \"%s\"; use \"shuffle\"", text);
}

bool ordering_list(store *store, const ordering *ordering, const query *query, uint64_t key,
                   span_list *rows) {
    (void)ordering;
    rows->count = 0;
    if (!VECTOR_RESERVE(&store->memory, rows, query->rows)) return FAIL_MEMORY(&store->error);
    /* Fisher and Yates, filling the list as it goes. */
    VECTOR_EACH (source, &query->spans)
        for (uint32_t row = 0; row < source->count; row++) {
            const size_t last = rows->count++;
            const size_t other = (size_t)(random_unit(key, last) * (double)rows->count);
            if (other != last) rows->items[last] = rows->items[other];
            rows->items[other] = (span){source->chunk, row, 1, 0};
        }
    for (uint32_t i = 0; i < rows->count; i++) rows->items[i].first = i;
    return true;
}
