/* kd_tree.h: building a tree. The points are sorted by their roots, and each root is then divided.
 * Threads change only how the nodes are numbered. */
#include "jobs/parallel_for.h"
#include "storage/kd_nodes.h"

enum {
    SORT_GRAIN = 4096,
    SAMPLE_STEP = 251, /* a prime, so as not to fall in step with keys that take turns */
    TASKS_A_PART = 4,
    POINTS_A_PAIR = 10 /* a pair of nodes is made for about every 15 points */
};

/* As an entry's root: its key has none yet. */
#define NEW_KEY (KD_NONE - 1)

/* A leaf for one thread to divide, as far as it can with the nodes that are set aside for it. */
typedef struct task {
    uint32_t leaf, depth;
    uint32_t begin, end; /* of its nodes */
    bool is_done;
} task;

typedef struct builder {
    memory *memory;
    pool *pool;
    kd_tree *tree;
    const index_buckets *buckets;
    uint32_t parts;
    uint32_t *roots;   /* for each entry */
    uint32_t *cursors; /* for each part, a line of `stride` that has a place for each root */
    size_t stride;
    atomic_bool has_new_keys; /* relaxed: it is read after the fence */
    VECTOR(task) tasks;
    size_t round; /* the first of the tasks that are being done */
} builder;

/* ---- A counting sort by root. It is stable, so no string's handle affects an order. ---- */

static bool make_root(builder *self, size_t number) {
    const entry *entry = buckets_entry(self->buckets, number);
    const kd_point point = kd_point_of(self->tree, entry, 0);
    if (!kd_is_somewhere(&point)) return true;
    self->roots[number] = kd_make_root(self->memory, self->tree, entry->values + self->tree->axes);
    return self->roots[number] != KD_NONE;
}

static void find_roots(void *user, uint32_t part, size_t begin, size_t end) {
    builder *self = user;
    const kd_tree *tree = self->tree;
    const double *last = NULL;
    uint32_t root = NEW_KEY;
    (void)part;
    for (size_t i = begin; i < end; i++) {
        const entry *entry = buckets_entry(self->buckets, i);
        const kd_point point = kd_point_of(tree, entry, 0);
        const double *key = entry->values + tree->axes;
        uint32_t same = 0;
        while (last && same < tree->key_parts && key[same] == last[same]) same++;
        if (!last || same < tree->key_parts) root = kd_find_root(tree, key);
        if (root == KD_NONE) {
            root = NEW_KEY;
            atomic_store_explicit(&self->has_new_keys, true, memory_order_relaxed);
        }
        last = key;
        self->roots[i] = kd_is_somewhere(&point) ? root : KD_NONE;
    }
}

/* Only one thread can make roots, so a sample makes most of them before the others look. */
static bool make_roots(builder *self) {
    const size_t count = self->buckets->count;
    for (size_t i = 0; i < count; i += SAMPLE_STEP)
        if (!make_root(self, i)) return false;
    parallel_for(self->pool, count, self->parts, find_roots, self);
    if (!atomic_load_explicit(&self->has_new_keys, memory_order_relaxed)) return true;
    for (size_t i = 0; i < count; i++)
        if (self->roots[i] == NEW_KEY && !make_root(self, i)) return false;
    return true;
}

/* Here and below, neighbours mostly have one root, whose number is best kept in a register. */
static void count_points(void *user, uint32_t part, size_t begin, size_t end) {
    const builder *self = user;
    for (size_t i = begin; i < end;) {
        const size_t first = i;
        const uint32_t root = self->roots[i];
        while (i < end && self->roots[i] == root) i++;
        if (root != KD_NONE) self->cursors[part * self->stride + root] += (uint32_t)(i - first);
    }
}

static void place_points(void *user, uint32_t part, size_t begin, size_t end) {
    const builder *self = user;
    const kd_tree *tree = self->tree;
    for (size_t i = begin; i < end;) {
        const uint32_t root = self->roots[i];
        if (root == KD_NONE) {
            i++;
            continue;
        }
        uint32_t *cursor = &self->cursors[part * self->stride + root], at = *cursor;
        for (; i < end && self->roots[i] == root; i++)
            tree->points.items[at++] =
                kd_point_of(tree, buckets_entry(self->buckets, i), (uint32_t)i);
        *cursor = at;
    }
}

