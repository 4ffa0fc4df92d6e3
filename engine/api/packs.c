/* neap.h: loading, reloading and unloading packs. */
#include "api/api.h"

#include "tick/pack_reload.h"

neap_status neap_world_load_pack(neap_world *world, const char *path) {
    return api_status(world, api_is_idle(world) && api_given(world, path, "path") &&
                                 registry_load(world_store(world), &world->registry, path));
}

neap_status neap_world_add_pack(neap_world *world, const neap_pack *pack) {
    return api_status(world, api_is_idle(world) && api_given(world, pack, "pack") &&
                                 registry_add(world_store(world), &world->registry, pack));
}

neap_status neap_world_reload_pack(neap_world *world, const char *name, const char *path) {
    return api_status(world, api_is_idle(world) && api_given(world, name, "name") &&
                                 reload_pack(world, name, path));
}

neap_status neap_world_unload_pack(neap_world *world, const char *name) {
    return api_status(world, api_is_idle(world) && api_given(world, name, "name") &&
                                 reload_drop_pack(world, name));
}
