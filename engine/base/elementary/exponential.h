/* The exponential, for exp, pow and the hyperbolic functions. The argument is cut into a whole
 * number of steps of log(2) / EXP_STEPS, whose exponential is in a table but for a power of two,
 * and a rest of at most half a step, whose exponential is a short polynomial. */
#pragma once

#include "base/elementary/tables.h"

/* Below this size of argument, no part of the work overflows or loses bits to underflow. */
#define EXP_PLAIN_LIMIT 680.0

/* The number 2^exponent * power * (1 + growth), where power is from 1 to 2 and growth is small. */
typedef struct exp_parts {
    word steps; /* in its low 32 bits; above the lowest EXP_STEP_BITS of them is the exponent */
    real power, growth;
} exp_parts;

ALWAYS_INLINE exp_parts exp_of_steps(real rounded, real rest) {
    const word steps = bits_of(rounded), row = steps % EXP_STEPS;
    const real curve = rest * rest * polynomial4(elementary_exps.series, rest);
    return (exp_parts){steps, LOOK_UP(elementary_exps.rows, row, power),
                       (LOOK_UP(elementary_exps.rows, row, error) + rest) + curve};
}

/* For |x| < 1000. */
ALWAYS_INLINE exp_parts exp_split(real x) {
    const real rounded = x * elementary_exps.steps_per_unit + ROUNDER, steps = rounded - ROUNDER;
    const table_pair step = elementary_exps.step;
    return exp_of_steps(rounded, (x - steps * step.high) - steps * step.low);
}

/* The same, for an argument whose low part is below 2^-14. */
ALWAYS_INLINE exp_parts exp_split_pair(pair x) {
    const real rounded = x.high * elementary_exps.steps_per_unit + ROUNDER;
    const real steps = rounded - ROUNDER;
    const table_pair step = elementary_exps.step;
    return exp_of_steps(rounded, (x.high - steps * step.high) + (x.low - steps * step.low));
}

/* For an argument within EXP_PLAIN_LIMIT. */
ALWAYS_INLINE pair exp_pair(exp_parts parts) {
    const real scaled = double_of(bits_of(parts.power) + (parts.steps >> EXP_STEP_BITS << 52));
    return (pair){scaled, scaled * parts.growth};
}

ALWAYS_INLINE real exp_join(exp_parts parts) {
    const pair result = exp_pair(parts);
    return result.high + result.low;
}

#ifndef IN_LANES
/* For any argument. Only the last product can overflow or underflow. A subnormal result is rounded
 * twice, which adds at most a quarter of an ulp. */
ALWAYS_INLINE real exp_join_extreme(exp_parts parts) {
    const int exponent = (int32_t)parts.steps >> EXP_STEP_BITS, half = exponent / 2;
    const real unscaled = parts.power + parts.power * parts.growth;
    return unscaled * power_of_two(half) * power_of_two(exponent - half);
}
#endif
