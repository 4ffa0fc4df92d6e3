/* Prints engine/base/elementary/tables.c, whose members tables.h describes:
 *
 *     build/spec/engine/base/elementary/make_tables > engine/base/elementary/tables.c
 *
 * Every number is computed with MPFR to PRECISION bits and then rounded. A series is the polynomial
 * that meets its function at the Chebyshev nodes of its interval, which is close to the best one.
 * Numbers are printed from their bits, so the text is the same with any C library. */
#include "base/elementary/tables.h"

#include <inttypes.h>
#include <mpfr.h>
#include <stdio.h>

enum {
    PRECISION = 2048,
    MOST_TERMS = 13
};

#define NEAREST MPFR_RNDN
#define NUMBER(name) MPFR_DECL_INIT(name, PRECISION)
#define TERMS(table, member) (int)(sizeof(((table *)0)->member) / sizeof(double))

typedef int function(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);

static void print_double(double x, const char *after) {
    const uint64_t bits = bits_of(x);
    if (x == 0)
        printf("0%s", after);
    else
        printf("%s0x1.%013" PRIx64 "p%d%s", x < 0 ? "-" : "", bits << 12 >> 12,
               (int)(bits << 1 >> 53) - 1023, after);
}

/* Rounds x to a multiple of 2^place, and leaves the remainder in x. */
static double take_to_place(mpfr_t x, long place) {
    NUMBER(part);
    mpfr_mul_2si(part, x, -place, NEAREST);
    mpfr_rint(part, part, NEAREST);
    mpfr_mul_2si(part, part, place, NEAREST);
    mpfr_sub(x, x, part, NEAREST);
    return mpfr_get_d(part, NEAREST);
}

/* Rounds x to so many bits, and leaves the remainder in x. */
static double take_bits(mpfr_t x, int bits) {
    return mpfr_zero_p(x) ? 0 : take_to_place(x, mpfr_get_exp(x) - bits);
}

static void print_pair(double high, mpfr_t low, const char *after) {
    printf("{");
    print_double(high, ", ");
    print_double(take_bits(low, 53), "}");
    printf("%s", after);
}

static void print_member(const char *name, mpfr_t x) {
    printf("    .%s = ", name);
    print_double(take_bits(x, 53), ",\n");
}

static void print_pair_member(const char *name, double high, mpfr_t low) {
    printf("    .%s = ", name);
    print_pair(high, low, ",\n");
}

/* ---- Series ---- */

/* The function (f(x) - known[0] - known[1] x - known[2] x^2) / x^power, for |x| <= reach. */
typedef struct series {
    function *f;
    double known[3];
    unsigned power;
    double reach;
    bool in_square; /* the function is even, and the polynomial's variable is x^2 */
} series;

static void evaluate(mpfr_t value, const series *series, mpfr_t variable) {
    NUMBER(x);
    if (series->in_square)
        mpfr_sqrt(x, variable, NEAREST);
    else
        mpfr_set(x, variable, NEAREST);
    series->f(value, x, NEAREST);
    for (unsigned i = 0; i < series->power; i++) {
        mpfr_sub_d(value, value, series->known[i], NEAREST);
        mpfr_div(value, value, x, NEAREST);
    }
}

static void chebyshev_node(mpfr_t node, const series *series, int index, int count) {
    mpfr_set_si(node, 2 * index + 1, NEAREST);
    mpfr_cosu(node, node, 4 * count, NEAREST);
    /* The middle node would be 0, where the function is 0 / 0. */
    mpfr_add_d(node, node, 0x1p-200, NEAREST);
    if (series->in_square) {
        mpfr_add_si(node, node, 1, NEAREST);
        mpfr_mul_d(node, node, series->reach / 2, NEAREST);
    }
    mpfr_mul_d(node, node, series->reach, NEAREST);
}