static bool sort_by_root(builder *self) {
    kd_tree *tree = self->tree;
    const size_t count = self->buckets->count;
    const uint32_t parts = (size_t)tree->root_count * self->parts > count ? 1 : self->parts;
    self->stride = tree->root_count + CACHE_LINE / sizeof *self->cursors;
    self->cursors = memory_alloc(self->memory, sizeof *self->cursors * self->stride * parts);
    if (!self->cursors) return false;
    parallel_for(self->pool, count, parts, count_points, self);
    for (uint32_t root = 0; root < tree->root_count; root++) {
        kd_node *node = &tree->nodes.items[root];
        node->first = (uint32_t)tree->points.count;
        for (uint32_t part = 0; part < parts; part++) {
            uint32_t *cursor = &self->cursors[part * self->stride + root];
            const uint32_t size = *cursor;
            *cursor = node->first + node->count;
            node->count += size;
        }
        tree->points.count += node->count;
    }
    parallel_for(self->pool, count, parts, place_points, self);
    return true;
}

/* ---- Dividing, in rounds ---- */

/* A leaf that is too large a share of the work gets the nodes for just one split. */
static bool add_task(builder *self, uint32_t leaf) {
    kd_tree *tree = self->tree;
    const size_t count = tree->nodes.items[leaf].count;
    const size_t pairs = count <= KD_LEAF_POINTS ? 0
                         : count * self->parts * TASKS_A_PART > tree->points.count
                             ? 1
                             : count / POINTS_A_PAIR;
    if (!kd_reserve_nodes(self->memory, tree, pairs * 2)) return false;
    task made = {.leaf = leaf, .begin = (uint32_t)tree->nodes.count};
    made.end = (uint32_t)(tree->bounds.count = tree->nodes.count += pairs * 2);
    for (uint32_t at = leaf; (at = tree->bounds.items[at].parent) != KD_NONE;) made.depth++;
    return VECTOR_PUSH(self->memory, &self->tasks, made);
}

static void do_tasks(void *user, uint32_t part, size_t begin, size_t end) {
    const builder *self = user;
    kd_tree own = *self->tree;
    (void)part;
    for (size_t i = begin; i < end; i++) {
        task *task = &self->tasks.items[self->round + i];
        own.nodes.count = own.bounds.count = task->begin;
        own.nodes.capacity = task->end;
        task->is_done = kd_divide(NULL, &own, task->leaf, task->depth);
    }
}

/* The large leaves that one round leaves over are the tasks of the next. */
static bool divide_in_rounds(builder *self) {
    kd_tree *tree = self->tree;
    for (uint32_t root = 0; root < tree->root_count; root++)
        if (!add_task(self, root)) return false;
    for (size_t end; (end = self->tasks.count) > self->round;) {
        const size_t count = end - self->round, most = (size_t)self->parts * TASKS_A_PART * 2;
        parallel_for(self->pool, count, (uint32_t)(count < most ? count : most), do_tasks, self);
        for (; self->round < end; self->round++) {
            const task done = self->tasks.items[self->round];
            for (uint32_t at = done.begin; !done.is_done && at < done.end; at++)
                if (tree->nodes.items[at].axis == KD_LEAF &&
                    tree->nodes.items[at].count > KD_LEAF_POINTS && !add_task(self, at))
                    return false;
        }
    }
    /* Children have higher numbers than their parents. */
    for (size_t i = self->tasks.count; i--;) {
        const task *task = &self->tasks.items[i];
        if (task->is_done) continue;
        for (uint32_t at = task->end; at-- > task->begin;) kd_fit(tree, at);
        kd_fit(tree, task->leaf);
    }
    return true;
}

static bool divide_roots(builder *self) {
    if (self->parts > 1) return divide_in_rounds(self);
    for (uint32_t root = 0; root < self->tree->root_count; root++)
        if (!kd_divide(self->memory, self->tree, root, 0)) return false;
    return true;
}

bool kd_build(memory *memory, pool *pool, kd_tree *tree, const search_index *index,
              const index_buckets *buckets) {
    tree->axes = index->axis_count;
    tree->key_parts = index->part_count - index->axis_count;
    if (!kd_clear(memory, tree) ||
        !VECTOR_RESERVE(memory, &tree->points, (size_t)buckets->count + 1) ||
        !VECTOR_RESERVE(memory, &tree->leaves, buckets->count))
        return false;
    tree->leaves.count = buckets->count;
    const uint32_t parts = pool ? parallel_parts(pool, buckets->count, SORT_GRAIN) : 1;
    builder self = {memory, pool, tree, buckets, parts, .roots = tree->leaves.items};
    const bool built = make_roots(&self) && sort_by_root(&self) && divide_roots(&self);
    memory_free(memory, self.cursors);
    VECTOR_FREE(memory, &self.tasks);
    return built;
}
