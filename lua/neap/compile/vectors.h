/* For bodies that take LANES rows at a time: Lua's operations, and loads and stores, on vectors.
 * Each gives the bits that its scalar form in prelude.h gives. See vectors.lua. */

#ifdef __AVX2__
#define LANES 4
#define FOR_LANES(f)                                                                               \
    { f(0), f(1), f(2), f(3) }
#else
#define LANES 2
#define FOR_LANES(f)                                                                               \
    { f(0), f(1) }
#endif

#define VECTOR(type) type __attribute__((vector_size(LANES * sizeof(type))))
#define INLINE static inline __attribute__((always_inline))

typedef VECTOR(double) doubles;
typedef VECTOR(float) floats;
typedef VECTOR(int32_t) ints;

/* Ids, the operands of `bit`, and masks. A mask is a condition: each lane has all bits set, or
 * none. */
typedef VECTOR(uint64_t) words;

#define NO_LANES ((words){0})
#define ALL_LANES (~NO_LANES)
#define SIGN 0x8000000000000000U

INLINE doubles spread(double x) {
#define LANE(lane) x
    return (doubles)FOR_LANES(LANE);
#undef LANE
}

INLINE doubles count_from(int64_t first) {
#define LANE(lane) lane
    return (doubles)FOR_LANES(LANE) + (double)first;
#undef LANE
}

INLINE words spread_word(uint64_t x) {
    return NO_LANES + x;
}

/* ---- What C's operators can't say ---- */

/* Given the choice, clang would always go through memory. */
#ifdef __clang__
#define OPERAND "x"
#else
#define OPERAND "xm"
#endif

/* One x86 instruction. <immintrin.h> would double the time of a build, and GCC and clang differ in
 * their builtins. */
#define INSTRUCTION(instruction, type, x)                                                          \
    ({                                                                                             \
        type result_;                                                                              \
        __asm__(instruction " %1, %0" : "=x"(result_) : OPERAND(x));                               \
        result_;                                                                                   \
    })

#ifdef __AVX2__

/* A bit for each lane of a mask. */
INLINE unsigned lane_bits(words mask) {
    return __builtin_ia32_movmskpd256((doubles)mask);
}

INLINE doubles choose(words mask, doubles yes, doubles no) {
    doubles chosen;
    __asm__("vblendvpd %3, %2, %1, %0" : "=x"(chosen) : "x"(no), "x"(yes), "x"(mask));
    return chosen;
}

INLINE ints narrow_mask(words mask) {
    const union {
        words whole;
        floats halves[2];
    } both = {mask};
    return (ints)__builtin_ia32_shufps(both.halves[0], both.halves[1], 0x88);
}

#define vector_min __builtin_ia32_minpd256
#define vector_max __builtin_ia32_maxpd256
#define vector_floor(x) INSTRUCTION("vroundpd $9,", doubles, x)
#define vector_ceil(x) INSTRUCTION("vroundpd $10,", doubles, x)
#define vector_trunc(x) INSTRUCTION("vroundpd $11,", doubles, x)
#define vector_sqrt(x) INSTRUCTION("vsqrtpd", doubles, x)
#define to_floats(x) INSTRUCTION("vcvtpd2psy", floats, x)
#define from_floats(x) INSTRUCTION("vcvtps2pd", doubles, x)
#define to_ints(x) INSTRUCTION("vcvttpd2dqy", ints, x)
#define from_ints(x) INSTRUCTION("vcvtdq2pd", doubles, x)

/* The engine's sin, exp and so on. The other lanes get 1, which is on every function's usual path.
 */
#define VECTOR_UNARY(name, mask, x)                                                                \
    ({                                                                                             \
        doubles x_ = choose(mask, x, spread(1));                                                   \
        run->calls->name((double *)&x_);                                                           \
        x_;                                                                                        \
    })
#define VECTOR_BINARY(name, mask, x, y)                                                            \
    ({                                                                                             \
        doubles x_ = choose(mask, x, spread(1)), y_ = choose(mask, y, spread(1));                  \
        run->calls->name((double *)&x_, (const double *)&y_);                                      \
        x_;                                                                                        \
    })

#else

