/* changes.h: the change tracker. */
#include "storage/changes.h"

#include "os/machine.h"
#include "storage/list_fields.h"

enum {
    STEP_ROWS = 64,       /* that are compared between prefetches */
    FLUSH_GRAIN = 1 << 17 /* bytes of copies */
};

static size_t copy_size(const field *field, uint32_t rows) {
    return round_up((size_t)field->size * rows, CACHE_LINE);
}

bool change_tracker_add_rows(memory *memory, change_tracker *tracker, chunk *chunk, uint32_t begin,
                             uint32_t count, const schema *schema) {
    if (!VECTOR_RESERVE(memory, &tracker->entries, 1) ||
        !VECTOR_RESERVE(memory, &tracker->copies,
                        (size_t)schema->size * count +
                            (size_t)(schema->field_count + 1) * CACHE_LINE))
        return false;
    /* Copying between addresses that are aligned alike is much the faster. */
    if (!tracker->copies.count)
        tracker->copies.count =
            (size_t)((uint8_t *)align_to_line(tracker->copies.items) - tracker->copies.items);
    uint8_t *const *arrays = chunk->columns + table_column(chunk->table, schema);
    tracker->entries.items[tracker->entries.count++] =
        (tracked_rows){chunk, begin, count, schema, arrays, .copy = tracker->copies.count};
    if (count == WATCHED_SLICE)
        change_tracker_expect(tracker, (uint32_t *)arrays[CHANGED_COLUMN] + begin,
                              sizeof(uint32_t));
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        const uint8_t *values = *arrays++ + (size_t)f->size * begin;
        field_freeze(f, values, count);
        memcpy(tracker->copies.items + tracker->copies.count, values, (size_t)f->size * count);
        tracker->copies.count += copy_size(f, count);
    }
    return true;
}

bool change_tracker_add_chunk(memory *memory, change_tracker *tracker, chunk *chunk,
                              const schema *schema) {
    while (tracker->newest.count <= chunk->id)
        if (!VECTOR_PUSH(memory, &tracker->newest, 0)) return false;
    uint32_t *newest = &tracker->newest.items[chunk->id];
    for (uint32_t at = *newest; at; at = tracker->entries.items[at - 1].older)
        if (tracker->entries.items[at - 1].schema == schema) return true;
    if (!change_tracker_add_rows(memory, tracker, chunk, 0, chunk->count, schema)) return false;
    tracker->entries.items[tracker->entries.count - 1].older = *newest;
    *newest = (uint32_t)tracker->entries.count;
    return true;
}

/* Fields of one word, written so that it vectorises. Two values whose magnitudes are both above
 * `nan_above` are NaNs, and so alike. */
