#include "tools/decimal.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WORD_DIGITS = 19,  /* that a uint64_t always holds */
    EXACT_POWERS = 22, /* of 10, in a double */
    LONGEST = 1100,    /* as the least double is, written out in full */
    HUGE_EXPONENT = 100000
};

static const double POWERS[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* digits / 10^power, for a power from 1. The quotient has 62 bits or more, and its last notes any
 * remainder, so the conversion rounds as the exact value would. */
static double divide(uint64_t digits, int power) {
    const double halves = (double)(1 << power);
    const uint64_t fives = (uint64_t)(int64_t)(POWERS[power] / halves);
    const int spare = __builtin_clzll(digits), size = 63 - __builtin_clzll(fives);
    const unsigned __int128 wide = (unsigned __int128)(digits << spare) << size >> 1;
    const uint64_t quotient = (uint64_t)(wide / fives);
    const bool is_inexact = (unsigned __int128)quotient * fives != wide;
    return ldexp((double)(quotient | is_inexact), 1 - spare - size - power);
}

/* strtod takes its decimal mark from the locale, so it is given none. */
static double by_library(const char *text, const char *end, int exponent) {
    char plain[LONGEST + 16], *to = plain;
    for (; text < end; text++)
        if (is_digit(*text)) *to++ = *text;
    (void)snprintf(to, 16, "e%d", exponent);
    return strtod(plain, NULL);
}

static bool read_exponent(const char *at, const char *end, int *exponent) {
    if (*at != 'e' && *at != 'E') return false;
    const bool is_negative = ++at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    const char *first = at;
    int size = 0;
    for (; at < end && is_digit(*at); at++)
        if (size < HUGE_EXPONENT) size = size * 10 + (*at - '0');
    *exponent += is_negative ? -size : size;
    return at > first && at == end;
}

static const char *read_digits(const char *at, const char *end, uint64_t *digits) {
    for (; at < end && is_digit(*at); at++) *digits = *digits * 10 + (uint64_t)(*at - '0');
    return at;
}

static bool fits_word(const char *at, const char *end, const char *mark) {
    while (end - at > WORD_DIGITS && (*at == '0' || at == mark)) at++;
    return end - at - (mark && mark >= at) <= WORD_DIGITS;
}

bool decimal_read(const char *text, size_t length, decimal *read) {
    if (length == 0 || length > LONGEST) return false;
    const char *end = text + length, *first = text + (*text == '-' || *text == '+');
    uint64_t digits = 0;
    const char *at = read_digits(first, end, &digits);
    const char *mark = at < end && (*at == '.' || *at == ',') ? at : NULL;
    if (mark) at = read_digits(mark + 1, end, &digits);
    int exponent = mark ? (int)(mark + 1 - at) : 0;
    if (at - first == (mark ? 1 : 0) || (at < end && !read_exponent(at, end, &exponent)))
        return false;
    const bool fits = fits_word(first, at, mark), is_exact = fits && digits < 1ULL << 53;
    double number;
    if (is_exact && abs(exponent) <= EXACT_POWERS)
        number = exponent < 0 ? (double)(int64_t)digits / POWERS[-exponent]
                              : (double)(int64_t)digits * POWERS[exponent];
    else if (fits && digits && exponent < 0 && exponent >= -EXACT_POWERS)
        number = divide(digits, -exponent);
    else
        number = by_library(first, at, exponent);
    *read = (decimal){
        .number = *text == '-' ? -number : number,
        .mark = (char)(mark ? *mark : 0),
        .is_altered = !mark && at == end && (!is_exact || (*first == '0' && at - first > 1)),
        .has_bare_exponent = !mark && at < end && is_digit(at[1]),
    };
    return isfinite(number);
}
