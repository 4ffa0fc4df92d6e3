#include "kernel/registry.h"

#include "kernel/standard.h"
#include "os/file.h"

#include <stdio.h>
#include <string.h>

static bool is_plain_name(const char *name) {
    return name && *name && !strchr(name, '.') && strlen(name) <= NAME_LIMIT / 2;
}

static bool check_entry(store *store, const neap_pack *entry) {
    if (!entry)
        return FAIL(&store->error,
                    "it is not a Neap pack; end its source with NEAP_PACK or neap::pack!");
    if (entry->abi > NEAP_ABI || entry->kernel_size > sizeof(neap_kernel) ||
        entry->batch_size > sizeof(neap_batch) || entry->host_size > sizeof(neap_host))
        return FAIL(&store->error,
                    "it was built for a later Neap (pack ABI %u; this is %d); update Neap, or "
                    "rebuild it against this kernel.h",
                    entry->abi, NEAP_ABI);
    if (entry->abi == 0 || entry->kernel_size < offsetof(neap_kernel, columns) ||
        entry->kernel_size % _Alignof(neap_kernel) != 0 || !entry->kernels)
        return FAIL(&store->error, "its entry is damaged; rebuild it with NEAP_PACK");
    return is_plain_name(entry->name) ||
           FAIL(&store->error, "its name must have from 1 to %d bytes, and no dot", NAME_LIMIT / 2);
}

/* Whether a list, which ends at an item whose first `pointers` members are NULL, does so within its
 * own array. Forgetting the {0} is an easy slip, and whatever lies next would be taken for more. */
static bool has_end(const library *library, const void *list, size_t size, size_t pointers) {
    const size_t room = list ? library_room(library, list) : SIZE_MAX;
    if (room == SIZE_MAX) return true;
    const void *const none[2] = {0};
    for (size_t at = 0; at + size <= room; at += size)
        if (memcmp((const char *)list + at, (const void *)none, pointers * sizeof *none) == 0)
            return true;
    return false;
}

static const char *endless_list(const library *library, const neap_kernel *kernel) {
    if (!has_end(library, kernel->columns, sizeof(neap_column), 1)) return "columns";
    if (!has_end(library, kernel->params, sizeof(neap_param), 1)) return "params";
    if (!has_end(library, kernel->resources, sizeof(neap_column), 1)) return "resources";
    if (!has_end(library, kernel->lookups, sizeof(neap_column), 1)) return "lookups";
    if (!has_end(library, kernel->bundles, sizeof(neap_bundle), 2)) return "bundles";
    for (const neap_bundle *bundle = kernel->bundles; bundle && (bundle->fields || bundle->prefab);
         bundle++)
        if (!has_end(library, bundle->fields, sizeof(neap_column), 1)) return "bundles' fields";
    return NULL;
}

static bool copy_kernels(store *store, pack *pack, const library *library) {
    const char *kernels = (const char *)pack->entry->kernels;
    const size_t size = pack->entry->kernel_size;
    if (!has_end(library, kernels, size, 1))
        return FAIL(&store->error, "its list of kernels has no end; put {0} last in it");
    while (*(const char *const *)(kernels + size * pack->kernel_count)) pack->kernel_count++;
    pack->kernels = arena_alloc(&pack->arena, sizeof(neap_kernel) * (pack->kernel_count + 1));
    if (!pack->kernels) return FAIL_MEMORY(&store->error);
    for (size_t i = 0; i < pack->kernel_count; i++) {
        const neap_kernel *kernel = memcpy(&pack->kernels[i], kernels + size * i, size);
        if (!is_plain_name(kernel->name) || !kernel->run)
            return FAIL(&store->error, "kernel \"%s\" needs a .run, and a short name with no dot",
                        kernel->name);
        const char *endless = endless_list(library, kernel);
        if (endless)
            return FAIL(&store->error,
                        "the %s of kernel \"%s\" have no end; put {0} last in the list", endless,
                        kernel->name);
        for (size_t j = 0; j < i; j++)
            if (strcmp(pack->kernels[j].name, kernel->name) == 0)
                return FAIL(&store->error, "it has two kernels called \"%s\"; rename one",
                            kernel->name);
    }
    return true;
}

