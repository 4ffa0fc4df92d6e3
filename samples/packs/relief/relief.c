/* A task's kernel: the NEAP_READ columns are its input, and the NEAP_WRITE ones its result. */
#include <neap/kernel.h>

#include <math.h>

enum {
    SIDE = 8,
    OCTAVES = 4
};

static double corner(double x, double y) {
    return (double)(neap_mix(neap_mix((uint64_t)(int64_t)x) + (uint64_t)(int64_t)y) >> 11) / 0x1p53;
}

static double blend(double from, double to, double share) {
    return from + (to - from) * share * share * (3 - 2 * share);
}

static double noise(double x, double y) {
    const double left = floor(x), top = floor(y);
    return blend(blend(corner(left, top), corner(left + 1, top), x - left),
                 blend(corner(left, top + 1), corner(left + 1, top + 1), x - left), y - top);
}

static void tile(const neap_batch *batch) {
    const int32_t *x = batch->columns[0], *y = batch->columns[1];
    float *heights = batch->columns[2];
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) {
            double height = 0;
            for (int octave = 0; octave < OCTAVES; octave++) {
                const double scale = (double)(1 << octave) / 2;
                height +=
                    noise((*x + (double)column / SIDE) * scale, (*y + (double)row / SIDE) * scale) /
                    (4 * scale);
            }
            heights[row * SIDE + column] = (float)height;
        }
}

static const neap_kernel kernels[] = {
    {.name = "tile",
     .run = tile,
     .columns = (const neap_column[]){{"Tile.x", NEAP_I32, NEAP_READ},
                                      {"Tile.y", NEAP_I32, NEAP_READ},
                                      {"Heights.at[64]", NEAP_F32, NEAP_WRITE},
                                      {0}}},
    {0},
};

NEAP_PACK("relief", kernels)
