/* Visiting a query's rows in another order than row order. */
#pragma once

#include "storage/index.h"

/* The `order` of a system or a loop. Zeroed, it is row order. */
typedef struct ordering {
    bool shuffled;
    search_index *index; /* sorted; its keys as they are now give the order */
    bool keys_written;   /* a run or a loop that has not ended may have written the keys */
} ordering;

static inline bool ordering_is_set(const ordering *ordering) {
    return ordering->shuffled || ordering->index;
}

/* `text` is "shuffle", an index's name, or NULL for row order. False with the store's error set. */
bool ordering_parse(store *store, const char *text, ordering *ordering);

/* The numbers below `count`, in the order that a shuffle with this key gives so many rows. */
void ordering_shuffle_numbers(uint64_t key, uint32_t *numbers, uint32_t count);

/* Lists the rows of a refreshed query, one to a span. `key` seeds a shuffle. An index leaves out
 * the rows that it doesn't hold. False with the store's error set. */
bool ordering_list(store *store, const ordering *ordering, const query *query, uint64_t key,
                   span_list *rows);

/* As ordering_list, with a run's early rows too. */
bool ordering_list_early(store *store, const ordering *ordering, const query *query,
                         const early_rows *early, uint64_t key, span_list *rows);
