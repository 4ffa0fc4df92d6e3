/* Deltas: a world's body, written as changes to the sources of an earlier one (see outline.h).
 * docs/formats.md describes the bytes. delta_write.c makes them, and delta_read.c checks them
 * and gives the body back, which is then loaded as any that came as a string. */
#pragma once

#include "persist/snapshot.h"

/* Leaves the delta in `since->packed`. These two return false with the store's error set. */
bool delta_write(neap_world *world, neap_snapshot *since);

/* Fills a new snapshot with the state that a delta leads to from the world's. The world is left as
 * it is. `most` is as for snapshot_unpack, but the world's own size is added to the default. */
bool delta_read(neap_world *world, const void *data, size_t size, size_t most, neap_snapshot *into);

/* ---- What the two sides share: delta.c ---- */

#define DELTA_MAGIC "\x89NDLT\r\n\x1a"

enum {
    DELTA_FORMAT = 1
};

typedef struct delta_header {
    char magic[8];
    uint64_t format;
    uint64_t checksum; /* of all that follows it */
    uint64_t tick;     /* this and the digests are of the state that it starts from */
    uint64_t digests[SUBJECT_COUNT - 1];
    uint64_t body_size;
} delta_header;

/* A zstd frame of each follows the header. */
enum delta_stream {
    STREAM_STEPS,
    STREAM_PLAIN,       /* the bytes that lie between the stretches */
    STREAM_RUNS,        /* where the cells of STEP_ALIGNED differ */
    STREAM_DIFFERENCES, /* by how much: the first byte of each, then the second, and so on */
    STREAM_MATCHED,     /* the stretches of STEP_MATCHED, packed with their sources as the prefix */
    STREAM_COUNT
};

/* How a step gives its stretch. */
enum {
    STEP_SAME,
    STEP_ALIGNED,
    STEP_MATCHED,
    STEP_METHOD = 3, /* a mask for those */
    STEP_HAS_SOURCE = 4,
    STEP_NUMBERED = 8
};

/* A stretch as it is compared, in cells of 32 bits. */
typedef struct cell_array {
    const uint32_t *items;
    size_t count;
} cell_array;

static inline bool stretch_is_numbered(const stretch *stretch) {
    return stretch->type == NEAP_STRING || stretch->type == NEAP_OBJECT ||
           stretch->type == NEAP_LIST;
}

/* Every NaN is the usual one, and numbers are as delta_fold leaves them. If that is not how they
 * lie in the body, they are in `scratch`. No items if memory ran out. */
cell_array delta_cells(const neap_snapshot *snapshot, const stretch *stretch, memory *memory,
                       bytes *scratch);

/* Turns each first mention of a string, a list or an object into 1, so that a new one doesn't
 * change the cells of all that follow; or turns them back. `numbered` were mentioned earlier. */
void delta_fold(uint32_t *items, size_t count, uint32_t numbered);
void delta_unfold(uint32_t *items, size_t count, uint32_t numbered);

/* Sets the tick and the digests. False if memory ran out. */
bool delta_describe(const neap_snapshot *snapshot, memory *memory, bytes *scratch,
                    delta_header *header);

/* Of a whole delta. */
uint64_t delta_checksum(const uint8_t *data, size_t size);
