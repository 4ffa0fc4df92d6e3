/* Visiting a query's rows in another order than row order. */
#pragma once

#include "storage/index.h"

typedef struct ordering {
    bool shuffled;
    search_index *index; /* sorted; its keys as they are now give the order */
    bool keys_written;   /* perhaps, by a run or a loop that has not ended */
} ordering;

static inline bool ordering_is_set(const ordering *ordering) {
    return ordering->shuffled || ordering->index;
}

/* NULL is row order. */
bool ordering_parse(store *store, const char *text, ordering *ordering);

/* Lists the rows of a refreshed query, one to a span. `key` seeds a shuffle. An index leaves out
 * the rows that it doesn't hold. */
bool ordering_list(store *store, const ordering *ordering, const query *query, uint64_t key,
                   span_list *rows);
