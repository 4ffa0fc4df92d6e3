/* What a compiled body prints. It reaches stdout in row order, whichever threads ran the rows.
 *
 * A run's first batch writes at once. The others record their text in their threads' command
 * buffers, and it is written when the run ends. A system that prints on the workers runs with no
 * other beside it, which keeps the order between systems. */
#pragma once

#include "kernel/context.h"

/* False, with the context's error set, if memory ran out. */
bool output_print(context *context, uint32_t row, const char *text, size_t length);

/* Writes what a run has recorded, up to and including the row that failed, and forgets it. */
void output_flush(const run *run);
