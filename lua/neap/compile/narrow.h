/* What stands in for vectors.h where every number of a vector loop fits the integer type
 * `lane_type`: see narrow.lua. It keeps the names of vectors.h, so that the loop's C is the same.
 */

#ifdef __AVX2__
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define LANES (VECTOR_BYTES / sizeof(lane_type))
#define VECTOR(type) type __attribute__((vector_size(LANES * sizeof(type))))
#define INLINE static inline __attribute__((always_inline))

typedef VECTOR(lane_type) doubles, words;

#define ALL_LANES (~(words){0})
#define spread(x) ((doubles){0} + (lane_type)(x))
#define spread_word spread
#define vector_floor(x) (x)

/* Not 0 if any lane of a mask is set. */
INLINE unsigned lane_bits(words mask) {
    typedef char bytes __attribute__((vector_size(VECTOR_BYTES)));
#ifdef __AVX2__
    return __builtin_ia32_pmovmskb256((bytes)mask);
#elif defined __SSE2__
    return __builtin_ia32_pmovmskb128((bytes)mask);
#else
    typedef uint64_t halves __attribute__((vector_size(VECTOR_BYTES)));
    return (((halves)mask)[0] | ((halves)mask)[1]) != 0;
#endif
}

INLINE doubles choose(words mask, doubles yes, doubles no) {
    return (yes & mask) | (no & ~mask);
}

INLINE doubles vector_min(doubles a, doubles b) {
    return choose(a < b, a, b);
}

INLINE doubles vector_max(doubles a, doubles b) {
    return choose(a > b, a, b);
}

/* A lane holds all of a column's type, but for the bytes of a bool, which need no clamping. */
#define COLUMN(type, low, high)                                                                    \
    INLINE doubles load_##type(const type *cells, size_t stride) {                                 \
        VECTOR(type) read;                                                                         \
        if (stride == 1) __builtin_memcpy(&read, cells, sizeof read);                              \
        for (size_t at = 0; stride > 1 && at < LANES; at++) read[at] = cells[at * stride];         \
        return __builtin_convertvector(read, doubles);                                             \
    }                                                                                              \
    INLINE doubles stored_##type(doubles x) {                                                      \
        if (sizeof(type) >= sizeof(lane_type)) return x;                                           \
        return vector_min(vector_max(x, spread(low)), spread(high));                               \
    }                                                                                              \
    INLINE void store_##type(type *cells, size_t stride, const words *mask, doubles x) {           \
        x = mask ? choose(*mask, stored_##type(x), load_##type(cells, stride)) : stored_##type(x); \
        const VECTOR(type) written = __builtin_convertvector(x, VECTOR(type));                     \
        if (stride == 1) __builtin_memcpy(cells, &written, sizeof written);                        \
        for (size_t at = 0; stride > 1 && at < LANES; at++) cells[at * stride] = written[at];      \
    }

COLUMN(int8_t, INT8_MIN, INT8_MAX)
COLUMN(uint8_t, 0, UINT8_MAX)
COLUMN(int16_t, INT16_MIN, INT16_MAX)
COLUMN(uint16_t, 0, UINT16_MAX)
COLUMN(int32_t, INT32_MIN, INT32_MAX)
