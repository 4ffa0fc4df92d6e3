/* Attaching background systems, tasks and named threads to a world's tick. */
#pragma once

#include "tick/addon.h"

extern const addon_hooks async_addon;

/* Whether the next tick could run without waiting for any of them, now or by the time the clock
 * reads `until`. The world must have the addon's state. */
bool async_is_ready(neap_world *world, uint64_t until);
