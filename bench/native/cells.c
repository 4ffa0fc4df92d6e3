/* A five-point stencil on a square that wraps: as a kernel, and as a plain loop with the same inner
 * function, so that the difference is what the engine costs for each line. */
#include <neap/kernel.h>

static inline void blur_line(double *restrict to, const double *restrict from, uint32_t side,
                             uint32_t y, uint32_t first, uint32_t end) {
    const double *line = from + (size_t)y * side;
    const double *above = from + (size_t)(y ? y - 1 : side - 1) * side;
    const double *below = from + (size_t)(y + 1 < side ? y + 1 : 0) * side;
    if (first == 0) to[0] = (line[side - 1] + line[1] + above[0] + below[0]) / 4;
    const size_t last = end < side ? end : side - 1;
    for (size_t x = first ? first : 1; x < last; x++)
        to[x - first] = (line[x - 1] + line[x + 1] + above[x] + below[x]) / 4;
    if (end == side) to[last - first] = (line[last - 1] + line[0] + above[last] + below[last]) / 4;
}

void blur_square(double *to, const double *from, uint32_t side) {
    for (uint32_t y = 0; y < side; y++) blur_line(to + (size_t)y * side, from, side, y, 0, side);
}

static void blur(const neap_batch *batch) {
    blur_line(batch->columns[0], batch->grids[0].values, batch->grids[0].size[0], batch->y,
              batch->x, batch->x + batch->count);
}

static const neap_column columns[] = {{"Map.heat", NEAP_F64, NEAP_REPLACE}, {0}};
static const neap_column lookups[] = {{"Map.heat", NEAP_F64, NEAP_READ}, {0}};
static const neap_kernel kernels[] = {
    {.name = "blur", .run = blur, .columns = columns, .lookups = lookups}, {0}};

NEAP_PACK("cells", kernels)
