/* sin, cos and tan. An angle is cut into a whole number of steps, whose sine and cosine are in a
 * table of one turn, and a rest of at most half a step. The formula for the sine of a sum joins
 * them. A cosine is the sine of a quarter turn more. */
#include "base/elementary.h"
#include "base/elementary/tables.h"

/* Below this size, sin and tan round to their argument, and cos to 1. */
#define TINY 0x1p-27
/* Below this size there are under 2^32 steps, whose product with 21 bits is exact. */
#define LARGE 0x1p27

enum {
    QUARTER_TURN = SINE_STEPS / 4
};

typedef unsigned __int128 uint128;

typedef struct angle {
    uint32_t steps; /* any whole turns are ignored */
    pair rest;      /* in radians */
} angle;

/* For |x| < LARGE. The rest is good to about |x| * 2^-94. */
ALWAYS_INLINE angle reduce_quickly(double x) {
    const double rounded = x * elementary_sines.steps_per_radian + ROUNDER;
    const double steps = rounded - ROUNDER, *step = elementary_sines.step;
    const double most = (x - steps * step[0]) - steps * step[1], last = steps * step[2];
    const double rest = most - last;
    return (angle){(uint32_t)bits_of(rounded), {rest, (most - rest) - last}};
}

/* Whether a sine is so near 0 that the error of reduce_quickly might show in it. */
ALWAYS_INLINE bool is_in_doubt(double sine, double x) {
    return __builtin_fabs(sine) < __builtin_fabs(x) * 0x1p-35;
}

/* The 64 digits of 1 / (2 pi) that follow the first `skipped` of its table. */
static uint64_t turn_digits(int skipped) {
    const uint64_t *words = &elementary_sines.turns_per_radian[skipped / 64];
    return (uint64_t)(((uint128)words[0] << 64 | words[1]) << skipped % 64 >> 64);
}

/* Payne and Hanek's method, for any finite x from TINY up in size. With x as an integer times
 * 2^exponent, the first `exponent` digits of 1 / (2 pi) only add whole turns. The next 192 give the
 * fraction of a turn to 128 bits, of which no double cancels more than about 64. */
static angle reduce_exactly(double x) {
    const uint64_t implied = (uint64_t)1 << 52, integer = bits_of(x) % implied + implied;
    const int skipped = 128 + (int)(bits_of(__builtin_fabs(x)) >> 52) - 1075;
    uint128 turn = ((uint128)(integer * turn_digits(skipped)) << 64) +
                   (uint128)integer * turn_digits(skipped + 64) +
                   ((uint128)integer * turn_digits(skipped + 128) >> 64);
    if (x < 0) turn = -turn;

    const uint128 fraction = turn << SINE_STEP_BITS; /* of a step */
    const bool rounds_up = fraction >> 127;
    const uint128 size = rounds_up ? -fraction : fraction;
    const int zeros = __builtin_clzll((uint64_t)(size >> 64) | 1);
    const uint64_t radians = (uint64_t)((size << zeros >> 64) * elementary_sines.pi >> 64);
    const double unit = power_of_two(-61 - SINE_STEP_BITS - zeros) * (rounds_up ? -1 : 1);
    const double high = (double)(int64_t)(radians >> 11) * 0x1p11, low = (int32_t)(radians % 2048);
    return (angle){(uint32_t)(turn >> (128 - SINE_STEP_BITS)) + rounds_up,
                   exact_sum(high * unit, low * unit)};
}

/* The sine of the angle plus some steps. */
ALWAYS_INLINE pair sine_of(angle angle, uint32_t more) {
    const sine_row *row = &elementary_sines.rows[(angle.steps + more) % SINE_STEPS];
    const double rest = angle.rest.high, square = rest * rest;
    const double odd = rest * square * polynomial3(elementary_sines.sin_series, square);
    const double even = square * polynomial3(elementary_sines.cos_series, square);
    const pair line = exact_sum(row->sine.high, row->slope * rest);
    const double straight = (row->sine.low + row->slope_rest * rest) + line.low;
    const double cosine = row->slope + row->slope_rest;
    return (pair){line.high, (straight + row->sine.high * even) + cosine * (angle.rest.low + odd)};
}

OUT_OF_LINE double unusual_sine(double x, uint32_t more) {
    if (__builtin_fabs(x) < TINY) return more ? 1 : x;
    if (!(__builtin_fabs(x) < INFINITE)) return QUIET_NAN;
    const pair sine = sine_of(reduce_exactly(x), more);
    return sine.high + sine.low;
}

ALWAYS_INLINE double shifted_sine(double x, uint32_t more) {
    if (RARELY(!is_within(__builtin_fabs(x), TINY, LARGE))) return unusual_sine(x, more);
    const pair sine = sine_of(reduce_quickly(x), more);
    if (RARELY(is_in_doubt(sine.high, x))) return unusual_sine(x, more);
    return sine.high + sine.low;
}

double elementary_sin(double x) {
    return shifted_sine(x, 0);
}

double elementary_cos(double x) {
    return shifted_sine(x, QUARTER_TURN);
}

ALWAYS_INLINE double ratio(pair sine, pair cosine) {
    const pair quotient = pair_divide(sine, cosine);
    return quotient.high + quotient.low;
}

OUT_OF_LINE double unusual_tangent(double x) {
    if (__builtin_fabs(x) < TINY) return x;
    if (!(__builtin_fabs(x) < INFINITE)) return QUIET_NAN;
    const angle angle = reduce_exactly(x);
    return ratio(sine_of(angle, 0), sine_of(angle, QUARTER_TURN));
}

double elementary_tan(double x) {
    if (RARELY(!is_within(__builtin_fabs(x), TINY, LARGE))) return unusual_tangent(x);
    const angle angle = reduce_quickly(x);
    const pair sine = sine_of(angle, 0), cosine = sine_of(angle, QUARTER_TURN);
    if (RARELY(is_in_doubt(sine.high * cosine.high, x))) return unusual_tangent(x);
    return ratio(sine, cosine);
}
