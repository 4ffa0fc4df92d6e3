/* The elementary functions against MPFR. An argument sets the number of random cases for each
 * function, for a longer search than the test's own. */
#include "base/elementary.h"
#include "base/elementary/arithmetic.h"
#include "cases.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>
#include <mpfr.h>

typedef struct reference {
    int (*unary)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
    int (*binary)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
} reference;

#define UNARY(name)                                                                                \
    { .unary = mpfr_##name }
#define BINARY(name)                                                                               \
    { .binary = mpfr_##name }
static const reference references[SUBJECTS] = {ELEMENTARY_FUNCTIONS(UNARY, BINARY)};

static uint64_t random_cases = 20000;

/* In ulps of the true result. Where that is a double or a NaN, any other bits are infinitely wrong.
 * MPFR treats zeros and infinities as Annex F does. */
static double error_of(const reference *reference, arguments arguments, double result) {
    MPFR_DECL_INIT(first, 53);
    MPFR_DECL_INIT(second, 53);
    MPFR_DECL_INIT(truth, 96);
    mpfr_set_d(first, arguments.first, MPFR_RNDN);
    mpfr_set_d(second, arguments.second, MPFR_RNDN);
    const int inexact = reference->unary ? reference->unary(truth, first, MPFR_RNDN)
                                         : reference->binary(truth, first, second, MPFR_RNDN);
    const double nearest = mpfr_nan_p(truth) ? QUIET_NAN : mpfr_get_d(truth, MPFR_RNDN);
    if (!__builtin_isfinite(nearest) || !__builtin_isfinite(result) ||
        (!inexact && mpfr_cmp_d(truth, nearest) == 0))
        return bits_of(result) == bits_of(nearest) ? 0 : INFINITE;
    if ((bits_of(result) ^ bits_of(nearest)) & SIGN_BIT) return INFINITE;
    const long last_place = __builtin_fabs(nearest) < DBL_MIN ? -1074 : mpfr_get_exp(truth) - 53;
    mpfr_sub_d(truth, truth, result, MPFR_RNDN);
    mpfr_mul_2si(truth, truth, last_place < -1074 ? 1074 : -last_place, MPFR_RNDN);
    return __builtin_fabs(mpfr_get_d(truth, MPFR_RNDN));
}

static void is_within_an_ulp(void **state) {
    const subject *subject = *state;
    double worst = 0, worst_normal = 0;
    arguments worst_at = {0};
    for (uint64_t i = 0; i < subject_edge_cases(subject) + random_cases; i++) {
        const arguments arguments = subject_case(subject, i);
        const double result = subject_call(subject, arguments);
        const double error = error_of(&references[subject - subjects], arguments, result);
        if (error > worst) worst = error, worst_at = arguments;
        if (error > worst_normal && __builtin_fabs(result) > DBL_MIN) worst_normal = error;
    }
    print_message("%s: %.4f ulp at (%a, %a); %.4f ulp for normal results\n", subject->name, worst,
                  worst_at.first, worst_at.second, worst_normal);
    assert_true(worst < 1);
}

int main(int count, char **words) {
    if (count > 1) random_cases = strtoull(words[1], NULL, 10);
    struct CMUnitTest tests[SUBJECTS];
    for (int i = 0; i < SUBJECTS; i++)
        tests[i] = (struct CMUnitTest){.name = subjects[i].name,
                                       .test_func = is_within_an_ulp,
                                       .initial_state = (void *)&subjects[i]};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    mpfr_free_cache();
    return failures;
}
