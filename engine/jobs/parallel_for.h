/* A loop over a range of numbers, shared among the pool's threads. The engine's own large jobs,
 * such as building an index or applying commands, all run this way.
 *
 * How a range is cut depends on the number of threads, so no result may depend on it. */
#pragma once

#include "jobs/pool.h"

/* Does the items from `begin` up to `end`, which are part number `part` of the range. It must not
 * run a kernel or a script, nor set an error that other threads can see. */
typedef void range_job(void *user, uint32_t part, size_t begin, size_t end);

/* How many parts to cut `count` items into, where `grain` of them are the fewest that repay waking
 * a thread: some 20 microseconds' work. It is 1 if the pool has no workers or is busy. */
uint32_t parallel_parts(const pool *pool, size_t count, size_t grain);

/* Cuts `count` items into even parts, in order, and returns when the job has done them all. `parts`
 * comes from parallel_parts; one part is done on the calling thread with no more ado. */
void parallel_for(pool *pool, size_t count, uint32_t parts, range_job *job, void *user);

/* As for qsort_r; `a` and `b` point at uint32_t. It must be a total order with no ties, so that the
 * result doesn't depend on the number of threads. */
typedef int number_order(const void *a, const void *b, void *user);

/* A parallel sort. Fills `sorted` with the numbers below `count`, in that order. `spare` is working
 * memory of the same size. */
void parallel_sort(pool *pool, uint32_t *sorted, uint32_t *spare, uint32_t count,
                   number_order *compare, void *user);
