/* The `transform` pack: placing each entity of a 2D hierarchy by its parent.
 *
 * Any chain of transforms is again a position, a rotation and scales: shear is left out. */
#include <neap/kernel.h>

#include <math.h>

/* The columns: three transforms, each with its fields in this order, and a flag. */
enum {
    X,
    Y,
    ROTATION,
    SCALE, /* this and the rest are NULL if the component lacks them */
    SCALE_X,
    SCALE_Y,
    FIELDS
};

enum {
    LOCAL = 0,
    WORLD = FIELDS,
    ABOVE = 2 * FIELDS,
    HAS_ABOVE = 3 * FIELDS
};

typedef struct direction {
    double x, y;
} direction;

/* A call of neap_sin or neap_cos would keep the loop scalar. This takes the series for the sine of
 * a quarter of the angle, where the cosine is at least 0.7 and so follows by a square root, and
 * doubles the angle twice. It is good to 1e-10. */
static inline direction direction_of(double angle) {
    const double pi = 3.14159265358979323846;
    double turns = angle * (0.5 / pi);
    /* So large an angle has no fraction of a turn left. */
    turns *= fabs(turns) < 0x1p50 ? 1 : 0;
    const double quarter = (turns - ((turns + 0x1.8p52) - 0x1.8p52)) * (pi / 2);
    double series = 1;
#pragma GCC unroll 6
    for (int n = 12; n > 0; n -= 2) series = 1 - series * (quarter * quarter * (1.0 / (n * n + n)));
    const double sine = quarter * series;
    const direction half = {1 - 2 * sine * sine, 2 * sine * sqrt(1 - sine * sine)};
    return (direction){1 - 2 * half.y * half.y, 2 * half.x * half.y};
}

/* `columns` has ones in place of the scales that are missing. */
static void place(float *restrict x, float *restrict y, float *restrict rotation,
                  const float *const *columns, uint32_t count) {
    const float *const *local = columns + LOCAL, *const *above = columns + ABOVE;
    for (uint32_t i = 0; i < count; i++) {
        const direction facing = direction_of(above[ROTATION][i]);
        const double size = above[SCALE][i], wide = above[SCALE_X][i], high = above[SCALE_Y][i];
        const double along = local[X][i] * wide, across = local[Y][i] * high;
        x[i] = (float)(above[X][i] + size * (facing.x * along - facing.y * across));
        y[i] = (float)(above[Y][i] + size * (facing.y * along + facing.x * across));
        /* In a mirror, a child turns the other way. */
        rotation[i] = above[ROTATION][i] + local[ROTATION][i] * (wide * high < 0 ? -1.0F : 1.0F);
    }
}

static void multiply(float *restrict to, const float *a, const float *b, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) to[i] = a[i] * b[i];
}

static void propagate(const neap_batch *batch) {
    float *const *world = (float *const *)batch->columns + WORLD;
    const uint8_t *has_above = batch->columns[HAS_ABOVE];
    float *ones = neap_scratch(batch, sizeof(float) * batch->count);
    if (!ones) return;
    for (uint32_t i = 0; i < batch->count; i++) ones[i] = 1;
    const float *columns[HAS_ABOVE];
    for (int i = 0; i < HAS_ABOVE; i++) columns[i] = batch->columns[i] ? batch->columns[i] : ones;
    for (int field = SCALE; field < FIELDS; field++) {
        if (!world[field] && batch->columns[LOCAL + field]) {
            neap_fail(
                batch, 0,
                "LocalTransform has a scale that WorldTransform lacks; give both the same fields");
            return;
        }
        if (world[field])
            multiply(world[field], columns[ABOVE + field], columns[LOCAL + field], batch->count);
    }
    place(world[X], world[Y], world[ROTATION], columns, batch->count);
    /* Above a root are the component's defaults, which needn't be the identity. */
    for (uint32_t i = 0; i < batch->count; i++)
        for (int field = 0; !has_above[i] && field < FIELDS; field++)
            if (world[field]) world[field][i] = columns[LOCAL + field][i];
}

// clang-format off
#define TRANSFORM(of, access)                                                                      \
    {of ".x", NEAP_F32, access}, {of ".y", NEAP_F32, access},                                      \
    {of ".rotation", NEAP_F32, access}, {of ".scale?", NEAP_F32, access},                          \
    {of ".scale_x?", NEAP_F32, access}, {of ".scale_y?", NEAP_F32, access}

static const neap_kernel kernels[] = {
    {.name = "propagate", .run = propagate,
     .columns = (const neap_column[]){TRANSFORM("LocalTransform", NEAP_READ),
                                      TRANSFORM("WorldTransform", NEAP_WRITE),
                                      TRANSFORM("WorldTransform", NEAP_UP),
                                      {"WorldTransform", NEAP_TAG, NEAP_UP}, {0}}},
    {0},
};
// clang-format on

NEAP_PACK("transform", kernels)
