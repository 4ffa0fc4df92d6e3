/* Finding the strings, lists and objects that the world still holds, by marking. Only between runs.
 *
 * Rows can then move with no counts to keep. Collection is amortised: new values and passing ticks
 * earn credit towards one mark pass, which costs as much as there are handles stored. */
#pragma once

#include "tick/sync_queue.h"

typedef struct collector {
    size_t credit;
    size_t cost; /* of the last pass */
} collector;

enum {
    COLLECTION_CREDIT_A_TICK = 64
};

/* Sets the bit of each handle of the type that the world's data or a waiting command holds, if
 * `marks` has a bit for it. Returns how many places it looked in. */
size_t collect_mark(const structure *structure, const sync_queue *waiting, neap_type type,
                    bytes *marks);

static inline bool collector_has_work(const store *store) {
    return store->strings.count || lists_limit(&store->lists);
}

/* Frees unused strings and lists, if there is the credit for it. */
void collect_strings(collector *collector, structure *structure, const sync_queue *waiting);