#define DEFINE_STAMP(bits)                                                                         \
    static inline __attribute__((always_inline)) uint32_t stamp_##bits(                            \
        uint32_t *restrict stamps, const int##bits##_t *restrict was,                              \
        const int##bits##_t *restrict is, size_t count, uint32_t clock, int##bits##_t nan_above) { \
        uint32_t changed = 0;                                                                      \
        for (size_t i = 0; i < count; i++) {                                                       \
            const int both_nan = ((was[i] & INT##bits##_MAX) > nan_above) &                        \
                                 ((is[i] & INT##bits##_MAX) > nan_above);                          \
            const uint32_t differs = -(uint32_t)((was[i] != is[i]) & !both_nan);                   \
            stamps[i] = (stamps[i] & ~differs) | (clock & differs);                                \
            changed -= differs;                                                                    \
        }                                                                                          \
        return changed;                                                                            \
    }

DEFINE_STAMP(8)
DEFINE_STAMP(16)
DEFINE_STAMP(32)
DEFINE_STAMP(64)

static inline __attribute__((always_inline)) uint32_t
stamp_words(const field *field, uint32_t *stamps, const void *was, const void *is, uint32_t count) {
    const uint32_t clock = field->schema->clock;
    switch (field->size) {
    case 1: return stamp_8(stamps, was, is, count, clock, INT8_MAX);
    case 2: return stamp_16(stamps, was, is, count, clock, INT16_MAX);
    case 4:
        return stamp_32(stamps, was, is, count, clock,
                        field->type == NEAP_F32 ? 0x7f800000 : INT32_MAX);
    default:
        return stamp_64(stamps, was, is, count, clock,
                        field->type == NEAP_F64 ? 0x7ff0000000000000 : INT64_MAX);
    }
}

/* Empties `coming`. */
static inline __attribute__((always_inline)) uint32_t
stamp_in_steps(const field *field, uint32_t *stamps, const uint8_t *was, const uint8_t *is,
               uint32_t count, coming_columns *coming) {
    if (!coming->count || count != WATCHED_SLICE) return stamp_words(field, stamps, was, is, count);
    uint32_t changed = 0;
    for (size_t row = 0; row < WATCHED_SLICE; row += STEP_ROWS) {
        for (uint32_t i = 0; i < coming->count; i++)
            for (size_t size = coming->sizes[i], at = size * row; at < size * (row + STEP_ROWS);
                 at += CACHE_LINE)
                __builtin_prefetch((const void *)(coming->starts[i] + at));
        changed += stamp_words(field, stamps + row, was + field->size * row, is + field->size * row,
                               STEP_ROWS);
    }
    coming->count = 0;
    return changed;
}

FOR_AVX2 static uint32_t stamp_in_steps_avx2(const field *field, uint32_t *stamps,
                                             const uint8_t *was, const uint8_t *is, uint32_t count,
                                             coming_columns *coming) {
    return stamp_in_steps(field, stamps, was, is, count, coming);
}

/* Returns how many rows have changed. */
static uint32_t stamp_field(const store *store, const field *field, uint32_t *stamps,
                            const uint8_t *was, const uint8_t *is, uint32_t count,
                            coming_columns *coming) {
    if (memcmp(was, is, (size_t)field->size * count) == 0) return 0;
    if (!field->is_array && !field->element)
        return store->avx2 ? stamp_in_steps_avx2(field, stamps, was, is, count, coming)
                           : stamp_in_steps(field, stamps, was, is, count, coming);
    uint32_t changed = 0;
    for (uint32_t row = 0; row < count; row++, was += field->size, is += field->size) {
        if (!field_differs(field, was, is)) continue;
        stamps[row] = field->schema->clock;
        changed++;
    }
    return changed;
}

static void compare_entry(const store *store, const tracked_rows *entry, const uint8_t *copy,
                          coming_columns *coming) {
    const schema *schema = entry->schema;
    uint8_t *const *array = entry->arrays;
    uint32_t *stamps = (uint32_t *)array[CHANGED_COLUMN] + entry->begin;
    const uint32_t column = (uint32_t)(array + CHANGED_COLUMN - entry->chunk->columns);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        const uint32_t changed =
            stamp_field(store, f, stamps, copy, *array++ + (size_t)f->size * entry->begin,
                        entry->count, coming);
        if (changed) chunk_set_latest(entry->chunk, column, schema->clock);
        /* Most writers change every row, and then no other field needs a look. */
        if (changed == entry->count) return;
        copy += copy_size(f, entry->count);
    }
}

typedef struct flush_job {
    const store *store;
    change_tracker *tracker;
} flush_job;

static inline void flush_entries(void *user, uint32_t part, size_t begin, size_t end) {
    const flush_job *job = user;
    change_tracker *tracker = job->tracker;
    (void)part;
    for (size_t i = begin; i < end; i++)
        compare_entry(job->store, &tracker->entries.items[i],
                      tracker->copies.items + tracker->entries.items[i].copy, &tracker->coming);
}

static void clear(change_tracker *tracker) {
    VECTOR_EACH (entry, &tracker->entries)
        if (entry->chunk->id < tracker->newest.count) tracker->newest.items[entry->chunk->id] = 0;
    tracker->entries.count = tracker->copies.count = tracker->coming.count = 0;
}

void change_tracker_flush(const store *store, change_tracker *tracker) {
    flush_entries(&(flush_job){store, tracker}, 0, 0, tracker->entries.count);
    clear(tracker);
}

void change_tracker_flush_parallel(store *store, change_tracker *tracker) {
    tracker->coming.count = 0; /* so that the threads only read it */
    parallel_for(&store->pool, tracker->entries.count,
                 parallel_parts(&store->pool, tracker->copies.count, FLUSH_GRAIN), flush_entries,
                 &(flush_job){store, tracker});
    clear(tracker);
}

void change_tracker_free(memory *memory, change_tracker *tracker) {
    VECTOR_FREE(memory, &tracker->entries);
    VECTOR_FREE(memory, &tracker->copies);
    VECTOR_FREE(memory, &tracker->newest);
}
