/* The bridge for adding many entities or links a block at a time, and for taking them all back if a
 * later block is refused: see lua/neap/world/importing.lua, and bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* The numbers that a bundle's fields have where a spawn doesn't give them. */
void neap_bridge_bundle_defaults(neap_bridge *bridge, int32_t bundle, double *numbers);

/* Each takes `count` rows of the bundle's numbers, `stride` apart, and returns how many it did. If
 * that is fewer, the next one failed. */
int32_t neap_bridge_spawn_rows(neap_bridge *bridge, int32_t bundle, const double *numbers,
                               int32_t stride, int32_t count, double *ids);
int32_t neap_bridge_relate_rows(neap_bridge *bridge, int32_t bundle, const double *numbers,
                                int32_t stride, int32_t count, const double *ends);

/* Takes back the latest spawn, of those since there were `slots` slots. */
double neap_bridge_slot_count(neap_bridge *bridge);
void neap_bridge_unspawn_last(neap_bridge *bridge, double entity, double slots);

/* A copy of a relation's links, or NULL. The second call frees it, or puts it in their place. */
void *neap_bridge_links_copy(neap_bridge *bridge, int32_t schema);
void neap_bridge_links_settle(neap_bridge *bridge, void *copy, bool go_back);

#pragma GCC visibility pop
