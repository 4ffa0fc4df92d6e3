/* Building an index's buckets: what index_live.c needs of it. */
#pragma once

#include "storage/index_keys.h"
#include "storage/index_space.h"

/* Builds the buckets from the index's query, which must be refreshed. False if memory ran out. */
bool index_build(store *store, search_index *index, index_buckets *buckets);

/* Reads the index's first `count` fields from some rows into `values`, one row after another. A
 * carried field that the rows lack takes its default. */
void index_read_rows(const search_index *index, uint32_t count, span rows, double *values);

/* The bucket for a key or a point, or NOWHERE. A point is wrapped in place. */
static inline uint32_t index_bucket(const search_index *index, const index_buckets *buckets,
                                    double *values) {
    return index->spatial ? space_bucket(index, buckets, values)
                          : keys_bucket(index, buckets, values);
}
