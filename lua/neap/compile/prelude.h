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

/* A call for each lookup would cost more than the lookup, so these read the engine's own records.
 */

/* Whether it may be an entity of this run's spawn_now, which has no slot. */
#define IS_EARLY(id) (SPAWNS_NOW && RARELY(!entity_is_id(id)))

static inline size_t row_of(const compiled_run *run, neap_entity id) {
    if (IS_EARLY(id)) return run->calls->early(run, id, LOOKUPS).row;
    return slot_row(&run->slots[entity_slot(id)]);
}

/* For an entity that is alive. NULL if it lacks the component. */
static inline void *column_of(const compiled_run *run, neap_entity id, uint32_t lookup) {
    if (IS_EARLY(id)) return run->calls->early(run, id, lookup).column;
    return run->columns[(size_t)run->slots[entity_slot(id)].chunk * LOOKUPS + lookup];
}

/* For an entity that is alive. MAKES_GONE is whether this body edits and despawns. */
static inline int is_there(const compiled_thread *thread, neap_entity id) {
    if (IS_EARLY(id)) return thread->run->calls->early(thread->run, id, LOOKUPS).is_alive;
    const size_t slot = entity_slot(id);
    return !MAKES_GONE || slot / 8 >= *thread->gone_size ||
           !((*thread->gone)[slot / 8] >> slot % 8 & 1);
}

static inline int is_alive(const compiled_run *run, const compiled_thread *thread, neap_entity id) {
    if (IS_EARLY(id)) return is_there(thread, id);
    if (RARELY(entity_slot(id) >= run->slot_count)) return 0;
    /* As slot_holds, but the C compiler must know which way each test goes. */
    const slot *found = &run->slots[entity_slot(id)];
    if (RARELY(found->chunk & SLOT_VACANT)) return 0;
    if (RARELY(found->state >> ROW_BITS != id >> SLOT_BITS)) return 0;
    return is_there(thread, id);
}

static inline int has(const compiled_run *run, const compiled_thread *thread, neap_entity id,
                      uint32_t lookup) {
    if (RARELY(!is_alive(run, thread, id))) return 0;
    return !RARELY(!column_of(run, id, lookup));
}

/* The same for a sparse component. All but the last are for an entity that is alive. */

static inline int is_member(const compiled_run *run, neap_entity id, uint32_t lookup) {
    if (IS_EARLY(id)) return column_of(run, id, lookup) != NULL;
    return sparse_map_find(&run->sparse[lookup].map, id) != 0;
}

static inline void *member_field(const compiled_run *run, neap_entity id, uint32_t lookup,
                                 uint32_t field, size_t size) {
    if (IS_EARLY(id)) return (uint8_t *)column_of(run, id, lookup) + row_of(run, id) * size;
    const sparse_view *view = &run->sparse[lookup];
    const uint32_t row = view->map.pages[entity_slot(id) / SPARSE_PAGE][id % SPARSE_PAGE] - 1;
    const chunk *chunk = view->chunks[row >> view->chunk_shift];
    return chunk->columns[SPARSE_FIELDS + field] + (row & ((1U << view->chunk_shift) - 1)) * size;
}

static inline int has_sparse(const compiled_run *run, const compiled_thread *thread, neap_entity id,
                             uint32_t lookup) {
    return is_alive(run, thread, id) && is_member(run, id, lookup);
}

/* A row's lookup is a sign that later rows will make theirs, so it prefetches for one of those. In
 * a world of many slots that is the slot. With very many it is the fields too, some rows later. */
enum {
    SLOTS_AHEAD = 32,
    FIELDS_AHEAD = 16,
    MANY_SLOTS = 1 << 15,
    VERY_MANY_SLOTS = 1 << 19
};

/* The rows before this one prefetch, in a world that has from `least` to `most` slots. */
static inline size_t prefetch_end(const compiled_run *run, const compiled_thread *thread,
                                  size_t count, size_t least, size_t most) {
    const bool pays = run->slot_count >= least && run->slot_count < most;
    return pays && !thread->rows && count > SLOTS_AHEAD ? count - SLOTS_AHEAD : 0;
}

/* `ids` starts at the present row's. They may be any bits, as a prefetch can't fault. GCC drops a
 * call that only prefetches, unless it is inlined. */
