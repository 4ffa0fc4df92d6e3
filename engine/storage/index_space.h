/* Searching an index by place, on a grid. A point with a NaN or infinite coordinate is nowhere: it
 * is never found, and finds nothing. */
#pragma once

#include "storage/index.h"

#define NOWHERE UINT32_MAX

/* Fits the listing's grid to where most of the points are, and returns its number of buckets. */
uint32_t space_plan(const search_index *index, index_buckets *buckets);

/* Brings a point into the wrapped extents, and gives its bucket or NOWHERE. */
uint32_t space_bucket(const search_index *index, const index_buckets *buckets, double *point);

/* Only the first half of that. */
void space_wrap(const search_index *index, const index_buckets *buckets, double *point);

/* Each entity within the radius, once, with the shortest offset to it. False if memory ran out. */
bool space_near(memory *memory, const search_index *index, index_buckets *buckets,
                const double *point, double radius, page page, found *found);

enum {
    PREFETCHED_SEARCHES = 4,
    PREFETCHED_LINES = 9
};

/* A search that is to come: where each of its lines of buckets begins and ends. */
typedef struct prefetched_search {
    const index_buckets *buckets;
    uint32_t count;
    uint32_t lines[PREFETCHED_LINES][2];
} prefetched_search;

/* A search's reads, which depend on each other, asked for ahead of it: first the buckets' starts,
 * and when those have had time to arrive, their entries. */
typedef struct lookahead {
    prefetched_search waiting[PREFETCHED_SEARCHES];
    uint32_t next;
} lookahead;

void space_prefetch(const search_index *index, const index_buckets *buckets, const double *point,
                    double radius, lookahead *lookahead);
