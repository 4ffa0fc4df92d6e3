/* Grids: dense cells in two or three axes. A cell is no entity, and costs only its fields.
 *
 * Each field has one array, with x varying fastest, so a cell's number is x + width * (y + height *
 * z). A run that must go on showing a field as it was writes to the field's spare array instead,
 * and the two are swapped when the run has gone well. Between runs a spare holds nothing of value.
 */
#pragma once

#include "storage/store.h"

#include <string.h>

enum {
    /* The most cells in a grid, and the most elements in one of its fields. */
    GRID_LIMIT = 1 << 30
};

/* A grid that wraps takes coordinates below this in magnitude. */
#define GRID_WRAP_LIMIT 0x1p50

typedef struct grid {
    schema *schema;
    neap_grid shape; /* its `values` is NULL */
    uint32_t cells;
    /* Each has an array for each field, aligned to a cache line. A spare may be NULL. The lists
     * themselves never move, so Lua may keep a pointer to them. */
    uint8_t **arrays;
    uint8_t **spares;
    uint32_t *holders; /* of each spare */
} grid;

/* Every cell starts as the schema's defaults. NULL with the store's error set. */
schema *grid_declare(store *store, const neap_grid_def *def);

static inline size_t grid_array_size(const grid *grid, const field *field) {
    return (size_t)grid->cells * field->size;
}

static inline uint8_t *grid_value(const grid *grid, const field *field, uint32_t cell) {
    return grid->arrays[field->index] + (size_t)cell * field->size;
}

/* The shape with a field's present array, or with none if `field` is NULL. */
static inline neap_grid grid_view(const grid *grid, const field *field) {
    neap_grid view = grid->shape;
    view.values = field ? grid->arrays[field->index] : NULL;
    return view;
}

static inline bool grid_is_same_size(const grid *a, const grid *b) {
    return a->shape.axes == b->shape.axes && a->shape.size[0] == b->shape.size[0] &&
           a->shape.size[1] == b->shape.size[1] && a->shape.size[2] == b->shape.size[2];
}

/* A cell's x, y and z. */
static inline void grid_coordinates(const grid *grid, uint32_t cell, uint32_t *at) {
    const uint32_t line = cell / grid->shape.size[0];
    at[0] = cell % grid->shape.size[0];
    at[1] = line % grid->shape.size[1];
    at[2] = line / grid->shape.size[1];
}

/* Makes the field's spare unless it has one. False if memory ran out. Any one thread. */
bool grid_reserve_spare(grid *grid, const field *field);

/* Makes the field's spare its array, and the other way round. */
static inline void grid_swap(grid *grid, const field *field) {
    SWAP(grid->arrays[field->index], grid->spares[field->index]);
}

/* A system holds each spare that it writes to. One that nothing holds any longer is freed. */
static inline void grid_hold_spare(grid *grid, const field *field) {
    grid->holders[field->index]++;
}

void grid_release_spare(grid *grid, const field *field);

/* Frees the arrays. The rest is the schema's. */
void grid_free(grid *grid);
