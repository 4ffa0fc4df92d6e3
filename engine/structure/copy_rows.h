/* Copying rows from one chunk to another a column at a time, and pointing their ids there. */
#pragma once

#include "os/machine.h"
#include "storage/store.h"
#include "storage/value.h"

enum {
    COPY_AHEAD = 32 /* how many rows early a cell or a slot is prefetched */
};

/* Rows of one chunk, by their numbers in the table. With `rows` NULL they are consecutive. */
typedef struct row_list {
    chunk *chunk;
    const uint32_t *rows;
    uint32_t first; /* in the chunk, if they are consecutive */
} row_list;

static inline size_t row_at(row_list list, uint32_t chunk_start, uint32_t i) {
    return list.rows ? list.rows[i] - chunk_start : list.first + i;
}

static inline void copy_cells(row_list from, uint32_t from_column, row_list to, uint32_t to_column,
                              uint32_t count, size_t size) {
    const uint8_t *source = from.chunk->columns[from_column];
    uint8_t *target = to.chunk->columns[to_column];
    const uint32_t from_start = from.chunk->first_row, to_start = to.chunk->first_row;
    if (!from.rows && !to.rows)
        memcpy(target + to.first * size, source + from.first * size, count * size);
    for (uint32_t i = 0; (from.rows || to.rows) && i < count; i++) {
        /* A hole, or a row that is about to be one. */
        if (i + COPY_AHEAD < count)
            cpu_prefetch_to_write(
                (uintptr_t)(to.rows ? target + row_at(to, to_start, i + COPY_AHEAD) * size
                                    : source + row_at(from, from_start, i + COPY_AHEAD) * size));
        memcpy(target + row_at(to, to_start, i) * size, source + row_at(from, from_start, i) * size,
               size);
    }
}

/* Copies the ids, and the components that both tables have. */
static inline __attribute__((always_inline)) void copy_rows(store *store, row_list from,
                                                            row_list to, uint32_t count) {
    const table *source = from.chunk->table, *target = to.chunk->table;
    copy_cells(from, 0, to, 0, count, sizeof(neap_entity));
    entities slots = store->entities;
    const neap_entity *ids = chunk_entities(to.chunk);
    const uint32_t id = to.chunk->id, start = to.chunk->first_row;
    for (uint32_t i = 0, early = count > COPY_AHEAD ? count - COPY_AHEAD : 0; i < count; i++) {
        if (i < early) entities_prefetch(&slots, ids[row_at(to, start, i + COPY_AHEAD)]);
        entities_place(&slots, ids[row_at(to, start, i)], id, (uint32_t)row_at(to, start, i));
    }
    for (const part *part = source->parts; part < source->parts + source->part_count; part++) {
        const uint32_t was = table_column(source, part->schema);
        const uint32_t is = table_column(target, part->schema);
        for (int i = CHANGED_COLUMN; is && i < (int)part->schema->field_count; i++)
            if (source->strides[was + i])
                FOR_SIZE(source->strides[was + i], copy_cells, from, was + i, to, is + i, count);
    }
}
