/* Finding cells, and going through them. See grids.lua. */

/* ---- A coordinate, as a place along an axis. Each is safe for any number. ---- */

static inline int32_t wrap_whole(int64_t n, int32_t side) {
    if (__builtin_expect((uint64_t)n < (uint64_t)side, 1)) return (int32_t)n;
    /* A neighbour across an edge needs no division. */
    const uint64_t across = n < 0 ? (uint64_t)n + side : (uint64_t)n - side;
    return (int32_t)(across < (uint64_t)side ? (int64_t)across : modulo(n, side));
}

static inline int32_t wrap(double x, int32_t side) {
    return wrap_whole(__builtin_fabs(x) < 0x1p62 ? (int64_t)__builtin_floor(x) : 0, side);
}

/* These give -1 outside. */

static inline int32_t clip_whole(int64_t n, int32_t side) {
    return RARELY((uint64_t)n >= (uint64_t)side) ? -1 : (int32_t)n;
}

static inline int32_t clip(double x, int32_t side) {
    return x >= 0 && x < side ? (int32_t)x : -1;
}

/* ---- The rows of a system over a grid ---- */

/* The line of cells that a batch has come to. */
typedef struct grid_line {
    int64_t start; /* the row that its first cell would be, which may be before the batch's first */
    uint32_t y, z, width, height;
} grid_line;

/* Moves on to the line of row `i`, and returns `limit` or that line's end, whichever is sooner. */
static inline size_t line_end(grid_line *line, size_t i, size_t limit) {
    if ((int64_t)i == line->start + line->width) {
        line->start = (int64_t)i;
        if (++line->y == line->height) line->y = 0, line->z++;
    }
    const size_t end = (size_t)(line->start + line->width);
    return end < limit ? end : limit;
}

/* The row of the line's cell at `x`, kept within some rows. */
static inline size_t row_within(const grid_line *line, int64_t x, size_t first, size_t end) {
    return (size_t)clamp(line->start + x, (int64_t)first, (int64_t)end);
}

/* Fills in what keys the random numbers of some cells, as ids do those of entities. */
static inline void list_keys(neap_entity *keys, size_t first_cell, size_t count) {
    for (size_t row = 0; row < count; row++) keys[row] = first_cell + row + 1;
}

/* ---- The loop of a `ctx:each` ---- */

typedef struct cell_cursor {
    const uint32_t *order; /* NULL for all of them, unshuffled */
    uint32_t width, height, count, done;
    uint32_t cell, x, y, z;
} cell_cursor;

static inline cell_cursor cells_begin(const uint32_t *order, uint32_t width, uint32_t height,
                                      uint32_t count) {
    return (cell_cursor){order, width, height, count, .x = -1};
}

static inline int cells_next(cell_cursor *at) {
    if (at->done == at->count) return 0;
    at->cell = at->order ? at->order[at->done] : at->done;
    at->done++;
    if (at->order) {
        at->x = at->cell % at->width;
        at->y = at->cell / at->width % at->height;
        at->z = at->cell / at->width / at->height;
    } else if (++at->x == at->width) {
        at->x = 0;
        if (++at->y == at->height) at->y = 0, at->z++;
    }
    return 1;
}
