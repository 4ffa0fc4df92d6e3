/* Making a system from its definition. */
#pragma once

#include "tick/system.h"

/* Checks a definition and makes its system, which the world does not list yet. NULL with the
 * store's error set. */
struct system *system_make(neap_world *world, const neap_system_def *def, system_body body);

/* Copies a definition and all that it points to, but for `body` and `user`, so that it outlasts the
 * call that gave it. False if memory ran out. */
bool definition_copy(arena *arena, const neap_system_def *def, neap_system_def *copy);

/* Lists what a system reads and writes, from its definition and its kernel, and refuses
 * combinations that are ambiguous. */
bool terms_gather(store *store, struct system *system, const neap_system_def *def);

/* Finds the grid that it is over, if any, and checks what it does with grids. Part of gathering. */
bool grid_terms_gather(store *store, struct system *system);
