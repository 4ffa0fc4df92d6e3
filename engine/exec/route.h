/* Running a stage's fused groups. A group goes over memory once: all its members work on a tile of
 * rows, in the listed order, while that is in the core's own cache.
 *
 * Each member still has a run of its own, with its own row numbers, so its commands, random
 * numbers, reductions and first failure are those that it would have alone. */
#pragma once

#include "exec/system.h"

/* A member's part in a chunk. */
typedef struct route_visit {
    struct system *system;
    const span *span;
} route_visit;

/* A chunk that a group has rows in. */
typedef struct route_stop {
    chunk *chunk;
    uint32_t first_visit;
    uint32_t visits;
    uint32_t tile;   /* rows */
    uint32_t folded; /* its span's `first` for the member that reduces, or NO_ROW */
} route_stop;

/* A point on the route. */
typedef struct route_cut {
    uint32_t stop;
    uint32_t row;
} route_cut;

/* What a member recorded on one tile. */
typedef struct loose_parcel {
    struct system *system;
    uint32_t row;
    parcel parcel;
} loose_parcel;

/* A thread's own. It can go on from `at` and `visit` after a jump out of a kernel. */
typedef struct traveller {
    route_cut at;
    uint32_t visit;
    loose_parcel present;
    VECTOR(loose_parcel) recorded;
    char padding[CACHE_LINE];
} traveller;

typedef struct route {
    VECTOR(route_stop) stops; /* the route: those of one group, then of the next */
    VECTOR(route_visit) visits;
    VECTOR(route_cut) cuts;       /* where each batch starts, and the last one ends */
    VECTOR(uint32_t) stop_of;     /* by chunk id; good if that stop is of this chunk and group */
    VECTOR(traveller) travellers; /* by thread */
    size_t tile_bytes;
} route;

/* Lays the route for the groups among the active systems, as one batch. If memory runs out
 * it leaves their runs as they were, and returns false. */
bool route_lay(neap_world *world);

/* Cuts it into batches that each take about this long. */
void route_split(neap_world *world, double nanoseconds);

static inline uint32_t route_batches(const route *route) {
    return route->cuts.count ? (uint32_t)route->cuts.count - 1 : 0;
}

void route_run(neap_world *world, uint32_t thread, uint32_t batch);

/* After the fence: gives each run its parcels, in row order. */
void route_end(neap_world *world);

void route_free(memory *memory, route *route);
