/* The fused schedule, by which a group of kernels goes over memory only once. The rows are cut
 * into tiles that fit a core's cache, and all the group's members work on a tile in the listed
 * order.
 *
 * Each member still has a run of its own, with its own row numbers, so its commands, random
 * numbers, reductions and first failure are those that it would have alone. */
#pragma once

#include "tick/system.h"

/* A member's rows in one chunk. */
typedef struct fused_member {
    struct system *system;
    const span *span;
} fused_member;

/* A chunk that a group has rows in. */
typedef struct chunk_entry {
    chunk *chunk;
    uint32_t first_member; /* in the schedule's `members` */
    uint32_t member_count;
    uint32_t tile;   /* rows */
    uint32_t folded; /* its span's `first` for the member that reduces, or NO_ROW */
} chunk_entry;

typedef struct fused_position {
    uint32_t entry;
    uint32_t row;
} fused_position;

/* The commands that a member recorded on one tile. */
typedef struct tile_range {
    struct system *system;
    uint32_t row;
    command_range range;
} tile_range;

/* One thread's place in the schedule, from which it can go on after a kernel crashes. */
typedef struct fused_cursor {
    struct fused_schedule *schedule;
    context *context;
    fused_position at, end;
    uint32_t member;
    tile_range present;
    VECTOR(tile_range) recorded;
    char padding[CACHE_LINE];
} fused_cursor;

typedef struct fused_schedule {
    VECTOR(chunk_entry) entries; /* those of one group, then of the next */
    VECTOR(fused_member) members;
    VECTOR(fused_position) cuts;  /* where each batch starts, and the last one ends */
    VECTOR(uint32_t) entry_of;    /* by chunk id; good if that entry is of this chunk and group */
    VECTOR(fused_cursor) cursors; /* by thread */
    size_t tile_bytes;
    bool failure_stops; /* a member's failure keeps the later members from that tile */
} fused_schedule;

/* Takes over the batches of the groups among these begun runs, as one batch. If memory runs out, it
 * leaves the runs as they were and returns false. */
bool fused_schedule_build(fused_schedule *fused, store *store, const system_list *systems,
                          const world_options *options);

/* Cuts the schedule into batches that each take about this long. */
void fused_schedule_split(fused_schedule *fused, memory *memory, double nanoseconds);

static inline uint32_t fused_schedule_batches(const fused_schedule *fused) {
    return fused->cuts.count ? (uint32_t)fused->cuts.count - 1 : 0;
}

void fused_schedule_run(fused_schedule *fused, context *context, uint32_t thread, uint32_t batch);

/* After the fence: gives each run its commands, in row order. */
void fused_schedule_end(fused_schedule *fused, memory *memory);

void fused_schedule_free(memory *memory, fused_schedule *fused);
