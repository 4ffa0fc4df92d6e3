#include "storage/slab.h"

#include "os/machine.h"

#include <stdlib.h>

enum {
    USUAL_BYTES = 8 << 20,
    SKEW = 13 * CACHE_LINE /* between fields, as in chunk.c */
};

/* An array's place in a slab. The ids come first. */
typedef struct array {
    uint64_t order; /* by component, field and table */
    chunk *chunk;
    uint32_t column;
} array;

/* The bytes of its arrays, or 0 if it is not to be moved. */
static size_t loose_bytes(const table *table) {
    const chunk *only = table->chunks.count == 1 && table->rows ? table->chunks.items[0] : NULL;
    if (!only || only->capacity > SMALL_ROWS || chunk_is_in_slab(only)) return 0;
    /* A chunk of full size would not leave as its table grew. */
    return only->capacity >> table->chunk_shift ? 0 : (size_t)(only->end - only->columns[0]);
}

static int compare_tables(const void *a, const void *b, void *store) {
    return table_compare(store, *(table *const *)a, *(table *const *)b);
}

static int compare_arrays(const void *a, const void *b) {
    const uint64_t left = ((const array *)a)->order, right = ((const array *)b)->order;
    return (left > right) - (left < right);
}

static array *list_arrays(array *next, const table *table, uint32_t rank) {
    *next++ = (array){rank, table->chunks.items[0], 0};
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const uint32_t first = table_column(table, part->schema) + CHANGED_COLUMN;
        for (uint64_t i = 0; i < part->schema->field_count - CHANGED_COLUMN; i++)
            if (table->strides[first + i])
                *next++ = (array){((uint64_t)part->schema->id << 16 | (i + 1)) << 32 | rank,
                                  table->chunks.items[0], (uint32_t)(first + i)};
    }
    return next;
}

/* Returns the bytes that the arrays take. They are moved to `to`, unless that is NULL. */
static size_t lay_out(const array *first, const array *end, uint8_t *to) {
    size_t size = 0;
    for (const array *next = first; next < end; next++) {
        chunk *chunk = next->chunk;
        const size_t stride = chunk->table->strides[next->column];
        if (next > first && (next->order ^ next[-1].order) >> 32) size += SKEW;
        if (to)
            chunk->columns[next->column] =
                memcpy(to + size, chunk->columns[next->column], stride * chunk->count);
        size += round_up(stride * chunk->capacity, CACHE_LINE);
    }
    return size;
}

static void make_slab(store *store, table *const *tables, uint32_t count, array *arrays) {
    array *end = arrays;
    for (uint32_t i = 0; i < count; i++) end = list_arrays(end, tables[i], i);
    qsort(arrays, (size_t)(end - arrays), sizeof *arrays, compare_arrays);
    const size_t size = sizeof(slab) + CACHE_LINE + lay_out(arrays, end, NULL);
    slab *made = memory_resize(&store->memory, NULL, size);
    if (!made) return;
    machine_prefer_huge_pages(made, size);
    lay_out(arrays, end, align_to_line(made + 1));
    *made = (slab){0};
    for (uint32_t i = 0; i < count; i++) {
        chunk *chunk = tables[i]->chunks.items[0];
        machine_discard(chunk->block, (size_t)(chunk->end - (uint8_t *)chunk->block));
        memory_free(&store->memory, chunk->block);
        chunk->block = made;
        chunk->end = chunk->block_end = (uint8_t *)made;
        made->rows_left = made->rows += chunk->capacity;
        table_resize(store, tables[i], tables[i]->rows);
    }
}

/* Makes a slab of the first of the tables, which have `*total` bytes, and returns how many. */
static uint32_t gather_some(store *store, table *const *tables, size_t *total) {
    uint32_t taken = 0;
    size_t array_count = 0;
    for (size_t bytes = 0; *total && (bytes < USUAL_BYTES || *total < LEAST_SLAB_BYTES); taken++) {
        bytes += loose_bytes(tables[taken]);
        *total -= loose_bytes(tables[taken]);
        array_count += tables[taken]->array_count;
    }
    array *arrays = memory_alloc(&store->memory, sizeof *arrays * array_count);
    if (arrays) make_slab(store, tables, taken, arrays);
    memory_free(&store->memory, arrays);
    return taken;
}

void slab_gather_all(store *store) {
    size_t total = 0, count = 0;
    VECTOR_EACH (table, &store->tables) total += loose_bytes(*table);
    /* A table that leaves a slab frees nothing, so slabs are for worlds with memory to spare. */
    if (total < LEAST_SLAB_BYTES || total > 4 * store->new_small_bytes ||
        !memory_allows(&store->memory, 4 * total))
        return;
    table **tables = memory_alloc(&store->memory, sizeof(table *) * store->tables.count);
    if (!tables) return;
    VECTOR_EACH (table, &store->tables)
        if (loose_bytes(*table)) tables[count++] = *table;
    qsort_r(tables, count, sizeof(table *), compare_tables, store);
    for (size_t done = 0; done < count;) done += gather_some(store, tables + done, &total);
    memory_free(&store->memory, tables);
}
