/* Searching an index by position, on a grid. A point with a NaN or infinite coordinate is nowhere:
 * it is never found, and finds nothing. */
#pragma once

#include "storage/index.h"

#include <math.h>
#include <string.h>

#define NOWHERE UINT32_MAX

/* Fits the grid to where most of the points are, and returns its number of buckets. */
uint32_t space_plan(const search_index *index, index_buckets *buckets);

/* Brings a point into the wrapped extents, and gives its bucket or NOWHERE. */
uint32_t space_bucket(const search_index *index, const index_buckets *buckets, double *point);

/* Brings a point into the wrapped extents. */
void space_wrap(const search_index *index, double *point);

/* The largest number whose square root rounds to the radius or less. It is the radius squared, or
 * the double after that. */
static inline double space_largest_square(double radius) {
    const double square = radius * radius;
    uint64_t bits;
    memcpy(&bits, &square, sizeof bits);
    bits++;
    double next;
    memcpy(&next, &bits, sizeof next);
    return sqrt(fabs(next)) <= radius ? next : square; /* with fabs, sqrt needs no library call */
}

/* Finds each entity within the radius, once, with the shortest offset to it. False if memory ran
 * out. */
bool space_near(memory *memory, const search_index *index, index_buckets *buckets,
                const double *point, double radius, page page, found *found);

enum {
    PREFETCHED_SEARCHES = 4,
    PREFETCHED_LINES = 9
};

/* A search that is about to be made: the first and the end bucket of each grid line that it
 * covers. */
typedef struct prefetched_search {
    const index_buckets *buckets;
    uint32_t count;
    uint32_t lines[PREFETCHED_LINES][2];
} prefetched_search;

/* The last few searches given to space_prefetch. Each has had its buckets' starts prefetched, and
 * when those have had time to arrive, its entries are prefetched too. */
typedef struct lookahead {
    prefetched_search waiting[PREFETCHED_SEARCHES];
    uint32_t next;
} lookahead;

void space_prefetch(const search_index *index, const index_buckets *buckets, const double *point,
                    double radius, lookahead *lookahead);
