/* Finding the strings and objects that the world still holds, by marking. Only between runs.
 *
 * Marking costs as much as there are handles stored, so it waits until new handles and passing
 * ticks have paid for it. Rows then move with no counts to keep. */
#pragma once

#include "exec/world.h"

enum {
    COLLECTION_CREDIT_A_TICK = 64
};

/* Sets the bit of each handle of the type that is held, if `marks` has one for it. Returns how many
 * places it looked in. */
size_t collect_mark(const neap_world *world, neap_type type, bytes *marks);

/* Frees unused strings, if it is time. */
void collect_strings(neap_world *world, bool tick_passed);
