/* exp, and the hyperbolic functions. */
#include "base/elementary/exponential.h"

#include "base/elementary.h"

/* Past this, exp(-x) is too small to change a sum with exp(x). */
#define ONE_SIDED 24.0

/* exp(x) * 2^shift, for any x. */
OUT_OF_LINE double shifted_exp(double x, int shift) {
    if (x != x) return QUIET_NAN;
    if (__builtin_fabs(x) > 800) return x > 0 ? INFINITE : 0;
    exp_parts parts = exp_split(x);
    parts.steps += (word)shift * EXP_STEPS;
    return exp_join_extreme(parts);
}

double elementary_exp(double x) {
    if (RARELY(!(__builtin_fabs(x) < EXP_PLAIN_LIMIT))) return shifted_exp(x, 0);
    return exp_join(exp_split(x));
}

/* (exp(size) + sign * exp(-size)) / 2 */
ALWAYS_INLINE double mean_of_exps(double size, double sign) {
    const pair rising = exp_pair(exp_split(size)), falling = exp_pair(exp_split(-size));
    const pair sum = exact_sum(rising.high, sign * falling.high);
    return 0.5 * (sum.high + (sum.low + (rising.low + sign * falling.low)));
}

double elementary_cosh(double x) {
    const double size = __builtin_fabs(x);
    return size < ONE_SIDED ? mean_of_exps(size, 1) : shifted_exp(size, -1);
}

double elementary_sinh(double x) {
    if (RARELY(x != x)) return QUIET_NAN;
    const double size = __builtin_fabs(x), square = x * x;
    if (size < 0x1p-27) return x;
    if (size < 0.5) return x + x * square * polynomial7(elementary_exps.sinh_series, square);
    return __builtin_copysign(size < ONE_SIDED ? mean_of_exps(size, -1) : shifted_exp(size, -1), x);
}

double elementary_tanh(double x) {
    const double size = __builtin_fabs(x), square = x * x;
    if (!(size < ONE_SIDED)) return x == x ? __builtin_copysign(1, x) : QUIET_NAN;
    if (size < 0x1p-27) return x;
    if (size < 0.25) return x + x * square * polynomial7(elementary_exps.tanh_series, square);
    /* 1 - 2 / (exp(2 size) + 1) */
    const pair grown = exp_pair(exp_split(2 * size)), sum = exact_sum(grown.high, 1);
    const pair lack = pair_divide((pair){2, 0}, (pair){sum.high, sum.low + grown.low});
    const pair result = exact_sum(1, -lack.high);
    return __builtin_copysign(result.high + (result.low - lack.low), x);
}
