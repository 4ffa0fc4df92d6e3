/* bridge_math.h: each function compiles to one jump. */
#include "host/bridge_math.h"

#include "base/distributions.h"
#include "base/elementary.h"

#define UNARY(name)                                                                                \
    double neap_bridge_##name(double x) {                                                          \
        return elementary_##name(x);                                                               \
    }
#define BINARY(name)                                                                               \
    double neap_bridge_##name(double first, double second) {                                       \
        return elementary_##name(first, second);                                                   \
    }

UNARY(sin)
UNARY(cos)
UNARY(tan)
UNARY(asin)
UNARY(acos)
UNARY(atan)
BINARY(atan2)
UNARY(sinh)
UNARY(cosh)
UNARY(tanh)
UNARY(exp)
UNARY(log)
UNARY(log2)
UNARY(log10)
BINARY(pow)

double neap_bridge_normal(double unit) {
    return distribution_normal(unit);
}

double neap_bridge_poisson(double unit, double mean) {
    return distribution_poisson(unit, mean);
}
