/* For each of some maths functions, a kernel that calls Neap's and one that calls the C library's.
 */
#include <math.h>
#include <neap/kernel.h>

#define KERNEL(name, expression)                                                                   \
    static void name(const neap_batch *batch) {                                                    \
        const double *x = batch->columns[0], *y = batch->columns[1];                               \
        double *out = batch->columns[2];                                                           \
        (void)y;                                                                                   \
        for (uint32_t i = 0; i < batch->count; i++) out[i] = expression;                           \
    }
#define KERNELS(name, ...)                                                                         \
    KERNEL(own_##name, neap_##name(batch, __VA_ARGS__))                                            \
    KERNEL(libm_##name, name(__VA_ARGS__))

KERNELS(sin, x[i])
KERNELS(cos, x[i])
KERNELS(atan2, y[i], x[i])
KERNELS(exp, x[i])
KERNELS(log, x[i])
KERNELS(pow, x[i], y[i])

static const neap_column columns[] = {
    {"Call.x", NEAP_F64, NEAP_READ},
    {"Call.y", NEAP_F64, NEAP_READ},
    {"Result.value", NEAP_F64, NEAP_WRITE},
    {0},
};

#define ENTRY(function)                                                                            \
    { .name = #function, .run = function, .columns = columns }
#define ENTRIES(name) ENTRY(own_##name), ENTRY(libm_##name)

static const neap_kernel kernels[] = {
    ENTRIES(sin), ENTRIES(cos), ENTRIES(atan2), ENTRIES(exp), ENTRIES(log), ENTRIES(pow), {0},
};

NEAP_PACK("elementary", kernels)
