/* grid.diffuse: each cell trades a share of its value with its neighbours along the axes. Nothing
 * crosses a wall or an edge, so the total stays the same. */
#pragma once

#include "grid.h"

/* The numbers of the first cells of a slice's own line, and of the lines beside it. A line that is
 * outside is the slice's own again, with which a cell has nothing to trade. */
typedef struct lines {
    int64_t own, beside[4];
} lines;

static inline lines lines_of(const neap_batch *batch) {
    const neap_grid *grid = batch->grids;
    const int64_t y = batch->y, z = batch->z;
    lines made = {neap_cell(grid, 0, y, z),
                  {neap_cell(grid, 0, y - 1, z), neap_cell(grid, 0, y + 1, z),
                   neap_cell(grid, 0, y, z - 1), neap_cell(grid, 0, y, z + 1)}};
    for (int i = 0; i < 4; i++)
        if (made.beside[i] < 0) made.beside[i] = made.own;
    return made;
}

static inline bool diffuse_check(const neap_batch *batch) {
    const double rate = batch->params[0], decay = batch->params[1];
    if (rate >= 0 && rate <= 1 && decay >= 0 && decay <= 1)
        return grids_agree(batch, DIFFUSE_LOOKUPS);
    neap_fail(batch, 0, "params.rate and params.decay are shares; set each from 0 to 1");
    return false;
}

/* A value below TINY becomes 0, since arithmetic on the smallest floats is very slow. `left` and
 * `right` are how far away the neighbours in the line are. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_DIFFUSE(name, real, TINY)                                                           \
    static inline __attribute__((always_inline)) void name##_cells(                                \
        const neap_batch *batch, const lines *at, int64_t begin, int64_t end, int64_t left,        \
        int64_t right, const uint8_t *restrict walls, int axes) {                                  \
        real *restrict to = batch->columns[0];                                                     \
        const real *restrict from = batch->grids[DIFFUSE_VALUE].values;                            \
        const real share = (real)(batch->params[0] / (2 * axes));                                  \
        const real kept = (real)(1 - batch->params[1]);                                            \
        const int64_t first = batch->x, own = at->own;                                             \
        const int64_t others[6] = {own + left,    own + right,   at->beside[0],                    \
                                   at->beside[1], at->beside[2], at->beside[3]};                   \
        for (int64_t x = begin; x < end; x++) {                                                    \
            const real value = from[own + x];                                                      \
            real gain = 0;                                                                         \
            _Pragma("GCC unroll 6") for (int i = 0; i < 2 * axes; i++) {                           \
                const real difference = from[others[i] + x] - value;                               \
                gain += walls && (walls[others[i] + x] | walls[own + x]) ? 0 : difference;         \
            }                                                                                      \
            const real result = (value + share * gain) * kept;                                     \
            to[x - first] = result > -TINY && result < TINY ? 0 : result;                          \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static void name##_run(const neap_batch *batch, const lines *at, int64_t begin, int64_t end,   \
                           int64_t left, int64_t right) {                                          \
        const uint8_t *walls = batch->grids[DIFFUSE_WALL].values;                                  \
        if (batch->grids->axes == 3)                                                               \
            name##_cells(batch, at, begin, end, left, right, walls, 3);                            \
        else if (walls)                                                                            \
            name##_cells(batch, at, begin, end, left, right, walls, 2);                            \
        else                                                                                       \
            name##_cells(batch, at, begin, end, left, right, NULL, 2);                             \
    }                                                                                              \
                                                                                                   \
    static void name(const neap_batch *batch) {                                                    \
        if (!diffuse_check(batch)) return;                                                         \
        const lines at = lines_of(batch);                                                          \
        const int64_t last = batch->grids->size[0] - 1, round = batch->grids->wrap ? last : 0;     \
        const int64_t begin = batch->x, end = begin + batch->count;                                \
        if (begin == 0) name##_run(batch, &at, 0, 1, round, last > 0);                             \
        name##_run(batch, &at, begin ? begin : 1, end < last ? end : last, -1, 1);                 \
        if (end > last && last > 0) name##_run(batch, &at, last, end, -1, -round);                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_DIFFUSE(diffuse_f32, float, 1e-30F)
DEFINE_DIFFUSE(diffuse_f64, double, 1e-290)
