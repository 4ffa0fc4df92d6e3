#include "storage/value.h"

#include "os/machine.h"

#include <math.h>

static const struct {
    const char *name;
    uint32_t size;
} types[] = {
    [NEAP_TAG] = {"a tag", 0},     [NEAP_F32] = {"f32", 4},       [NEAP_F64] = {"f64", 8},
    [NEAP_I8] = {"i8", 1},         [NEAP_U8] = {"u8", 1},         [NEAP_I16] = {"i16", 2},
    [NEAP_U16] = {"u16", 2},       [NEAP_I32] = {"i32", 4},       [NEAP_U32] = {"u32", 4},
    [NEAP_BOOL] = {"bool", 1},     [NEAP_ENTITY] = {"entity", 8}, [NEAP_ENUM] = {"enum", 2},
    [NEAP_STRING] = {"string", 4}, [NEAP_OBJECT] = {"object", 4}, [NEAP_LIST] = {"list", 4},
};

uint32_t type_size(neap_type type) {
    return types[type].size;
}

const char *type_name(neap_type type) {
    return type == NEAP_TAG || type_is_valid(type) ? types[type].name : "an unknown type";
}

void value_store(neap_type type, void *to, double number) {
    switch (type) {
    case NEAP_F32: *(float *)to = (float)number; break;
    case NEAP_F64: *(double *)to = number; break;
    case NEAP_I8: *(int8_t *)to = (int8_t)value_saturate(number, INT8_MIN, INT8_MAX); break;
    case NEAP_U8: *(uint8_t *)to = (uint8_t)value_saturate(number, 0, UINT8_MAX); break;
    case NEAP_I16: *(int16_t *)to = (int16_t)value_saturate(number, INT16_MIN, INT16_MAX); break;
    case NEAP_U16:
    case NEAP_ENUM: *(uint16_t *)to = (uint16_t)value_saturate(number, 0, UINT16_MAX); break;
    case NEAP_I32: *(int32_t *)to = (int32_t)value_saturate(number, INT32_MIN, INT32_MAX); break;
    case NEAP_U32:
    case NEAP_STRING:
    case NEAP_LIST:
    case NEAP_OBJECT: *(uint32_t *)to = (uint32_t)value_saturate(number, 0, UINT32_MAX); break;
    case NEAP_BOOL: *(uint8_t *)to = number != 0; break;
    case NEAP_ENTITY: *(neap_entity *)to = (neap_entity)value_saturate(number, 0, 0x1p53); break;
    case NEAP_TAG: break;
    }
}

double value_load(neap_type type, const void *from) {
    switch (type) {
    case NEAP_F32: return isnan(*(const float *)from) ? NAN : *(const float *)from;
    case NEAP_F64: return isnan(*(const double *)from) ? NAN : *(const double *)from;
    case NEAP_I8: return *(const int8_t *)from;
    case NEAP_U8: return *(const uint8_t *)from;
    case NEAP_I16: return *(const int16_t *)from;
    case NEAP_U16:
    case NEAP_ENUM: return *(const uint16_t *)from;
    case NEAP_I32: return *(const int32_t *)from;
    case NEAP_U32:
    case NEAP_STRING:
    case NEAP_LIST:
    case NEAP_OBJECT: return *(const uint32_t *)from;
    case NEAP_BOOL: return *(const uint8_t *)from != 0;
    case NEAP_ENTITY: return (double)*(const neap_entity *)from;
    case NEAP_TAG: break;
    }
    return 0;
}

void values_canonicalise(neap_type type, void *values, size_t count) {
    if (type == NEAP_F32) {
        for (float *value = values; count--; value++)
            if (isnan(*value)) *value = NAN;
    } else if (type == NEAP_F64) {
        for (double *value = values; count--; value++)
            if (isnan(*value)) *value = NAN;
    }
}

/* The largest magnitude among some 32-bit words, leaving out the usual NaN. */
static inline __attribute__((always_inline)) int32_t largest_f32(const int32_t *words,
                                                                 size_t count) {
    int32_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        const int32_t magnitude = words[i] & INT32_MAX;
        const int32_t counted = magnitude == 0x7fc00000 ? 0 : magnitude;
        largest = counted > largest ? counted : largest;
    }
    return largest;
}

static inline __attribute__((always_inline)) bool hold_odd_nan(neap_type type, const void *values,
                                                               size_t count) {
    if (type == NEAP_F32) return largest_f32(values, count) > 0x7f800000;
    int64_t odd = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t magnitude = ((const int64_t *)values)[i] & INT64_MAX;
        odd |= (magnitude > 0x7ff0000000000000) & (magnitude != 0x7ff8000000000000);
    }
    return odd != 0;
}

FOR_AVX2 static bool hold_odd_nan_avx2(neap_type type, const void *values, size_t count) {
    return hold_odd_nan(type, values, count);
}

bool values_hold_odd_nan(neap_type type, const void *values, size_t count, bool avx2) {
    if (type != NEAP_F32 && type != NEAP_F64) return false;
    return avx2 ? hold_odd_nan_avx2(type, values, count) : hold_odd_nan(type, values, count);
}

bool values_differ(neap_type type, const void *a, const void *b, uint32_t size) {
    if (memcmp(a, b, size) == 0) return false;
    if (type != NEAP_F32 && type != NEAP_F64) return true;
    const uint32_t step = type_size(type);
    for (uint32_t at = 0; at < size; at += step) {
        const char *left = (const char *)a + at;
        const char *right = (const char *)b + at;
        if (isnan(value_load(type, left)) && isnan(value_load(type, right))) continue;
        if (memcmp(left, right, step) != 0) return true;
    }
    return false;
}

enum {
    FILL_BY_WORDS = 1 << 15 /* bytes that stay in the nearest cache for a pass over each word */
};

void values_fill(void *to, const void *value, uint32_t size, size_t count) {
    if (size == 4) {
        uint32_t word;
        memcpy(&word, value, 4);
        for (size_t i = 0; i < count; i++) memcpy((char *)to + i * 4, &word, 4);
    } else if (size % 8 == 0 && size <= 64 && size * count <= FILL_BY_WORDS) {
        for (size_t at = 0; at < size; at += 8) {
            uint64_t word;
            memcpy(&word, (const char *)value + at, 8);
            for (size_t i = 0; i < count; i++) memcpy((char *)to + i * size + at, &word, 8);
        }
    } else if (size == 1) {
        memset(to, *(const uint8_t *)value, count);
    } else {
        for (size_t i = 0; i < count; i++) value_copy((char *)to + i * size, value, size);
    }
}
