/* Which kernels are fused. Those that depend on each other only row by row need no fence between
 * them: they share a stage as a group, and take turns on each stretch of rows. */
#pragma once

#include "schedule/graph.h"

/* Whether `to`, which follows `from` for this cause, may start on a row once `from` has left it. */
bool fusion_allows(const declaration *from, const declaration *to, const cause *cause);

/* Puts a system in one group with all of its stage that it follows. If it can't, it is left alone
 * in its own, and this returns false. */
bool fusion_join(declaration *system, const dependency *conflicts, size_t count);

/* Once all have joined: sets each `group` and `next_in_group`. They come in the listed order. */
void fusion_finish(declaration *const *listed, size_t count);
