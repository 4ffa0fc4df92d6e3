/* The elementary functions for four arguments at a time. Each takes the usual path of its scalar
 * form in vectors, and calls that form for all four if any of them needs another path. */
#ifdef __x86_64__
#define IN_LANES __attribute__((target("avx2")))
#else
#define IN_LANES
#endif

#include "base/elementary.h"
#include "base/elementary/arc.h"
#include "base/elementary/exponential.h"
#include "base/elementary/logarithm.h"
#include "base/elementary/sine.h"

enum {
    LANES = sizeof(real) / sizeof(double)
};

ALWAYS_INLINE real load(const double *from) {
    real x;
    memcpy(&x, from, sizeof x);
    return x;
}

ALWAYS_INLINE void store(double *to, real x) {
    memcpy(to, &x, sizeof x);
}

/* A mask has all the bits of a lane set, or none. */
ALWAYS_INLINE bool all(word mask) {
#ifdef __x86_64__
    return __builtin_ia32_movmskpd256((real)mask) == (1 << LANES) - 1;
#else
    return mask[0] & mask[1] & mask[2] & mask[3];
#endif
}

ALWAYS_INLINE real choose(word mask, real yes, real no) {
    return double_of((bits_of(yes) & mask) | (bits_of(no) & ~mask));
}

ALWAYS_INLINE real size_of(real x) {
    return double_of(bits_of(x) & ~SIGN_BIT);
}

ALWAYS_INLINE word within(real x, double low, double high) {
    return (word)(x >= low) & (word)(x < high);
}

OUT_OF_LINE void call_unary(double (*function)(double), double *x) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = function(x[lane]);
}

OUT_OF_LINE void call_binary(double (*function)(double, double), double *x, const double *y) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = function(x[lane], y[lane]);
}

/* A table's row is chosen by a remainder, and so is safe to read for any argument. Most functions
 * therefore ask only afterwards whether the result can be used. */
ALWAYS_INLINE void finish(double *x, word is_usual, real result, double (*scalar)(double)) {
    if (RARELY(!all(is_usual)))
        call_unary(scalar, x);
    else
        store(x, result);
}

ALWAYS_INLINE word is_sure(real sine, real x) {
    return (word)(size_of(sine) >= size_of(x) * DOUBTFUL_SINE);
}

/* The scalar forms treat tiny arguments apart. Zero is too common to be left to them. */
ALWAYS_INLINE void shifted_sine(double *lanes, uint32_t more, double (*scalar)(double)) {
    const real x = load(lanes);
    const word is_tiny = (word)(size_of(x) < TINY);
    const pair sine = sine_of(reduce_quickly(x), more);
    finish(lanes, is_tiny | ((word)(size_of(x) < LARGE) & is_sure(sine.high, x)),
           choose(is_tiny, more ? (real){0} + 1 : x, sine.high + sine.low), scalar);
}

IN_LANES void elementary_sin_lanes(double *x) {
    shifted_sine(x, 0, elementary_sin);
}

IN_LANES void elementary_cos_lanes(double *x) {
    shifted_sine(x, QUARTER_TURN, elementary_cos);
}

IN_LANES void elementary_tan_lanes(double *lanes) {
    const real x = load(lanes);
    const angle angle = reduce_quickly(x);
    const pair sine = sine_of(angle, 0), cosine = sine_of(angle, QUARTER_TURN);
    finish(lanes, within(size_of(x), TINY, LARGE) & is_sure(sine.high * cosine.high, x),
           ratio(sine, cosine), elementary_tan);
}

IN_LANES void elementary_exp_lanes(double *lanes) {
    const real x = load(lanes);
    finish(lanes, (word)(size_of(x) < EXP_PLAIN_LIMIT), exp_join(exp_split(x)), elementary_exp);
}

IN_LANES void elementary_log_lanes(double *lanes) {
    const real x = load(lanes);
    const pair result = log_join(log_split(x, 0));
    finish(lanes, within(x, DBL_MIN, INFINITE), result.high + result.low, elementary_log);
}

ALWAYS_INLINE void scaled_log(double *lanes, table_pair factor, double (*scalar)(double)) {
    const real x = load(lanes);
    finish(lanes, within(x, DBL_MIN, INFINITE), log_to_base(log_join(log_split(x, 0)), factor),
           scalar);
}

IN_LANES void elementary_log2_lanes(double *x) {
    scaled_log(x, elementary_logs.log2_of_e, elementary_log2);
}

IN_LANES void elementary_log10_lanes(double *x) {
    scaled_log(x, elementary_logs.log10_of_e, elementary_log10);
}

IN_LANES void elementary_pow_lanes(double *bases, const double *exponents) {
    const real x = load(bases), y = load(exponents);
    const pair product = log_of_power(log_join(log_split(x, 0)), y);
    const word is_ordinary = within(x, DBL_MIN, INFINITE) & (word)(size_of(y) < SMALL_EXPONENT);
    if (RARELY(
            !all(is_ordinary & (word)(y != 2) & (word)(size_of(product.high) < EXP_PLAIN_LIMIT))))
        call_binary(elementary_pow, bases, exponents);
    else
        store(bases, exp_join(exp_split_pair(product)));
}

IN_LANES void elementary_atan2_lanes(double *ys, const double *xs) {
    const real y = load(ys), x = load(xs), up = size_of(y), across = size_of(x);
    if (RARELY(!all(within(across, 1 / WIDE, WIDE) & within(up, 1 / WIDE, WIDE)))) {
        call_binary(elementary_atan2, ys, xs);
        return;
    }
    const word is_steep = (word)(up > across), is_left = (word)(x < 0);
    const octant octant = {(is_steep & 1) | (~is_steep & is_left & 2),
                           choose(is_steep ^ is_left, (real){0} - 1, (real){0} + 1)};
    const real angle =
        angle_of_sides(octant, choose(is_steep, across, up), choose(is_steep, up, across));
    store(ys, double_of(bits_of(size_of(angle)) | (bits_of(y) & SIGN_BIT)));
}