INLINE unsigned lane_bits(words mask) {
#ifdef __SSE2__
    return __builtin_ia32_movmskpd((doubles)mask);
#else
    return (mask[0] & 1) | (mask[1] & 2);
#endif
}

INLINE doubles choose(words mask, doubles yes, doubles no) {
    return (doubles)(((words)yes & mask) | ((words)no & ~mask));
}

INLINE doubles vector_min(doubles a, doubles b) {
    return choose((words)(a < b), a, b);
}

INLINE doubles vector_max(doubles a, doubles b) {
    return choose((words)(a > b), a, b);
}

/* GCC before 14 can drop a rounding to float that is widened again, unless this hides it. */
INLINE floats to_floats(doubles x) {
    floats rounded = __builtin_convertvector(x, floats);
#if defined __SSE2__ && !defined __clang__
    __asm__("" : "+x"(rounded));
#elif !defined __clang__
    __asm__("" : "+m"(rounded));
#endif
    return rounded;
}

/* GCC would widen the lanes one at a time. */
#if defined __SSE2__ && !defined __clang__
#define CONVERT(instruction, x) INSTRUCTION(instruction, doubles, x)
#else
#define CONVERT(instruction, x) __builtin_convertvector(x, doubles)
#endif

#define narrow_mask(mask) __builtin_convertvector(mask, ints)
#define BOTH(function, x) ((doubles){function((x)[0]), function((x)[1])})
#define vector_floor(x) BOTH(__builtin_floor, x)
#define vector_ceil(x) BOTH(__builtin_ceil, x)
#define vector_trunc(x) BOTH(__builtin_trunc, x)
#define vector_sqrt(x) BOTH(__builtin_sqrt, x)
#define from_floats(x) CONVERT("cvtps2pd", x)
#define to_ints(x) __builtin_convertvector(x, ints)
#define from_ints(x) CONVERT("cvtdq2pd", x)

#define VECTOR_UNARY(name, mask, x)                                                                \
    ((doubles){(mask)[0] ? UNARY(name, (x)[0]) : 0, (mask)[1] ? UNARY(name, (x)[1]) : 0})
#define VECTOR_BINARY(name, mask, x, y)                                                            \
    ((doubles){(mask)[0] ? BINARY(name, (x)[0], (y)[0]) : 0,                                       \
               (mask)[1] ? BINARY(name, (x)[1], (y)[1]) : 0})

#endif

/* Loops with `lane` as each of a mask's lanes. */
#define EACH_LANE(mask)                                                                            \
    for (unsigned left = lane_bits(mask), lane; left && (lane = __builtin_ctz(left), 1);           \
         left &= left - 1)

/* ---- Numbers ---- */

INLINE doubles vector_saturate(doubles x, double low, double high) {
    x = (doubles)((words)x & (words)(x == x));
    return vector_min(vector_max(x, spread(low)), spread(high));
}

/* For lanes below 2^52. Such a number is the low bits of its sum with 2^52. */
INLINE doubles from_small(words n) {
    return (doubles)(n | (words)spread(0x1p52)) - 0x1p52;
}

INLINE words to_small(doubles whole) {
    return (words)(whole + 0x1p52) ^ (words)spread(0x1p52);
}

INLINE words vector_tobit(doubles x) {
    return (words)(choose((words)(x == x), x, spread(0)) + 0x1.8p52) & UINT32_MAX;
}

INLINE doubles vector_frombit(words bits) {
    return from_small(bits ^ 0x80000000U) - 0x1p31;
}

INLINE words vector_arshift(words bits, words count) {
    return (((bits ^ 0x80000000U) >> count) - (spread_word(0x80000000U) >> count)) & UINT32_MAX;
}

INLINE doubles vector_number(words id) {
    return vector_frombit(id >> 32) * 0x1p32 + from_small(id & UINT32_MAX);
}

INLINE words vector_among(doubles x, doubles low, doubles high) {
    return (words)(x >= low) & (words)(x <= high) & (words)(x == vector_trunc(x));
}

INLINE words is_id(doubles x) {
    return vector_among(x, spread(1), spread(0x1p53 - 1));
}

INLINE words vector_entity(doubles x) {
    const doubles high = vector_floor(x * 0x1p-32);
    return (to_small(high) << 32 | to_small(x - high * 0x1p32)) & is_id(x);
}

