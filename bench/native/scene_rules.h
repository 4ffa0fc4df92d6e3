/* What the scenes of scenes.h do to one entity, in the `float` that a C programmer would use. */
#ifndef BENCH_SCENE_RULES_H
#define BENCH_SCENE_RULES_H

#include <math.h>
#include <stdint.h>

enum {
    SCENE_KINDS = 4,
    SCENE_TREE = 20,
    SCENE_TAGS = 10,
    SCENE_MIXES = 1000
};

static const float SCENE_DT = 1.0F / 60;

typedef struct scene_kind {
    float speed, healing, most;
} scene_kind;

static const scene_kind scene_kinds[SCENE_KINDS] = {
    {2, 0.5F, 40}, {3.5F, 0.25F, 25}, {1.5F, 1, 90}, {5, 0.125F, 15}};

/* Where an entity starts, and where it is going. */
static inline float scene_x(uint32_t draw) {
    return (float)(draw % 1000);
}

static inline float scene_y(uint32_t draw) {
    return (float)(draw / 1000 % 1000);
}

static inline float scene_goal(uint32_t draw) {
    return (float)(draw % 777) * 1000;
}

/* The velocity towards a goal that lies at dx, dy. */
static inline void scene_steer(float *vx, float *vy, float dx, float dy, uint32_t kind) {
    const float distance = sqrtf(dx * dx + dy * dy), speed = scene_kinds[kind].speed / distance;
    *vx = distance > 0.5F ? dx * speed : 0;
    *vy = distance > 0.5F ? dy * speed : 0;
}

static inline float scene_heal(float points, uint32_t kind) {
    const float healed = points + scene_kinds[kind].healing * SCENE_DT,
                most = scene_kinds[kind].most;
    return healed < most ? healed : most;
}

static inline int scene_ignites(uint32_t draw, uint32_t tick) {
    return (draw + tick) % 10 == 0;
}

/* The parent of an entity that is not the first of its tree. */
static inline uint32_t scene_parent(uint32_t i) {
    return i - i % SCENE_TREE + (i % SCENE_TREE - 1) / 2;
}

#endif
