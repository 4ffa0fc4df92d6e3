/* The rows of a system over a grid, which are its cells, and the arrays that it writes them to.
 *
 * A field that the run's body may look up is buffered: the run writes to its spare array, and the
 * two are swapped if the run goes well. A kernel's lists say which fields those are. A Lua body may
 * look at any, so it claims each field before it first writes to it. */
#pragma once

#include "kernel/binding.h"
#include "storage/grid.h"

enum {
    /* The most cells in a slice: few enough that what is copied for it stays in the cache. */
    SLICE_CELLS = 4096
};

typedef struct buffered_field {
    const field *field;
    bool is_replaced; /* the kernel stores every value, so none need be copied for it */
} buffered_field;

/* A kernel's column, as it is for cell 0. */
typedef struct cell_column {
    uint8_t *values; /* NULL for a whole grid */
    size_t size;
} cell_column;

typedef VECTOR(uint32_t) cell_order;

typedef struct cells {
    grid *grid;       /* NULL unless the system is over one */
    cell_order order; /* each row's cell under a shuffle; otherwise empty */
    cell_column *columns;

    /* It has room for all that the system could write, and is kept from run to run. The first
     * `settled` were there as the run began, and are copied a slice at a time. The rest have been
     * claimed since, and copied whole; only the thread that holds the run's lock looks at those. */
    buffered_field *buffered;
    uint32_t buffered_count;
    uint32_t settled;
    bool is_lua; /* in this run */
} cells;

/* Walks some rows as slices that each lie in one line of the grid, unless it `crosses_lines`. */
typedef struct cell_walk {
    const grid *grid;
    const uint32_t *order; /* or NULL */
    uint32_t row, end;
    uint32_t longest;
    uint32_t at[3]; /* the first cell of the last slice */
    uint32_t count; /* of the last slice */
    bool crosses_lines;
} cell_walk;

static inline cell_walk cell_walk_of(const grid *grid, const cell_order *order, uint32_t row,
                                     uint32_t end) {
    cell_walk walk = {grid, order->count ? order->items : NULL, row, end, .longest = SLICE_CELLS};
    grid_coordinates(grid, row, walk.at);
    return walk;
}

/* The slice has no chunk, and its `begin` is the number of its first cell. */
static inline bool cell_walk_next(cell_walk *walk, span *slice) {
    const uint32_t *size = walk->grid->shape.size;
    uint32_t *at = walk->at;
    if (walk->row >= walk->end) return false;
    if (walk->order) {
        *slice = (span){NULL, walk->order[walk->row], 1, walk->row};
        grid_coordinates(walk->grid, slice->begin, at);
        walk->row++;
        return true;
    }
    at[0] += walk->count;
    if (walk->crosses_lines) {
        grid_coordinates(walk->grid, walk->row, at);
    } else if (at[0] == size[0]) {
        at[0] = 0;
        if (++at[1] == size[1]) at[1] = 0, at[2]++;
    }
    uint32_t count = walk->end - walk->row;
    if (!walk->crosses_lines && count > size[0] - at[0]) count = size[0] - at[0];
    walk->count = count < walk->longest ? count : walk->longest;
    *slice = (span){NULL, walk->row, walk->count, walk->row};
    walk->row += walk->count;
    return true;
}

/* Lists the cells in the order of a shuffle. False with the store's error set. */
bool cells_shuffle(store *store, const grid *grid, uint64_t key, cell_order *order);

/* Makes a field one of those that are buffered. There must be room for it. */
void cells_buffer(cells *cells, const field *field, bool is_replaced);

/* Readies the spare arrays and the kernel's columns. False with the store's error set. */
bool cells_begin_run(store *store, cells *cells, const bound_list *columns, bool is_lua);

/* Whether a field was buffered as the run began. */
bool cells_is_settled(const cells *cells, const field *field);

/* Copies a slice's present values to the spare arrays, for a body that may not write them all. */
static inline void cells_copy_slice(const cells *cells, span slice) {
    for (const buffered_field *b = cells->buffered; b < cells->buffered + cells->settled; b++) {
        if (b->is_replaced && !cells->is_lua) continue;
        const grid *grid = b->field->schema->grid;
        const size_t at = (size_t)slice.begin * b->field->size;
        memcpy(grid->spares[b->field->index] + at, grid->arrays[b->field->index] + at,
               (size_t)slice.count * b->field->size);
    }
}

/* Buffers a field in the middle of a run, unless it has been. Hold the run's lock. False if memory
 * ran out. */
bool cells_claim(cells *cells, const field *field);

/* After a run that went well: what it has written becomes the grids' values. */
void cells_commit(cells *cells);

/* Frees the spare arrays that no other system holds, until the next run makes them again. */
void cells_trim(cells *cells);

/* Gives the spare arrays up for good. */
void cells_release(cells *cells);
