/* The constants of the elementary functions. spec/engine/base/elementary/make_tables.c computes
 * them with MPFR and writes tables.c. Each `series` holds a polynomial's coefficients, lowest
 * first. */
#pragma once

#include "base/elementary/arithmetic.h"

enum {
    EXP_STEP_BITS = 7,
    EXP_STEPS = 1 << EXP_STEP_BITS, /* in a doubling */
    LOG_STEP_BITS = 8,
    LOG_STEPS = 1 << LOG_STEP_BITS, /* from 1 to 2 */
    SINE_STEP_BITS = 7,
    SINE_STEPS = 1 << SINE_STEP_BITS, /* in a turn */
    ATAN_STEPS = 64,                  /* from 0 to 1 */
    TURN_WORDS = 21
};

/* The number high + low. */
typedef struct table_pair {
    double high, low;
} table_pair;

typedef struct exp_table {
    double steps_per_unit; /* EXP_STEPS / log(2) */
    table_pair step;       /* its reciprocal, with a high part of 35 bits */
    double series[4];      /* (exp(r) - 1 - r) / r^2 */
    double sinh_series[7]; /* (sinh(x) - x) / x^3 in x^2, for x up to 1/2 */
    double tanh_series[7]; /* (tanh(x) - x) / x^3 in x^2, for x up to 1/4 */
    /* 2^(i / EXP_STEPS) is power * (1 + error). */
    struct {
        double power, error;
    } rows[EXP_STEPS];
} exp_table;

/* For the point c = 1 + i / LOG_STEPS. */
typedef struct log_row {
    double inverse; /* 1 / c, rounded to a multiple of 2^-9 */
    double excess;  /* c * inverse - 1, which is exact */
    table_pair log; /* -log(inverse); the high part is a multiple of 2^-42 */
} log_row;

typedef struct log_table {
    log_row rows[LOG_STEPS];
    table_pair log_of_2;              /* the high part is a multiple of 2^-42 */
    table_pair log2_of_e, log10_of_e; /* with high parts of 26 bits */
    double series[5];                 /* (log(1 + r) - r) / r^2 */
    double close_series[5];           /* (log(1 + r) - r + r^2 / 2) / r^3 */
} log_table;

/* For the angle of i steps. Its cosine is slope + slope_rest. */
typedef struct sine_row {
    table_pair sine;
    double slope; /* -1, 0 or 1, so that a product with it is exact */
    double slope_rest;
} sine_row;

typedef struct sine_table {
    sine_row rows[SINE_STEPS];
    double steps_per_radian;
    double step[3];       /* the radians in a step, as a sum; the first two have 21 bits each */
    double sin_series[3]; /* (sin(r) - r) / r^3 in r^2 */
    double cos_series[3]; /* (cos(r) - 1) / r^2 in r^2 */
    uint64_t pi;          /* times 2^62 */
    /* The binary digits of 1 / (2 pi), after two words of zeros that stand before the point. */
    uint64_t turns_per_radian[TURN_WORDS];
} sine_table;

/* The high part of each angle is a multiple of 2^-50, so that their sums are exact. */
typedef struct arc_table {
    table_pair quarter_turns[3];     /* 0, pi / 2 and pi */
    double atan_series[3];           /* (atan(t) - t) / t^3 in t^2 */
    double asin_series[13];          /* (asin(x) - x) / x^3 in x^2, for x up to 1/2 */
    table_pair atan[ATAN_STEPS + 1]; /* atan(i / ATAN_STEPS) */
} arc_table;

/* Hidden, so that code reaches them without the global offset table. */
#pragma GCC visibility push(hidden)
extern const exp_table elementary_exps;
extern const log_table elementary_logs;
extern const sine_table elementary_sines;
extern const arc_table elementary_arcs;
#pragma GCC visibility pop
