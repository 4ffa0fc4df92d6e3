/* The logarithm, for log, log2, log10 and pow. The argument is written without error as
 * 2^exponent * (1 + rest) / inverse, where `inverse` and its logarithm come from a table, and the
 * rest is below 3 / 1024, so that log(1 + rest) is a short polynomial. */
#pragma once

#include "base/elementary/tables.h"

/* The logarithm is base + log(1 + rest). Near an argument of 1, the base is exactly 0. */
typedef struct log_parts {
    pair base;
    real rest;
} log_parts;

/* For x * 2^shift, where x is positive and normal. */
ALWAYS_INLINE log_parts log_split(real x, int shift) {
    const int dropped = 52 - LOG_STEP_BITS;
    const word rounded = bits_of(x) + ((uint64_t)1 << (dropped - 1));
    const word exponent = (rounded >> 52) - 1023, row = (rounded >> dropped) % LOG_STEPS;
    const log_row *rows = elementary_logs.rows;
    const word scale = exponent << 52;
    const real point = double_of((rounded >> dropped << dropped) - scale);
    /* The distance has 43 bits and the inverse 9. The rest is a multiple of 2^-61 below 2^-8. */
    const real rest = (double_of(bits_of(x) - scale) - point) * LOOK_UP(rows, row, inverse) +
                      LOOK_UP(rows, row, excess);
    const real doublings = small_integer(exponent + (uint64_t)shift);
    const table_pair unit = elementary_logs.log_of_2;
    const pair base = {doublings * unit.high + LOOK_UP(rows, row, log.high),
                       doublings * unit.low + LOOK_UP(rows, row, log.low)};
    return (log_parts){base, rest};
}

/* Good to about 2^-65, and to about 2^-57 of itself. */
ALWAYS_INLINE pair log_join(log_parts parts) {
    const real rest = parts.rest;
    const real curve = rest * rest * polynomial5(elementary_logs.series, rest);
    const pair sum = exact_sum(parts.base.high, rest);
    return (pair){sum.high, (sum.low + parts.base.low) + curve};
}

/* Good to about 2^-66 of itself, since the square's term is added without error too. */
ALWAYS_INLINE pair log_join_closely(log_parts parts) {
    const real rest = parts.rest, upper = upper_half(rest);
    const real cubic = rest * rest * rest * polynomial5(elementary_logs.close_series, rest);
    const pair first = exact_sum(parts.base.high, rest);
    const pair second = exact_sum(first.high, -0.5 * upper * upper);
    const real square_rest = -0.5 * (rest - upper) * (rest + upper);
    return (pair){second.high, ((first.low + second.low) + (parts.base.low + square_rest)) + cubic};
}

/* A natural logarithm times a factor, whose high part has at most 26 bits. */
ALWAYS_INLINE real log_to_base(pair logarithm, table_pair factor) {
    const real upper = upper_half(logarithm.high);
    const real lower = (logarithm.high - upper) + logarithm.low;
    return upper * factor.high + (upper * factor.low + lower * (factor.high + factor.low));
}

/* An exponent multiplies the logarithm's error. Below this size, log_join is close enough. */
#define SMALL_EXPONENT 256.0

/* A logarithm times an exponent. */
ALWAYS_INLINE pair log_of_power(pair logarithm, real y) {
    const pair x = shortened(logarithm);
    const real upper = upper_half(y);
    return (pair){x.high * upper, x.high * (y - upper) + x.low * y};
}

#ifndef IN_LANES
ALWAYS_INLINE bool is_positive_normal(double x) {
    return is_within(x, DBL_MIN, INFINITE);
}

/* For any positive, finite x. */
ALWAYS_INLINE log_parts log_split_any(double x) {
    return x < DBL_MIN ? log_split(x * 0x1p52, -52) : log_split(x, 0);
}
#endif
