/* Sorting on the pool's threads. */
#pragma once

#include "jobs/parallel_for.h"

/* As for qsort_r; `a` and `b` point at uint32_t. It must be a total order with no ties, so that the
 * result doesn't depend on the number of threads. */
typedef int number_order(const void *a, const void *b, void *user);

/* Fills `sorted` with the numbers below `count`, in that order. `spare` is working memory of the
 * same size. */
void parallel_sort(pool *pool, uint32_t *sorted, uint32_t *spare, uint32_t count,
                   number_order *compare, void *user);
