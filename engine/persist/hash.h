/* The hash of a world's state: the tick, the seed and the count of random draws, every entity's id
 * and values, the ids that come next, the resources, the relations, and the events and commands
 * that wait.
 *
 * It is a sum over entities, so it doesn't depend on which tables hold them. That is what lets it
 * leave out transient components, and the order of declarations. Objects and a script's variables
 * are added by the scripting host. */
#pragma once

#include "tick/world.h"

enum {
    HASH_DIGITS = 32
};

/* Writes the digits and a 0. False with the store's error set. */
bool hash_world(neap_world *world, char *hex);
