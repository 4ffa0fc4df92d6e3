/* Running a stage's fused groups. A group goes over memory once: all its members work on a tile of
 * rows, in the listed order, while that is in the core's own cache.
 *
 * Each member still has a run of its own, with its own row numbers, so its commands, random
 * numbers, reductions and first failure are those that it would have alone. */
#pragma once

#include "exec/system.h"

/* A member's part in a chunk. */
typedef struct sweep_visit {
    struct system *system;
    const span *span;
} sweep_visit;

/* A chunk that a group has rows in. */
typedef struct sweep_stop {
    chunk *chunk;
    uint32_t first_visit;
    uint32_t visits;
    uint32_t tile;   /* rows */
    uint32_t folded; /* its span's `first` for the member that reduces, or NO_ROW */
} sweep_stop;

/* A point on the route. */
typedef struct sweep_cut {
    uint32_t stop;
    uint32_t row;
} sweep_cut;

/* What a member recorded on one tile. */
typedef struct loose_parcel {
    struct system *system;
    uint32_t row;
    parcel parcel;
} loose_parcel;

/* A thread's own. It can go on from `at` and `visit` after a jump out of a kernel. */
typedef struct sweeper {
    sweep_cut at;
    uint32_t visit;
    loose_parcel present;
    VECTOR(loose_parcel) recorded;
    char padding[CACHE_LINE];
} sweeper;

typedef struct sweep {
    VECTOR(sweep_stop) stops; /* the route: those of one group, then of the next */
    VECTOR(sweep_visit) visits;
    VECTOR(sweep_cut) cuts;   /* where each batch starts, and the last one ends */
    VECTOR(uint32_t) stop_of; /* by chunk id; good if that stop is of this chunk and group */
    VECTOR(sweeper) sweepers; /* by thread */
    size_t tile_bytes;
} sweep;

/* Lays the route for the groups among the active systems, as one batch. If memory runs out
 * it leaves their runs as they were, and returns false. */
bool sweep_begin(neap_world *world);

/* Cuts it into batches that each take about this long. */
void sweep_split(neap_world *world, double nanoseconds);

static inline uint32_t sweep_batches(const sweep *sweep) {
    return sweep->cuts.count ? (uint32_t)sweep->cuts.count - 1 : 0;
}

void sweep_run(neap_world *world, uint32_t thread, uint32_t batch);

/* After the fence: gives each run its parcels, in row order. */
void sweep_end(neap_world *world);

void sweep_free(memory *memory, sweep *sweep);
