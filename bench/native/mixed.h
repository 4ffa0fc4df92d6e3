/* What each system of the `mixed` group does to one entity. Neap's kernels and the peer's loops
 * both inline these, so they differ only in how they reach the fields. */
#pragma once

#include <math.h>
#include <stdint.h>

enum {
    STATE_ALIVE,
    STATE_DEAD,
    STATE_REVIVED,
    MOOD_COUNT = 4,
    SCREEN_COLUMNS = 320,
    SCREEN_ROWS = 240
};

static inline void mixed_move(float *x, float *y, float vx, float vy, float dt) {
    *x += vx * dt;
    *y += vy * dt;
}

/* A new mood is drawn whenever the timer runs out. */
static inline void mixed_think(float *timer, uint32_t *seed, uint32_t *mood, float dt) {
    uint32_t bits = *seed;
    bits ^= bits << 13;
    bits ^= bits >> 17;
    bits ^= bits << 5;
    const float left = *timer - dt;
    *mood = left < 0 ? bits % MOOD_COUNT : *mood;
    *timer = left + (left < 0 ? 2.0F : 0.0F);
    *seed = bits;
}

/* Toward the corner that the mood names, against drag. */
static inline void mixed_steer(float *vx, float *vy, float x, float y, uint32_t mood, float dt) {
    const float dx = (float)(int32_t)(mood % 2 * SCREEN_COLUMNS) - x;
    const float dy = (float)(int32_t)(mood / 2 * SCREEN_ROWS) - y;
    const float pull = 40 * dt / sqrtf(dx * dx + dy * dy + 1);
    *vx = *vx * 0.99F + dx * pull;
    *vy = *vy * 0.99F + dy * pull;
}

static inline void mixed_hurt(int32_t *points, int32_t power, int32_t armour) {
    *points -= *points > 0 && power > armour ? power - armour : 0;
}

/* The fallen lie dead for a tick, and then come back whole. */
static inline void mixed_heal(int32_t *points, uint8_t *state, int32_t most) {
    const int dead = *state == STATE_DEAD;
    *state = dead ? STATE_REVIVED : *points <= 0 ? STATE_DEAD : STATE_ALIVE;
    *points = dead ? most : *points;
}

static inline void mixed_dress(uint8_t *glyph, uint8_t state, int32_t points, int32_t most) {
    const uint8_t living = points * 4 < most ? '!' : '@';
    *glyph = state == STATE_DEAD ? 'x' : state == STATE_REVIVED ? '*' : living;
}

static inline int32_t mixed_clamp(int32_t value, int32_t limit) {
    return value < 0 ? 0 : value >= limit ? limit - 1 : value;
}

/* What a renderer would take: the cell of the screen, and the glyph to put there. */
static inline void mixed_draw(uint32_t *stroke, uint8_t glyph, float x, float y) {
    const int32_t cell = mixed_clamp((int32_t)y, SCREEN_ROWS) * SCREEN_COLUMNS +
                         mixed_clamp((int32_t)x, SCREEN_COLUMNS);
    *stroke = (uint32_t)cell << 8 | glyph;
}
