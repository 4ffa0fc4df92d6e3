/* How a compiled body looks entities up and goes through searches. It follows prelude.h.
 *
 * A call for each lookup would cost more than the lookup, so these read the engine's own records.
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
