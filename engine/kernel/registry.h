/* A world's packs of kernels, and finding a kernel by name. A pack is checked before it is
 * inserted, so a refusal leaves the registry as it was. */
#pragma once

#include "os/library.h"
#include "storage/store.h"

typedef struct pack {
    arena arena;
    const char *name;
    const char *path; /* absolute; NULL if it is linked in */
    library library;
    const neap_pack *entry;
    neap_kernel *kernels; /* copies, widened to this release's struct, and then {0} */
    size_t kernel_count;
    bool standard;
    bool is_body; /* a compiled Lua body, which needs its captures and so can't be named */
} pack;

typedef struct registry {
    VECTOR(pack *) packs;
} registry;

/* These return false or NULL with the store's error set. */

/* Each makes a pack that no registry lists. */
pack *pack_make(store *store, const neap_pack *entry);
pack *pack_open(store *store, const char *path);
void pack_free(pack *pack);

/* Registers the standard packs, at the store's SIMD level. */
bool registry_init(store *store, registry *registry);
bool registry_add(store *store, registry *registry, const neap_pack *entry);

/* Loading the same file again is harmless. */
bool registry_load(store *store, registry *registry, const char *path);

/* Takes ownership of the pack. If it fails, or the same pack is there already, this one is freed.
 */
bool registry_insert(store *store, registry *registry, pack *pack);

/* Where the pack of that name is listed, until the list next changes. NULL, with no error. */
pack **registry_slot(const registry *registry, const char *name);
void registry_remove(registry *registry, pack *pack);

/* Finds "pack.kernel". */
bool registry_find(store *store, const registry *registry, const char *name, const pack **pack,
                   const neap_kernel **kernel);
void registry_free(memory *memory, registry *registry);
