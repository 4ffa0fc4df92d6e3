/* The memory of a compiled body's own tables and strings: an array of doubles, taken from the start
 * on. It moves when it grows, so things in it are known by their offsets. */

/* A Lua value: see types.lua. */
typedef struct value {
    double tag, data;
} value;

enum {
    TAG_NIL = 1,
    TAG_TRUE = 4,
    TAG_NUMBER = 8,
    TAG_STRING = 16,
    FIRST_CELLS = 1024,
    NIL_CELLS = 2 /* the heap starts with a nil, for a search that finds nothing to point at */
};

typedef struct heap {
    double *cells;
    size_t used, capacity;
    bool failed; /* memory ran out, and so the run has failed */
    const neap_batch *batch;
    const double *texts; /* see strings.h */
} heap;

/* Ends the kernel if the expression ran out of memory. */
#define CHECKED(expression)                                                                        \
    ({                                                                                             \
        const double result_ = (expression);                                                       \
        if (heap.failed) return;                                                                   \
        result_;                                                                                   \
    })

static inline heap heap_start(const neap_batch *batch, double *cells, const double *texts) {
    cells[0] = TAG_NIL;
    cells[1] = 0;
    return (heap){cells, NIL_CELLS, FIRST_CELLS, false, batch, texts};
}

static inline void heap_empty(heap *heap) {
    heap->used = NIL_CELLS;
}

static __attribute__((cold, noinline, unused)) bool heap_grow(heap *heap, size_t count) {
    const size_t capacity = (heap->used + count) * 2;
    double *cells = neap_scratch(heap->batch, capacity * sizeof *cells);
    heap->failed = !cells;
    if (!cells) return false;
    heap->cells = __builtin_memcpy(cells, heap->cells, heap->used * sizeof *cells);
    heap->capacity = capacity;
    return true;
}

/* The offset of that many new cells, or 0 if memory ran out. */
static inline size_t heap_take(heap *heap, size_t count) {
    if (heap->used + count > heap->capacity && !heap_grow(heap, count)) return 0;
    heap->used += count;
    return heap->used - count;
}

/* A whole number that a cell holds. */
static inline size_t whole(double cell) {
    return (size_t)(int64_t)cell;
}

/* As x86-64 converts a number to a signed integer whose greatest value is `most`. */
static inline int64_t to_integer(double x, int64_t most) {
    if (__builtin_fabs(x) < (double)most + 1) return (int64_t)x;
    return -most - 1;
}
