/* Replacing and removing a pack between ticks. No system outlives the code that it runs. */
#pragma once

#include "tick/world.h"

/* These return false with the store's error set. */

/* Swaps in the library at `path`, or with NULL at the pack's own, for every system or for none. */
bool reload_pack(neap_world *world, const char *name, const char *path);

/* Removes the systems that belong to a pack, then its kernels, unless it is a standard one. The
 * pack is gone even if an observer's `exit` fails. */
bool reload_drop_pack(neap_world *world, const char *name);

/* Whether the pack declared the system, or has its kernel. */
bool reload_owns(const struct system *system, const char *name);
