#include "cases.h"

#include "base/elementary.h"
#include "base/elementary/arithmetic.h"

#include <neap/kernel.h>

#define PI 0x1.921fb54442d18p1
#define LOG_OF_2 0x1.62e42fefa39efp-1

/* C leaves open the order in which operands are evaluated, so no expression here draws twice. */
static uint64_t next(uint64_t *state) {
    return *state = neap_mix(*state);
}

static int among(uint64_t *state, int low, int high) {
    return low + (int)(next(state) % (uint64_t)(high - low + 1));
}

static double between(uint64_t *state, double low, double high) {
    return low + (high - low) * ((double)(next(state) >> 11) * 0x1p-53);
}

/* Of either sign, with an exponent from `low` to `high`. */
static double sized(uint64_t *state, int low, int high) {
    const double fraction = double_of((next(state) & 0x800fffffffffffffU) | bits_of(1));
    return fraction * power_of_two(among(state, low, high));
}

/* Up to 2^bits doubles away from x, at distances of every size. */
static double around(uint64_t *state, double x, int bits) {
    const int reach = among(state, 1, bits);
    return double_of(bits_of(x) + (next(state) >> (63 - reach)) - ((uint64_t)1 << reach));
}

static double any(uint64_t *state) {
    return double_of(next(state));
}

static double subnormal(uint64_t *state) {
    const int shift = among(state, 12, 63);
    return double_of(next(state) >> shift);
}

static arguments one(double x) {
    return (arguments){x, 0};
}

static arguments draw_angle(uint64_t *state) {
    switch (among(state, 0, 5)) {
    case 0: return one(any(state));
    case 1: return one(sized(state, -30, 30));
    case 2: return one(around(state, (double)(int64_t)sized(state, 0, 40) * (PI / 2), 30));
    case 3: return one(around(state, among(state, 1, 1000) * (PI / 128), 44));
    case 4: return one(between(state, -0.2, 0.2));
    default: return one(between(state, -10, 10));
    }
}

static arguments draw_sine(uint64_t *state) {
    switch (among(state, 0, 4)) {
    case 0: return one(any(state));
    case 1: return one(sized(state, -60, -1));
    case 2: return one(around(state, among(state, 0, 3) * 0.5 - 0.5 + 0x1p-60, 50));
    default: return one(between(state, -1, 1));
    }
}

static arguments draw_slope(uint64_t *state) {
    switch (among(state, 0, 3)) {
    case 0: return one(any(state));
    case 1: return one(sized(state, -64, 64));
    case 2: return one(around(state, among(state, 1, 128) / 128.0, 48));
    default: return one(between(state, -4, 4));
    }
}

static arguments draw_direction(uint64_t *state) {
    const int kind = among(state, 0, 4);
    const double x = kind < 2 ? any(state) : kind == 2 ? subnormal(state) : between(state, -9, 9);
    if (kind == 0) return (arguments){any(state), x};
    if (kind == 4) return (arguments){between(state, -9, 9), x};
    return (arguments){x * draw_slope(state).first, x};
}

static arguments draw_exponent(uint64_t *state) {
    switch (among(state, 0, 6)) {
    case 0: return one(any(state));
    case 1: return one(sized(state, -60, 5));
    case 2: return one(between(state, -750, 750));
    case 3: return one(between(state, -746, -706));
    case 4: return one(around(state, among(state, 1024, 1025) * LOG_OF_2, 44));
    case 5: return one(between(state, -1, 1));
    default: return one(between(state, -30, 30));
    }
}

static arguments draw_positive(uint64_t *state) {
    switch (among(state, 0, 5)) {
    case 0: return one(__builtin_fabs(any(state)));
    case 1: return one(subnormal(state));
    case 2: return one(around(state, 1, 52));
    case 3: return one(between(state, 0.98, 1.02));
    case 4: return one(between(state, 0.5, 2));
    default: return one(between(state, 0, 100));
    }
}

