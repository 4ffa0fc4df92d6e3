/* The `motion` pack: moving bodies, and keeping them inside a box.
 *
 * Each kernel treats its axes alike and apart, so its 2D and 3D forms are one function. Columns and
 * params are listed by axis: x, y, then z. */
#include <neap/kernel.h>

#include <float.h>
#include <math.h>
#include <stdio.h>

static const char *const axis_names[] = {"x", "y", "z"};
static const char *const extent_names[] = {"width", "height", "depth"};

static bool check_param(const neap_batch *batch, const char *name, double value, double low,
                        double high, const char *wanted) {
    if (value >= low && value <= high) return true;
    char message[160];
    snprintf(message, sizeof message, "params.%s is %g; set it to %s", name, value, wanted);
    neap_fail(batch, 0, message);
    return false;
}

static bool check_factor(const neap_batch *batch, const char *name, double value) {
    return check_param(batch, name, value, 0, FLT_MAX, "a finite number, 0 or more");
}

/* `low` and `high` are the range of the type that the positions have. */
static bool check_extents(const neap_batch *batch, int axes, double low, double high) {
    for (int axis = 0; axis < axes; axis++)
        if (!check_param(batch, extent_names[axis], batch->params[axis], low, high,
                         "a number above 0 that a position can hold"))
            return false;
    return true;
}

/* So little work waits on memory, and one loop over all the axes keeps more loads in flight. */
static inline void advance_columns(float *restrict x, float *restrict y, float *restrict z,
                                   void *const *rates, int axes, float dt, uint32_t count) {
    const float *dx = rates[0], *dy = rates[1], *dz = axes == 3 ? rates[2] : NULL;
    for (uint32_t i = 0; i < count; i++) {
        x[i] += dx[i] * dt;
        y[i] += dy[i] * dt;
        if (axes == 3) z[i] += dz[i] * dt;
    }
}

static inline void advance(const neap_batch *batch, int axes) {
    void *const *columns = batch->columns;
    advance_columns(columns[0], columns[1], axes == 3 ? columns[2] : NULL, columns + axes, axes,
                    (float)batch->dt, batch->count);
}

static void gravity(const neap_batch *batch, int axes) {
    for (int axis = 0; axis < axes; axis++)
        if (!check_param(batch, axis_names[axis], batch->params[axis], -FLT_MAX, FLT_MAX,
                         "a finite number"))
            return;
    for (int axis = 0; axis < axes; axis++) {
        float *velocity = batch->columns[axis];
        const float gain = (float)(batch->params[axis] * batch->dt);
        if (gain == 0) continue;
        for (uint32_t i = 0; i < batch->count; i++) velocity[i] += gain;
    }
}

static void drag(const neap_batch *batch, int axes) {
    if (!check_factor(batch, "rate", batch->params[0])) return;
    /* Unlike 1 - rate * dt, this never turns a body round, however long the step. */
    const float keep = (float)(1 / (1 + batch->params[0] * batch->dt));
    for (int axis = 0; axis < axes; axis++) {
        float *velocity = batch->columns[axis];
        for (uint32_t i = 0; i < batch->count; i++) velocity[i] *= keep;
    }
}

/* The vectorised loop moves each value by at most one extent, and counts those that need more.
 * They go through fmod, which is exact and so the same in every libm. Adding the extent to a tiny
 * negative value rounds to the extent itself, which the second step of `fold` turns into 0. */
#define DEFINE_WRAP(name, real, remainder, least, most)                                            \
    static inline real name##_fold(real value, real extent) {                                      \
        value += value < 0 ? extent : 0;                                                           \
        return value - (value >= extent ? extent : 0);                                             \
    }                                                                                              \
    static void name##_column(real values[], real extent, uint32_t count) {                        \
        uint32_t far = 0;                                                                          \
        for (uint32_t i = 0; i < count; i++) {                                                     \
            const real value = values[i], folded = name##_fold(value, extent);                     \
            const real near = ((folded >= 0) & (folded < extent)) ? 1 : 0;                         \
            values[i] = near != 0 ? folded : value;                                                \
            far += 1 - (int32_t)near;                                                              \
        }                                                                                          \
        for (uint32_t i = 0; far && i < count; i++)                                                \
            if ((values[i] < 0 || values[i] >= extent) && isfinite(values[i]))                     \
                values[i] = name##_fold(remainder(values[i], extent), extent);                     \
    }                                                                                              \
    static void name(const neap_batch *batch, int axes) {                                          \
        if (!check_extents(batch, axes, least, most)) return;                                      \
        for (int axis = 0; axis < axes; axis++)                                                    \
            name##_column(batch->columns[axis], (real)batch->params[axis], batch->count);          \
    }

DEFINE_WRAP(wrap, float, fmodf, FLT_MIN, FLT_MAX)
DEFINE_WRAP(wrap_f64, double, fmod, DBL_MIN, DBL_MAX)

