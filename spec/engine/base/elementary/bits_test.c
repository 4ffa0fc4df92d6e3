/* The results of the elementary functions that are fixed to the bit. This needs no MPFR, so it can
 * run on any platform that Neap is built for. */
#include "base/elementary.h"
#include "base/elementary/arithmetic.h"
#include "cases.h"
#include "os/machine.h"

#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define PI 0x1.921fb54442d18p1
#define INF INFINITE

/* SAME(0.5, pow(2, -1)) compares the bits of 0.5 with those of elementary_pow(2, -1). */
#define SAME(expected, call) assert_int_equal(bits_of(expected), bits_of(elementary_##call))

/* Changing one of these changes the hash of every world that calls the function. */
static const uint64_t digests[SUBJECTS] = {
    0x19c2061e354b36abU, /* sin */
    0x9dc01bfb7ddae6a8U, /* cos */
    0x6f94b0083f7ff7b2U, /* tan */
    0x9318dc7e53bff6eeU, /* asin */
    0xde8e76547c0c5b5bU, /* acos */
    0x1177f983b3f49349U, /* atan */
    0x4a4aa6971943b1a4U, /* atan2 */
    0x109a71e064fa8e54U, /* sinh */
    0x1bf472d006e59419U, /* cosh */
    0xf4186486fd5bc355U, /* tanh */
    0x82aa8e630073be4aU, /* exp */
    0xda4f161c60b6949bU, /* log */
    0x041816d89486541eU, /* log2 */
    0xb78cc5cf3b39c553U, /* log10 */
    0xc658dd843ce5c27dU, /* pow */
};

static void results_are_the_same_on_every_platform(void **state) {
    (void)state;
    int differing = 0;
    for (int i = 0; i < SUBJECTS; i++) {
        const uint64_t digest = subject_digest(&subjects[i]);
        if (digest == digests[i]) continue;
        print_error("the digest of %s is 0x%016" PRIx64 "\n", subjects[i].name, digest);
        differing++;
    }
    assert_int_equal(differing, 0);
}

typedef struct lane_form {
    const char *name;
    void (*unary)(double *);
    void (*binary)(double *, const double *);
} lane_form;

/* Whether the form agrees with the scalar one, for these cases of its subject. */
static bool lanes_agree(const lane_form *form, const subject *subject, const uint64_t numbers[4]) {
    double x[4], y[4], expected[4];
    for (int lane = 0; lane < 4; lane++) {
        const arguments given = subject_case(subject, numbers[lane]);
        x[lane] = given.first;
        y[lane] = given.second;
        expected[lane] = subject_call(subject, given);
    }
    if (form->unary)
        form->unary(x);
    else
        form->binary(x, y);
    for (int lane = 0; lane < 4; lane++)
        if (bits_of(x[lane]) != bits_of(expected[lane])) return false;
    return true;
}

