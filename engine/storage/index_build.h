/* Building an index's buckets: what index_live.c and index_refresh.c need of it. */
#pragma once

#include "storage/index_keys.h"
#include "storage/index_space.h"
#include "storage/value.h"

#include <math.h>

enum {
    SMALL_DENSE_INDEX = 1 << 16 /* the most buckets of one that stays in the cache */
};

/* Gives a vector `size` items of any value, and room for one more. False if memory ran out. */
#define RESIZE(memory, vector, size)                                                               \
    ((vector)->count = 0,                                                                          \
     VECTOR_RESERVE(memory, vector, (size) + 1) && ((vector)->count = (size), true))

/* Builds the buckets from the spans of `source`, which must be refreshed. With `may_link` they
 * may get the form of index_linked.h. False if memory ran out. */
bool index_build(store *store, search_index *index, index_buckets *buckets, const query *source,
                 bool may_link);

/* Reads one field of some rows into every `step`th double. A carried field that the rows lack takes
 * its default. */
static inline __attribute__((always_inline)) void index_read_field(const field *field, span rows,
                                                                   double *to, size_t step) {
    const uint32_t column = table_column(rows.chunk->table, field->schema);
    if (!column && field->schema->sparse) {
        for (uint32_t row = 0; row < rows.count; row++) {
            const uint8_t *value = place_field((place){rows.chunk, rows.begin + row}, field);
            to[row * step] =
                value_load(field->type, value ? value : field->schema->defaults + field->offset);
        }
        return;
    }
    const uint8_t *from = column ? chunk_cell(rows.chunk, column + field->index, rows.begin)
                                 : field->schema->defaults + field->offset;
    const uint32_t stride = column ? rows.chunk->table->strides[column + field->index] : 0;
    if (field->type == NEAP_F32 && stride) {
        for (size_t row = 0; row < rows.count; row++) to[row * step] = ((const float *)from)[row];
    } else if (field->type == NEAP_F64 && stride) {
        for (size_t row = 0; row < rows.count; row++) {
            const double value = ((const double *)from)[row];
            to[row * step] = isnan(value) ? NAN : value;
        }
    } else if (field->type == NEAP_ENUM && stride) {
        for (size_t row = 0; row < rows.count; row++)
            to[row * step] = ((const uint16_t *)from)[row];
    } else if (field->type == NEAP_I32 && stride) {
        for (size_t row = 0; row < rows.count; row++) to[row * step] = ((const int32_t *)from)[row];
    } else {
        for (size_t row = 0; row < rows.count; row++, from += stride)
            to[row * step] = value_load(field->type, from);
    }
}

/* The bucket for a key or a point, or NOWHERE. A point is wrapped in place. `parts` is the index's
 * `part_count`, as a constant where that is possible. */
static inline uint32_t index_bucket(const search_index *index, const index_buckets *buckets,
                                    double *values, uint32_t parts) {
    return index->spatial ? space_bucket(index, buckets, values)
                          : keys_bucket(buckets, values, parts);
}
