/* A snapshot: a body in memory. It has memory of its own, as it may outlast its world. */
#pragma once

#include "persist/load.h"
#include "persist/outline.h"

enum {
    UNPACKED_LIMIT = 1 << 28 /* bytes of a body that came as a string, unless a host allows more */
};

struct neap_snapshot {
    memory memory;
    bytes body;
    outline outline;
    bytes packed;        /* what neap_snapshot_bytes or neap_world_delta last gave */
    size_t max_size;     /* 0, unless it came as a string: then nothing in it is trusted */
    const char *failure; /* then, how the message of a failure to restore it starts */
};

static inline size_t snapshot_limit(size_t max_size) {
    return !max_size ? UNPACKED_LIMIT : max_size < SIZE_MAX / 64 ? max_size : SIZE_MAX / 64;
}

/* False with the store's error set, if taking it failed. */
bool snapshot_check(store *store, const neap_snapshot *snapshot);

/* An empty one, or NULL with the store's error set. */
neap_snapshot *snapshot_new(store *store);
void snapshot_free(neap_snapshot *snapshot);

/* Makes room for a body of that size in an empty one. False if memory ran out. */
bool snapshot_reserve(neap_snapshot *snapshot, size_t size);

/* These return false with the store's error set. The first two leave the snapshot empty then. */
bool snapshot_take(neap_world *world, neap_snapshot *into, bool levels_stamps);

/* From a save file's bytes. `most` limits the body: see snapshot_limit. */
bool snapshot_unpack(neap_world *world, const void *data, size_t size, size_t most,
                     neap_snapshot *into);
bool snapshot_restore(neap_world *world, const neap_snapshot *snapshot);
