/* Slabs: blocks that hold the chunks of many small tables.
 *
 * The processor has to find each short array anew, and its page too. In a slab, a field's arrays
 * follow each other in the order in which systems visit their tables, on huge pages. A chunk leaves
 * its slab when it grows, and the last to leave frees it. */
#pragma once

#include "storage/store.h"

/* The capacity of the chunks that it was made for, and of those that are left. */
typedef struct slab {
    size_t rows, rows_left;
} slab;

/* Its `block` is then the slab, in which no chunk can follow it. */
static inline bool chunk_is_in_slab(const chunk *chunk) {
    return chunk->block && chunk->block_end == chunk->block;
}

/* Moves small tables to a new slab, if there are enough of them to overflow a core's cache and
 * memory allows. It moves only so many at once that a tick is not held up for long. */
void slab_gather(store *store);

/* Returns whether the chunk was the last in its slab. */
static inline bool slab_leave(const chunk *chunk) {
    return !(((slab *)chunk->block)->rows_left -= chunk->capacity);
}

/* Whether the chunk is in a slab that most of the others have left. */
static inline bool slab_is_wasteful(const chunk *chunk) {
    const slab *slab = chunk->block;
    return chunk_is_in_slab(chunk) && slab->rows_left < slab->rows / 2;
}
