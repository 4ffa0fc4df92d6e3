/* Gathered slices. The rows that have a sparse component, or pass a `where`, may lie apart, and so
 * may its values, and the rows of one depth in a hierarchy. That would give a kernel a row or two
 * at a time. So many rows of one chunk are copied to dense columns, and those that the kernel
 * writes are copied back. */
#pragma once
#include "kernel/context.h"
#include "tick/system.h"

/* Whether the present run of a kernel that doesn't edit can be gathered, and is likely to gain. */
bool gather_suits(const struct system *system);

/* Makes the walk's next rows the context's slice, and returns their chunk. */
chunk *gather_rows(context *context, walk *walk);

/* For a walk with a mask. This moves it to its next row, or returns false if it has none. */
bool gather_seek(walk *walk);

/* How many rows from there lie side by side, or 0 if they are few enough to gather. */
uint32_t gather_long_stretch(const walk *walk);

/* As gather_rows, after gather_seek. */
chunk *gather_masked_rows(context *context, walk *walk);

/* False with the context's error set. */
bool gather_columns(context *context, const struct system *system, chunk *chunk);

/* It stamps the rows that have changed. */
void gather_write_back(context *context, const struct system *system, chunk *chunk);
