#include "storage/kd_tree.h"

#include "storage/kd_nodes.h"

#include <stdlib.h>

enum {
    SAMPLES = 8,
    SIDES_AT_ONCE = 64,
    GUESSED_LEVELS = 48, /* below these, a node is split at its exact median */
    DEEPEST_INSERTION = KD_DEPTH_LIMIT - SLOT_BITS - 2,
    FEWEST_ROOTS = 8,
    /* Insertions leave old points behind. The tree may have this many for each entry. */
    POINTS_AN_ENTRY = 6,
    SPARE_POINTS = 1024
};

/* ---- Roots ---- */

/* There must be room for it. */
static inline void add_leaf(kd_tree *tree, uint32_t parent, uint32_t first, uint32_t count) {
    tree->nodes.items[tree->nodes.count++] = (kd_node){.count = count, KD_LEAF, first};
    tree->bounds.items[tree->bounds.count++] = (kd_bounds){.parent = parent};
}

static inline __attribute__((always_inline)) kd_root *
probe_parts(const kd_tree *tree, const double *key, uint32_t parts) {
    /* A few keys are quicker to look through than to hash. */
    for (uint64_t at = tree->roots.count > FEWEST_ROOTS ? keys_hash(key, parts) : 0;; at++) {
        kd_root *root = &tree->roots.items[at & (tree->roots.count - 1)];
        uint32_t same = 0;
        while (root->link && same < parts && keys_same_part(root->key[same], key[same])) same++;
        if (!root->link || same == parts) return root;
    }
}

static inline kd_root *probe(const kd_tree *tree, const double *key) {
    return tree->key_parts == 1 ? probe_parts(tree, key, 1)
                                : probe_parts(tree, key, tree->key_parts);
}

uint32_t kd_find_root(const kd_tree *tree, const double *key) {
    return probe(tree, key)->link - 1;
}

static bool resize_roots(memory *memory, kd_tree *tree, size_t size) {
    kd_root *old = tree->roots.items, *made = memory_alloc(memory, sizeof *made * size);
    const size_t old_size = tree->roots.count;
    if (!made) return false;
    tree->roots.items = made;
    tree->roots.count = tree->roots.capacity = size;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].link) *probe(tree, old[i].key) = old[i];
    memory_free(memory, old);
    return true;
}

static uint32_t add_root(memory *memory, kd_tree *tree, const double *key) {
    if ((tree->root_count >= tree->roots.count / 2 &&
         !resize_roots(memory, tree, tree->roots.count * 2)) ||
        !kd_reserve_nodes(memory, tree, 1))
        return KD_NONE;
    add_leaf(tree, KD_NONE, 0, 0);
    kd_root *root = probe(tree, key);
    memcpy(root->key, key, sizeof *key * tree->key_parts);
    root->link = (uint32_t)tree->nodes.count;
    tree->root_count++;
    return root->link - 1;
}

uint32_t kd_make_root(memory *memory, kd_tree *tree, const double *key) {
    const uint32_t link = probe(tree, key)->link;
    return link ? link - 1 : add_root(memory, tree, key);
}

bool kd_clear(memory *memory, kd_tree *tree) {
    tree->points.count = tree->nodes.count = tree->leaves.count = tree->roots.count = 0;
    tree->bounds.count = tree->root_count = 0;
    tree->knows_leaves = false;
    return resize_roots(memory, tree, FEWEST_ROOTS);
}

/* ---- Boxes ---- */

typedef struct box {
    neap_entity least;
    double low[3], high[3];
} box;

