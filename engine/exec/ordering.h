/* Visiting a query's rows in another order than row order. */
#pragma once

#include "storage/query.h"

typedef struct ordering {
    bool shuffled;
} ordering;

static inline bool ordering_is_set(const ordering *ordering) {
    return ordering->shuffled;
}

/* NULL is row order. */
bool ordering_parse(store *store, const char *text, ordering *ordering);

/* Lists the rows of a refreshed query. `key` seeds a shuffle. */
bool ordering_list(store *store, const ordering *ordering, const query *query, uint64_t key,
                   span_list *rows);
