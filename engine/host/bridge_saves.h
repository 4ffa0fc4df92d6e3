/* The bridge for looking into saves, and telling two apart; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* These give facts (see tools/dump.h) that are good until the next call on that bridge, or NULL
 * with its error set. The first two load a save, and give all but its entities' values. */
const char *neap_bridge_dump_save(neap_bridge *bridge, const char *path, bool in_full,
                                  size_t *size);
const char *neap_bridge_dump_snapshot(neap_bridge *bridge, const neap_snapshot *snapshot,
                                      bool in_full, size_t *size);
const char *neap_bridge_dump_entity(neap_bridge *bridge, double entity, size_t *size);
const char *neap_bridge_dump_cells(neap_bridge *bridge, neap_bridge *other, size_t most,
                                   size_t *size);

/* After neap_bridge_dump_save: the bytes of its variables and objects, or NULL. */
const uint8_t *neap_bridge_dump_script(neap_bridge *bridge, size_t *size);

/* Has the world carry a script's data unread, with its keys in place of objects' handles. */
void neap_bridge_drop_script(neap_bridge *bridge);

/* For the saves to come. These return false with the error set. */
bool neap_bridge_set_origin(neap_bridge *bridge, const char *origin, size_t size);

/* Makes `*into` a new snapshot, from a save's bytes. The caller frees it, even after a failure. */
bool neap_bridge_unpack(neap_bridge *bridge, const char *data, size_t size, size_t most,
                        neap_snapshot **into);

/* A snapshot's first section, and its size. */
const uint8_t *neap_bridge_first_section(const neap_snapshot *snapshot, size_t *size);

/* As neap_world_enable, by code that declares. */
bool neap_bridge_declare_switch(neap_bridge *bridge, const char *name, bool on);

/* As dump_differing. */
double neap_bridge_differing(neap_bridge *a, neap_bridge *b, neap_entity *listed, size_t most);

#pragma GCC visibility pop
