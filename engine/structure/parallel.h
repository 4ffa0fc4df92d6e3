/* Applying a segment of a run's commands on all threads. Rows, ids and the free list end just as
 * applying the commands in turn would leave them. */
#pragma once

#include "structure/segment.h"

/* False, with no command applied and no error, if the segment has to be applied on one thread:
 * memory is short, or it has links, placeholders, shared values or sparse components; an observer
 * or a rule is concerned; it despawns linked entities; or its commands for other rows' entities
 * are unalike, or would move one that is dead, named twice or in another table. */
bool parallel_apply(segment *segment);

/* The steps of parallel_apply, for a segment that has its plans. False as above. */

/* Applies the removals and the spawns. It writes the values of adds only if those move rows. */
bool parallel_move_rows(segment *segment);

/* Applies sets of one bundle, which may be for any entities. */
bool parallel_set_others(segment *segment);