#define UNARY_FORM(name)                                                                           \
    { #name, elementary_##name##_lanes, NULL }
#define BINARY_FORM(name)                                                                          \
    { #name, NULL, elementary_##name##_lanes }

static void four_at_a_time_give_the_same_bits(void **state) {
    (void)state;
    static const lane_form forms[] = {ELEMENTARY_LANE_FUNCTIONS(UNARY_FORM, BINARY_FORM)};
    if (!cpu_has_avx2()) skip();
    for (const lane_form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        const subject *subject = subjects;
        while (strcmp(subject->name, form->name) != 0) subject++;
        /* One unusual argument sends all four to the scalar form, so each is also tried alone. */
        for (uint64_t i = 0; i < subject_edge_cases(subject) + 100000; i++)
            if (!lanes_agree(form, subject, (uint64_t[]){i, i, i, i}) ||
                !lanes_agree(form, subject, (uint64_t[]){i, i + 1, i + 2, i + 3}))
                fail_msg("%s differs at case %" PRIu64, form->name, i);
    }
}

static void there_is_one_nan_and_errno_is_left_alone(void **state) {
    (void)state;
    for (const subject *subject = subjects; subject < subjects + SUBJECTS; subject++)
        for (uint64_t i = 0; i < subject_edge_cases(subject) + 20000; i++) {
            errno = 0;
            const double result = subject_call(subject, subject_case(subject, i));
            assert_int_equal(errno, 0);
            if (result != result) assert_int_equal(bits_of(result), 0x7ff8000000000000U);
        }
}

static void any_nan_acts_as_a_quiet_one(void **state) {
    (void)state;
    const uint64_t nans[] = {0x7ff0000000000001U, 0xfff4000000000000U, 0xfff8000000000000U,
                             UINT64_MAX};
    for (size_t i = 0; i < sizeof nans / sizeof *nans; i++) {
        const double nan = double_of(nans[i]);
        for (const subject *subject = subjects; subject < subjects + SUBJECTS; subject++)
            assert_int_equal(bits_of(QUIET_NAN),
                             bits_of(subject_call(subject, (arguments){nan, 2})));
        SAME(1, pow(nan, 0));
        SAME(1, pow(nan, -0.0));
        SAME(1, pow(1, nan));
        SAME(QUIET_NAN, pow(-1, nan));
        SAME(QUIET_NAN, pow(nan, 1));
        SAME(QUIET_NAN, atan2(0, nan));
    }
}

static void zeros_and_infinities_follow_annex_f(void **state) {
    (void)state;
    for (int sign = -1; sign <= 1; sign += 2) {
        const double zero = sign * 0.0, infinity = sign * INF;
        SAME(zero, sin(zero));
        SAME(zero, tan(zero));
        SAME(zero, asin(zero));
        SAME(zero, atan(zero));
        SAME(zero, sinh(zero));
        SAME(zero, tanh(zero));
        SAME(1, cos(zero));
        SAME(1, cosh(zero));
        SAME(1, exp(zero));
        SAME(-INF, log(zero));
        SAME(QUIET_NAN, sin(infinity));
        SAME(QUIET_NAN, acos(sign * 1.5));
        SAME(sign * PI / 2, atan(infinity));
        SAME(sign * PI / 2, asin(sign));
        SAME(infinity, sinh(infinity));
        SAME(sign, tanh(infinity));
        SAME(zero, atan2(zero, 0));
        SAME(sign * PI, atan2(zero, -0.0));
        SAME(sign * PI, atan2(sign, -INF));
        SAME(sign * PI / 2, atan2(sign, -0.0));
        SAME(sign * PI / 4, atan2(infinity, INF));
        SAME(sign * PI * 0.75, atan2(infinity, -INF));
        SAME(zero, pow(zero, 3));
        SAME(infinity, pow(zero, -3));
        SAME(INF, pow(zero, -0.5));
        SAME(zero, pow(infinity, -3));
        SAME(INF, pow(infinity, 0.5));
        SAME(1, pow(-1, infinity));
    }
    SAME(0, exp(-INF));
    SAME(0, acos(1));
    SAME(PI, acos(-1));
    SAME(0, log(1));
    SAME(QUIET_NAN, log(-1));
    SAME(QUIET_NAN, pow(-8, 1.0 / 3));
}

static void powers_of_two_and_ten_are_exact_both_ways(void **state) {
    (void)state;
    double power = 0x1p-1074;
    for (int n = -1074; n <= 1023; n++) {
        SAME(power, pow(2, n));
        SAME(power, pow(0.5, -n));
        SAME(n, log2(power));
        power *= 2;
    }
    SAME(INF, pow(2, 1024));
    SAME(0, pow(2, -1075));
    power = 1;
    for (int n = 0; n <= 22; n++) {
        SAME(power, pow(10, n));
        SAME(n, log10(power));
        SAME(-n, log10(1 / power));
        power *= 10;
    }
}

static void integer_powers_and_their_roots_are_exact(void **state) {
    (void)state;
    for (int base = 2; base < 20000; base++) {
        double power = base;
        for (int n = 1; power < 0x1p53; n++) {
            SAME(power, pow(base, n));
            SAME(n % 2 ? -power : power, pow(-base, n));
            if ((n & (n - 1)) == 0) SAME(base, pow(power, 1.0 / n));
            power *= base;
        }
    }
}

static void the_powers_0_1_and_2_of_any_number_are_plain_arithmetic(void **state) {
    (void)state;
    const subject *power = &subjects[SUBJECTS - 1];
    for (uint64_t i = 0; i < subject_edge_cases(power) + 50000; i++) {
        const double x = subject_case(power, i).first;
        if (x != x) continue;
        SAME(1, pow(x, 0));
        SAME(x, pow(x, 1));
        SAME(x * x, pow(x, 2));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_the_same_on_every_platform),
        cmocka_unit_test(four_at_a_time_give_the_same_bits),
        cmocka_unit_test(there_is_one_nan_and_errno_is_left_alone),
        cmocka_unit_test(any_nan_acts_as_a_quiet_one),
        cmocka_unit_test(zeros_and_infinities_follow_annex_f),
        cmocka_unit_test(powers_of_two_and_ten_are_exact_both_ways),
        cmocka_unit_test(integer_powers_and_their_roots_are_exact),
        cmocka_unit_test(the_powers_0_1_and_2_of_any_number_are_plain_arithmetic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