/* Whether x is an id from `first` up, but not one from `begin` to `end`. */
INLINE words is_outside(doubles x, double first, double begin, double end) {
    return (words)(x >= first) & is_id(x) & ~((words)(x >= begin) & (words)(x < end));
}

INLINE doubles gather(const double *table, doubles index) {
    const ints at = to_ints(index);
#define LANE(lane) table[at[lane]]
    return (doubles)FOR_LANES(LANE);
#undef LANE
}

/* `choices` has room for 8, of which `count` are set. A key past those gives any of the 8. */
INLINE doubles choose_among(const double *choices, int count, const uint16_t *keys) {
#ifdef __AVX2__
    typedef int32_t halves __attribute__((vector_size(sizeof(doubles))));
    words key;
    __asm__("vpmovzxwq %1, %0" : "=x"(key) : "m"(*(const uint16_t(*)[LANES])keys));
    const halves order = (halves)(key << 33 | key << 1 | (uint64_t)1 << 32);
    halves both[2];
    __builtin_memcpy(both, choices, sizeof both);
    const doubles low = (doubles)__builtin_ia32_permvarsi256(both[0], order);
    if (count <= LANES) return low;
    return choose(key << 61, (doubles)__builtin_ia32_permvarsi256(both[1], order), low);
#else
    return (doubles){choices[keys[0] % 8], choices[keys[1] % 8]};
#endif
}

/* The values that some statements give for each row of the group, which they know as `at`. */
#define BY_LANE(...)                                                                               \
    ({                                                                                             \
        double lanes_[LANES];                                                                      \
        _Pragma("GCC unroll 8") for (size_t at = i, lane = 0; lane < LANES; at++, lane++)          \
            lanes_[lane] = ({__VA_ARGS__});                                                        \
        (doubles) FOR_LANES(LANE_OF);                                                              \
    })
#define LANE_OF(lane) lanes_[lane]

typedef struct lane_ints {
    int32_t of[LANES];
} lane_ints;

/* ---- Random numbers, as neap_mix and neap_random ---- */

/* AVX2 multiplies only halves of lanes. This takes both cross products in one instruction. */
INLINE words multiply(words x, uint64_t factor) {
#ifdef __AVX2__
    typedef uint32_t halves __attribute__((vector_size(sizeof x)));
    const words crossed = (words)((halves)x * (halves)spread_word(factor << 32 | factor >> 32));
    words low;
    __asm__("vpmuludq %2, %1, %0" : "=x"(low) : "x"(x), OPERAND(spread_word(factor)));
    return (low + (crossed & ~(uint64_t)UINT32_MAX)) + (crossed << 32);
#else
    return x * factor;
#endif
}

/* Mixes several vectors. Each step waits for the last, so the vectors go through them side by side,
 * and the empty asm keeps the compiler from putting one vector's steps back together. */
INLINE void mix_together(words *bits, int count) {
#ifdef __AVX2__
#define STEP(statement)                                                                            \
    for (int k = 0; k < count; k++) {                                                              \
        statement;                                                                                 \
        __asm__ volatile("" : "+x"(bits[k]));                                                      \
    }
#else
#define STEP(statement)                                                                            \
    for (int k = 0; k < count; k++) statement
#endif
    STEP(bits[k] += DRAW_STEP);
    STEP(bits[k] ^= bits[k] >> 30);
    STEP(bits[k] = multiply(bits[k], 0xbf58476d1ce4e5b9U));
    STEP(bits[k] ^= bits[k] >> 27);
    STEP(bits[k] = multiply(bits[k], 0x94d049bb133111ebU));
    STEP(bits[k] ^= bits[k] >> 31);
#undef STEP
}

INLINE words vector_mix(words bits) {
    mix_together(&bits, 1);
    return bits;
}

/* The top 32 bits become the last places of 2^20, and the next 21 those of 1/2. No sum rounds. */
INLINE doubles to_unit(words bits) {
    const doubles high = (doubles)(bits >> 32 | (words)spread(0x1p20));
    const doubles low = (doubles)((bits >> 11 & 0x1fffff) | (words)spread(0.5));
    return (high - (0x1p20 + 0.5)) + low;
}

