/* What the elementary functions are built from: the bits of a double, sums of two doubles for extra
 * precision, and polynomials. The order of every operation is part of the result.
 *
 * The code in this folder's headers works on a `real`. That is one double, or in lanes.c a vector
 * of four, so the two kinds of function share every operation and give the same bits. */
#pragma once

#include <float.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* 16 means that only _Float16 differs from 0, as GCC has it on processors with that type. */
#if (FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16) || defined __FAST_MATH__
#error "the elementary functions need each operation rounded to a double, as it is written"
#endif

#ifdef IN_LANES
typedef double real __attribute__((vector_size(32)));
typedef uint64_t word __attribute__((vector_size(32))); /* the bits of a real */
#define LOOK_UP(rows, at, member)                                                                  \
    ((real){(rows)[(at)[0]].member, (rows)[(at)[1]].member, (rows)[(at)[2]].member,                \
            (rows)[(at)[3]].member})
#define ALWAYS_INLINE static inline __attribute__((always_inline)) IN_LANES
#else
typedef double real;
typedef uint64_t word;
#define LOOK_UP(rows, at, member) ((rows)[at].member)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#endif

/* For rare arguments, so that the usual path needs no stack frame. */
#define OUT_OF_LINE static __attribute__((noinline))
#define RARELY(condition) __builtin_expect(condition, 0)

#define INFINITE __builtin_inf()
#define QUIET_NAN double_of(0x7ff8000000000000U)
#define SIGN_BIT 0x8000000000000000U

/* A sum with this is rounded to an integer, whose two's complement is in the sum's low bits. */
#define ROUNDER 0x1.8p52

ALWAYS_INLINE word bits_of(real x) {
    word bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

ALWAYS_INLINE real double_of(word bits) {
    real x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The leading 26 bits of x. Its product with another such number, or with the rest of one, is
 * exact. */
ALWAYS_INLINE real upper_half(real x) {
    return double_of(bits_of(x) & 0xfffffffff8000000U);
}

/* The number high + low, where low is much the smaller. */
typedef struct pair {
    real high, low;
} pair;

/* a + b without error, if a is 0, or at least as large as b, or a multiple of b's last place. */
ALWAYS_INLINE pair exact_sum(real a, real b) {
    const real sum = a + b;
    return (pair){sum, (a - sum) + b};
}

/* The same number, with a high part of 26 bits. */
ALWAYS_INLINE pair shortened(pair x) {
    const real high = upper_half(x.high + x.low);
    return (pair){high, (x.high - high) + x.low};
}

/* a / b, with a high part of 26 bits. */
ALWAYS_INLINE pair pair_divide(pair a, pair b) {
    const real reciprocal = 1 / (b.high + b.low);
    const real high = upper_half((a.high + a.low) * reciprocal);
    const pair divisor = shortened(b);
    const real remainder = (a.high - high * divisor.high) + (a.low - high * divisor.low);
    return (pair){high, remainder * reciprocal};
}

/* c[0] + c[1] x + c[2] x^2 and so on, with as many terms as the name says. The terms are grouped so
 * that their products can be computed side by side. */
ALWAYS_INLINE real polynomial3(const double *c, real x) {
    return (c[0] + c[1] * x) + c[2] * (x * x);
}

ALWAYS_INLINE real polynomial4(const double *c, real x) {
    return (c[0] + c[1] * x) + (c[2] + c[3] * x) * (x * x);
}

ALWAYS_INLINE real polynomial5(const double *c, real x) {
    return (c[0] + c[1] * x) + polynomial3(c + 2, x) * (x * x);
}

ALWAYS_INLINE real polynomial7(const double *c, real x) {
    return polynomial4(c, x) + polynomial3(c + 4, x) * ((x * x) * (x * x));
}

ALWAYS_INLINE real polynomial13(const double *c, real x) {
    const real fourth = (x * x) * (x * x);
    const real rest = polynomial4(c + 5, x) + polynomial4(c + 9, x) * fourth;
    return c[0] + (polynomial4(c + 1, x) + rest * fourth) * x;
}

#ifdef IN_LANES
/* For the two's complement of an integer below 2^51 in size. */
ALWAYS_INLINE real small_integer(word n) {
    return double_of(n + bits_of((real){0} + ROUNDER)) - ROUNDER;
}
#else
ALWAYS_INLINE real small_integer(word n) {
    return (double)(int64_t)n;
}

/* Whether low <= x < high, for positive bounds, in one comparison. False for a NaN. */
ALWAYS_INLINE bool is_within(double x, double low, double high) {
    return bits_of(x) - bits_of(low) < bits_of(high) - bits_of(low);
}

/* For exponents from -1022 to 1023. */
ALWAYS_INLINE double power_of_two(int exponent) {
    return double_of((uint64_t)(exponent + 1023) << 52);
}
#endif
