/* The sine, for sin, cos and tan. An angle is cut into a whole number of steps, whose sine and
 * cosine are in a table of one turn, and a rest of at most half a step. The formula for the sine of
 * a sum joins them. A cosine is the sine of a quarter turn more. */
#pragma once

#include "base/elementary/tables.h"

/* Below this size, sin and tan round to their argument, and cos to 1. */
#define TINY 0x1p-27
/* Below this size there are under 2^32 steps, whose product with 21 bits is exact. */
#define LARGE 0x1p27
/* The error of reduce_quickly might show in a sine that is below this share of its argument. */
#define DOUBTFUL_SINE 0x1p-35

enum {
    QUARTER_TURN = SINE_STEPS / 4
};

typedef struct angle {
    word steps; /* any whole turns are ignored */
    pair rest;  /* in radians */
} angle;

/* For |x| < LARGE. The rest is good to about |x| * 2^-94. */
ALWAYS_INLINE angle reduce_quickly(real x) {
    const real rounded = x * elementary_sines.steps_per_radian + ROUNDER;
    const real steps = rounded - ROUNDER;
    const double *step = elementary_sines.step;
    const real most = (x - steps * step[0]) - steps * step[1], last = steps * step[2];
    const real rest = most - last;
    return (angle){bits_of(rounded), {rest, (most - rest) - last}};
}

/* The sine of the angle plus some steps. */
ALWAYS_INLINE pair sine_of(angle angle, uint32_t more) {
    const sine_row *rows = elementary_sines.rows;
    const word row = (angle.steps + more) % SINE_STEPS;
    const pair sine = {LOOK_UP(rows, row, sine.high), LOOK_UP(rows, row, sine.low)};
    const real slope = LOOK_UP(rows, row, slope), slope_rest = LOOK_UP(rows, row, slope_rest);
    const real rest = angle.rest.high, square = rest * rest;
    const real odd = rest * square * polynomial3(elementary_sines.sin_series, square);
    const real even = square * polynomial3(elementary_sines.cos_series, square);
    const pair line = exact_sum(sine.high, slope * rest);
    const real straight = (sine.low + slope_rest * rest) + line.low;
    const real cosine = slope + slope_rest;
    return (pair){line.high, (straight + sine.high * even) + cosine * (angle.rest.low + odd)};
}

ALWAYS_INLINE real ratio(pair sine, pair cosine) {
    const pair quotient = pair_divide(sine, cosine);
    return quotient.high + quotient.low;
}
