/* Purging: dropping what loads have carried along. The state is captured, and loaded again without
 * it. */
#pragma once

#include "tick/world.h"

/* Drops all that is carried. Entities stay. */
bool purge_all(neap_world *world);

/* Drops the carried schemas with these names, and the carried values of enums that are named as in
 * "Unit.kind=dragon". Then despawns each entity that has lost its last component, unless that would
 * cascade to one that stays, and counts those. A zero follows each name, and the last is empty. */
bool purge_named(neap_world *world, const char *names, uint32_t *despawned);
