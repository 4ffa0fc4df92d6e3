/* sin, cos and tan. */
#include "base/elementary/sine.h"

#include "base/elementary.h"

typedef unsigned __int128 uint128;

ALWAYS_INLINE bool is_in_doubt(double sine, double x) {
    return __builtin_fabs(sine) < __builtin_fabs(x) * DOUBTFUL_SINE;
}

/* The 64 digits of 1 / (2 pi) that follow the first `skipped` of its table. */
static uint64_t turn_digits(int skipped) {
    const uint64_t *words = &elementary_sines.turns_per_radian[skipped / 64];
    return (uint64_t)(((uint128)words[0] << 64 | words[1]) << skipped % 64 >> 64);
}

/* Payne and Hanek's method, for any finite x from TINY up in size. With x as an integer times
 * 2^exponent, the first `exponent` digits of 1 / (2 pi) only add whole turns. The next 192 give the
 * fraction of a turn to 128 bits, of which no double cancels more than about 64. */
static angle reduce_exactly(double x) {
    const uint64_t implied = (uint64_t)1 << 52, integer = bits_of(x) % implied + implied;
    const int skipped = 128 + (int)(bits_of(__builtin_fabs(x)) >> 52) - 1075;
    uint128 turn = ((uint128)(integer * turn_digits(skipped)) << 64) +
                   (uint128)integer * turn_digits(skipped + 64) +
                   ((uint128)integer * turn_digits(skipped + 128) >> 64);
    if (x < 0) turn = -turn;

    const uint128 fraction = turn << SINE_STEP_BITS; /* of a step */
    const bool rounds_up = fraction >> 127;
    const uint128 size = rounds_up ? -fraction : fraction;
    const int zeros = __builtin_clzll((uint64_t)(size >> 64) | 1);
    const uint64_t radians = (uint64_t)((size << zeros >> 64) * elementary_sines.pi >> 64);
    const double unit = power_of_two(-61 - SINE_STEP_BITS - zeros) * (rounds_up ? -1 : 1);
    const double high = (double)(int64_t)(radians >> 11) * 0x1p11, low = (int32_t)(radians % 2048);
    return (angle){(uint32_t)(turn >> (128 - SINE_STEP_BITS)) + rounds_up,
                   exact_sum(high * unit, low * unit)};
}

OUT_OF_LINE double unusual_sine(double x, uint32_t more) {
    if (__builtin_fabs(x) < TINY) return more ? 1 : x;
    if (!(__builtin_fabs(x) < INFINITE)) return QUIET_NAN;
    const pair sine = sine_of(reduce_exactly(x), more);
    return sine.high + sine.low;
}

ALWAYS_INLINE double shifted_sine(double x, uint32_t more) {
    if (RARELY(!is_within(__builtin_fabs(x), TINY, LARGE))) return unusual_sine(x, more);
    const pair sine = sine_of(reduce_quickly(x), more);
    if (RARELY(is_in_doubt(sine.high, x))) return unusual_sine(x, more);
    return sine.high + sine.low;
}

double elementary_sin(double x) {
    return shifted_sine(x, 0);
}

double elementary_cos(double x) {
    return shifted_sine(x, QUARTER_TURN);
}

OUT_OF_LINE double unusual_tangent(double x) {
    if (__builtin_fabs(x) < TINY) return x;
    if (!(__builtin_fabs(x) < INFINITE)) return QUIET_NAN;
    const angle angle = reduce_exactly(x);
    return ratio(sine_of(angle, 0), sine_of(angle, QUARTER_TURN));
}

double elementary_tan(double x) {
    if (RARELY(!is_within(__builtin_fabs(x), TINY, LARGE))) return unusual_tangent(x);
    const angle angle = reduce_quickly(x);
    const pair sine = sine_of(angle, 0), cosine = sine_of(angle, QUARTER_TURN);
    if (RARELY(is_in_doubt(sine.high * cosine.high, x))) return unusual_tangent(x);
    return ratio(sine, cosine);
}
