/* The bridge for hot reload: transferring a world's state to a new world, as persist/transfer.h
 * describes. See bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* False with the new world's error set. Neither world may be closed until neap_bridge_transfer_end.
 */
bool neap_bridge_transfer_begin(neap_bridge *old, neap_bridge *new_world);

/* Makes one of the two the world that may be used, and that Ctrl-C stops. */
void neap_bridge_transfer_activate(neap_bridge *new_world, neap_bridge *to);

/* Moves the state, and activates the new world either way. False with the new world's error set. */
bool neap_bridge_transfer_carry(neap_bridge *new_world, bool spares_old);

/* Closes the one that is not active. */
void neap_bridge_transfer_end(neap_bridge *new_world);

/* See persist/checkpoint.h. NULL or false with the error set. One must be freed, also after its
 * world has been closed. */
void *neap_bridge_checkpoint(neap_bridge *bridge);
bool neap_bridge_checkpoint_restore(neap_bridge *bridge, void *checkpoint);
bool neap_bridge_checkpoint_restore_data(neap_bridge *bridge, void *checkpoint);
void neap_bridge_checkpoint_free(neap_bridge *bridge, void *checkpoint);

#pragma GCC visibility pop
