/* The chunks of a table, and adding and removing its rows. */
#pragma once

#include "storage/table.h"

/* Where a row is. `chunk` is NULL for a dead entity. */
typedef struct place {
    chunk *chunk;
    uint32_t row;
} place;

/* How many more rows the table's chunks can hold. */
static inline size_t table_room(const table *table) {
    const size_t count = table->chunks.count;
    return (count == 1 ? table->chunks.items[0]->capacity : count << table->chunk_shift) -
           table->rows;
}

/* After this, `extra` rows can be appended without failing. */
bool table_reserve(store *store, table *table, size_t extra);

/* Appends as many of `count` reserved rows as fit in one chunk. The caller fills every column and
 * places the entities. */
span table_append(store *store, table *table, uint32_t count);

static inline place table_place(const table *table, uint32_t row) {
    return (place){table->chunks.items[row >> table->chunk_shift],
                   row & ((1U << table->chunk_shift) - 1)};
}

/* The table's rows from `row` on that lie in one chunk, and no more than `most`. */
static inline span table_span(const table *table, uint32_t row, size_t most) {
    const place from = table_place(table, row);
    const uint32_t count = from.chunk->count - from.row;
    return (span){from.chunk, from.row, count < most ? count : (uint32_t)most, row};
}

/* Adds reserved rows for the caller to fill, or forgets the last rows, until the table has `rows`.
 * Its version moves even if it has as many already. */
void table_resize(store *store, table *table, uint32_t rows);

/* Calls the job for each chunk that has rows, in parallel if the table is large. */
typedef void chunk_job(const void *user, chunk *chunk);
void table_for_chunks(store *store, const table *table, chunk_job *job, const void *user);

static inline neap_entity place_entity(place place) {
    return chunk_entities(place.chunk)[place.row];
}

/* Removes a row, and moves the table's last row into its place. */
void table_remove(store *store, place place);

/* Forgets the last rows of a table's last chunk. If that empties it, call table_shed afterwards. */
void table_shorten(store *store, chunk *last, uint32_t count);

/* Frees spare chunks if the world has too many. */
void table_shed(store *store, table *table);

/* Frees the spare chunks past the first `keep`. */
void table_trim(store *store, table *table, size_t keep);

/* Gives back what a table that has shrunk no longer needs. Its arrays may move. */
void table_tidy(store *store, table *table);

/* Moves the chunks from `first` on to new blocks, with the table's strides as they now are. */
bool table_repack(store *store, table *table, size_t first);

/* Points the columns of shared fields at the values that the chunk's table holds. */
void chunk_point_at_shared(chunk *chunk);

void chunk_free(store *store, chunk *chunk);

/* The latest stamp in a column of stamps, or a later one. Relaxed: it is read only after the fence
 * that follows its writers, and writers that run together only raise it. */
static inline uint32_t chunk_latest(const chunk *chunk, uint32_t column) {
    return atomic_load_explicit(&chunk->latest[column], memory_order_relaxed);
}

/* Threads that do this together must all pass the component's clock. They store only once, so as
 * not to fight over the cache line. */
static inline void chunk_set_latest(chunk *chunk, uint32_t column, uint32_t stamp) {
    if (chunk_latest(chunk, column) != stamp)
        atomic_store_explicit(&chunk->latest[column], stamp, memory_order_relaxed);
}

/* Raises the chunk's latest stamps to those of a row that has moved in. Any thread. */
void chunk_note_stamps(chunk *chunk, uint32_t row);
