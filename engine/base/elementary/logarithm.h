/* The logarithm, for log, log2, log10 and pow. The argument is written without error as
 * 2^exponent * (1 + rest) / inverse, where `inverse` and its logarithm come from a table, and the
 * rest is below 3 / 1024, so that log(1 + rest) is a short polynomial. */
#pragma once

#include "base/elementary/tables.h"

/* The logarithm is base + log(1 + rest). Near an argument of 1, the base is exactly 0. */
typedef struct log_parts {
    pair base;
    double rest;
} log_parts;

ALWAYS_INLINE bool is_positive_normal(double x) {
    return is_within(x, DBL_MIN, INFINITE);
}

/* For x * 2^shift, where x is positive and normal. */
ALWAYS_INLINE log_parts log_split(double x, int shift) {
    const int dropped = 52 - LOG_STEP_BITS;
    const uint64_t rounded = bits_of(x) + ((uint64_t)1 << (dropped - 1));
    const int exponent = (int)(rounded >> 52) - 1023;
    const log_row *row = &elementary_logs.rows[(rounded >> dropped) % LOG_STEPS];
    const uint64_t scale = (uint64_t)exponent << 52;
    const double point = double_of((rounded >> dropped << dropped) - scale);
    /* The distance has 43 bits and the inverse 9. The rest is a multiple of 2^-61 below 2^-8. */
    const double rest = (double_of(bits_of(x) - scale) - point) * row->inverse + row->excess;
    const double doublings = exponent + shift;
    const pair unit = elementary_logs.log_of_2;
    const pair base = {doublings * unit.high + row->log.high, doublings * unit.low + row->log.low};
    return (log_parts){base, rest};
}

/* For any positive, finite x. */
ALWAYS_INLINE log_parts log_split_any(double x) {
    return x < DBL_MIN ? log_split(x * 0x1p52, -52) : log_split(x, 0);
}

/* Good to about 2^-65, and to about 2^-57 of itself. */
ALWAYS_INLINE pair log_join(log_parts parts) {
    const double rest = parts.rest;
    const double curve = rest * rest * polynomial5(elementary_logs.series, rest);
    const pair sum = exact_sum(parts.base.high, rest);
    return (pair){sum.high, (sum.low + parts.base.low) + curve};
}

/* Good to about 2^-66 of itself, since the square's term is added without error too. */
ALWAYS_INLINE pair log_join_closely(log_parts parts) {
    const double rest = parts.rest, upper = upper_half(rest);
    const double cubic = rest * rest * rest * polynomial5(elementary_logs.close_series, rest);
    const pair first = exact_sum(parts.base.high, rest);
    const pair second = exact_sum(first.high, -0.5 * upper * upper);
    const double square_rest = -0.5 * (rest - upper) * (rest + upper);
    return (pair){second.high, ((first.low + second.low) + (parts.base.low + square_rest)) + cubic};
}
