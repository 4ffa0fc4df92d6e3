/* The scenes with no engine: an array for each field, and places in them for ids. */
#include "scene_rules.h"

#include <stdlib.h>

#include "scenes.h"

enum {
    X,
    Y,
    VX,
    VY,
    OUT_X,
    OUT_Y,
    POINTS,
    LINK,
    BURNING,
    COLUMNS
};

struct scene {
    scene_work work;
    uint32_t count, tick, burning;
    char *memory;
    void *columns[COLUMNS];
};

scene *scene_open(scene_work work, uint32_t count, const uint32_t *draws) {
    /* Each column starts at its own place in a page: equal places would make loads wait on stores.
     */
    const size_t stride = ((size_t)count * 4 + 4095) / 4096 * 4096 + 832;
    scene *s = malloc(sizeof *s);
    *s = (scene){work, count, 0, 0, aligned_alloc(64, stride * COLUMNS), {0}};
    for (size_t c = 0; c < COLUMNS; c++) s->columns[c] = s->memory + c * stride;
    float *const *f = (float *const *)s->columns;
    uint32_t *link = s->columns[LINK];
    for (uint32_t i = 0; i < count; i++) {
        f[X][i] = scene_x(draws[i]);
        f[Y][i] = scene_y(draws[i]);
        f[VX][i] = 1;
        f[VY][i] = 2;
        f[OUT_X][i] = f[OUT_Y][i] = work == SCENE_STEER ? scene_goal(draws[i]) : 0;
        f[POINTS][i] = 10;
        link[i] = work == SCENE_STEER ? draws[i] % SCENE_KINDS : draws[i];
        if (work == SCENE_TREES) link[i] = i % SCENE_TREE ? scene_parent(i) : UINT32_MAX;
    }
    return s;
}

void scene_close(scene *s) {
    free(s->memory);
    free(s);
}

static void move(float *restrict x, float *restrict y, const float *restrict vx,
                 const float *restrict vy, float dt, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        x[i] += vx[i] * dt;
        y[i] += vy[i] * dt;
    }
}

static void steer(float *restrict vx, float *restrict vy, float *restrict points, const scene *s) {
    const float *x = s->columns[X], *y = s->columns[Y];
    const float *goal_x = s->columns[OUT_X], *goal_y = s->columns[OUT_Y];
    const uint32_t *kind = s->columns[LINK], count = s->count;
    for (uint32_t i = 0; i < count; i++)
        scene_steer(&vx[i], &vy[i], goal_x[i] - x[i], goal_y[i] - y[i], kind[i]);
    for (uint32_t i = 0; i < count; i++) points[i] = scene_heal(points[i], kind[i]);
}

static void aim(float *restrict aim_x, float *restrict aim_y, const scene *s) {
    const float *x = s->columns[X], *y = s->columns[Y];
    const uint32_t *other = s->columns[LINK], count = s->count;
    for (uint32_t i = 0; i < count; i++) {
        aim_x[i] = x[other[i]];
        aim_y[i] = y[other[i]];
    }
}

static void damage(float *restrict points, const uint32_t *restrict other, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) points[other[i]] -= 1;
}

/* A list of those that burn stands for the component. */
static void ignite(scene *s) {
    const uint32_t *draws = s->columns[LINK], count = s->count, tick = s->tick;
    uint32_t *restrict burning = s->columns[BURNING], listed = 0;
    float *restrict heat = s->columns[POINTS];
    for (uint32_t i = 0; i < count; i++) {
        if (!scene_ignites(draws[i], tick)) continue;
        heat[listed] = 3;
        burning[listed++] = i;
    }
    s->burning = listed;
}

static void descend(float *restrict world_x, float *restrict world_y, const scene *s) {
    const float *x = s->columns[X], *y = s->columns[Y];
    const uint32_t *parent = s->columns[LINK], count = s->count;
    for (uint32_t i = 0; i < count; i++) {
        world_x[i] = x[i] + (parent[i] == UINT32_MAX ? 0 : world_x[parent[i]]);
        world_y[i] = y[i] + (parent[i] == UINT32_MAX ? 0 : world_y[parent[i]]);
    }
}

void scene_tick(scene *s) {
    float *const *f = (float *const *)s->columns;
    s->tick++;
    switch (s->work) {
    case SCENE_STEER: steer(f[VX], f[VY], f[POINTS], s); /* fall through */
    case SCENE_MOVE:
    case SCENE_ARCHETYPES: move(f[X], f[Y], f[VX], f[VY], SCENE_DT, s->count); break;
    case SCENE_READ: aim(f[OUT_X], f[OUT_Y], s); break;
    case SCENE_DAMAGE: damage(f[POINTS], s->columns[LINK], s->count); break;
    case SCENE_GAIN: ignite(s); break;
    /* With no ids to give, a successor simply takes its forerunner's place. */
    case SCENE_SUCCESSOR: move(f[X], f[Y], f[VX], f[VY], 1, s->count); break;
    case SCENE_TREES: descend(f[OUT_X], f[OUT_Y], s); break;
    }
}

double scene_sum(scene *s) {
    static const int changed[] = {X, X, X, OUT_X, POINTS, POINTS, X, OUT_X};
    const float *values = s->columns[changed[s->work]];
    const uint32_t count = s->work == SCENE_GAIN ? s->burning : s->count;
    double sum = 0;
    for (uint32_t i = 0; i < count; i++) sum += values[i];
    return sum;
}
