/* Elementary functions that give the same bits on every processor and with every C library. They
 * use only integers and IEEE 754's +, -, *, / and square root, rounded to nearest and never fused.
 *
 * Each result is within 1 ulp, and is exact whenever the true result is a double. Zeros and
 * infinities follow Annex F of C. Any NaN argument acts as a quiet one, and the only NaN returned
 * is 0x7ff8000000000000. None of the functions sets errno.
 *
 * Worlds' hashes depend on these bits, which spec/engine/base/elementary/bits_test.c pins. */
#pragma once

/* For an initialiser: UNARY or BINARY of the name of each function. */
#define ELEMENTARY_FUNCTIONS(UNARY, BINARY)                                                        \
    UNARY(sin), UNARY(cos), UNARY(tan), UNARY(asin), UNARY(acos), UNARY(atan), BINARY(atan2),      \
        UNARY(sinh), UNARY(cosh), UNARY(tanh), UNARY(exp), UNARY(log), UNARY(log2), UNARY(log10),  \
        BINARY(pow)

double elementary_sin(double x);
double elementary_cos(double x);
double elementary_tan(double x);
double elementary_asin(double x);
double elementary_acos(double x);
double elementary_atan(double x);
double elementary_atan2(double y, double x);
double elementary_sinh(double x);
double elementary_cosh(double x);
double elementary_tanh(double x);
double elementary_exp(double x);
double elementary_log(double x);
double elementary_log2(double x);
double elementary_log10(double x);

/* With a `y` of 2 it is x * x. */
double elementary_pow(double x, double y);

/* The functions that have a form for four arguments at a time, as ELEMENTARY_FUNCTIONS. */
#define ELEMENTARY_LANE_FUNCTIONS(UNARY, BINARY)                                                   \
    UNARY(sin), UNARY(cos), UNARY(tan), BINARY(atan2), UNARY(exp), UNARY(log), UNARY(log2),        \
        UNARY(log10), BINARY(pow)

/* Each replaces its four first arguments with the results, which are those of the functions above.
 * On x86-64 they need AVX2. */
void elementary_sin_lanes(double *x);
void elementary_cos_lanes(double *x);
void elementary_tan_lanes(double *x);
void elementary_atan2_lanes(double *y, const double *x);
void elementary_exp_lanes(double *x);
void elementary_log_lanes(double *x);
void elementary_log2_lanes(double *x);
void elementary_log10_lanes(double *x);
void elementary_pow_lanes(double *x, const double *y);
