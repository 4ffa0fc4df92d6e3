/* Checkpoints: rolling a world back after some code has declared things on it and then failed.
 *
 * A checkpoint has the whole state, with transient data and with objects by their handles, and a
 * count of each kind of declaration. Going back calls no observer. Newer schemas and prefabs are
 * undeclared and not freed, as queries, bundles and a script's views may still point to them. */
#pragma once

#include "tick/world.h"

typedef struct checkpoint checkpoint;

/* NULL with the store's error set. */
checkpoint *checkpoint_take(neap_world *world);

/* The caller must first have put back the systems, tasks and packs that there were, in any order,
 * and the values of the prefabs. False with the store's error set. */
bool checkpoint_restore(checkpoint *checkpoint, neap_world *world);

/* Goes back only in the data. What has been declared since stays, as if it had just been. */
bool checkpoint_restore_data(checkpoint *checkpoint, neap_world *world);

/* `world` is NULL if it has been closed. */
void checkpoint_free(checkpoint *checkpoint, neap_world *world);
