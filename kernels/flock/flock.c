/* The `flock` pack: steering by the neighbours in a spatial index.
 *
 * The index carries the neighbours' velocities as they were at the start of the phase, so a bird
 * can write its own while others read it. Sums run in the index's order, one term after another,
 * which no SIMD level or slicing changes. */
#include <neap/kernel.h>

#include <float.h>
#include <math.h>
#include <stdio.h>

enum {
    NEAR = 0, /* the lookup */
    ROWS_AHEAD = 8
};

enum {
    SIGHT,
    SPACING,
    COHESION,
    SEPARATION,
    ALIGNMENT,
    MIN_SPEED,
    MAX_SPEED
};

static const neap_param params[] = {
    {"sight", 5},     {"spacing", 1},   {"cohesion", 1},         {"separation", 20},
    {"alignment", 2}, {"min_speed", 0}, {"max_speed", INFINITY}, {0},
};

static bool check_params(const neap_batch *batch) {
    for (int param = SIGHT; param <= MAX_SPEED; param++) {
        const double value = batch->params[param];
        const bool top = param == MAX_SPEED;
        if (top ? value >= batch->params[MIN_SPEED] : value >= 0 && value <= FLT_MAX) continue;
        char message[160];
        snprintf(message, sizeof message, "params.%s is %g; set it to %s", params[param].name,
                 value, top ? "min_speed or more" : "a finite number, 0 or more");
        neap_fail(batch, 0, message);
        return false;
    }
    return true;
}

/* Sums over a bird's neighbours. */
typedef struct crowd {
    uint32_t count;
    double offset[3];
    double velocity[3];
    double crowding[3]; /* the offsets of those within `spacing` */
} crowd;

static inline __attribute__((always_inline)) crowd survey(const neap_found *found, neap_entity self,
                                                          double spacing, int axes) {
    /* Terms are weighted by 0 or 1, since a branch on either test would often be mispredicted. */
    static const double weights[] = {0, 1};
    crowd crowd = {0};
    for (uint32_t i = 0; i < found->count; i++) {
        double square = found->dx[i] * found->dx[i] + found->dy[i] * found->dy[i];
        if (axes == 3) square += found->dz[i] * found->dz[i];
        const bool other = found->entities[i] != self;
        const double seen = weights[other], close = weights[other & (square < spacing * spacing)];
        crowd.count += other;
        for (int axis = 0; axis < axes; axis++) {
            const double offset = (axis == 0 ? found->dx : axis == 1 ? found->dy : found->dz)[i];
            crowd.offset[axis] += seen * offset;
            crowd.velocity[axis] += seen * found->carried[axis][i];
            crowd.crowding[axis] += close * offset;
        }
    }
    return crowd;
}

static inline void turn(const neap_batch *batch, const crowd *crowd, double *velocity, int axes) {
    const double *rates = batch->params, share = 1.0 / crowd->count;
    /* However long the step, a bird at most takes on its neighbours' velocity. */
    const double blend = rates[ALIGNMENT] * batch->dt < 1 ? rates[ALIGNMENT] * batch->dt : 1;
    for (int axis = 0; axis < axes; axis++) {
        const double lag = crowd->velocity[axis] * share - velocity[axis];
        const double pull = rates[COHESION] * (crowd->offset[axis] * share) -
                            rates[SEPARATION] * crowd->crowding[axis];
        /* One bird's NaN must not spread through the flock. */
        velocity[axis] += pull * batch->dt + (isfinite(lag) ? lag * blend : 0);
    }
}

/* sqrt is correctly rounded, and so the same everywhere. */
static inline void limit_speed(double *velocity, double least, double most, int axes) {
    double square = 0;
    for (int axis = 0; axis < axes; axis++) square += velocity[axis] * velocity[axis];
    if (square == 0) velocity[0] = least;
    if (square == 0 || !isfinite(square)) return;
    const double speed = sqrt(square), raised = speed > least ? speed : least;
    const double factor = (raised < most ? raised : most) / speed;
    for (int axis = 0; axis < axes; axis++) velocity[axis] *= factor;
}

static inline __attribute__((always_inline)) void steer(const neap_batch *batch, int axes) {
    if (!check_params(batch)) return;
    const float *x = batch->columns[0], *y = batch->columns[1], *z = batch->columns[2];
    void *const *velocities = batch->columns + axes;
    const double sight = batch->params[SIGHT];
    for (uint32_t row = 0; row < batch->count; row++) {
        const uint32_t soon = row + ROWS_AHEAD;
        if (soon < batch->count)
            neap_expect_near(batch, NEAR, x[soon], y[soon], axes == 3 ? z[soon] : 0, sight);
        const neap_found *found =
            neap_near(batch, NEAR, x[row], y[row], axes == 3 ? z[row] : 0, sight);
        if (found->count && (axes == 3) != (found->dz != NULL)) {
            neap_fail(batch, row,
                      axes == 3 ? "the index is in 2D; use flock.steer, or index x, y and z"
                                : "the index is in 3D; use flock.steer3, or index only x and y");
            return;
        }
        const crowd crowd = survey(found, batch->entities[row], batch->params[SPACING], axes);
        double velocity[3];
        for (int axis = 0; axis < axes; axis++) velocity[axis] = ((float *)velocities[axis])[row];
        if (crowd.count) turn(batch, &crowd, velocity, axes);
        limit_speed(velocity, batch->params[MIN_SPEED], batch->params[MAX_SPEED], axes);
        for (int axis = 0; axis < axes; axis++)
            ((float *)velocities[axis])[row] = (float)velocity[axis];
    }
}

static void steer_2d(const neap_batch *batch) {
    steer(batch, 2);
}

static void steer_3d(const neap_batch *batch) {
    steer(batch, 3);
}

// clang-format off
#define XY(of, access) {of ".x", NEAP_F32, NEAP_##access}, {of ".y", NEAP_F32, NEAP_##access}
#define XYZ(of, access) XY(of, access), {of ".z", NEAP_F32, NEAP_##access}

static const neap_kernel kernels[] = {
    {.name = "steer", .run = steer_2d, .params = params,
     .columns = (const neap_column[]){XY("Position", READ), XY("Velocity", WRITE), {0}},
     .lookups = (const neap_column[]){{"near", NEAP_TAG, NEAP_READ}, XY("Velocity", CARRY), {0}}},
    {.name = "steer3", .run = steer_3d, .params = params,
     .columns = (const neap_column[]){XYZ("Position", READ), XYZ("Velocity", WRITE), {0}},
     .lookups = (const neap_column[]){{"near", NEAP_TAG, NEAP_READ}, XYZ("Velocity", CARRY), {0}}},
    {0},
};
// clang-format on

NEAP_PACK("flock", kernels)
