/* What every compiled body starts with: Lua's operations on doubles, and Neap's rules for stores.
 */
#include <neap/kernel.h>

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

/* As LuaJIT rounds and wraps a number for `bit`: the low bits of its sum with 2^52 + 2^51. */
static inline uint32_t tobit(double x) {
    const union {
        double sum;
        uint64_t bits;
    } both = {quiet(x) + 0x1.8p52};
    return (uint32_t)both.bits;
}

static inline int among(double x, double low, double high) {
    return x >= low && x <= high && x == (double)(int64_t)x;
}

static inline neap_entity entity(double x) {
    return among(x, 0, 0x1p53 - 1) ? (neap_entity)(int64_t)x : 0;
}

/* The engine's params bound the placeholders of this run, and those of this phase's runs. */
enum {
    FIRST_PLACEHOLDER,
    OWN_BEGIN,
    OWN_END,
    PHASE_BEGIN,
    PHASE_END,
    PHASE_WRAPPED_END,
    CARRIED_IS_CURRENT, /* what searches carry along is what lookups would give */
    WATCHING,           /* some component's changes are being looked for */
    IS_FOLLOWED,        /* a live index may hold an entity that this run writes */
    ENGINE_CALLS,       /* each of these three holds the bits of an address */
    SLOTS,
    CHUNKS,
    SLOT_COUNT,
    CAPTURES
};

static inline int foreign(const double *params, double x) {
    return x >= params[FIRST_PLACEHOLDER] && entity(x) &&
           !(x >= params[OWN_BEGIN] && x < params[OWN_END]);
}

static inline int expired(const double *params, double x) {
    return x >= params[PHASE_WRAPPED_END] && entity(x) &&
           !(x >= params[PHASE_BEGIN] && x < params[PHASE_END]);
}

static inline int largest(const uint16_t *values, size_t count) {
    uint16_t most = 0;
    for (size_t i = 0; values && i < count; i++) most = values[i] > most ? values[i] : most;
    return most;
}

/* What compiled bodies can ask beyond kernel.h. See engine/host/bridge_compile.c. */
typedef struct engine_calls {
    neap_entity (*first)(const neap_batch *, uint32_t, const double *);
    bool (*edit)(const neap_batch *, uint32_t, neap_entity);
    bool (*touch)(const neap_batch *, neap_entity);
    const neap_found *(*more)(const neap_batch *, uint32_t, void *);
} engine_calls;

static inline const void *address(const double *params, int which) {
    const void *held;
    __builtin_memcpy(&held, params + which, sizeof held);
    return held;
}

static inline const engine_calls *engine(const double *params) {
    return address(params, ENGINE_CALLS);
}

/* A call for each lookup would cost more than the lookup, so these read the engine's own records,
 * by the offsets and sizes that it defines ahead of this file. Nothing moves while a system runs,
 * not even an entity that it has made gone. */
#define MEMBER(type, record, offset) (*(type const *)((const char *)(record) + (offset)))

static inline size_t slot_number(neap_entity id) {
    return id & ((1U << SLOT_BITS) - 1);
}

static inline const char *slot_of(const double *params, neap_entity id) {
    return (const char *)address(params, SLOTS) + slot_number(id) * SLOT_SIZE;
}

static inline const void *chunk_of(const double *params, neap_entity id) {
    const void *const *chunks = address(params, CHUNKS);
    return chunks[MEMBER(uint32_t, slot_of(params, id), SLOT_CHUNK)];
}

static inline const void *table_of(const double *params, neap_entity id) {
    return MEMBER(void *, chunk_of(params, id), CHUNK_TABLE);
}

static inline size_t row_of(const double *params, neap_entity id) {
    return MEMBER(uint32_t, slot_of(params, id), SLOT_STATE) & ((1U << ROW_BITS) - 1);
}

typedef struct column_slot {
    uint16_t id, first_column;
} column_slot;

static inline const column_slot *column_slot_of(const double *params, neap_entity id,
                                                int32_t component) {
    const uint32_t mask = MEMBER(uint32_t, table_of(params, id), TABLE_ID_MASK);
    return MEMBER(column_slot *, table_of(params, id), TABLE_COLUMN_SLOTS) + (component & mask);
}