static const box EMPTY = {
    UINT64_MAX, {INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};

static inline void widen(box *box, const double *low, const double *high, neap_entity entity) {
#pragma GCC unroll 3
    for (uint32_t d = 0; d < 3; d++) {
        box->low[d] = box->low[d] < low[d] ? box->low[d] : low[d];
        box->high[d] = box->high[d] > high[d] ? box->high[d] : high[d];
    }
    box->least = entity < box->least ? entity : box->least;
}

static inline box box_of(const kd_point *points, uint32_t count) {
    box box = EMPTY;
    for (const kd_point *p = points; p < points + count; p++) widen(&box, p->at, p->at, p->entity);
    return box;
}

static inline uint32_t longest_axis(const box *box) {
    const double *low = box->low, *high = box->high;
    const uint32_t axis = high[1] - low[1] > high[0] - low[0];
    return high[2] - low[2] > high[axis] - low[axis] ? 2 : axis;
}

bool kd_fit(kd_tree *tree, uint32_t number) {
    const kd_node *node = &tree->nodes.items[number];
    kd_bounds *bounds = &tree->bounds.items[number];
    box box = node->axis == KD_LEAF ? box_of(tree->points.items + node->first, node->count) : EMPTY;
    for (uint32_t i = 0; node->axis != KD_LEAF && i < 2; i++) {
        const kd_bounds *child = &tree->bounds.items[node->first + i];
        widen(&box, child->low, child->high, child->least);
    }
    bool changed = bounds->least != box.least;
    bounds->least = box.least;
    for (uint32_t d = 0; d < 3; d++) {
        changed |= (bounds->low[d] != box.low[d]) | (bounds->high[d] != box.high[d]);
        bounds->low[d] = box.low[d];
        bounds->high[d] = box.high[d];
    }
    return changed;
}

static void fit_upwards(kd_tree *tree, uint32_t number) {
    while (number != KD_NONE && kd_fit(tree, number)) number = tree->bounds.items[number].parent;
}

/* ---- Dividing ---- */

/* A point as it is swapped. Left alone, the compiler reads one in other pieces than it has just
 * written it in, and such a read must wait for the writes to reach the cache. */
typedef struct pieces {
    uint64_t __attribute__((vector_size(16))) first, second;
    uint64_t last;
} pieces;

static inline pieces load_pieces(const kd_point *point) {
    _Static_assert(sizeof *point == 40, "the pieces make up a point");
    pieces loaded;
    memcpy(&loaded.first, point, 16);
    memcpy(&loaded.second, (const char *)point + 16, 16);
    memcpy(&loaded.last, (const char *)point + 32, 8);
    return loaded;
}

static inline void store_pieces(kd_point *point, pieces stored) {
    memcpy(point, &stored.first, 16);
    memcpy((char *)point + 16, &stored.second, 16);
    memcpy((char *)point + 32, &stored.last, 8);
}

/* Both ways to split set the node's plane, move the first child's points to the front, and return
 * how many those are. This one cuts a sample's longest axis at its mean, and may give none or all.
 */
static uint32_t split_by_sample(kd_node *node, kd_point *points, uint32_t count) {
    box box = EMPTY;
    double sums[3] = {0};
    for (uint32_t i = 0; i < SAMPLES; i++) {
        /* Steps of the golden ratio don't fall in step with the rows of a lattice. */
        const double *at = points[(uint64_t)(i * 0x9e3779b9U) * count >> 32].at;
        widen(&box, at, at, 0);
#pragma GCC unroll 3
        for (uint32_t d = 0; d < 3; d++) sums[d] += at[d];
    }
    const uint32_t axis = node->axis = longest_axis(&box);
    const double split = node->split = sums[axis] / SAMPLES;
    kd_point *end_of_first = points;
    /* Every point is swapped, as a branch would be mispredicted half of the time. The sides are
     * found beforehand, since a store whose address is still being loaded holds up later loads. */
    for (kd_point *p = points, *end = p + count; p < end;) {
        kd_point *stop = end - p > SIDES_AT_ONCE ? p + SIDES_AT_ONCE : end;
        uint64_t sides = 0;
        for (const kd_point *next = stop; next-- > p;) sides = sides * 2 + (next->at[axis] < split);
        for (; p < stop; p++, sides >>= 1) {
            const pieces point = load_pieces(p);
            store_pieces(p, load_pieces(end_of_first));
            store_pieces(end_of_first, point);
            end_of_first += sides & 1;
        }
    }
    return (uint32_t)(end_of_first - points);
}

static int compare_points(const void *left, const void *right, void *axis) {
    const kd_point *a = left, *b = right;
    const double at_a = a->at[*(uint32_t *)axis], at_b = b->at[*(uint32_t *)axis];
    if (at_a != at_b) return at_a < at_b ? -1 : 1;
    return (a->entity > b->entity) - (a->entity < b->entity);
}

/* Points at one place are split by id, so that a search for the lowest needn't see them all. */
static uint32_t split_at_median(kd_node *node, kd_point *points, uint32_t count) {
    const box box = box_of(points, count);
    node->axis = longest_axis(&box);
    uint32_t sorted = 1;
    while (sorted < count && compare_points(points + sorted - 1, points + sorted, &node->axis) < 0)
        sorted++;
    if (sorted < count) qsort_r(points, count, sizeof *points, compare_points, &node->axis);
    node->split = points[count / 2].at[node->axis];
    return count / 2;
}

bool kd_divide(memory *memory, kd_tree *tree, uint32_t number, uint32_t depth) {
    const uint32_t count = tree->nodes.items[number].count;
    if (count > KD_LEAF_POINTS) {
        if (memory ? !kd_reserve_nodes(memory, tree, 2) : tree->nodes.count == tree->nodes.capacity)
            return false;
        kd_node *node = &tree->nodes.items[number];
        const uint32_t first = node->first;
        kd_point *points = tree->points.items + first;
        uint32_t half = depth < GUESSED_LEVELS ? split_by_sample(node, points, count) : 0;
        if (!half || half == count) half = split_at_median(node, points, count);
        const uint32_t child = node->first = (uint32_t)tree->nodes.count;
        tree->bounds.items[number].insertions = count / 2;
        add_leaf(tree, number, first, half);
        add_leaf(tree, number, first + half, count - half);
        const bool has_first = kd_divide(memory, tree, child, depth + 1);
        if (!kd_divide(memory, tree, child + 1, depth + 1) || !has_first) return false;
    }
    kd_fit(tree, number);
    return true;
}

/* ---- Changing ---- */

static void note_leaves(kd_tree *tree, uint32_t number) {
    const kd_node *node = &tree->nodes.items[number];
    for (uint32_t i = 0; i < (node->axis == KD_LEAF ? node->count : 2); i++)
        if (node->axis == KD_LEAF)
            tree->leaves.items[tree->points.items[node->first + i].entry] = number;
        else
            note_leaves(tree, node->first + i);
}

/* Most trees never change, so the leaves are noted at the first need. */
static uint32_t leaf_of(kd_tree *tree, uint32_t entry) {
    for (uint32_t root = 0; !tree->knows_leaves && root < tree->root_count; root++)
        note_leaves(tree, root);
    tree->knows_leaves = true;
    return entry < tree->leaves.count ? tree->leaves.items[entry] : KD_NONE;
}

static kd_point *find_point(const kd_tree *tree, const kd_node *leaf, uint32_t entry) {
    kd_point *point = tree->points.items + leaf->first;
    while (point->entry != entry) point++;
    return point;
}

void kd_remove(kd_tree *tree, uint32_t entry) {
    const uint32_t number = leaf_of(tree, entry);
    if (number == KD_NONE) return;
    kd_node *leaf = &tree->nodes.items[number];
    kd_point *point = find_point(tree, leaf, entry);
    *point = tree->points.items[leaf->first + --leaf->count];
    tree->leaves.items[entry] = KD_NONE;
    fit_upwards(tree, number);
}

/* Appends a copy of each point under a node. */
static bool copy_points(memory *memory, kd_tree *tree, const kd_node *node) {
    if (node->axis != KD_LEAF)
        return copy_points(memory, tree, &tree->nodes.items[node->first]) &&
               copy_points(memory, tree, &tree->nodes.items[node->first + 1]);
    if (!VECTOR_RESERVE(memory, &tree->points, node->count)) return false;
    memcpy(tree->points.items + tree->points.count, tree->points.items + node->first,
           sizeof(kd_point) * node->count);
    tree->points.count += node->count;
    return true;
}

/* The first node on the point's path that has no insertions left, or else the leaf, is built again
 * with it. That keeps the tree balanced, at an amortised cost of a logarithm squared. */
static bool insert(memory *memory, kd_tree *tree, uint32_t number, kd_point point) {
    kd_node *node = &tree->nodes.items[number];
    uint32_t depth = 0;
    for (; node->axis != KD_LEAF && tree->bounds.items[number].insertions;
         node = &tree->nodes.items[number], depth++) {
        tree->bounds.items[number].insertions--;
        number = node->first + (point.at[node->axis] >= node->split);
    }
    const uint32_t first = (uint32_t)tree->points.count;
    if (depth > DEEPEST_INSERTION || !copy_points(memory, tree, node) ||
        !VECTOR_PUSH(memory, &tree->points, point))
        return false;
    node->axis = KD_LEAF;
    node->first = first;
    node->count = (uint32_t)tree->points.count - first;
    if (!kd_divide(memory, tree, number, depth)) return false;
    note_leaves(tree, number);
    fit_upwards(tree, tree->bounds.items[number].parent);
    return true;
}

/* Whether a point that has moved may stay in its leaf. Most moves are that short. */
static bool may_stay(const kd_tree *tree, uint32_t number, uint32_t root, const kd_point *point) {
    const kd_bounds *bounds = tree->bounds.items;
    for (; bounds[number].parent != KD_NONE; number = bounds[number].parent) {
        const kd_node *parent = &tree->nodes.items[bounds[number].parent];
        if ((point->at[parent->axis] >= parent->split) != number - parent->first) return false;
    }
    return number == root;
}

bool kd_update(memory *memory, kd_tree *tree, const index_buckets *buckets, uint32_t number) {
    while (tree->leaves.count <= number)
        if (!VECTOR_PUSH(memory, &tree->leaves, KD_NONE)) return false;
    const entry *entry = buckets_entry(buckets, number);
    const kd_point point = kd_point_of(tree, entry, number);
    if (!kd_is_somewhere(&point)) {
        kd_remove(tree, number);
        return true;
    }
    const uint32_t leaf = leaf_of(tree, number);
    const uint32_t root = kd_make_root(memory, tree, entry->values + tree->axes);
    if (root == KD_NONE) return false;
    if (leaf != KD_NONE && may_stay(tree, leaf, root, &point)) {
        *find_point(tree, &tree->nodes.items[leaf], number) = point;
        fit_upwards(tree, leaf);
        return true;
    }
    kd_remove(tree, number);
    return tree->points.count < (size_t)buckets->count * POINTS_AN_ENTRY + SPARE_POINTS &&
           insert(memory, tree, root, point);
}

bool kd_copy(memory *memory, kd_tree *to, const kd_tree *from) {
    to->root_count = from->root_count;
    to->knows_leaves = from->knows_leaves;
    to->axes = from->axes;
    to->key_parts = from->key_parts;
    return VECTOR_COPY(memory, &to->points, &from->points) &&
           VECTOR_COPY(memory, &to->nodes, &from->nodes) &&
           VECTOR_COPY(memory, &to->bounds, &from->bounds) &&
           VECTOR_COPY(memory, &to->leaves, &from->leaves) &&
           VECTOR_COPY(memory, &to->roots, &from->roots);
}

void kd_free(memory *memory, kd_tree *tree) {
    VECTOR_FREE(memory, &tree->points);
    VECTOR_FREE(memory, &tree->nodes);
    VECTOR_FREE(memory, &tree->bounds);
    VECTOR_FREE(memory, &tree->leaves);
    VECTOR_FREE(memory, &tree->roots);
}
