/* A snapshot: a body in memory. It has memory of its own, as it may outlast its world. */
#pragma once

#include "persist/load.h"

enum {
    UNPACKED_LIMIT = 1 << 28 /* bytes of a body that came as a string, unless a host allows more */
};

struct neap_snapshot {
    memory memory;
    bytes body;
    bytes packed;    /* what neap_snapshot_bytes last gave */
    bool is_foreign; /* it came as a string, so nothing in it is trusted */
};

/* An empty one, or NULL with the store's error set. */
neap_snapshot *snapshot_new(store *store);
void snapshot_free(neap_snapshot *snapshot);

/* These return false with the store's error set. The first two leave the snapshot empty then. */
bool snapshot_take(neap_world *world, neap_snapshot *into);

/* From a save file's bytes. `most` limits the body; 0 stands for UNPACKED_LIMIT. */
bool snapshot_unpack(neap_world *world, const void *data, size_t size, size_t most,
                     neap_snapshot *into);
bool snapshot_restore(neap_world *world, const neap_snapshot *snapshot);
