/* changes.h: the change tracker. */
#include "storage/changes.h"

#include "os/machine.h"
#include "storage/list_fields.h"

enum {
    FLUSH_GRAIN = 1 << 17 /* bytes of copies */
};

static size_t copy_size(const field *field, uint32_t rows) {
    return round_up((size_t)field->size * rows, CACHE_LINE);
}

bool change_tracker_add_rows(memory *memory, change_tracker *tracker, span rows,
                             const schema *schema) {
    if (!VECTOR_RESERVE(memory, &tracker->entries, 1) ||
        !VECTOR_RESERVE(memory, &tracker->copies,
                        (size_t)schema->size * rows.count +
                            (size_t)(schema->field_count + 1) * CACHE_LINE))
        return false;
    /* Copying between addresses that are aligned alike is much the faster. */
    if (!tracker->copies.count)
        tracker->copies.count =
            (size_t)((uint8_t *)align_to_line(tracker->copies.items) - tracker->copies.items);
    tracker->entries.items[tracker->entries.count++] =
        (tracked_rows){.rows = rows, .schema = schema, .copy = tracker->copies.count};
    const uint32_t column = table_column(rows.chunk->table, schema);
    /* Otherwise the stores of the comparison miss the cache, and hold up all that follows. */
    const uint8_t *stamps = chunk_cell(rows.chunk, column + CHANGED_COLUMN, rows.begin);
    for (size_t at = 0; at < sizeof(uint32_t) * rows.count; at += CACHE_LINE)
        __builtin_prefetch(stamps + at, 1);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        field_freeze(f, chunk_cell(rows.chunk, column + f->index, rows.begin), rows.count);
        memcpy(tracker->copies.items + tracker->copies.count,
               chunk_cell(rows.chunk, column + f->index, rows.begin), (size_t)f->size * rows.count);
        tracker->copies.count += copy_size(f, rows.count);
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
    if (!change_tracker_add_rows(memory, tracker, (span){.chunk = chunk, .count = chunk->count},
                                 schema))
        return false;
    tracker->entries.items[tracker->entries.count - 1].older = *newest;
    *newest = (uint32_t)tracker->entries.count;
    return true;
}

typedef enum outcome {
    NONE_CHANGED,
    SOME_CHANGED,
    ALL_CHANGED
} outcome;

/* Fields of one word, written so that it vectorises. Two values whose magnitudes are both above
 * `nan_above` are NaNs, and so alike. Most writers change every row, which is quicker to see, and
 * then no other field needs a look. */
#define DEFINE_STAMP(bits)                                                                         \
    static inline __attribute__((always_inline)) outcome stamp_##bits(                             \
        uint32_t *restrict stamps, const int##bits##_t *restrict was,                              \
        const int##bits##_t *restrict is, size_t count, uint32_t clock, int##bits##_t nan_above) { \
        int##bits##_t any_same = 0;                                                                \
        for (size_t i = 0; i < count; i++)                                                         \
            any_same |= -(was[i] == is[i]) | -((is[i] & INT##bits##_MAX) > nan_above);             \
        if (!any_same) {                                                                           \
            for (size_t i = 0; i < count; i++) stamps[i] = clock;                                  \
            return ALL_CHANGED;                                                                    \
        }                                                                                          \
        uint32_t any = 0;                                                                          \
        for (size_t i = 0; i < count; i++) {                                                       \
            const int both_nan = ((was[i] & INT##bits##_MAX) > nan_above) &                        \
                                 ((is[i] & INT##bits##_MAX) > nan_above);                          \
            const uint32_t differs = -(uint32_t)((was[i] != is[i]) & !both_nan);                   \
            stamps[i] = (stamps[i] & ~differs) | (clock & differs);                                \
            any |= differs;                                                                        \
        }                                                                                          \
        return any ? SOME_CHANGED : NONE_CHANGED;                                                  \
    }

DEFINE_STAMP(8)
DEFINE_STAMP(16)
DEFINE_STAMP(32)
DEFINE_STAMP(64)

static inline __attribute__((always_inline)) outcome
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

FOR_AVX2 static outcome stamp_words_avx2(const field *field, uint32_t *stamps, const void *was,
                                         const void *is, uint32_t count) {
    return stamp_words(field, stamps, was, is, count);
}

static outcome stamp_field(const store *store, const field *field, uint32_t *stamps,
                           const uint8_t *was, const uint8_t *is, uint32_t count) {
    if (memcmp(was, is, (size_t)field->size * count) == 0) return NONE_CHANGED;
    if (!field->is_array && !field->element)
        return store->avx2 ? stamp_words_avx2(field, stamps, was, is, count)
                           : stamp_words(field, stamps, was, is, count);
    uint32_t changed = 0;
    for (uint32_t row = 0; row < count; row++, was += field->size, is += field->size) {
        if (!field_differs(field, was, is)) continue;
        stamps[row] = field->schema->clock;
        changed++;
    }
    return changed == count ? ALL_CHANGED : changed ? SOME_CHANGED : NONE_CHANGED;
}

static void compare_entry(const store *store, const tracked_rows *entry, const uint8_t *copy) {
    const span rows = entry->rows;
    const schema *schema = entry->schema;
    const uint32_t column = table_column(rows.chunk->table, schema);
    uint32_t *stamps = (uint32_t *)chunk_cell(rows.chunk, column + CHANGED_COLUMN, rows.begin);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        const outcome outcome =
            stamp_field(store, f, stamps, copy,
                        chunk_cell(rows.chunk, column + f->index, rows.begin), rows.count);
        if (outcome != NONE_CHANGED)
            chunk_set_latest(rows.chunk, column + CHANGED_COLUMN, schema->clock);
        if (outcome == ALL_CHANGED) return;
        copy += copy_size(f, rows.count);
    }
}

typedef struct flush_job {
    const store *store;
    change_tracker *tracker;
} flush_job;

static inline void flush_entries(void *user, uint32_t part, size_t begin, size_t end) {
    const flush_job *job = user;
    const change_tracker *tracker = job->tracker;
    (void)part;
    for (size_t i = begin; i < end; i++)
        compare_entry(job->store, &tracker->entries.items[i],
                      tracker->copies.items + tracker->entries.items[i].copy);
}

static void clear(change_tracker *tracker) {
    VECTOR_EACH (entry, &tracker->entries)
        if (entry->rows.chunk->id < tracker->newest.count)
            tracker->newest.items[entry->rows.chunk->id] = 0;
    tracker->entries.count = tracker->copies.count = 0;
}

void change_tracker_flush(const store *store, change_tracker *tracker) {
    flush_entries(&(flush_job){store, tracker}, 0, 0, tracker->entries.count);
    clear(tracker);
}

void change_tracker_flush_parallel(store *store, change_tracker *tracker) {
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
