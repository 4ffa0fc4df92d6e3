/* Calling a phase's `on` systems, its handlers, for the events in their inboxes.
 *
 * This follows the phase's sync point, on the stepping thread. Each call is a run of its own, with
 * a sync point after it if it gave commands. An event leaves its inbox only once its call has ended
 * well, so a tick that halts goes on with just the calls that are left.
 *
 * A handler that is shut by its `when` misses plain events. Its inbox holds the delayed ones, which
 * come first and get the present moment while it is open, so that a timer that sets itself again
 * doesn't catch up. */
#pragma once

#include "tick/world.h"

/* The handlers are in the listed order. */
void handlers_run(neap_world *world, declaration *const *first, declaration *const *end,
                  uint64_t tick);