/* log2(x), to within a twentieth of itself. */
static double rough_log2(double x) {
    if (x > 0.5 && x < 2) return 2 / LOG_OF_2 * (x - 1) / (x + 1);
    return (double)(int64_t)(bits_of(x) - bits_of(1)) * 0x1p-52 + 0.04;
}

static arguments draw_power(uint64_t *state) {
    const double x = draw_positive(state).first;
    switch (among(state, 0, 6)) {
    case 0: return (arguments){x, any(state)};
    case 1: return (arguments){-x, among(state, -300, 300)};
    case 2: return (arguments){x, between(state, -300, 300)};
    case 3: return (arguments){x, between(state, -1100, 1100) / rough_log2(x)};
    case 4: return (arguments){x, between(state, -1080, -1000) / rough_log2(x)};
    case 5: return (arguments){x, between(state, 1000, 1030) / rough_log2(x)};
    default: return (arguments){x, between(state, -8, 8)};
    }
}

#define UNARY(name, draw)                                                                          \
    { #name, elementary_##name, NULL, draw }
#define BINARY(name, draw)                                                                         \
    { #name, NULL, elementary_##name, draw }

const subject subjects[SUBJECTS] = {
    UNARY(sin, draw_angle),        UNARY(cos, draw_angle),      UNARY(tan, draw_angle),
    UNARY(asin, draw_sine),        UNARY(acos, draw_sine),      UNARY(atan, draw_slope),
    BINARY(atan2, draw_direction), UNARY(sinh, draw_exponent),  UNARY(cosh, draw_exponent),
    UNARY(tanh, draw_exponent),    UNARY(exp, draw_exponent),   UNARY(log, draw_positive),
    UNARY(log2, draw_positive),    UNARY(log10, draw_positive), BINARY(pow, draw_power),
};

/* clang-format off */
static const double edges[] = {
    /* The neighbours of 0 and infinity are subnormals, the largest double, and NaNs of both kinds. */
    0, INFINITE, __builtin_nan(""), DBL_MIN,
    /* Integers and halves, and where doubles stop having fractions. */
    0.5, 1, 1.5, 2, 3, 10, 1023, 1024, 1074, 1075, 0x1p31, 0x1p52, 0x1p53, 0x1p63, 0x1p64,
    /* Where a function changes its method. */
    0x1p-400, 0x1p-60, 0x1p-27, 0.25, 1 - 0x1p-10, 1 + 0x1p-9, 24, 256, 680, 800, 0x1p27, 0x1p400,
    /* Where exp and cosh overflow, and exp becomes subnormal and 0. */
    1024 * LOG_OF_2, 1025 * LOG_OF_2, 1022 * LOG_OF_2, 1074 * LOG_OF_2, 1075 * LOG_OF_2,
    /* The last is the double that lies nearest to a multiple of pi / 2. */
    PI / 4, PI / 2, PI, 2 * PI, 1e22, 6381956970095103 * 0x1p797,
};
/* clang-format on */

enum {
    EDGE_CASES = sizeof edges / sizeof *edges * 6,
    DIGEST_CASES = 300000
};

/* Each edge comes with the doubles on either side of it, and with both signs. */
static double edge(uint64_t number) {
    return double_of((bits_of(edges[number / 6]) + number % 3 - 1) ^ (number % 2 ? SIGN_BIT : 0));
}

double subject_call(const subject *subject, arguments arguments) {
    return subject->unary ? subject->unary(arguments.first)
                          : subject->binary(arguments.first, arguments.second);
}

uint64_t subject_edge_cases(const subject *subject) {
    return subject->unary ? EDGE_CASES : EDGE_CASES * EDGE_CASES;
}

arguments subject_case(const subject *subject, uint64_t number) {
    if (number >= subject_edge_cases(subject)) return subject->draw(&number);
    return (arguments){edge(number % EDGE_CASES), subject->binary ? edge(number / EDGE_CASES) : 0};
}

uint64_t subject_digest(const subject *subject) {
    uint64_t digest = 0;
    for (uint64_t i = 0; i < DIGEST_CASES; i++)
        digest = neap_mix(digest ^ bits_of(subject_call(subject, subject_case(subject, i))));
    return digest;
}
