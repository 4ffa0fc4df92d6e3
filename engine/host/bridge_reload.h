/* What reloading needs: handing a world's state to its new world (see persist/transfer.h), and
 * noticing that files have changed. See bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* False with the new world's error set. The new world must be new, and neither may be closed until
 * the end.
 */
bool neap_bridge_transfer_begin(neap_bridge *old, neap_bridge *new_world);

/* Makes one of the two the world that may be used, and that Ctrl-C stops. */
void neap_bridge_transfer_turn(neap_bridge *new_world, neap_bridge *to);

/* False with the new world's error set. It is then the new world's turn either way. */
bool neap_bridge_transfer_carry(neap_bridge *new_world, bool spares_old);

/* Closes the one whose turn it is not. */
void neap_bridge_transfer_end(neap_bridge *new_world);

/* See persist/checkpoint.h. NULL or false with the error set. One must be freed, also after its
 * world has been closed. */
void *neap_bridge_checkpoint(neap_bridge *bridge);
bool neap_bridge_checkpoint_restore(neap_bridge *bridge, void *checkpoint);
void neap_bridge_checkpoint_free(neap_bridge *bridge, void *checkpoint);

/* A text that differs after any write to the file, or its replacement; "" if there is no such file.
 * Returns when that last happened, in the seconds of neap_bridge_file_now, or else 0. */
double neap_bridge_file_stamp(const char *path, char *stamp, size_t size);
double neap_bridge_file_now(void);

#pragma GCC visibility pop
