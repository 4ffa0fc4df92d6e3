/* Applying a segment of a run's commands on all threads. Rows, ids and the free list end just as
 * applying the commands in turn would leave them. */
#pragma once

#include "structure/segment.h"

/* False, with no command applied and no error, if the segment has to be applied on one thread:
 * something about it is unusual, or memory is short. */
bool parallel_apply(segment *segment);

/* For parallel_apply: applies the removals and spawns, but not the values of adds. False as above.
 */
bool parallel_move_rows(segment *segment);
