#include "storage/changes.h"

#include "base/platform.h"
#include "storage/value.h"

#define CLOCK_LIMIT 0x7f000000U

static void stamp_as_news(table *table, const schema *schema) {
    const uint32_t fields = table_column(table, schema);
    for (uint32_t column = fields + CHANGED_COLUMN; fields && column < fields; column++)
        VECTOR_EACH (chunk, &table->chunks)
            changes_stamp((span){.chunk = *chunk, .count = (*chunk)->count}, column, 1);
}

bool watch_start(store *store, watch *watch) {
    schema *schema = watch->schema;
    if (!VECTOR_RESERVE(&store->memory, &schema->watches, 1)) return FAIL_MEMORY(&store->error);
    if (!schema->watched && schema->kind == KIND_RESOURCE) {
        memcpy(schema->noted, schema->value, schema->size);
        schema->stamp = 1;
    } else if (!schema->watched) {
        VECTOR_EACH (table, &store->tables)
            if (!table_add_stamps(store, *table, schema)) return false;
        VECTOR_EACH (table, &store->tables) stamp_as_news(*table, schema);
        store->watching = true;
        store->layout_version++;
    }
    schema->watched = true;
    schema->watches.items[schema->watches.count++] = watch;
    return true;
}

void watch_stop(watch *watch) {
    VECTOR_REMOVE(&watch->schema->watches, watch);
}

void watch_catch_up(store *store, watch *watch) {
    watch->seen = watch->schema->clock++;
    if (watch->seen > CLOCK_LIMIT) store->rebase_due = true;
}

/* One more than the number of watches to which the stamp is news: that keeps every comparison. */
static uint32_t rank(const schema *schema, uint32_t stamp) {
    uint32_t rank = 1;
    VECTOR_EACH (watch, &schema->watches) rank += (*watch)->seen < stamp;
    return rank;
}

static void rebase_chunk(chunk *chunk, const schema *schema) {
    const uint32_t fields = table_column(chunk->table, schema);
    for (uint32_t column = fields + CHANGED_COLUMN; fields && column < fields; column++) {
        uint32_t *stamps = (uint32_t *)chunk->columns[column];
        for (uint32_t row = 0; row < chunk->count; row++) stamps[row] = rank(schema, stamps[row]);
        chunk_set_latest(chunk, column, rank(schema, chunk_latest(chunk, column)));
    }
}

static bool rebase(store *store, schema *schema) {
    const size_t count = schema->watches.count;
    uint32_t *seen = memory_alloc(&store->memory, sizeof *seen * count);
    if (!seen) return false;
    VECTOR_EACH (table, &store->tables)
        VECTOR_EACH (chunk, &(*table)->chunks) rebase_chunk(*chunk, schema);
    schema->stamp = rank(schema, schema->stamp);
    for (size_t i = 0; i < count; i++) seen[i] = rank(schema, schema->watches.items[i]->seen);
    for (size_t i = 0; i < count; i++) schema->watches.items[i]->seen = seen[i];
    schema->clock = (uint32_t)count + 1;
    memory_free(&store->memory, seen);
    return true;
}

/* Without memory it stays due; half the clock's range is left for trying again. */
void changes_rebase(store *store) {
    store->rebase_due = false;
    VECTOR_EACH (schema, &store->schemas)
        if ((*schema)->clock > CLOCK_LIMIT && !rebase(store, *schema)) store->rebase_due = true;
}

void changes_stamp(span rows, uint32_t column, uint32_t clock) {
    values_fill(chunk_cell(rows.chunk, column, rows.begin), &clock, sizeof clock, rows.count);
    chunk_set_latest(rows.chunk, column, clock);
}

void changes_note_resource(schema *resource) {
    for (const field *f = resource->fields; f < resource->fields + resource->field_count; f++) {
        if (!values_differ(f->type, resource->noted + f->offset, resource->value + f->offset,
                           f->size))
            continue;
        memcpy(resource->noted, resource->value, resource->size);
        resource->stamp = resource->clock;
        return;
    }
}

static size_t copy_size(const field *field, uint32_t rows) {
    return round_up((size_t)field->size * rows, sizeof(uint64_t));
}