static void print_series(const char *name, int count, series series) {
    mpfr_t nodes[MOST_TERMS], terms[MOST_TERMS];
    NUMBER(scratch);
    for (int i = 0; i < count; i++) {
        mpfr_inits2(PRECISION, nodes[i], terms[i], (mpfr_ptr)NULL);
        chebyshev_node(nodes[i], &series, i, count);
        evaluate(terms[i], &series, nodes[i]);
    }
    /* Newton's divided differences, and then his form multiplied out into powers. */
    for (int order = 1; order < count; order++)
        for (int i = count - 1; i >= order; i--) {
            mpfr_sub(scratch, nodes[i], nodes[i - order], NEAREST);
            mpfr_sub(terms[i], terms[i], terms[i - 1], NEAREST);
            mpfr_div(terms[i], terms[i], scratch, NEAREST);
        }
    for (int node = count - 2; node >= 0; node--)
        for (int i = node; i < count - 1; i++) {
            mpfr_mul(scratch, nodes[node], terms[i + 1], NEAREST);
            mpfr_sub(terms[i], terms[i], scratch, NEAREST);
        }
    printf("    .%s = {\n", name);
    for (int i = 0; i < count; i++) {
        printf("        ");
        print_double(take_bits(terms[i], 53), ",\n");
        mpfr_clears(nodes[i], terms[i], (mpfr_ptr)NULL);
    }
    printf("    },\n");
}

/* ---- Tables ---- */

static void print_exps(void) {
    NUMBER(x);
    printf("const exp_table elementary_exps = {\n");
    mpfr_const_log2(x, NEAREST);
    mpfr_si_div(x, EXP_STEPS, x, NEAREST);
    print_member("steps_per_unit", x);
    mpfr_const_log2(x, NEAREST);
    mpfr_div_si(x, x, EXP_STEPS, NEAREST);
    print_pair_member("step", take_bits(x, 35), x);
    /* Half a step, and the low part of an argument. */
    const double reach = 0.3466 / EXP_STEPS + 0x1p-14;
    print_series("series", TERMS(exp_table, series), (series){mpfr_exp, {1, 1}, 2, reach, false});
    print_series("sinh_series", TERMS(exp_table, sinh_series),
                 (series){mpfr_sinh, {0, 1}, 3, 0.5, true});
    print_series("tanh_series", TERMS(exp_table, tanh_series),
                 (series){mpfr_tanh, {0, 1}, 3, 0.25, true});
    printf("    .rows = {\n");
    for (int i = 0; i < EXP_STEPS; i++) {
        mpfr_set_si_2exp(x, i, -EXP_STEP_BITS, NEAREST);
        mpfr_exp2(x, x, NEAREST);
        const double power = take_bits(x, 53);
        mpfr_div_d(x, x, power, NEAREST);
        printf("        ");
        print_pair(power, x, ",\n");
    }
    printf("    },\n};\n\n");
}

static void print_logs(void) {
    NUMBER(x);
    printf("const log_table elementary_logs = {\n    .rows = {\n");
    for (int i = 0; i < LOG_STEPS; i++) {
        const double point = 1 + (double)i / LOG_STEPS;
        mpfr_set_d(x, point, NEAREST);
        mpfr_si_div(x, 1, x, NEAREST);
        /* Just under a power of two, the logarithm must cancel the exponent's exactly. */
        const double inverse = i == LOG_STEPS - 1 ? 0.5 : take_to_place(x, -9);
        printf("        {%d / 512.0, ", (int)(inverse * 512));
        printf("%d / 131072.0, ", (int)((point * inverse - 1) * 131072));
        mpfr_set_d(x, inverse, NEAREST);
        mpfr_log(x, x, NEAREST);
        mpfr_neg(x, x, NEAREST);
        print_pair(take_to_place(x, -42), x, "},\n");
    }
    printf("    },\n");
    mpfr_const_log2(x, NEAREST);
    print_pair_member("log_of_2", take_to_place(x, -42), x);
    for (unsigned base = 2; base <= 10; base += 8) {
        mpfr_log_ui(x, base, NEAREST);
        mpfr_si_div(x, 1, x, NEAREST);
        print_pair_member(base == 2 ? "log2_of_e" : "log10_of_e", take_bits(x, 26), x);
    }
    print_series("series", TERMS(log_table, series),
                 (series){mpfr_log1p, {0, 1}, 2, 3.0 / 1024, false});
    print_series("close_series", TERMS(log_table, close_series),
                 (series){mpfr_log1p, {0, 1, -0.5}, 3, 3.0 / 1024, false});
    printf("};\n\n");
}

