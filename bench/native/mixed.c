/* The `mixed` pack: seven systems of a small game, as kernels. */
#include "mixed.h"

#include <neap/kernel.h>

static void move(const neap_batch *batch) {
    float *restrict x = batch->columns[0];
    float *restrict y = batch->columns[1];
    const float *restrict vx = batch->columns[2];
    const float *restrict vy = batch->columns[3];
    const float dt = (float)batch->dt;
    for (size_t i = 0, count = batch->count; i < count; i++)
        mixed_move(&x[i], &y[i], vx[i], vy[i], dt);
}

static void think(const neap_batch *batch) {
    float *restrict timer = batch->columns[0];
    uint32_t *restrict seed = batch->columns[1];
    uint32_t *restrict mood = batch->columns[2];
    const float dt = (float)batch->dt;
    for (size_t i = 0, count = batch->count; i < count; i++)
        mixed_think(&timer[i], &seed[i], &mood[i], dt);
}

static void steer(const neap_batch *batch) {
    float *restrict vx = batch->columns[0];
    float *restrict vy = batch->columns[1];
    const float *restrict x = batch->columns[2];
    const float *restrict y = batch->columns[3];
    const uint32_t *restrict mood = batch->columns[4];
    const float dt = (float)batch->dt;
    for (size_t i = 0, count = batch->count; i < count; i++)
        mixed_steer(&vx[i], &vy[i], x[i], y[i], mood[i], dt);
}

static void hurt(const neap_batch *batch) {
    int32_t *restrict points = batch->columns[0];
    const int32_t *restrict power = batch->columns[1];
    const int32_t *restrict armour = batch->columns[2];
    for (size_t i = 0, count = batch->count; i < count; i++)
        mixed_hurt(&points[i], power[i], armour[i]);
}

static void heal(const neap_batch *batch) {
    int32_t *restrict points = batch->columns[0];
    uint8_t *restrict state = batch->columns[1];
    const int32_t *restrict most = batch->columns[2];
    for (size_t i = 0, count = batch->count; i < count; i++)
        mixed_heal(&points[i], &state[i], most[i]);
}

static void dress(const neap_batch *batch) {
    uint8_t *restrict glyph = batch->columns[0];
    const uint8_t *restrict state = batch->columns[1];
    const int32_t *restrict points = batch->columns[2];
    const int32_t *restrict most = batch->columns[3];
    for (size_t i = 0, count = batch->count; i < count; i++)
        mixed_dress(&glyph[i], state[i], points[i], most[i]);
}

static void draw(const neap_batch *batch) {
    uint32_t *restrict stroke = batch->columns[0];
    const uint8_t *restrict glyph = batch->columns[1];
    const float *restrict x = batch->columns[2];
    const float *restrict y = batch->columns[3];
    for (size_t i = 0, count = batch->count; i < count; i++)
        mixed_draw(&stroke[i], glyph[i], x[i], y[i]);
}

static const neap_kernel kernels[] = {
    {.name = "move",
     .run = move,
     .columns = (const neap_column[]){{"Position.x", NEAP_F32, NEAP_WRITE},
                                      {"Position.y", NEAP_F32, NEAP_WRITE},
                                      {"Velocity.x", NEAP_F32, NEAP_READ},
                                      {"Velocity.y", NEAP_F32, NEAP_READ},
                                      {0}}},
    {.name = "think",
     .run = think,
     .columns = (const neap_column[]){{"Mind.timer", NEAP_F32, NEAP_WRITE},
                                      {"Mind.seed", NEAP_U32, NEAP_WRITE},
                                      {"Mind.mood", NEAP_U32, NEAP_WRITE},
                                      {0}}},
    {.name = "steer",
     .run = steer,
     .columns = (const neap_column[]){{"Velocity.x", NEAP_F32, NEAP_WRITE},
                                      {"Velocity.y", NEAP_F32, NEAP_WRITE},
                                      {"Position.x", NEAP_F32, NEAP_READ},
                                      {"Position.y", NEAP_F32, NEAP_READ},
                                      {"Mind.mood", NEAP_U32, NEAP_READ},
                                      {0}}},
    {.name = "hurt",
     .run = hurt,
     .columns = (const neap_column[]){{"Health.points", NEAP_I32, NEAP_WRITE},
                                      {"Combat.power", NEAP_I32, NEAP_READ},
                                      {"Combat.armour", NEAP_I32, NEAP_READ},
                                      {0}}},
    {.name = "heal",
     .run = heal,
     .columns = (const neap_column[]){{"Health.points", NEAP_I32, NEAP_WRITE},
                                      {"Health.state", NEAP_U8, NEAP_WRITE},
                                      {"Health.most", NEAP_I32, NEAP_READ},
                                      {0}}},
    {.name = "dress",
     .run = dress,
     .columns = (const neap_column[]){{"Sprite.glyph", NEAP_U8, NEAP_WRITE},
                                      {"Health.state", NEAP_U8, NEAP_READ},
                                      {"Health.points", NEAP_I32, NEAP_READ},
                                      {"Health.most", NEAP_I32, NEAP_READ},
                                      {0}}},
    {.name = "draw",
     .run = draw,
     .columns = (const neap_column[]){{"Sprite.stroke", NEAP_U32, NEAP_WRITE},
                                      {"Sprite.glyph", NEAP_U8, NEAP_READ},
                                      {"Position.x", NEAP_F32, NEAP_READ},
                                      {"Position.y", NEAP_F32, NEAP_READ},
                                      {0}}},
    {0},
};

NEAP_PACK("mixed", kernels)
