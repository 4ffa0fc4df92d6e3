/* pow, as exp(y * log(x)) with the product in two doubles. The error before the last rounding is
 * under a quarter of an ulp, so a power that a double can hold comes out exactly. */
#include "base/elementary.h"
#include "base/elementary/exponential.h"
#include "base/elementary/logarithm.h"

/* For a positive, finite x and a finite y. */
OUT_OF_LINE double extreme_power(double x, double y) {
    const pair product = log_of_power(log_join_closely(log_split_any(x)), y);
    if (__builtin_fabs(product.high) > 800) return product.high > 0 ? INFINITE : 0;
    return exp_join_extreme(exp_split_pair(product));
}

/* For a positive, normal x and a small y. */
ALWAYS_INLINE double ordinary_power(double x, double y) {
    const pair product = log_of_power(log_join(log_split(x, 0)), y);
    if (RARELY(__builtin_fabs(product.high) >= EXP_PLAIN_LIMIT)) return extreme_power(x, y);
    return exp_join(exp_split_pair(product));
}

ALWAYS_INLINE bool is_ordinary(double x, double y) {
    return is_positive_normal(x) && __builtin_fabs(y) < SMALL_EXPONENT;
}

/* For an x without a sign, and a y that is neither 0 nor a NaN. */
ALWAYS_INLINE double unsigned_power(double x, double y) {
    if (is_ordinary(x, y)) return ordinary_power(x, y);
    if (x == 1) return 1;
    if (x == 0 || x == INFINITE || __builtin_fabs(y) == INFINITE)
        return (x > 1) == (y > 0) ? INFINITE : 0;
    return extreme_power(x, y);
}

OUT_OF_LINE double unusual_power(double x, double y) {
    if (y == 0 || x == 1) return 1;
    if (x != x || y != y) return QUIET_NAN;
    /* Doubles from 2^53 up are even integers, and the infinities count as such. */
    const bool is_huge = __builtin_fabs(y) >= 0x1p53;
    const int64_t whole = is_huge ? 0 : (int64_t)y;
    if (!is_huge && (double)whole != y && x < 0 && x != -INFINITE) return QUIET_NAN;
    const bool is_odd = (double)whole == y && whole % 2 != 0;
    const double size = unsigned_power(__builtin_fabs(x), y);
    return is_odd ? __builtin_copysign(size, x) : size;
}

double elementary_pow(double x, double y) {
    if (RARELY(bits_of(y) == bits_of(2))) return x == x ? x * x : QUIET_NAN;
    if (RARELY(!is_ordinary(x, y))) return unusual_power(x, y);
    return ordinary_power(x, y);
}
