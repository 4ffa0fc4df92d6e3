#include "storage/index_tree.h"

#include <math.h>
#include <string.h>

static tree_item item_of(const key_order *order, uint32_t number) {
    const bool by_bytes = order->index->sorted && order->index->fields[0]->type == NEAP_STRING;
    return (tree_item){by_bytes ? NAN : buckets_entry(order->buckets, number)->values[0],
                       order->buckets->rows.items[number], number};
}

/* As keys_order. */
static inline bool is_before(const key_order *order, tree_item a, tree_item b) {
    if (islessgreater(a.lead, b.lead)) return a.lead < b.lead;
    if (a.lead == b.lead && order->index->part_count == 1 && !order->buckets->placed)
        return a.row != b.row ? a.row < b.row : a.number < b.number;
    return keys_order(order, a.number, b.number) < 0;
}

/* As keys_against. */
static inline int against(const key_order *order, tree_item item, key_bound bound) {
    if (!bound.parts || (bound.parts == 1 && item.lead == bound.key[0])) return 0;
    if (islessgreater(item.lead, bound.key[0])) return item.lead < bound.key[0] ? -1 : 1;
    return keys_against(order, item.number, bound);
}

/* Prefetches the whole node, as a binary search would wait for one cache line after another. */
static tree_node *open_node(const index_buckets *buckets, uint32_t number) {
    tree_node *node = &buckets->nodes.items[number];
    for (size_t at = 0; at < sizeof *node; at += CACHE_LINE) __builtin_prefetch((char *)node + at);
    return node;
}

/* The place of the first item that sorts after this one. An inner node's first bound is never
 * read. */
static uint32_t place_after(const key_order *order, const tree_node *node, tree_item item) {
    uint32_t first = !node->is_leaf;
    for (uint32_t end = node->count; first < end;) {
        const uint32_t middle = (first + end) / 2;
        if (is_before(order, item, node->items[middle]))
            end = middle;
        else
            first = middle + 1;
    }
    return first;
}

/* Moves a node's items, starting with number `from`, to place `at` of `to`, which may be the same
 * node. */
static void move_tail(tree_node *node, uint32_t from, tree_node *to, uint32_t at) {
    const uint32_t count = node->count - from;
    memmove(to->items + at, node->items + from, sizeof *node->items * count);
    if (!node->is_leaf)
        memmove(to->children + at, node->children + from, sizeof *node->children * count);
    node->count = from;
    to->count = at + count;
}

static uint32_t add_node(index_buckets *buckets, bool is_leaf) {
    buckets->nodes.items[buckets->nodes.count] = (tree_node){.is_leaf = is_leaf};
    return (uint32_t)buckets->nodes.count++;
}

/* If that fills the node, splits it and returns the new second half. Otherwise returns 0. */
static uint32_t insert_under(const key_order *order, index_buckets *buckets, uint32_t number,
                             tree_item item) {
    tree_node *node = open_node(buckets, number);
    const uint32_t at = place_after(order, node, item);
    uint32_t child = 0;
    if (!node->is_leaf) {
        child = insert_under(order, buckets, node->children[at - 1], item);
        if (!child) return 0;
        item = buckets->nodes.items[child].items[0];
    }
    move_tail(node, at, node, at + 1);
    node->items[at] = item;
    node->children[at] = child;
    if (node->count < TREE_FANOUT) return 0;
    const uint32_t half = add_node(buckets, node->is_leaf);
    move_tail(node, TREE_FANOUT / 2, &buckets->nodes.items[half], 0);
    return half;
}

void tree_insert(const store *store, const search_index *index, index_buckets *buckets,
                 uint32_t number) {
    const key_order order = {store, index, buckets};
    const uint32_t half = insert_under(&order, buckets, buckets->root, item_of(&order, number));
    if (!half) return;
    const uint32_t root = add_node(buckets, false);
    buckets->nodes.items[root] = (tree_node){.count = 2,
                                             .items[1] = buckets->nodes.items[half].items[0],
                                             .children = {buckets->root, half}};
    buckets->root = root;
}

/* Returns whether that has left the node empty. */
static bool remove_under(const key_order *order, uint32_t number, tree_item item) {
    tree_node *node = open_node(order->buckets, number);
    const uint32_t after = place_after(order, node, item);
    if (node->is_leaf || remove_under(order, node->children[after - 1], item))
        move_tail(node, after, node, after - 1);
    return !node->count;
}

void tree_remove(const store *store, const search_index *index, index_buckets *buckets,
                 uint32_t number) {
    const key_order order = {store, index, buckets};
    if (remove_under(&order, buckets->root, item_of(&order, number)))
        buckets->nodes.items[buckets->root].is_leaf = true;
}

bool tree_build(store *store, const search_index *index, index_buckets *buckets) {
    if (!tree_reserve(&store->memory, buckets)) return false;
    buckets->root = add_node(buckets, true);
    for (uint32_t i = 0; i < buckets->count; i++) {
        if (!tree_reserve(&store->memory, buckets)) {
            buckets->nodes.count = 0;
            return false;
        }
        /* In order, each takes much the same path as the last. */
        const uint32_t number = i < buckets->sorted.count ? buckets->sorted.items[i] : i;
        if (buckets_entry(buckets, number)->entity) tree_insert(store, index, buckets, number);
    }
    return true;
}

typedef struct tree_walk {
    key_order order;
    key_bound low, high;
    page page;
    memory *memory;
    found *found;
    bool failed;
} tree_walk;

/* The place of the first item that is not too early for the page. */
static uint32_t page_start(const tree_walk *walk, const tree_node *node) {
    const key_order *order = &walk->order;
    uint32_t first = !node->is_leaf;
    for (uint32_t end = node->count; first < end;) {
        const uint32_t middle = (first + end) / 2;
        if (walk->page.from
                ? is_before(order, node->items[middle], item_of(order, walk->page.from - 1))
                : against(order, node->items[middle], walk->low) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* Each returns false once there is no need to go on. */
static bool visit_item(tree_walk *walk, tree_item item) {
    found *found = walk->found;
    if (against(&walk->order, item, walk->high) > 0) return false;
    if (found->count == walk->page.size) found->next = item.number + 1;
    walk->failed = !found_reserve(walk->memory, found, 1);
    if (found->next || walk->failed) return false;
    found->entries[found->count++] = item.number;
    return true;
}

static bool visit_node(tree_walk *walk, uint32_t number) {
    const tree_node *node = open_node(walk->order.buckets, number);
    for (uint32_t at = page_start(walk, node) - !node->is_leaf; at < node->count; at++)
        if (node->is_leaf ? !visit_item(walk, node->items[at])
                          : !visit_node(walk, node->children[at]))
            return false;
    return true;
}

bool tree_search(store *store, const search_index *index, const index_buckets *buckets,
                 key_bound low, key_bound high, page page, found *found) {
    tree_walk walk = {{store, index, buckets}, low, high, page, &store->memory, found, false};
    visit_node(&walk, buckets->root);
    return !walk.failed;
}
