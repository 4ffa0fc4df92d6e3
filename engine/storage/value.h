/* Single values of each field type. */
#pragma once

#include <neap/kernel.h>
#include <string.h>

static inline bool type_is_valid(neap_type type) {
    return type >= NEAP_F32 && type <= NEAP_LIST;
}

/* Whether a list can hold it. */
static inline bool type_is_element(neap_type type) {
    return type >= NEAP_F32 && type <= NEAP_STRING;
}

static inline bool type_is_number(neap_type type) {
    return type >= NEAP_F32 && type <= NEAP_U32;
}

uint32_t type_size(neap_type type);
const char *type_name(neap_type type);

/* The nearest number from `low` to `high`, where NaN counts as 0. */
static inline double value_saturate(double number, double low, double high) {
    number = __builtin_isnan(number) ? 0 : number;
    number = number > low ? number : low;
    return number < high ? number : high;
}

/* Every value fits a double. An integer truncates toward zero and saturates, and NaN gives 0. Any
 * NaN is loaded as the one canonical NaN. */
void value_store(neap_type type, void *to, double number);
double value_load(neap_type type, const void *from);

/* Rewrites each NaN among `count` values as the canonical one. */
void values_canonicalise(neap_type type, void *values, size_t count);

/* Whether any of `count` values is a NaN other than the one that arithmetic makes. */
bool values_hold_odd_nan(neap_type type, const void *values, size_t count, bool avx2);

/* Whether the bytes differ, counting all NaNs as one. */
bool values_differ(neap_type type, const void *a, const void *b, uint32_t size);

/* Writes `count` copies of a value. */
void values_fill(void *to, const void *value, uint32_t size, size_t count);

/* A memcpy that is inlined for the usual sizes. */
static inline void value_copy(void *to, const void *from, uint32_t size) {
    if (__builtin_expect(size == 4, 1))
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 1)
        memcpy(to, from, 1);
    else
        memcpy(to, from, size);
}

/* Calls an inline function whose last parameter is a value's size, so that its loop is compiled by
 * itself for each of the usual sizes. */
#define FOR_SIZE(size, function, ...)                                                              \
    ((size) == 4   ? function(__VA_ARGS__, 4)                                                      \
     : (size) == 8 ? function(__VA_ARGS__, 8)                                                      \
     : (size) == 1 ? function(__VA_ARGS__, 1)                                                      \
                   : function(__VA_ARGS__, size))
