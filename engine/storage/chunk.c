/* A table's first chunk starts small and doubles until it is full size, so that a small table costs
 * little. */
#include "storage/chunk.h"

#include "storage/store.h"
#include "storage/value.h"

enum {
    FIRST_ROWS = 4,
    SPARE_CHUNKS = 16
};

/* The extra lines keep the same row of neighbouring columns far apart in a page: out of the same
 * cache set, and from making a load wait for a recent store whose address ends alike. */
static size_t array_size(uint32_t stride, uint32_t capacity) {
    const size_t size = round_up((size_t)stride * capacity, CACHE_LINE);
    return size % 4096 ? size : size + (size_t)CACHE_LINE * 13;
}

static size_t block_size(const table *table, uint32_t capacity) {
    size_t size = CACHE_LINE;
    for (uint32_t i = 0; i < table->array_count; i++)
        size += array_size(table->strides[table->arrays[i]], capacity);
    return size;
}

bool chunk_resize(store *store, chunk *chunk, uint32_t capacity) {
    const table *table = chunk->table;
    void *block = memory_resize(&store->memory, NULL, block_size(table, capacity));
    if (!block) return FAIL_MEMORY(&store->error);
    uint8_t *array = align_to_line(block);
    for (uint32_t column = 0; column < table->column_count; column++) {
        const uint32_t stride = table->strides[column];
        const uintptr_t old = (uintptr_t)chunk->columns[column];
        if (!stride) {
            if (old - (uintptr_t)table->key >= table->key_size) chunk->columns[column] = NULL;
            continue;
        }
        if (old) memcpy(array, chunk->columns[column], (size_t)stride * chunk->count);
        chunk->columns[column] = array;
        array += array_size(stride, capacity);
    }
    memory_free(&store->memory, chunk->block);
    chunk->block = block;
    chunk->capacity = capacity;
    return true;
}

static void point_at_shared(chunk *chunk) {
    const table *table = chunk->table;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        uint8_t **columns = chunk->columns + table_column(table, part->schema);
        for (uint32_t f = 0; part->shared && f < part->schema->field_count; f++)
            columns[f] = (uint8_t *)part->shared + part->schema->fields[f].offset;
    }
}

static bool add_chunk(store *store, table *table, uint32_t capacity) {
    memory *memory = &store->memory;
    /* Room for every id in `free_chunks`, so that freeing can't fail. */
    if (!VECTOR_RESERVE(memory, &table->chunks, 1) || !VECTOR_RESERVE(memory, &store->chunks, 1) ||
        !VECTOR_RESERVE(memory, &store->free_chunks,
                        store->chunks.count + 1 - store->free_chunks.count))
        return FAIL_MEMORY(&store->error);
    chunk *made = memory_alloc(memory, sizeof *made + table->column_count *
                                                          (sizeof(void *) + sizeof(atomic_uint)));
    if (!made) return FAIL_MEMORY(&store->error);
    made->table = table;
    made->latest = (atomic_uint *)(made->columns + table->column_count);
    point_at_shared(made);
    if (!chunk_resize(store, made, capacity)) {
        memory_free(memory, made);
        return false;
    }
    made->id = store->free_chunks.count ? store->free_chunks.items[--store->free_chunks.count]
                                        : (uint32_t)store->chunks.count++;
    store->chunks.items[made->id] = made;
    table->chunks.items[table->chunks.count++] = made;
    return true;
}

void chunk_free(store *store, chunk *chunk) {
    store->free_chunks.items[store->free_chunks.count++] = chunk->id;
    memory_free(&store->memory, chunk->block);
    memory_free(&store->memory, chunk);
}

static size_t chunks_for(const table *table, size_t rows) {
    return (rows + (1U << table->chunk_shift) - 1) >> table->chunk_shift;
}

static bool grow(store *store, table *table, size_t rows) {
    const uint32_t full = 1U << table->chunk_shift;
    uint32_t first = FIRST_ROWS < full ? FIRST_ROWS : full;
    while (first < rows && first < full) first *= 2;
    const size_t needed = chunks_for(table, rows);
    const size_t had = table->chunks.count;
    if (needed > had && !memory_allows(&store->memory, (needed - had) * block_size(table, first)))
        return FAIL_MEMORY(&store->error);
    if (had && table->chunks.items[0]->capacity < first &&
        !chunk_resize(store, table->chunks.items[0], first))
        return false;
    while (table->chunks.count < needed) {
        if (add_chunk(store, table, first)) continue;
        table_trim(store, table, 0);
        return false;
    }
    return true;
}

bool table_reserve(store *store, table *table, size_t extra) {
    const size_t count = table->chunks.count;
    const size_t room = count == 1 ? table->chunks.items[0]->capacity : count << table->chunk_shift;
    return table->rows + extra <= room || grow(store, table, table->rows + extra);
}

span table_append(store *store, table *table, uint32_t count) {
    chunk *last = table->chunks.items[table->rows >> table->chunk_shift];
    if (count > last->capacity - last->count) count = last->capacity - last->count;
    const span added = {.chunk = last, .begin = last->count, .count = count};
    last->count += count;
    table->rows += count;
    table->version++;
    store->rows_version++;
    return added;
}

void chunk_note_stamps(chunk *chunk, uint32_t row) {
    const table *table = chunk->table;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        if (!part->schema->watched) continue;
        const uint32_t fields = table_column(table, part->schema);
        for (uint32_t column = fields + CHANGED_COLUMN; column < fields; column++) {
            const uint32_t stamp = ((const uint32_t *)chunk->columns[column])[row];
            if (stamp > chunk_latest(chunk, column)) chunk_set_latest(chunk, column, stamp);
        }
    }
}

void table_remove(store *store, place place) {
    table *table = place.chunk->table;
    chunk *last = table->chunks.items[--table->rows >> table->chunk_shift];
    const uint32_t last_row = --last->count;
    table->version++;
    store->rows_version++;
    if (last != place.chunk || last_row != place.row) {
        entities_place(&store->entities, chunk_entities(last)[last_row], place.chunk->id,
                       place.row);
        for (uint32_t i = 0; i < table->array_count; i++) {
            const uint32_t column = table->arrays[i];
            const uint32_t stride = table->strides[column];
            value_copy(place.chunk->columns[column] + (size_t)place.row * stride,
                       last->columns[column] + (size_t)last_row * stride, stride);
        }
        if (store->watching && last != place.chunk) chunk_note_stamps(place.chunk, place.row);
    }
    if (last_row) return;
    table_trim(store, table, SPARE_CHUNKS);
    store->shared_tables_passed += table->has_shared && !table->rows;
}

void table_trim(store *store, table *table, size_t keep) {
    keep += chunks_for(table, table->rows);
    while (table->chunks.count > keep)
        chunk_free(store, table->chunks.items[--table->chunks.count]);
}
