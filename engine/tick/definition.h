/* Copying a system's definition, so that it outlasts the call that gave it. */
#pragma once

#include "base/arena.h"

/* Copies all that it points to, but for `body` and `user`. False if memory ran out. */
bool definition_copy(arena *arena, const neap_system_def *def, neap_system_def *copy);
