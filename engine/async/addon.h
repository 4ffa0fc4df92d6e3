/* Attaching background systems, tasks and named threads to a world's tick. */
#pragma once

#include "tick/addon.h"

extern const addon_hooks async_addon;

/* Whether the next tick could run without waiting for asynchronous work. It spins for that until
 * the clock reads `until`. async_start must have been called. */
bool async_is_ready(neap_world *world, uint64_t until);
