#include "tick/pack_reload.h"

#include <string.h>

static bool runs_kernel_of(const struct system *system, const char *name) {
    const char *kernel = system->def.kernel;
    const size_t length = strlen(name);
    return kernel && strncmp(kernel, name, length) == 0 && kernel[length] == '.';
}

bool reload_owns(const struct system *system, const char *name) {
    return runs_kernel_of(system, name) ||
           (system->hooks && system->hooks->runs_pack && system->hooks->runs_pack(system, name)) ||
           (system->def.pack && strcmp(system->def.pack, name) == 0);
}

static bool unknown_pack(neap_world *world, const char *name) {
    nearest nearest = {.wanted = name};
    VECTOR_EACH (pack, &world->registry.packs) nearest_offer(&nearest, (*pack)->name);
    return FAIL(&world_store(world)->error, "there is no pack \"%s\"%s", name,
                nearest_hint(&nearest, "; load it first"));
}

static pack *open_replacement(store *store, const pack *old, const char *path) {
    if (old->standard || !path)
        return FAIL_NULL(&store->error, "it is linked into the program; rebuild that instead");
    pack *made = pack_open(store, path);
    if (!made) error_prefix(&store->error, "%s: ", path);
    if (!made || strcmp(made->name, old->name) == 0) return made;
    (void)FAIL(&store->error, "%s holds the pack \"%s\"; keep the name in NEAP_PACK", path,
               made->name);
    pack_free(made);
    return NULL;
}

/* Makes every replacement before it installs any. */
static bool replace_systems(neap_world *world, const char *name) {
    store *store = world_store(world);
    const size_t count = world->systems.all.count;
    struct system **made = memory_alloc(&store->memory, sizeof(struct system *) * (count + 1));
    if (!made) return FAIL_MEMORY(&store->error);
    bool fits = true;
    for (size_t i = 0; fits && i < count; i++) {
        struct system *old = world->systems.all.items[i];
        if (!runs_kernel_of(old, name)) continue;
        made[i] = systems_remake(world, old, &old->def, old->body);
        fits = made[i] != NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (made[i] && fits) systems_swap(world, world->systems.all.items[i], made[i]);
        if (made[i] && !fits) system_free(&world->structure, made[i]);
    }
    memory_free(&store->memory, made);
    return fits;
}

bool reload_pack(neap_world *world, const char *name, const char *path) {
    store *store = world_store(world);
    pack **slot = registry_slot(&world->registry, name);
    if (!slot) return unknown_pack(world, name);
    pack *old = *slot;
    pack *made = open_replacement(store, old, path ? path : old->path);
    if (made) {
        *slot = made;
        if ((!world->addon || world->addon_hooks->check_pack(world, made->name)) &&
            replace_systems(world, made->name)) {
            if (world->addon) world->addon_hooks->swap_pack(world, made->name);
            pack_free(old);
            return true;
        }
        *slot = old;
        pack_free(made);
    }
    error_prefix(&store->error, "can't reload the pack \"%s\", so the old code stays: ", name);
    return false;
}

bool reload_drop_pack(neap_world *world, const char *name) {
    pack **slot = registry_slot(&world->registry, name);
    bool known = slot != NULL;
    neap_error first = {0};
    for (size_t i = world->systems.all.count; i--;) {
        struct system *system = world->systems.all.items[i];
        if (!reload_owns(system, name)) continue;
        known = true;
        if (!systems_remove(world, system) && !first.status) first = world_store(world)->error;
    }
    if (!known) return unknown_pack(world, name);
    if (world->addon) world->addon_hooks->drop_pack(world, name);
    if (slot && !(*slot)->standard) registry_remove(&world->registry, *slot);
    if (first.status) world_store(world)->error = first;
    return !first.status;
}
