/* spawn_now: a spawn that its own run sees at once.
 *
 * It records an ordinary spawn that gives every field, and copies those to an early row, which the
 * run's lookups and searches find by the placeholder. As the run ends, what it has written there is
 * copied back to the command. So ids, row order and failures are just as for a spawn. */
#pragma once

#include "kernel/context.h"

bool spawn_now(context *context, uint32_t row, const bundle *bundle, const uint8_t *values,
               neap_entity *placeholder);

/* Completes the commands and forgets the early rows. */
void spawn_now_finish(context *context);
