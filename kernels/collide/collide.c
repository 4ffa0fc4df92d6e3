/* The `collide` pack: overlapping circles, as events.
 *
 * A pair belongs to its larger circle, or to the lower id of two alike. That one reaches the other
 * by searching twice its own radius, so no size is too large for the index's cell, and a few large
 * circles don't widen the searches of the many small. */
#include <neap/kernel.h>

#include <float.h>
#include <math.h>
#include <stdio.h>

enum {
    X,
    Y,
    RADIUS
};

enum {
    NEAR,
    CARRIED_RADIUS,
    CIRCLE
};

enum {
    ROWS_AHEAD = 8
};

typedef struct overlap {
    neap_entity a, b;
    float depth, normal_x, normal_y;
} overlap;

/* Both circles of a pair must agree on whose it is. They do if the index, which shows the start of
 * the phase, has each as it is now. */
static bool check_listed(const neap_batch *batch, uint32_t row, const neap_found *found,
                         double radius) {
    if (found->dz) {
        neap_fail(batch, row, "the index is in 3D; index only x and y");
        return false;
    }
    uint32_t i = 0;
    while (i < found->count && found->entities[i] != batch->entities[row]) i++;
    if (i < found->count && found->dx[i] == 0 && found->dy[i] == 0 &&
        found->carried[0][i] == radius)
        return true;
    neap_fail(batch, row,
              "the index doesn't have this circle as it is now, so overlaps would be missed; run "
              "this system in a later phase than those that move or resize circles, such as "
              "phase = \"post\", and give it the index's with and without");
    return false;
}

static void emit_overlaps(const neap_batch *batch, uint32_t row, const neap_found *found,
                          double radius) {
    const neap_entity self = batch->entities[row];
    for (uint32_t i = 0; i < found->count; i++) {
        const neap_entity other = found->entities[i];
        const double dx = found->dx[i], dy = found->dy[i], other_radius = found->carried[0][i];
        if (other_radius > radius || (other_radius == radius && other <= self)) continue;
        const double distance = sqrt(dx * dx + dy * dy), depth = radius + other_radius - distance;
        /* The index may hold entities that are no circles, and carries the default for them. */
        if (!(depth > 0) || !neap_lookup(batch, CIRCLE, other)) continue;
        neap_emit(batch, row, 0,
                  &(overlap){self, other, (float)depth, distance > 0 ? (float)(dx / distance) : 1,
                             distance > 0 ? (float)(dy / distance) : 0});
    }
}

static void circles(const neap_batch *batch) {
    const float *x = batch->columns[X], *y = batch->columns[Y], *radii = batch->columns[RADIUS];
    for (uint32_t row = 0; row < batch->count; row++) {
        const uint32_t soon = row + ROWS_AHEAD;
        if (soon < batch->count)
            neap_expect_near(batch, NEAR, x[soon], y[soon], 0, 2.0 * radii[soon]);
        const double radius = radii[row];
        if (!(radius >= 0 && radius <= FLT_MAX)) {
            char message[160];
            snprintf(message, sizeof message,
                     "the circle's radius is %g; set it to a finite number, 0 or more", radius);
            neap_fail(batch, row, message);
            return;
        }
        if (!isfinite(x[row]) || !isfinite(y[row])) continue;
        const neap_found *found = neap_near(batch, NEAR, x[row], y[row], 0, 2 * radius);
        if (!check_listed(batch, row, found, radius)) return;
        emit_overlaps(batch, row, found, radius);
    }
}

static const neap_column columns[] = {
    [X] = {"Position.x", NEAP_F32, NEAP_READ},
    [Y] = {"Position.y", NEAP_F32, NEAP_READ},
    [RADIUS] = {"Circle.radius", NEAP_F32, NEAP_READ},
    {0},
};

static const neap_column lookups[] = {
    [NEAR] = {"near", NEAP_TAG, NEAP_READ},
    [CARRIED_RADIUS] = {"Circle.radius", NEAP_F32, NEAP_CARRY},
    [CIRCLE] = {"Circle", NEAP_TAG, NEAP_READ},
    {0},
};

static const neap_column overlap_fields[] = {
    {"Overlap.a", NEAP_ENTITY, NEAP_WRITE},     {"Overlap.b", NEAP_ENTITY, NEAP_WRITE},
    {"Overlap.depth", NEAP_F32, NEAP_WRITE},    {"Overlap.normal_x", NEAP_F32, NEAP_WRITE},
    {"Overlap.normal_y", NEAP_F32, NEAP_WRITE}, {0},
};

static const neap_kernel kernels[] = {
    {.name = "circles",
     .run = circles,
     .columns = columns,
     .lookups = lookups,
     .bundles = (const neap_bundle[]){{.fields = overlap_fields}, {0}}},
    {0},
};

NEAP_PACK("collide", kernels)