bool journal_rows(memory *memory, journal *journal, span rows, const schema *schema) {
    if (!VECTOR_RESERVE(memory, &journal->entries, 1) ||
        !VECTOR_RESERVE(memory, &journal->copies,
                        (size_t)schema->size * rows.count + (size_t)schema->field_count * 8))
        return false;
    journal->entries.items[journal->entries.count++] =
        (journal_entry){.rows = rows, .schema = schema, .copy = journal->copies.count};
    const uint32_t column = table_column(rows.chunk->table, schema);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        memcpy(journal->copies.items + journal->copies.count,
               chunk_cell(rows.chunk, column + f->index, rows.begin), (size_t)f->size * rows.count);
        journal->copies.count += copy_size(f, rows.count);
    }
    return true;
}

bool journal_chunk(memory *memory, journal *journal, chunk *chunk, const schema *schema) {
    while (journal->newest.count <= chunk->id)
        if (!VECTOR_PUSH(memory, &journal->newest, 0)) return false;
    uint32_t *newest = &journal->newest.items[chunk->id];
    for (uint32_t at = *newest; at; at = journal->entries.items[at - 1].older)
        if (journal->entries.items[at - 1].schema == schema) return true;
    if (!journal_rows(memory, journal, (span){.chunk = chunk, .count = chunk->count}, schema))
        return false;
    journal->entries.items[journal->entries.count - 1].older = *newest;
    *newest = (uint32_t)journal->entries.count;
    return true;
}

/* The usual case, four-byte fields, written so that it vectorises. Two values whose magnitudes are
 * both above `nan_above` are NaNs, and so alike. */
static inline __attribute__((always_inline)) bool
stamp_words(uint32_t *restrict stamps, const int32_t *restrict was, const int32_t *restrict is,
            uint32_t count, uint32_t clock, int32_t nan_above) {
    uint32_t any = 0;
    for (uint32_t i = 0; i < count; i++) {
        const int both_nan = ((was[i] & INT32_MAX) > nan_above) & ((is[i] & INT32_MAX) > nan_above);
        const uint32_t differs = -(uint32_t)((was[i] != is[i]) & !both_nan);
        stamps[i] = (stamps[i] & ~differs) | (clock & differs);
        any |= differs;
    }
    return any != 0;
}

FOR_AVX2 static bool stamp_words_avx2(uint32_t *stamps, const void *was, const void *is,
                                      uint32_t count, uint32_t clock, int32_t nan_above) {
    return stamp_words(stamps, was, is, count, clock, nan_above);
}

static bool stamp_field(const store *store, const field *field, uint32_t *stamps,
                        const uint8_t *was, const uint8_t *is, uint32_t count) {
    if (memcmp(was, is, (size_t)field->size * count) == 0) return false;
    const uint32_t clock = field->schema->clock;
    if (field->size == 4) {
        const int32_t nan_above = field->type == NEAP_F32 ? 0x7f800000 : INT32_MAX;
        if (store->avx2) return stamp_words_avx2(stamps, was, is, count, clock, nan_above);
        return stamp_words(stamps, (const int32_t *)was, (const int32_t *)is, count, clock,
                           nan_above);
    }
    bool any = false;
    for (uint32_t row = 0; row < count; row++, was += field->size, is += field->size) {
        if (!values_differ(field->type, was, is, field->size)) continue;
        stamps[row] = clock;
        any = true;
    }
    return any;
}

void journal_close(const store *store, journal *journal) {
    VECTOR_EACH (entry, &journal->entries) {
        const span rows = entry->rows;
        const schema *schema = entry->schema;
        const uint32_t column = table_column(rows.chunk->table, schema);
        uint32_t *stamps = (uint32_t *)chunk_cell(rows.chunk, column + CHANGED_COLUMN, rows.begin);
        size_t copy = entry->copy;
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
            if (stamp_field(store, f, stamps, journal->copies.items + copy,
                            chunk_cell(rows.chunk, column + f->index, rows.begin), rows.count))
                chunk_set_latest(rows.chunk, column + CHANGED_COLUMN, schema->clock);
            copy += copy_size(f, rows.count);
        }
        if (rows.chunk->id < journal->newest.count) journal->newest.items[rows.chunk->id] = 0;
    }
    journal->entries.count = journal->copies.count = 0;
}

void journal_free(memory *memory, journal *journal) {
    VECTOR_FREE(memory, &journal->entries);
    VECTOR_FREE(memory, &journal->copies);
    VECTOR_FREE(memory, &journal->newest);
}