/* Prints the next 64 binary digits of a fraction, and leaves the later ones in x. */
static void print_word(mpfr_t x) {
    printf("0x");
    for (int half = 0; half < 2; half++) {
        mpfr_mul_2si(x, x, 32, NEAREST);
        printf("%08lx", mpfr_get_ui(x, MPFR_RNDZ));
        mpfr_frac(x, x, NEAREST);
    }
    printf("U,\n");
}

static void print_sine_rows(void) {
    NUMBER(steps);
    NUMBER(x);
    printf("    .rows = {\n");
    for (int i = 0; i < SINE_STEPS; i++) {
        mpfr_set_si(steps, i, NEAREST);
        mpfr_sinu(x, steps, SINE_STEPS, NEAREST);
        printf("        {");
        print_pair(take_bits(x, 53), x, ", ");
        mpfr_cosu(x, steps, SINE_STEPS, NEAREST);
        printf("%d, ", (int)take_to_place(x, 0));
        print_double(take_bits(x, 53), "},\n");
    }
    printf("    },\n");
}

static void print_sines(void) {
    NUMBER(pi);
    NUMBER(x);
    mpfr_const_pi(pi, NEAREST);
    printf("const sine_table elementary_sines = {\n");
    print_sine_rows();
    mpfr_si_div(x, SINE_STEPS / 2, pi, NEAREST);
    print_member("steps_per_radian", x);
    mpfr_div_si(x, pi, SINE_STEPS / 2, NEAREST);
    printf("    .step = {");
    print_double(take_bits(x, 21), ", ");
    print_double(take_bits(x, 21), ", ");
    print_double(take_bits(x, 53), "},\n");
    const double reach = 3.1416 / SINE_STEPS;
    print_series("sin_series", TERMS(sine_table, sin_series),
                 (series){mpfr_sin, {0, 1}, 3, reach, true});
    print_series("cos_series", TERMS(sine_table, cos_series),
                 (series){mpfr_cos, {1}, 2, reach, true});
    printf("    .pi = ");
    mpfr_div_si(x, pi, 4, NEAREST);
    print_word(x);
    printf("    .turns_per_radian = {\n");
    mpfr_d_div(x, 0x1p-129, pi, NEAREST);
    for (int i = 0; i < TURN_WORDS; i++) {
        printf("        ");
        print_word(x);
    }
    printf("    },\n};\n\n");
}

static void print_angle(mpfr_t x) {
    printf("        ");
    print_pair(take_to_place(x, -50), x, ",\n");
}

static void print_arcs(void) {
    NUMBER(x);
    printf("const arc_table elementary_arcs = {\n    .quarter_turns = {\n");
    for (int i = 0; i < 3; i++) {
        mpfr_const_pi(x, NEAREST);
        mpfr_mul_d(x, x, i / 2.0, NEAREST);
        print_angle(x);
    }
    printf("    },\n");
    print_series("atan_series", TERMS(arc_table, atan_series),
                 (series){mpfr_atan, {0, 1}, 3, 0.5 / ATAN_STEPS, true});
    print_series("asin_series", TERMS(arc_table, asin_series),
                 (series){mpfr_asin, {0, 1}, 3, 0.5, true});
    printf("    .atan = {\n");
    for (int i = 0; i <= ATAN_STEPS; i++) {
        mpfr_set_d(x, (double)i / ATAN_STEPS, NEAREST);
        mpfr_atan(x, x, NEAREST);
        print_angle(x);
    }
    printf("    },\n};\n");
}

int main(void) {
    printf(
        "/* Written by spec/engine/base/elementary/make_tables.c, which says how. Do not edit. */\n"
        "#include \"base/elementary/tables.h\"\n\n/* clang-format off */\n");
    print_exps();
    print_logs();
    print_sines();
    print_arcs();
    mpfr_free_cache();
    return fflush(stdout) != 0;
}
