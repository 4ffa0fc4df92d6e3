/* A k-d tree of a spatial index's entries, for the searches that a grid would be slow at: those
 * whose reach has nothing to do with the size of a cell, and those for one key. Each key has a root
 * of its own, and each node has the bounding box of its points.
 *
 * It is built at the first search that needs it, or else with frozen buckets whose last tree was
 * needed, when the threads are free to share the work. The shape of a key's tree, as built, depends
 * only on that key's entries and their order. The tree of live buckets then follows their changes,
 * so its shape also depends on when it was built, and no result may show that. */
#pragma once

#include "base/vector.h"

enum {
    KEY_PART_LIMIT = 8,
    KD_LEAF = 3,         /* as a node's axis */
    KD_DEPTH_LIMIT = 128 /* no path from a root has as many nodes */
};

#define KD_NONE UINT32_MAX

typedef struct kd_point {
    double at[3];
    neap_entity entity;
    uint32_t entry;
} kd_point;

/* An inner node's first child has no point above `split` on the axis, and its second none below. */
typedef struct kd_node {
    union {
        double split;
        uint32_t count; /* of a leaf's points */
    };
    uint32_t axis;
    uint32_t first; /* of its two children, which are neighbours; or of a leaf's points */
} kd_node;

/* The rest of a node. It is kept apart so that the way down to a leaf stays in the cache. */
typedef struct kd_bounds {
    uint32_t insertions; /* that an inner node has left */
    uint32_t parent;
    neap_entity least; /* its lowest id; UINT64_MAX if it has none, and its box is inside out */
    double low[3], high[3];
} kd_bounds;

typedef struct kd_root {
    uint32_t link; /* 1 + its node's number, or 0 for a free place */
    double key[KEY_PART_LIMIT - 2];
} kd_root;

typedef struct kd_tree {
    VECTOR(kd_point) points;
    VECTOR(kd_node) nodes;
    VECTOR(kd_bounds) bounds; /* for each node */
    VECTOR(uint32_t) leaves;  /* for each entry, the leaf that holds it, or KD_NONE */
    bool knows_leaves;        /* until then, `leaves` is right only where it has KD_NONE */
    VECTOR(kd_root) roots;    /* a hash table, at most half full */
    uint32_t root_count;
    uint32_t axes, key_parts;
} kd_tree;

struct index_buckets;
struct pool;
struct search_index;

/* These three return false if memory ran out, and the tree must then be built again. `pool`
 * may be NULL. */
bool kd_build(memory *memory, struct pool *pool, kd_tree *tree, const struct search_index *index,
              const struct index_buckets *buckets);
bool kd_copy(memory *memory, kd_tree *to, const kd_tree *from);

/* Puts an entry where it now is. It also returns false once a new build would be better. */
bool kd_update(memory *memory, kd_tree *tree, const struct index_buckets *buckets, uint32_t entry);

/* Takes an entry out, if it is there. */
void kd_remove(kd_tree *tree, uint32_t entry);

/* The node for a key, or KD_NONE. */
uint32_t kd_find_root(const kd_tree *tree, const double *key);
void kd_free(memory *memory, kd_tree *tree);
