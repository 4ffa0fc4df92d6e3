#include "host/bridge_worker_lua.h"

#include "base/critical_section.h"
#include "host/dispatch.h"

bool neap_bridge_parallel_system(neap_bridge *bridge, neap_system_def *def, int32_t number,
                                 bool has_upvalues, bool patch, const char *path,
                                 const char *cpath) {
    neap_world *world = bridge->world;
    if (!worker_lua_set_paths(vm_of(bridge), path, cpath)) return false;
    def->body = &worker_lua_kernel;
    const system_body body = {.number = number,
                              .prepare = dispatch_prepare,
                              .follows_main = has_upvalues,
                              .interpreted = true,
                              .scripted = true,
                              .abandon = worker_lua_abandon};
    return patch ? systems_patch(world, def, body) : systems_add(world, def, body) != NULL;
}

bool neap_bridge_parallel_swap(neap_bridge *bridge, const char *name, const char *path,
                               const char *cpath) {
    const struct system *old = systems_find(bridge->world, name);
    if (!old || !worker_lua_set_paths(vm_of(bridge), path, cpath)) return false;
    neap_system_def def = old->def;
    def.body = &worker_lua_kernel;
    system_body body = dispatch_body(old->body.number, false);
    body.fallback = body.drive;
    body.drive = NULL;
    body.refresh = dispatch_refresh;
    body.abandon = worker_lua_abandon;
    body.follows_main = body.interpreted = true;
    return systems_patch(bridge->world, &def, body);
}

bool neap_bridge_set_blob(neap_bridge *bridge, uint32_t number, const char *text, size_t size) {
    return worker_lua_set_blob(vm_of(bridge), number, text, size);
}

static const blob *find_blob(const neap_bridge *bridge, uint32_t number) {
    return &vm_main(bridge->world)->worker_luas.blobs.items[number];
}

const char *neap_bridge_blob(neap_bridge *bridge, uint32_t number, size_t *size) {
    *size = find_blob(bridge, number)->text.count;
    return (const char *)find_blob(bridge, number)->text.items;
}

double neap_bridge_blob_version(neap_bridge *bridge, uint32_t number) {
    return find_blob(bridge, number)->version;
}

void neap_bridge_set_jit_note(neap_bridge *bridge, const char *text) {
    struct system *system = vm_of(bridge)->running;
    if (!system) return;
    critical_section_enter();
    os_mutex_lock(&system->run.failure_lock);
    if (!system->stats.note) arena_text(&system->arena, text, &system->stats.note);
    os_mutex_unlock(&system->run.failure_lock);
    critical_section_leave();
}

const char *neap_bridge_jit_note(neap_bridge *bridge, const char *name) {
    const struct system *system = systems_find(bridge->world, name);
    return system ? system->stats.note : NULL;
}
