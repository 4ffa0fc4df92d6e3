/* Comparing the keys of an index. A key is a double for each part: a number, an enum's number or a
 * string's handle. -0 is the same key as 0, and NaN is a key of its own that sorts last.
 *
 * A comparison returns a negative number, zero or a positive number, as for qsort. */
#pragma once

#include "storage/index.h"

#include <math.h>

/* What a comparison of entries needs. */
typedef struct key_order {
    const store *store;
    const search_index *index;
    const index_buckets *buckets;
} key_order;

/* One end of a range, inclusive: the first `parts` parts of a key. With none, that end is open. */
typedef struct key_bound {
    const double *key;
    uint32_t parts;
} key_bound;

static inline bool keys_same_part(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

int keys_compare_values(const key_order *order, const double *a, const double *b, uint32_t parts);

/* Compares two entries by key alone. */
int keys_compare(const store *store, const search_index *index, const entry *a, const entry *b);

/* Compares two entries, given by number, by key and then by row. The second form is for qsort_r. */
int keys_order(const key_order *order, uint32_t a, uint32_t b);
int keys_compare_numbers(const void *a, const void *b, void *order);

/* Compares an entry's key with a bound. */
int keys_against(const key_order *order, uint32_t number, key_bound bound);
