/* Gathered slices. The rows that have a sparse component may lie apart, and so may its values,
 * which would give a kernel a row or two at a time. So many rows of one chunk are copied to dense
 * columns, and those that the kernel writes are copied back. */
#pragma once
#include "kernel/context.h"
#include "tick/system.h"

/* Whether the present run of a kernel that doesn't edit can be gathered, and is likely to gain. */
bool gather_suits(const struct system *system);

/* Makes the walk's next rows the context's slice, and returns their chunk. */
chunk *gather_rows(context *context, walk *walk);

/* False with the context's error set. */
bool gather_columns(context *context, const struct system *system, chunk *chunk);

/* It stamps the rows that have changed. */
void gather_write_back(context *context, const struct system *system, chunk *chunk);