static inline __attribute__((always_inline)) void prefetch_slot(const compiled_run *run,
                                                                const int64_t *ids) {
    __builtin_prefetch(
        (void *)((uintptr_t)run->slots + entity_slot(ids[SLOTS_AHEAD]) * sizeof(slot)));
}

static inline __attribute__((always_inline)) void
prefetch_field(const compiled_run *run, const int64_t *ids, uint32_t lookup, size_t size) {
    const neap_entity id = entity_slot(ids[FIELDS_AHEAD]);
    if (id < run->slot_count && !(run->slots[id].chunk & SLOT_VACANT))
        __builtin_prefetch(
            (void *)((uintptr_t)column_of(run, id, lookup) + row_of(run, id) * size));
}

/* Some of the pairs of a chunk and a lookup whose component is known to be marked as changed. */
typedef struct marks {
    uint64_t pairs[64];
} marks;

/* As `edit` of compiled_calls, for a component that is not sparse. */
static inline bool mark(const neap_batch *batch, const compiled_run *run, marks *marks,
                        uint32_t lookup, neap_entity id) {
    if (IS_EARLY(id)) return true;
    const uint64_t chunk = run->slots[entity_slot(id)].chunk, pair = chunk * LOOKUPS + lookup + 1;
    uint64_t *known = &marks->pairs[(chunk + lookup * 21) % 64];
    if (*known == pair) return true;
    *known = pair;
    return run->calls->edit(batch, lookup, id);
}

/* An element of a field of an `ancestor`. It may be computed for a row that has none. */
#define ABOVE(type, above, field, count, element)                                                  \
    ((above).column                                                                                \
         ? ((const type *)run->chunks[(above).chunk]                                               \
                ->columns[(above).column + field])[(above).row * count + (int32_t)element]         \
         : 0)

/* For a body that edits. False if an earlier row has despawned this one. */
static inline bool begin_turn(const compiled_thread *thread, size_t row, neap_entity id) {
    *thread->turn = (uint32_t)row;
    return is_there(thread, id);
}

/* A part of a key, for a board. A number that is not whole becomes one that is on no board. */
static inline int64_t board_part(double x) {
    return among(x, -0x1p53, 0x1p53) ? (int64_t)x : INT64_MIN;
}

/* Finds the first entity with a key, or 0, if that takes one read. False if it must be searched
 * for. */
static inline __attribute__((always_inline)) bool peek(const compiled_thread *thread,
                                                       const board *board, const int64_t *key,
                                                       uint32_t parts, neap_entity *found) {
    uint64_t bucket = 0;
    if (parts > DENSE_PART_LIMIT) return false;
    for (uint32_t i = 0; i < parts; i++) {
        const uint64_t at = (uint64_t)key[i] - (uint64_t)board->low[i];
        if (RARELY(at >= board->sides[i])) return false;
        bucket = bucket * board->sides[i] + at;
    }
    *found = board->firsts[bucket];
    return is_there(thread, *found);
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

static inline void begin(const compiled_run *run, search *search, const neap_found *found) {
    search->carried = run->carried_is_current ? found->carried : NULL;
    search->at = 0;
    search->count = found->count;
    search->entities = found->entities;
    search->offsets[0] = found->dx;
    search->offsets[1] = found->dy;
    search->offsets[2] = found->dz;
}

static inline void begin_paged(const compiled_run *run, const compiled_thread *thread,
                               search *search, saved_search *rest, const neap_found *found) {
    begin(run, search, found);
    search->has_rest = *thread->next_page;
    if (search->has_rest) __builtin_memcpy(rest, thread->search, sizeof *rest);
}

static inline int more(const compiled_thread *thread, search *search) {
    while (search->at < search->count && !is_there(thread, search->entities[search->at]))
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

static inline int more_paged(const neap_batch *batch, const compiled_run *run,
                             const compiled_thread *thread, search *search, saved_search *rest,
                             uint32_t lookup, bool nested) {
    while (!more(thread, search)) {
        if (!search->has_rest) return 0;
        begin(run, search, run->calls->more(batch, lookup, rest));
        search->has_rest = *thread->next_page;
        if (nested && !keep(batch, search)) return 0;
    }
    return 1;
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
