/* What kd_build.c needs of kd_tree.c. */
#pragma once

#include "storage/index_keys.h"

#include <math.h>

enum {
    KD_LEAF_POINTS = 24
};

static inline kd_point kd_point_of(const kd_tree *tree, const entry *entry, uint32_t number) {
    const double *at = entry->values;
    return (kd_point){{at[0], at[1], tree->axes == 3 ? at[2] : 0}, entry->entity, number};
}

static inline bool kd_is_somewhere(const kd_point *point) {
    return point->entity && isfinite(point->at[0]) && isfinite(point->at[1]) &&
           isfinite(point->at[2]);
}

/* These two return false if memory ran out. */
bool kd_clear(memory *memory, kd_tree *tree);

static inline bool kd_reserve_nodes(memory *memory, kd_tree *tree, size_t extra) {
    return VECTOR_RESERVE(memory, &tree->nodes, extra) &&
           VECTOR_RESERVE(memory, &tree->bounds, extra);
}

/* As kd_find_root, but a new key gets an empty leaf. KD_NONE if memory ran out. */
uint32_t kd_make_root(memory *memory, kd_tree *tree, const double *key);

/* Fits a node's box to its points or its children. Returns whether that has changed it. */
bool kd_fit(kd_tree *tree, uint32_t number);

/* Turns a leaf with any number of points into a tree of small leaves. With no `memory`, it uses
 * only the room that `nodes` has, which must be even. False if it ran out: some leaves are then
 * still large, and they and the nodes above them have no boxes. */
bool kd_divide(memory *memory, kd_tree *tree, uint32_t number, uint32_t depth);
