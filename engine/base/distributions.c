#include "base/distributions.h"

#include "base/elementary.h"
#include "base/random.h"

#include <math.h>

enum {
    TERMS = 8,
    /* Below this mean, adding up probabilities is quicker than rejection. */
    SMALL_MEAN = 30
};

/* Wichura's rational approximations of the normal quantile (algorithm AS 241, 1988), good to 16
 * digits: a numerator and a denominator, each from the constant term up. */
typedef double rational[2][TERMS];

static const rational CENTRE = {
    {3.3871328727963666080, 1.3314166789178437745e2, 1.9715909503065514427e3,
     1.3731693765509461125e4, 4.5921953931549871457e4, 6.7265770927008700853e4,
     3.3430575583588128105e4, 2.5090809287301226727e3},
    {1, 4.2313330701600911252e1, 6.8718700749205790830e2, 5.3941960214247511077e3,
     2.1213794301586595867e4, 3.9307895800092710610e4, 2.8729085735721942674e4,
     5.2264952788528545610e3}};

static const rational NEAR_TAIL = {
    {1.42343711074968357734, 4.63033784615654529590, 5.76949722146069140550, 3.64784832476320460504,
     1.27045825245236838258, 2.41780725177450611770e-1, 2.27238449892691845833e-2,
     7.74545014278341407640e-4},
    {1, 2.05319162663775882187, 1.67638483018380384940, 6.89767334985100004550e-1,
     1.48103976427480074590e-1, 1.51986665636164571966e-2, 5.47593808499534494600e-4,
     1.05075007164441684324e-9}};

static const rational FAR_TAIL = {
    {6.65790464350110377720, 5.46378491116411436990, 1.78482653991729133580,
     2.96560571828504891230e-1, 2.65321895265761230930e-2, 1.24266094738807843860e-3,
     2.71155556874348757815e-5, 2.01033439929228813265e-7},
    {1, 5.99832206555887937690e-1, 1.36929880922735805310e-1, 1.48753612908506148525e-2,
     7.86869131145613259100e-4, 1.84631831751005468180e-5, 1.42151175831644588870e-7,
     2.04426310338993978564e-15}};

/* The numerator and the denominator take a lane each. */
static inline double evaluate(const rational terms, double x) {
    double __attribute__((vector_size(16))) both = {terms[0][TERMS - 1], terms[1][TERMS - 1]};
    for (int i = TERMS - 2; i >= 0; i--)
        both = both * x + (__typeof__(both)){terms[0][i], terms[1][i]};
    return both[0] / both[1];
}

double distribution_normal(double unit) {
    /* The middle of the unit's interval, so that both tails are alike and neither is infinite. */
    const double offset = unit - 0.5 + 0x1p-54;
    if (fabs(offset) <= 0.425) return offset * evaluate(CENTRE, 0.180625 - offset * offset);
    const double depth = sqrt(-elementary_log(0.5 - fabs(offset)));
    return copysign(depth <= 5 ? evaluate(NEAR_TAIL, depth - 1.6) : evaluate(FAR_TAIL, depth - 5),
                    offset);
}

/* Rounding can leave a little of the unit when no probability is left, hence the second test. */
static double poisson_by_inversion(double unit, double mean) {
    int count = 0;
    for (double probability = elementary_exp(-mean);
         unit >= probability && probability > 0x1p-60;) {
        unit -= probability;
        probability *= mean / ++count;
    }
    return count;
}

/* The logarithm of a count's probability, by Stirling's series, in a form that keeps its digits
 * for a large mean. */
static double log_poisson(double count, double mean) {
    if (count == 0) return -mean;
    const double series = (1.0 / 12 - 1 / (360 * count * count)) / count;
    return count - mean - count * elementary_log(count / mean) -
           0.5 * elementary_log(2 * M_PI * count) - series;
}

/* Hoermann's transformed rejection (PTRS, 1993), on a stream whose key is the unit. Nearly nine
 * tries in ten succeed. */
static double poisson_by_rejection(double unit, double mean) {
    const uint64_t key = (uint64_t)(unit * 0x1p53);
    const double b = 0.931 + 2.53 * sqrt(mean), a = 0.02483 * b - 0.059;
    for (uint64_t draw = 0;; draw += 2) {
        const double u = random_unit(key, draw) - 0.5, v = random_unit(key, draw + 1);
        const double margin = 0.5 - fabs(u);
        const double count = floor((2 * a / margin + b) * u + mean + 0.43);
        if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return count;
        if (count < 0 || (margin < 0.013 && v > margin)) continue;
        const double hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
        if (elementary_log(v * hat) <= log_poisson(count, mean)) return count;
    }
}

double distribution_poisson(double unit, double mean) {
    if (!(mean >= 0 && mean <= NEAP_POISSON_LIMIT)) return NAN;
    return mean < SMALL_MEAN ? poisson_by_inversion(unit, mean) : poisson_by_rejection(unit, mean);
}
