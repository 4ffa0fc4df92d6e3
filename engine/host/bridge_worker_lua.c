#include "host/bridge_worker_lua.h"

#include "base/critical_section.h"
#include "host/dispatch.h"

bool neap_bridge_parallel_system(neap_bridge *bridge, neap_system_def *def, int32_t number,
                                 bool has_cells, bool patch, const char *path, const char *cpath) {
    neap_world *world = bridge->world;
    if (!worker_lua_expect(link_of(bridge), path, cpath)) return false;
    def->body = &worker_lua_kernel;
    const system_body body = {.number = number,
                              .prepare = dispatch_prepare,
                              .follows_main = has_cells,
                              .interpreted = true,
                              .scripted = true,
                              .abandon = worker_lua_abandon};
    return patch ? systems_patch(world, def, body) : systems_add(world, def, body) != NULL;
}

bool neap_bridge_post(neap_bridge *bridge, uint32_t number, const char *text, size_t size) {
    return worker_lua_post(link_of(bridge), number, text, size);
}

static const notice *find_notice(const neap_bridge *bridge, uint32_t number) {
    return &link_main(bridge->world)->worker_luas.notices.items[number];
}

const char *neap_bridge_notice(neap_bridge *bridge, uint32_t number, size_t *size) {
    *size = find_notice(bridge, number)->text.count;
    return (const char *)find_notice(bridge, number)->text.items;
}

double neap_bridge_notice_version(neap_bridge *bridge, uint32_t number) {
    return find_notice(bridge, number)->version;
}

void neap_bridge_note(neap_bridge *bridge, const char *text) {
    struct system *system = link_of(bridge)->running;
    if (!system) return;
    critical_section_enter();
    os_mutex_lock(&system->run.failure_lock);
    if (!system->stats.note) arena_text(&system->arena, text, &system->stats.note);
    os_mutex_unlock(&system->run.failure_lock);
    critical_section_leave();
}

const char *neap_bridge_noted(neap_bridge *bridge, const char *name) {
    const struct system *system = systems_find(bridge->world, name);
    return system ? system->stats.note : NULL;
}
