/* Folding: a spawn, and the sets and adds on its placeholder that directly follow it, become one
 * spawn of all their values, which can then be applied in bulk or in parallel.
 *
 * The new row is the last of each table that it passes through, so it leaves no hole, and ends
 * where the one spawn puts it. Only moves that have been made before are folded, so tables come to
 * exist in the same order. Folding stops at a command that would be dropped, that leaves the rules
 * unsettled, that an observer could tell, or that has a sparse component or a shared value. */
#pragma once

#include "structure/commands.h"

/* Rewrites the queue's ranges, in parallel if they are large. It changes nothing in the world, and
 * if memory runs out it folds less. Returns whether it met moves that have not been made before.
 * `resumed` is NULL, or a range whose first commands were applied and cut off once the queue was
 * prepared (placeholders.h). */
bool fold_spawns(structure *structure, const command_queue *commands, const command_range *resumed);
