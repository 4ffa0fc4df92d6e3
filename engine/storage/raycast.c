#include "storage/raycast.h"

#include "storage/value.h"

#include <math.h>

/* A walk along one axis. */
typedef struct ray_axis {
    double from, delta;
    int64_t cell, last, step;
    double next; /* the part of the segment at which it leaves the cell; infinity in the last */
} ray_axis;

/* Computed afresh for each boundary, so that no error builds up along the ray. */
static double crossing(const ray_axis *axis, int64_t cell) {
    return fabs(((double)(cell + (axis->step > 0)) - axis->from) / axis->delta);
}

static void move_to(ray_axis *axis, int64_t cell) {
    axis->cell = cell;
    axis->next = cell == axis->last ? INFINITY : crossing(axis, cell);
}

static bool is_past(const ray_axis *axis, int64_t side) {
    return (axis->cell < 0 && axis->last < 0) || (axis->cell >= side && axis->last >= side);
}

/* Moves a ray that starts outside to shortly before the grid, so that distance costs nothing. */
static void approach(ray_axis *axes, const neap_grid *shape) {
    double entry = 0;
    for (uint32_t i = 0; i < shape->axes; i++) {
        const int64_t side = shape->size[i];
        if (is_past(&axes[i], side)) return;
        if (axes[i].cell < 0) entry = fmax(entry, crossing(&axes[i], -1));
        if (axes[i].cell >= side) entry = fmax(entry, crossing(&axes[i], side));
    }
    for (ray_axis *axis = axes; entry > 0 && axis < axes + shape->axes; axis++) {
        const int64_t cell = (int64_t)floor(axis->from + entry * axis->delta) - 2 * axis->step;
        if ((cell - axis->cell) * axis->step > 0) move_to(axis, cell);
    }
}

/* At a corner, the axes that go up change cell on the boundary, and those that go down just after
 * it. Returns the part of the segment at which the next cell starts. */
static double advance(ray_axis *axes) {
    const double t = fmin(axes[0].next, fmin(axes[1].next, axes[2].next));
    int64_t step = -1;
    for (int i = 0; i < 3; i++)
        if (axes[i].next == t && axes[i].step > 0) step = 1;
    for (int i = 0; t < INFINITY && i < 3; i++)
        if (axes[i].next == t && axes[i].step == step) move_to(&axes[i], axes[i].cell + step);
    return t;
}

static bool check_field(const field *field, neap_error *error) {
    return !field->is_array ||
           FAIL(error, "raycast needs a field with one value, and %s.%s is an array",
                field->schema->name, field->name);
}

static bool begin(const grid *grid, const double *from, const double *to, ray_axis *axes,
                  neap_error *error) {
    for (uint32_t i = 0; i < 3; i++) {
        const double start = i < grid->shape.axes ? from[i] : 0,
                     end = i < grid->shape.axes ? to[i] : 0;
        if (!(fabs(start) < GRID_WRAP_LIMIT && fabs(end) < GRID_WRAP_LIMIT))
            return FAIL(
                error,
                "a ray over %s has a coordinate that is NaN or beyond 2^50; check what computed it",
                grid->schema->name);
        if (grid->shape.wrap && fabs(end - start) > RAY_LIMIT)
            return FAIL_LIMIT(error, "a ray over %s, which wraps, spans over %d cells; shorten it",
                              grid->schema->name, RAY_LIMIT);
        axes[i] = (ray_axis){start, end - start, .last = (int64_t)floor(end),
                             .step = end > start ? 1 : -1};
        move_to(&axes[i], (int64_t)floor(start));
    }
    if (!grid->shape.wrap) approach(axes, &grid->shape);
    return true;
}

static bool has_left(const ray_axis *axes, const neap_grid *shape) {
    return is_past(&axes[0], shape->size[0]) || is_past(&axes[1], shape->size[1]) ||
           is_past(&axes[2], shape->size[2]);
}

bool raycast(const field *field, const double *from, const double *to, neap_hit *hit,
             neap_error *error) {
    const grid *grid = field->schema->grid;
    ray_axis axes[3];
    *hit = (neap_hit){0};
    if (!check_field(field, error) || !begin(grid, from, to, axes, error)) return false;
    for (double t = 0; t < INFINITY;) {
        const int64_t cell = neap_cell(&grid->shape, axes[0].cell, axes[1].cell, axes[2].cell);
        if (cell < 0 && has_left(axes, &grid->shape)) break;
        const uint8_t *value = cell < 0 ? NULL : grid_value(grid, field, (uint32_t)cell);
        if (value && (field->size == 1 ? *value != 0 : value_load(field->type, value) != 0)) {
            grid_coordinates(grid, (uint32_t)cell, hit->cell);
            hit->t = t;
            hit->found = true;
            break;
        }
        t = advance(axes);
    }
    return true;
}
