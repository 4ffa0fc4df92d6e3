/* Slabs: blocks that hold the chunks of many small tables.
 *
 * The processor has to find each short array anew, and its page too. In a slab, a field's arrays
 * follow each other in the order in which systems visit their tables, on huge pages. A chunk leaves
 * its slab when it grows, and the last to leave frees it. */
#pragma once

#include "storage/store.h"

enum {
    SMALL_ROWS = 4096,         /* the capacity of a small table */
    LEAST_SLAB_BYTES = 4 << 20 /* enough to overflow a core's cache */
};

/* The capacity of the chunks that it was made for, and of those that are left. */
typedef struct slab {
    size_t rows, rows_left;
} slab;

/* Its `block` is then the slab, in which no chunk can follow it. */
static inline bool chunk_is_in_slab(const chunk *chunk) {
    return chunk->block && chunk->block_end == chunk->block;
}

void slab_gather_all(store *store);

/* Moves small tables to slabs, if many have been made or have grown since the last call, as in a
 * setup or a load. That cost about as much as this does, so a steady tick is never held up. */
static inline void slab_gather(store *store) {
    if (store->new_small_bytes >= LEAST_SLAB_BYTES) slab_gather_all(store);
    store->new_small_bytes = 0;
}

/* Returns whether the chunk was the last in its slab. */
static inline bool slab_leave(const chunk *chunk) {
    return !(((slab *)chunk->block)->rows_left -= chunk->capacity);
}

/* Whether the chunk is in a slab that most of the others have left. */
static inline bool slab_is_wasteful(const chunk *chunk) {
    const slab *slab = chunk->block;
    return chunk_is_in_slab(chunk) && slab->rows_left < slab->rows / 2;
}
