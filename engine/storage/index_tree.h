/* A live listing's entries in order of key and then of row, as a B+ tree. A listing gets one when
 * its dead and chained entries have cost searches as much as making it will. A dead entry stays
 * until a search meets it. Nodes are never merged or reused: enough changes build the listing
 * again. */
#pragma once

#include "storage/index_order.h"

enum {
    TREE_FANOUT = 32,
    TREE_DEPTH_LIMIT = 10 /* a node has had at least half of TREE_FANOUT children */
};

/* `lead` and `row` settle most comparisons without a read of the entry. */
typedef struct tree_item {
    double lead; /* the key's first part; NaN if that doesn't sort as a number */
    uint32_t row;
    uint32_t number;
} tree_item;

typedef struct tree_node {
    uint32_t count;
    bool is_leaf;
    tree_item items[TREE_FANOUT]; /* of an inner node: no item of that child is before it */
    uint32_t children[TREE_FANOUT];
} tree_node;

static inline bool tree_exists(const index_buckets *buckets) {
    return buckets->nodes.count != 0;
}

/* Makes room for one insertion. This and the next two return false if memory ran out. */
static inline bool tree_reserve(memory *memory, index_buckets *buckets) {
    return VECTOR_RESERVE(memory, &buckets->nodes, TREE_DEPTH_LIMIT);
}

bool tree_build(store *store, const search_index *index, index_buckets *buckets);

/* Appends to `found` the numbers of a page of the entries between the bounds. */
bool tree_search(store *store, const search_index *index, const index_buckets *buckets,
                 key_bound low, key_bound high, page page, found *found);

void tree_insert(const store *store, const search_index *index, index_buckets *buckets,
                 uint32_t number);
void tree_remove(const store *store, const search_index *index, index_buckets *buckets,
                 uint32_t number);