static inline size_t first_column(const double *params, neap_entity id, int32_t component) {
    return column_slot_of(params, id, component)->first_column;
}

/* For an entity that has the component. */
static inline void *column_of(const double *params, neap_entity id, int32_t component, int field) {
    void *const *columns = &MEMBER(void *, chunk_of(params, id), CHUNK_COLUMNS);
    return columns[first_column(params, id, component) + field];
}

/* For an entity that is alive. MAKES_GONE is whether this body edits and despawns. */
static inline int is_there(const neap_batch *batch, neap_entity id) {
    const size_t slot = slot_number(id);
    return !MAKES_GONE || slot / 8 >= MEMBER(size_t, batch, GONE_SIZE) ||
           !(MEMBER(uint8_t *, batch, GONE_BITS)[slot / 8] >> slot % 8 & 1);
}

static inline int has(const neap_batch *batch, const double *params, neap_entity id,
                      int32_t component) {
    return slot_number(id) < (size_t)(int32_t)params[SLOT_COUNT] &&
           !(MEMBER(uint32_t, slot_of(params, id), SLOT_CHUNK) & SLOT_VACANT) &&
           MEMBER(uint32_t, slot_of(params, id), SLOT_STATE) >> ROW_BITS == id >> SLOT_BITS &&
           column_slot_of(params, id, component)->id == component &&
           first_column(params, id, component) && is_there(batch, id);
}

typedef struct search {
    uint32_t at, count;
    const neap_entity *entities;
    const double *offsets[3];
    const double *const *carried; /* NULL if it can't be used */
    uint64_t *room;               /* for a copy */
    size_t capacity;
    bool has_rest; /* which is kept apart, so that all this can stay in registers */
} search;

typedef struct rest {
    uint64_t words[SEARCH_REST_SIZE / 8];
} rest;

static inline void ask_for_page(const neap_batch *batch) {
    *(bool *)((char *)batch + WANTS_PAGE) = true;
}

static inline void begin(search *search, const double *params, const neap_found *found) {
    search->carried = params[CARRIED_IS_CURRENT] ? found->carried : NULL;
    search->at = 0;
    search->count = found->count;
    search->entities = found->entities;
    search->offsets[0] = found->dx;
    search->offsets[1] = found->dy;
    search->offsets[2] = found->dz;
}

static inline void begin_paged(const neap_batch *batch, search *search, rest *rest,
                               const double *params, const neap_found *found) {
    begin(search, params, found);
    search->has_rest = MEMBER(uint32_t, batch, NEXT_PAGE);
    if (search->has_rest) __builtin_memcpy(rest, (const char *)batch + SEARCH_REST, sizeof *rest);
}

static inline int more(const neap_batch *batch, search *search) {
    while (search->at < search->count && !is_there(batch, search->entities[search->at]))
        search->at++;
    return search->at < search->count;
}

/* For a loop with another search inside it. False if memory ran out. */
static inline bool keep(const neap_batch *batch, search *search) {
    const size_t count = search->count;
    search->carried = NULL;
    if (!count) return true;
    if (count > search->capacity) {
        search->capacity = count * 2;
        search->room = neap_scratch(batch, search->capacity * 4 * 8);
        if (!search->room) {
            search->capacity = 0;
            return false;
        }
    }
    search->entities = __builtin_memcpy(search->room, search->entities, count * 8);
    for (size_t axis = 0; axis < 3; axis++)
        if (search->offsets[axis])
            search->offsets[axis] = __builtin_memcpy(search->room + (axis + 1) * count,
                                                     search->offsets[axis], count * 8);
    return true;
}

static inline int more_paged(const neap_batch *batch, search *search, rest *rest,
                             const double *params, uint32_t lookup, bool nested) {
    while (!more(batch, search)) {
        if (!search->has_rest) return 0;
        begin(search, params, engine(params)->more(batch, lookup, rest));
        search->has_rest = MEMBER(uint32_t, batch, NEXT_PAGE);
        if (nested && !keep(batch, search)) return 0;
    }
    return 1;
}

/* The message is the texts, with a number between each two as Lua's tostring shows it. */
static __attribute__((cold, noinline, unused)) void fail(const neap_batch *batch, uint32_t row,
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
    neap_fail(batch, row, message);
}
