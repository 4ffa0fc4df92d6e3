/* The scenes of groups/grids.lua, as one would write them with no engine: two plain arrays for each
 * field, and a loop over the inside of each line that the C compiler vectorises. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Zeroed memory on huge pages, as a grid's is. It is for `free`. */
void *make_block(size_t size) {
    enum {
        HUGE_PAGE = 1 << 21
    };
    size += HUGE_PAGE - size % HUGE_PAGE;
    void *block = aligned_alloc(HUGE_PAGE, size);
    if (!block) abort();
    madvise(block, size, MADV_HUGEPAGE);
    return memset(block, 0, size);
}

/* ---- Gray-Scott, on a torus ---- */

typedef struct lines {
    const double *above, *here, *below;
} lines;

static inline lines lines_at(const double *cells, size_t side, size_t y) {
    return (lines){cells + (y + side - 1) % side * side, cells + y * side,
                   cells + (y + 1) % side * side};
}

static inline void react(lines u, lines v, size_t left, size_t x, size_t right,
                         double *restrict next_u, double *restrict next_v) {
    const double a = u.here[x], b = v.here[x], reaction = a * b * b;
    const double spread_u = u.here[left] + u.here[right] + u.above[x] + u.below[x] - 4 * a;
    const double spread_v = v.here[left] + v.here[right] + v.above[x] + v.below[x] - 4 * b;
    next_u[x] = a + 0.16 * spread_u - reaction + 0.04 * (1 - a);
    next_v[x] = b + 0.08 * spread_v + reaction - (0.04 + 0.06) * b;
}

void gray_scott_step(size_t side, const double *restrict u, const double *restrict v,
                     double *restrict next_u, double *restrict next_v) {
    for (size_t y = 0; y < side; y++) {
        const lines us = lines_at(u, side, y), vs = lines_at(v, side, y);
        double *to_u = next_u + y * side, *to_v = next_v + y * side;
        react(us, vs, side - 1, 0, 1, to_u, to_v);
        for (size_t x = 1; x < side - 1; x++) react(us, vs, x - 1, x, x + 1, to_u, to_v);
        react(us, vs, side - 2, side - 1, 0, to_u, to_v);
    }
}

/* ---- Life, on a torus of bytes ---- */

static inline uint8_t lives(const uint8_t *above, const uint8_t *here, const uint8_t *below,
                            size_t left, size_t x, size_t right) {
    const uint8_t count = (uint8_t)(above[left] + above[x] + above[right] + here[left] +
                                    here[right] + below[left] + below[x] + below[right]);
    return (count == 3) | ((count == 2) & here[x]);
}

void life_step(size_t side, const uint8_t *restrict cells, uint8_t *restrict next) {
    for (size_t y = 0; y < side; y++) {
        const uint8_t *above = cells + (y + side - 1) % side * side, *here = cells + y * side;
        const uint8_t *below = cells + (y + 1) % side * side;
        uint8_t *to = next + y * side;
        to[0] = lives(above, here, below, side - 1, 0, 1);
        for (size_t x = 1; x < side - 1; x++) to[x] = lives(above, here, below, x - 1, x, x + 1);
        to[side - 1] = lives(above, here, below, side - 2, side - 1, 0);
    }
}