static inline float clamp(float value, float extent) {
    value = value > 0 ? value : 0;
    return value < extent ? value : extent;
}

/* gcc vectorises these selections for the baseline; it doesn't once they are combined as bools. */
static void bounce_column(float *restrict positions, float *restrict velocities, float extent,
                          float restitution, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const float position = positions[i], velocity = velocities[i];
        const float wall = clamp(position, extent), past = position - wall;
        const float back = clamp(wall - past * restitution, extent);
        const float outward = past < 0 ? -velocity : past > 0 ? velocity : 0;
        positions[i] = fabsf(past) > 0 ? back : position;
        velocities[i] = velocity * (outward > 0 ? -restitution : 1);
    }
}

static void bounce(const neap_batch *batch, int axes) {
    const double restitution = batch->params[axes];
    if (!check_extents(batch, axes, FLT_MIN, FLT_MAX) ||
        !check_factor(batch, "restitution", restitution))
        return;
    for (int axis = 0; axis < axes; axis++)
        bounce_column(batch->columns[axis], batch->columns[axes + axis], (float)batch->params[axis],
                      (float)restitution, batch->count);
}

#define DEFINE_FORMS(name)                                                                         \
    static void name##_2d(const neap_batch *batch) {                                               \
        name(batch, 2);                                                                            \
    }                                                                                              \
    static void name##_3d(const neap_batch *batch) {                                               \
        name(batch, 3);                                                                            \
    }

DEFINE_FORMS(advance)
DEFINE_FORMS(gravity)
DEFINE_FORMS(drag)
DEFINE_FORMS(wrap)
DEFINE_FORMS(wrap_f64)
DEFINE_FORMS(bounce)

// clang-format off
#define XY(of, type, access) {of ".x", NEAP_##type, NEAP_##access}, {of ".y", NEAP_##type, NEAP_##access}
#define XYZ(of, type, access) XY(of, type, access), {of ".z", NEAP_##type, NEAP_##access}
#define COLUMNS(...) .columns = (const neap_column[]){__VA_ARGS__, {0}}
#define PARAMS(...) .params = (const neap_param[]){__VA_ARGS__, {0}}

/* No extent would be a sensible default, so each starts at a value that is refused. */
#define PLANE {"width", 0}, {"height", 0}
#define SPACE PLANE, {"depth", 0}

static const neap_kernel kernels[] = {
    {.name = "integrate", .run = advance_2d,
     COLUMNS(XY("Position", F32, WRITE), XY("Velocity", F32, READ))},
    {.name = "integrate3", .run = advance_3d,
     COLUMNS(XYZ("Position", F32, WRITE), XYZ("Velocity", F32, READ))},
    {.name = "accelerate", .run = advance_2d,
     COLUMNS(XY("Velocity", F32, WRITE), XY("Acceleration", F32, READ))},
    {.name = "accelerate3", .run = advance_3d,
     COLUMNS(XYZ("Velocity", F32, WRITE), XYZ("Acceleration", F32, READ))},
    {.name = "gravity", .run = gravity_2d,
     COLUMNS(XY("Velocity", F32, WRITE)), PARAMS({"x", 0}, {"y", -9.81})},
    {.name = "gravity3", .run = gravity_3d,
     COLUMNS(XYZ("Velocity", F32, WRITE)), PARAMS({"x", 0}, {"y", -9.81}, {"z", 0})},
    {.name = "drag", .run = drag_2d,
     COLUMNS(XY("Velocity", F32, WRITE)), PARAMS({"rate", 0.1})},
    {.name = "drag3", .run = drag_3d,
     COLUMNS(XYZ("Velocity", F32, WRITE)), PARAMS({"rate", 0.1})},
    {.name = "wrap", .run = wrap_2d,
     COLUMNS(XY("Position", F32, WRITE)), PARAMS(PLANE)},
    {.name = "wrap3", .run = wrap_3d,
     COLUMNS(XYZ("Position", F32, WRITE)), PARAMS(SPACE)},
    {.name = "wrap_f64", .run = wrap_f64_2d,
     COLUMNS(XY("Position", F64, WRITE)), PARAMS(PLANE)},
    {.name = "wrap3_f64", .run = wrap_f64_3d,
     COLUMNS(XYZ("Position", F64, WRITE)), PARAMS(SPACE)},
    {.name = "bounce", .run = bounce_2d,
     COLUMNS(XY("Position", F32, WRITE), XY("Velocity", F32, WRITE)),
     PARAMS(PLANE, {"restitution", 1})},
    {.name = "bounce3", .run = bounce_3d,
     COLUMNS(XYZ("Position", F32, WRITE), XYZ("Velocity", F32, WRITE)),
     PARAMS(SPACE, {"restitution", 1})},
    {0},
};
// clang-format on

NEAP_PACK("motion", kernels)
