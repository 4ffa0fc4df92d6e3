/* A B+ tree of the entries of an index's live buckets, ordered by key and then by row.
 *
 * It is built once dead and chained entries have cost searches as much as building it will. A dead
 * entry stays in it until a search meets it. Nodes are never merged or reused, because enough
 * changes make the index build its buckets again, which discards the tree. */
#pragma once

#include "storage/index_order.h"

enum {
    TREE_FANOUT = 32,
    TREE_DEPTH_LIMIT = 10 /* a node has had at least half of TREE_FANOUT children */
};

/* An entry in the tree. `lead` and `row` decide most comparisons without a read of the entry. */
typedef struct tree_item {
    double lead; /* the key's first part; NaN if that doesn't sort as a number */
    uint32_t row;
    uint32_t number;
} tree_item;

typedef struct tree_node {
    uint32_t count;
    bool is_leaf;
    tree_item items[TREE_FANOUT]; /* in an inner node, each child's lower bound */
    uint32_t children[TREE_FANOUT];
} tree_node;

static inline bool tree_exists(const index_buckets *buckets) {
    return buckets->nodes.count != 0;
}

/* Makes room for one insertion. This and the next two functions return false if memory ran out. */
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
