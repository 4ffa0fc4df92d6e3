/* What every compiled body starts with: Lua's operations on doubles, and Neap's rules for stores.
 */
#include <neap/compiled.h>

/* A result depends on the arguments alone, so the C compiler may hoist, share or drop a call. */
#define PURE __attribute__((const))

/* The engine's sin, exp and so on, which Lua calls too. Only GCC takes a pointer to be PURE. */
typedef double (*unary_function)(double) PURE;
typedef double (*binary_function)(double, double) PURE;
#define UNARY(name, x) ((unary_function)batch->host->math_##name)(x)
#define BINARY(name, x, y) ((binary_function)batch->host->math_##name)(x, y)

/* These are exact, and so the same in every C library. */
PURE double fmod(double, double), ldexp(double, int);
double frexp(double, int *), modf(double, double *);
int snprintf(char *, size_t, const char *, ...);

/* As in Lua, a deadline is for one row. Rows whose loops are short needn't each say so. */
#define TURNS_A_REPORT 256

#define RARELY(condition) __builtin_expect((condition) != 0, 0)

#define INF __builtin_inf()
#define NOT_A_NUMBER __builtin_nan("")

/* A signalling NaN from a column must act as the quiet one that Lua would have read. */
static inline double quiet(double x) {
    return x == x ? x : NOT_A_NUMBER;
}

static inline double mantissa(double x) {
    int exponent;
    return frexp(x, &exponent);
}

static inline double exponent(double x) {
    int exponent = 0;
    frexp(x, &exponent);
    return exponent;
}

static inline double fraction(double x) {
    double whole;
    return modf(x, &whole);
}

static inline double saturate(double x, double low, double high) {
    x = x == x ? x : 0;
    x = x > low ? x : low;
    return x < high ? x : high;
}

/* A number's sum with this has the number, rounded, in its low bits. */
#define WHOLE 0x1.8p52

static inline uint64_t bits_of(double x) {
    const union {
        double number;
        uint64_t bits;
    } both = {x};
    return both.bits;
}

/* As LuaJIT rounds and wraps a number for `bit`. */
static inline uint32_t tobit(double x) {
    return (uint32_t)bits_of(quiet(x) + WHOLE);
}

/* The image's cells of whole numbers: see image.lua. */

static inline int32_t int32_cell(const double *cell) {
    return (int32_t)bits_of(*cell);
}

static inline int64_t int64_cell(const double *cell) {
    return (int64_t)(bits_of(*cell) << 16) >> 16;
}

/* The NaN that stands for nil in a cell of numbers. */
#define HOLE UINT64_MAX

/* A number that is not whole, or is huge, becomes one that is beyond the keys of any array. */
static inline int64_t whole_key(double x) {
    const double sum = x + WHOLE;
    return RARELY(sum - WHOLE != x) ? INT64_MIN : (int64_t)(bits_of(sum) - bits_of(WHOLE));
}

/* A captured array has the keys from `first` to before `end`, where it has a nil. */
static inline int64_t dense_key(int64_t key, int64_t first, int64_t end) {
    return (uint64_t)key - (uint64_t)first < (uint64_t)(end - first) ? key : end;
}

static inline int among(double x, double low, double high) {
    return x >= low && x <= high && x == (double)(int64_t)x;
}

static inline neap_entity entity(double x) {
    return among(x, 0, 0x1p53 - 1) ? (neap_entity)(int64_t)x : 0;
}

static inline int64_t clamp(int64_t n, int64_t low, int64_t high) {
    return n < low ? low : n > high ? high : n;
}

/* Lua's `%`, for a positive divisor. Most places on a torus need no wrapping, and so no division.
 */
static inline int64_t modulo(int64_t n, int64_t divisor) {
    if (!__builtin_constant_p(divisor) && (uint64_t)n < (uint64_t)divisor) return n;
    const int64_t rest = n % divisor;
    return rest < 0 ? rest + divisor : rest;
}

static inline neap_entity whole_entity(int64_t n) {
    return (uint64_t)n >> 53 ? 0 : (neap_entity)n;
}

/* Whether an id is the placeholder of another run. Any bits may be passed. */
static inline int foreign(const compiled_run *run, neap_entity id) {
    const placeholder_bounds *bounds = &run->placeholders;
    return RARELY(id >= bounds->first) && !(id >> 53) &&
           !(id >= bounds->own_begin && id < bounds->own_end);
}

/* Whether it is that of an earlier phase. */
static inline int expired(const compiled_run *run, neap_entity id) {
    const placeholder_bounds *bounds = &run->placeholders;
    return RARELY(id >= bounds->wrapped_end) && !(id >> 53) &&
           !(id >= bounds->phase_begin && id < bounds->phase_end);
}

#define DRAW_STEP 0x9e3779b97f4a7c15U

/* As neap_random. A key that is kept in a variable is mixed only once for a row. */
static inline double draw(uint64_t key, uint64_t number) {
    return (double)(int64_t)(neap_mix(neap_mix(key) + number * DRAW_STEP) >> 11) * 0x1p-53;
}

/* The end of the rows that are in the same block as row `i`. */
static inline size_t block_end(size_t first_row, size_t i, size_t count) {
    const size_t end = i + BLOCK_ROWS - (first_row + i) % BLOCK_ROWS;
    return end < count ? end : count;
}

/* A text may begin with byte 1 and a number from 0, in place of that file's name. The names are
 * among the params from FILES_AT on, a byte in each, and each ends with a zero. */
static __attribute__((cold, noinline, unused)) void
fail_with_text(const neap_batch *batch, uint32_t row, const double *params, const char *text) {
    char message[4096]; /* as long as the engine keeps */
    size_t used = 0, file = 0;
    const char *rest = text + (text[0] == 1);
    while (rest > text && *rest >= '0' && *rest <= '9') file = file * 10 + (size_t)(*rest++ - '0');
    if (rest > text + 1 && file < FILE_COUNT && *rest == ':') {
        const double *name = params + FILES_AT;
        while (file) file -= *name++ == 0;
        while (*name != 0 && used < sizeof message - 1) message[used++] = (char)(int)*name++;
        text = rest;
    }
    snprintf(message + used, sizeof message - used, "%s", text);
    neap_fail(batch, row, message);
}

/* The message is the texts, with a number between each two as Lua's tostring shows it. */
static __attribute__((cold, noinline, unused)) void fail(const neap_batch *batch, uint32_t row,
                                                         const double *params,
                                                         const char *const *texts,
                                                         const double *numbers, size_t count) {
    char message[1024];
    size_t used = 0;
    for (size_t i = 0; i <= count && used < sizeof message; i++) {
        used += (size_t)snprintf(message + used, sizeof message - used, "%s", texts[i]);
        if (i < count && used < sizeof message)
            used += (size_t)snprintf(message + used, sizeof message - used,
                                     numbers[i] == numbers[i] ? "%.14g" : "nan", numbers[i]);
    }
    fail_with_text(batch, row, params, message);
}
