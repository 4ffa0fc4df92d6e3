/* Choosing which kernels are fused. Kernels that depend on each other only row by row need no fence
 * between them. They share a stage as a group, and all run over one tile of rows before the next.
 */
#pragma once

#include "schedule/graph.h"

/* Whether `to`, which follows `from` for this cause, may start on a row once `from` has left it. */
bool fusion_allows(const declaration *from, const declaration *to, const cause *cause);

/* Puts a system in one group with all the systems of its stage that it must follow. If they can't
 * be fused, it stays in a group of its own, and this returns false. */
bool fusion_join(declaration *system, const dependency *conflicts, size_t count);

/* Once all have joined: sets each `group` and `next_in_group`. They come in the listed order. */
void fusion_finish(declaration *const *listed, size_t count);
