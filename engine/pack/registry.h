/* The packs that a world has, and finding a kernel by name. */
#pragma once

#include "storage/store.h"

typedef struct pack {
    arena arena;
    const char *name;
    const char *path; /* NULL if it is linked in */
    void *library;
    const neap_pack *entry;
    neap_kernel *kernels; /* copies, widened to this release's struct */
    size_t kernel_count;
} pack;

typedef struct registry {
    VECTOR(pack *) packs;
} registry;

/* These return false with the store's error set, and the registry as it was. */

/* Registers the standard packs, at the store's SIMD level. */
bool registry_init(store *store, registry *registry);
bool registry_add(store *store, registry *registry, const neap_pack *entry);

/* Loading the same library again is harmless. */
bool registry_load(store *store, registry *registry, const char *path);

/* Finds "pack.kernel". */
bool registry_find(store *store, const registry *registry, const char *name, const pack **pack,
                   const neap_kernel **kernel);
void registry_free(memory *memory, registry *registry);
