#include "storage/changes.h"

#include "storage/list_fields.h"

#define CLOCK_LIMIT 0x7f000000U

static void stamp_as_new(const void *schema, chunk *chunk) {
    const uint32_t fields = table_column(chunk->table, schema);
    for (uint32_t column = fields + CHANGED_COLUMN; column < fields; column++)
        changes_stamp((span){.chunk = chunk, .count = chunk->count}, column, 1);
}

bool watch_start(store *store, watch *watch) {
    schema *schema = watch->schema;
    if (!VECTOR_RESERVE(&store->memory, &schema->watches, 1)) return FAIL_MEMORY(&store->error);
    if (!schema->watched && schema->kind == KIND_RESOURCE) {
        record_freeze(schema, schema->value);
        memcpy(schema->noted, schema->value, schema->size);
        schema->stamp = 1;
    } else if (!schema->watched) {
        VECTOR_EACH (table, &schema->tables)
            if (!table_add_stamps(store, *table, schema)) return false;
        VECTOR_EACH (table, &schema->tables) table_for_chunks(store, *table, stamp_as_new, schema);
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

bool watch_has_news(const watch *watch) {
    VECTOR_EACH (table, &watch->schema->tables) {
        const uint32_t column = table_column(*table, watch->schema) + (uint32_t)watch->column;
        VECTOR_EACH (chunk, &(*table)->chunks) {
            if (!(*chunk)->count || chunk_latest(*chunk, column) <= watch->seen) continue;
            const uint32_t *stamps = (const uint32_t *)(*chunk)->columns[column];
            uint32_t any = 0;
            for (uint32_t row = 0; row < (*chunk)->count; row++) any |= stamps[row] > watch->seen;
            if (any) return true;
        }
    }
    return false;
}

/* One more than the number of watches that the stamp matches: that keeps every comparison. */
static uint32_t rank(const schema *schema, uint32_t stamp) {
    uint32_t rank = 1;
    VECTOR_EACH (watch, &schema->watches) rank += (*watch)->seen < stamp;
    return rank;
}

static void rebase_chunk(const void *schema, chunk *chunk) {
    const uint32_t fields = table_column(chunk->table, schema);
    for (uint32_t column = fields + CHANGED_COLUMN; column < fields; column++) {
        uint32_t *stamps = (uint32_t *)chunk->columns[column];
        for (uint32_t row = 0; row < chunk->count; row++) stamps[row] = rank(schema, stamps[row]);
        chunk_set_latest(chunk, column, rank(schema, chunk_latest(chunk, column)));
    }
}

static bool rebase(store *store, schema *schema) {
    const size_t count = schema->watches.count;
    uint32_t *seen = memory_alloc(&store->memory, sizeof *seen * count);
    if (!seen) return false;
    VECTOR_EACH (table, &schema->tables) {
        table_for_chunks(store, *table, rebase_chunk, schema);
        VECTOR_EACH (spare, &(*table)->chunks)
            if (!(*spare)->count) rebase_chunk(schema, *spare);
    }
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
        if (!field_differs(f, resource->noted + f->offset, resource->value + f->offset)) continue;
        record_freeze(resource, resource->value);
        memcpy(resource->noted, resource->value, resource->size);
        resource->stamp = resource->clock;
        return;
    }
}
