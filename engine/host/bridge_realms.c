#include "host/bridge_realms.h"

#include "base/shelter.h"
#include "host/link.h"

bool neap_bridge_parallel_system(neap_bridge *bridge, neap_system_def *def, int32_t number,
                                 bool has_cells, bool patch, const char *path, const char *cpath) {
    neap_world *world = bridge->world;
    if (!realms_expect(link_of(bridge), path, cpath)) return false;
    def->body = &realms_kernel;
    const system_body body = {.number = number,
                              .prepare = link_prepare,
                              .follows_main = has_cells,
                              .interpreted = true,
                              .scripted = true,
                              .abandon = realms_abandon};
    return patch ? world_patch_system(world, def, body)
                 : world_add_system(world, def, body) != NULL;
}

bool neap_bridge_post(neap_bridge *bridge, uint32_t number, const char *text, size_t size) {
    return realms_post(link_of(bridge), number, text, size);
}

static const notice *find_notice(const neap_bridge *bridge, uint32_t number) {
    return &link_main(bridge->world)->realms.notices.items[number];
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
    shelter_enter();
    pthread_mutex_lock(&system->run.failure_lock);
    if (!system->note) arena_text(&system->arena, text, &system->note);
    pthread_mutex_unlock(&system->run.failure_lock);
    shelter_leave();
}

const char *neap_bridge_noted(neap_bridge *bridge, const char *name) {
    const struct system *system = world_find_system(bridge->world, name);
    return system ? system->note : NULL;
}