static pack *make(store *store, const neap_pack *entry, const library *library) {
    if (!check_entry(store, entry)) return NULL;
    arena arena = {.memory = &store->memory};
    pack *made = arena_alloc(&arena, sizeof *made);
    if (!made) return FAIL_MEMORY_NULL(&store->error);
    *made = (pack){.arena = arena, .name = entry->name, .entry = entry};
    if (copy_kernels(store, made, library)) return made;
    pack_free(made);
    return NULL;
}

pack *pack_make(store *store, const neap_pack *entry) {
    return make(store, entry, &(library){0});
}

pack *pack_open(store *store, const char *path) {
    library library;
    if (!library_open(&library, path, &store->error)) return NULL;
    pack *made = make(store, library_symbol(&library, "neap_pack_entry"), &library);
    if (!made) {
        library_close(&library);
        return NULL;
    }
    made->library = library;
    char absolute[PATH_BYTES];
    if (arena_text(&made->arena, os_real_path(path, absolute) ? absolute : path, &made->path))
        return made;
    (void)FAIL_MEMORY(&store->error);
    pack_free(made);
    return NULL;
}

void pack_free(pack *pack) {
    arena arena = pack->arena;
    library_close(&pack->library);
    arena_free(&arena);
}

static pack **find_slot(const registry *registry, const char *name, size_t length) {
    VECTOR_EACH (pack, &registry->packs)
        if (strncmp((*pack)->name, name, length) == 0 && !(*pack)->name[length]) return pack;
    return NULL;
}

pack **registry_slot(const registry *registry, const char *name) {
    return find_slot(registry, name, strlen(name));
}

static bool is_same(const pack *a, const pack *b) {
    if (!a->path || !b->path) return a->entry == b->entry;
    return strcmp(a->path, b->path) == 0;
}

bool registry_insert(store *store, registry *registry, pack *made) {
    pack **rival = registry_slot(registry, made->name);
    if (!rival && VECTOR_PUSH(&store->memory, &registry->packs, made)) return true;
    const bool again = rival && is_same(*rival, made);
    if (!rival)
        (void)FAIL_MEMORY(&store->error);
    else if (!again)
        (void)FAIL(&store->error, "there is already a pack \"%s\" (%s); rename one", made->name,
                   (*rival)->path ? (*rival)->path : "built in");
    pack_free(made);
    return again;
}

void registry_remove(registry *registry, pack *pack) {
    VECTOR_REMOVE(&registry->packs, pack);
    pack_free(pack);
}

bool registry_add(store *store, registry *registry, const neap_pack *entry) {
    pack *made = pack_make(store, entry);
    if (made && registry_insert(store, registry, made)) return true;
    error_prefix(&store->error, "can't add the pack: ");
    return false;
}

bool registry_init(store *store, registry *registry) {
    for (const standard_pack *pack = standard_packs; pack->baseline; pack++)
        if (!registry_add(store, registry, store->avx2 ? pack->avx2 : pack->baseline)) return false;
    VECTOR_EACH (pack, &registry->packs) (*pack)->standard = true;
    return true;
}

bool registry_load(store *store, registry *registry, const char *path) {
    pack *made = pack_open(store, path);
    if (made && registry_insert(store, registry, made)) return true;
    error_prefix(&store->error, "can't load the pack %s: ", path);
    return false;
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
    const int length = (int)strcspn(name, ".");
    (void)FAIL(&store->error, "unknown kernel \"%s\"", name);
    if (name[length] && !find_slot(registry, name, (size_t)length))
        error_append(&store->error, ": there is no pack \"%.*s\"; load it with world:pack%s",
                     length, name, nearest_hint(&nearest, ""));
    else
        error_append(&store->error, "%s",
                     nearest_hint(&nearest, name[length]
                                                ? "; `neap pack info` lists a pack's kernels"
                                                : "; name it as \"pack.kernel\""));
    return false;
}

bool registry_find(store *store, const registry *registry, const char *name, const pack **pack,
                   const neap_kernel **kernel) {
    const char *dot = strchr(name, '.');
    struct pack **slot = dot ? find_slot(registry, name, (size_t)(dot - name)) : NULL;
    *pack = slot && !(*slot)->is_body ? *slot : NULL;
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