/* Makes the first `count` random numbers of each of some rows, ahead of the loops that use them. */
static __attribute__((noinline, unused)) void draw_ahead(double (*drawn)[BLOCK_ROWS], size_t count,
                                                         uint64_t seed, const neap_entity *ids,
                                                         size_t rows) {
    enum {
        TOGETHER = 4
    };
    size_t row = 0;
    for (; LANES > 2 && row + TOGETHER * LANES <= rows; row += TOGETHER * LANES) {
        words keys[TOGETHER], bits[TOGETHER];
        for (int k = 0; k < TOGETHER; k++) {
            words id;
            __builtin_memcpy(&id, ids + row + k * LANES, sizeof id);
            keys[k] = id ^ seed;
        }
        mix_together(keys, TOGETHER);
        for (size_t number = 0; number < count; number++) {
            for (int k = 0; k < TOGETHER; k++) bits[k] = keys[k] + number * DRAW_STEP;
            mix_together(bits, TOGETHER);
            for (int k = 0; k < TOGETHER; k++) {
                const doubles unit = to_unit(bits[k]);
                __builtin_memcpy(&drawn[number][row + k * LANES], &unit, sizeof unit);
            }
        }
    }
    for (; row < rows; row++)
        for (size_t number = 0; number < count; number++)
            drawn[number][row] = draw(seed ^ ids[row], number);
}

/* ---- Columns ----
 *
 * The rows' cells lie `stride` apart. For each type, load_TYPE reads them, store_TYPE writes the
 * lanes of a mask (all, if it is NULL), and stored_TYPE is what would be read after a store. */

#define CELL(lane) cells[lane * stride]

#define READ(type, cells, stride)                                                                  \
    ({                                                                                             \
        type read_;                                                                                \
        if (stride == 1 && sizeof read_ == LANES * sizeof *cells)                                  \
            __builtin_memcpy(&read_, cells, sizeof read_);                                         \
        else                                                                                       \
            read_ = (type)FOR_LANES(CELL);                                                         \
        read_;                                                                                     \
    })

#define WRITE(cells, stride, vector)                                                               \
    do {                                                                                           \
        const __auto_type written_ = vector;                                                       \
        if (stride == 1 && sizeof written_ == LANES * sizeof *cells)                               \
            __builtin_memcpy(cells, &written_, sizeof written_);                                   \
        else                                                                                       \
            for (int lane = 0; lane < LANES; lane++) CELL(lane) = written_[lane];                  \
    } while (0)

INLINE words load_ids(const void *column, size_t stride) {
    const uint64_t *cells = column;
    return READ(words, cells, stride);
}

/* The lanes whose byte is 0, where each is 0 or 1. */
INLINE words unset_lanes(const uint8_t *cells) {
#ifdef __AVX2__
    words whole;
    __asm__("vpmovzxbq %1, %0" : "=x"(whole) : "m"(*(const char(*)[LANES])cells));
    return whole - 1;
#else
    return (words){cells[0], cells[1]} - 1;
#endif
}

INLINE doubles load_double(const double *cells, size_t stride) {
    return READ(doubles, cells, stride);
}

#define stored_double(x) (x)

INLINE void store_double(double *cells, size_t stride, const words *mask, doubles x) {
    WRITE(cells, stride, mask ? choose(*mask, x, load_double(cells, stride)) : x);
}

INLINE floats load_floats(const float *cells, size_t stride) {
    return READ(floats, cells, stride);
}

INLINE void store_floats(float *cells, size_t stride, floats x) {
    WRITE(cells, stride, x);
}

INLINE doubles load_float(const float *cells, size_t stride) {
    const floats narrow = load_floats(cells, stride);
    return from_floats(narrow);
}

INLINE doubles stored_float(doubles x) {
    const floats narrow = to_floats(x);
    return from_floats(narrow);
}

/* The other lanes are not widened and rounded again, which would change a signalling NaN. */
INLINE void store_float(float *cells, size_t stride, const words *mask, doubles x) {
    const ints taken = mask ? narrow_mask(*mask) : ~(ints){0};
    const ints bits = ((ints)to_floats(x) & taken) | ((ints)load_floats(cells, stride) & ~taken);
    store_floats(cells, stride, (floats)bits);
}

