#include "pack/registry.h"

#include "pack/standard.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static bool is_plain_name(const char *name) {
    return name && *name && !strchr(name, '.') && strlen(name) <= NAME_LIMIT / 2;
}

static bool check_entry(store *store, const neap_pack *entry) {
    if (entry->abi > NEAP_ABI || entry->kernel_size > sizeof(neap_kernel) ||
        entry->batch_size > sizeof(neap_batch) || entry->host_size > sizeof(neap_host))
        return FAIL(&store->error,
                    "it was built for a later Neap (pack ABI %u; this is %d); update Neap, or "
                    "rebuild it against this kernel.h",
                    entry->abi, NEAP_ABI);
    if (entry->abi == 0 || entry->kernel_size < offsetof(neap_kernel, columns) || !entry->kernels)
        return FAIL(&store->error, "its entry is damaged; rebuild it with NEAP_PACK");
    return is_plain_name(entry->name) ||
           FAIL(&store->error, "its name must have from 1 to %d bytes, and no dot", NAME_LIMIT / 2);
}

static bool copy_kernels(store *store, pack *pack) {
    const char *kernels = (const char *)pack->entry->kernels;
    const size_t size = pack->entry->kernel_size;
    while (*(const char *const *)(kernels + size * pack->kernel_count)) pack->kernel_count++;
    pack->kernels = arena_alloc(&pack->arena, sizeof(neap_kernel) * pack->kernel_count);
    if (!pack->kernels) return FAIL_MEMORY(&store->error);
    for (size_t i = 0; i < pack->kernel_count; i++) {
        const neap_kernel *kernel = memcpy(&pack->kernels[i], kernels + size * i, size);
        if (!is_plain_name(kernel->name) || !kernel->run)
            return FAIL(&store->error, "kernel \"%s\" needs a .run, and a short name with no dot",
                        kernel->name);
        for (size_t j = 0; j < i; j++)
            if (strcmp(pack->kernels[j].name, kernel->name) == 0)
                return FAIL(&store->error, "it has two kernels called \"%s\"; rename one",
                            kernel->name);
    }
    return true;
}

static const pack *find_pack(const registry *registry, const char *name, size_t length) {
    VECTOR_EACH (pack, &registry->packs)
        if (strncmp((*pack)->name, name, length) == 0 && !(*pack)->name[length]) return *pack;
    return NULL;
}

static void pack_free(pack *pack) {
    arena arena = pack->arena;
    if (pack->library) dlclose(pack->library);
    arena_free(&arena);
}

static bool enrol(store *store, registry *registry, const neap_pack *entry, const char *path,
                  void *library) {
    if (!check_entry(store, entry)) return false;
    const pack *rival = find_pack(registry, entry->name, strlen(entry->name));
    if (rival)
        return FAIL(&store->error, "there is already a pack \"%s\" (%s); rename one", entry->name,
                    rival->path ? rival->path : "built in");
    arena arena = {.memory = &store->memory};
    pack *made = arena_alloc(&arena, sizeof *made);
    if (!made) return FAIL_MEMORY(&store->error);
    *made = (pack){.arena = arena, .name = entry->name, .entry = entry};
    if (copy_kernels(store, made) && ((arena_text(&made->arena, path, &made->path) &&
                                       VECTOR_PUSH(&store->memory, &registry->packs, made)) ||
                                      FAIL_MEMORY(&store->error))) {
        made->library = library;
        return true;
    }
    pack_free(made);
    return false;
}

bool registry_add(store *store, registry *registry, const neap_pack *entry) {
    if (enrol(store, registry, entry, NULL, NULL)) return true;
    error_prefix(&store->error, "can't add the pack: ");
    return false;
}

bool registry_init(store *store, registry *registry) {
    for (const standard_pack *pack = standard_packs; pack->baseline; pack++)
        if (!registry_add(store, registry, store->avx2 ? pack->avx2 : pack->baseline)) return false;
    return true;
}

static bool is_loaded(const registry *registry, const neap_pack *entry) {
    VECTOR_EACH (pack, &registry->packs)
        if ((*pack)->entry == entry) return true;
    return false;
}

bool registry_load(store *store, registry *registry, const char *path) {
    /* Without a slash, dlopen would search the system's folders. */
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    const neap_pack *entry = library ? dlsym(library, "neap_pack_entry") : NULL;
    const bool again = entry && is_loaded(registry, entry);
    if (!library)
        (void)FAIL(&store->error, "%s", dlerror());
    else if (!entry)
        (void)FAIL(&store->error, "it is not a Neap pack; end its source with NEAP_PACK");
    else if (!again && enrol(store, registry, entry, path, library))
        return true;
    if (library) dlclose(library);
    if (!again) error_prefix(&store->error, "can't load the pack %s: ", path);
    return again;
}

static bool unknown_kernel(store *store, const registry *registry, const char *name) {
    char candidates[2][NAME_LIMIT + 1];
    nearest nearest = {.wanted = name};
    VECTOR_EACH (pack, &registry->packs)
        for (size_t i = 0; i < (*pack)->kernel_count; i++) {
            char *spare = candidates[nearest.best == candidates[0]];
            snprintf(spare, sizeof *candidates, "%s.%s", (*pack)->name, (*pack)->kernels[i].name);
            nearest_offer(&nearest, spare);
        }
    return FAIL(&store->error, "unknown kernel \"%s\"%s", name,
                nearest_hint(&nearest, "; name it as \"pack.kernel\", after loading its pack"));
}

bool registry_find(store *store, const registry *registry, const char *name, const pack **pack,
                   const neap_kernel **kernel) {
    const char *dot = strchr(name, '.');
    *pack = dot ? find_pack(registry, name, (size_t)(dot - name)) : NULL;
    for (size_t i = 0; *pack && i < (*pack)->kernel_count; i++) {
        *kernel = &(*pack)->kernels[i];
        if (strcmp((*kernel)->name, dot + 1) == 0) return true;
    }
    return unknown_kernel(store, registry, name);
}

void registry_free(memory *memory, registry *registry) {
    VECTOR_EACH (pack, &registry->packs) pack_free(*pack);
    VECTOR_FREE(memory, &registry->packs);
}