INLINE doubles load_int64_t(const int64_t *cells, size_t stride) {
    return vector_number(load_ids(cells, stride));
}

/* The compiler has checked that it is an id, or a zero of either sign. */
#define stored_int64_t(x) ((x) + 0.0)

INLINE void store_int64_t(int64_t *cells, size_t stride, const words *mask, doubles x) {
    const words id = vector_entity(x);
    WRITE(cells, stride, mask ? (id & *mask) | (load_ids(cells, stride) & ~*mask) : id);
}

/* C compilers would move cells of one or two bytes singly. */
#ifdef __AVX2__
#define READ_INTS(cells, stride, instruction)                                                      \
    ({                                                                                             \
        ints whole_;                                                                               \
        if (stride == 1)                                                                           \
            __asm__(instruction " %1, %0"                                                          \
                    : "=x"(whole_)                                                                 \
                    : "m"(*(const char(*)[LANES * sizeof *cells]) cells));                         \
        else                                                                                       \
            whole_ = (ints)FOR_LANES(CELL);                                                        \
        whole_;                                                                                    \
    })

#define WRITE_INTS(cells, stride, vector)                                                          \
    do {                                                                                           \
        typedef char bytes __attribute__((vector_size(sizeof(ints))));                             \
        const bytes order =                                                                        \
            sizeof *cells == 1 ? (bytes){0, 4, 8, 12} : (bytes){0, 1, 4, 5, 8, 9, 12, 13};         \
        const ints whole_ = vector;                                                                \
        const bytes packed = __builtin_ia32_pshufb128((bytes)whole_, order);                       \
        if (stride == 1 && sizeof *cells < 4)                                                      \
            __builtin_memcpy(cells, &packed, LANES * sizeof *cells);                               \
        else                                                                                       \
            WRITE(cells, stride, whole_);                                                          \
    } while (0)
#else
#define READ_INTS(cells, stride, instruction) READ(ints, cells, stride)
#define WRITE_INTS WRITE
#endif

/* `widen` makes doubles of the cells as ints, and `narrow` does the reverse. */
#define INTEGER_COLUMN(type, low, high, read, widen, narrow)                                       \
    INLINE doubles load_##type(const type *cells, size_t stride) {                                 \
        const ints whole = read;                                                                   \
        return widen(whole);                                                                       \
    }                                                                                              \
    INLINE doubles stored_##type(doubles x) {                                                      \
        const doubles within = vector_saturate(x, low, high);                                      \
        return vector_trunc(within) + 0.0;                                                         \
    }                                                                                              \
    INLINE void store_##type(type *cells, size_t stride, const words *mask, doubles x) {           \
        x = vector_saturate(x, low, high);                                                         \
        if (mask) x = choose(*mask, x, load_##type(cells, stride));                                \
        WRITE_INTS(cells, stride, narrow(x));                                                      \
    }

INLINE doubles from_unsigned(ints n) {
    n ^= INT32_MIN;
    return from_ints(n) + 0x1p31;
}

INLINE ints to_unsigned(doubles x) {
    x = vector_trunc(x) - 0x1p31;
    return to_ints(x) ^ INT32_MIN;
}

INTEGER_COLUMN(int8_t, INT8_MIN, INT8_MAX, READ_INTS(cells, stride, "vpmovsxbd"), from_ints,
               to_ints)
INTEGER_COLUMN(uint8_t, 0, UINT8_MAX, READ_INTS(cells, stride, "vpmovzxbd"), from_ints, to_ints)
INTEGER_COLUMN(int16_t, INT16_MIN, INT16_MAX, READ_INTS(cells, stride, "vpmovsxwd"), from_ints,
               to_ints)
INTEGER_COLUMN(uint16_t, 0, UINT16_MAX, READ_INTS(cells, stride, "vpmovzxwd"), from_ints, to_ints)
INTEGER_COLUMN(int32_t, INT32_MIN, INT32_MAX, READ(ints, cells, stride), from_ints, to_ints)
INTEGER_COLUMN(uint32_t, 0, UINT32_MAX, READ(ints, cells, stride), from_unsigned, to_unsigned)
