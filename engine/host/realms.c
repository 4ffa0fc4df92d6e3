#include "host/bridge_realms.h"
#include "host/link.h"
#include "pack/host.h"

#include <lauxlib.h>
#include <lualib.h>
#include <string.h>

/* A realm's stack holds only its dispatcher. */
enum {
    REALM_DISPATCHER_AT = 1
};

static lua_link *main_link(const neap_world *world) {
    return world->host;
}

static void set_path(lua_State *lua, const char *key, const bytes *path) {
    lua_getglobal(lua, "package");
    lua_pushstring(lua, (const char *)path->items);
    lua_setfield(lua, -2, key);
    lua_pop(lua, 1);
}

static int open_realm(lua_State *lua) {
    lua_link *link = lua_touserdata(lua, 1);
    const realms *realms = &main_link(link->bridge.world)->realms;
    luaL_openlibs(lua);
    set_path(lua, "path", &realms->path);
    set_path(lua, "cpath", &realms->cpath);
    lua_getglobal(lua, "require");
    lua_pushliteral(lua, "neap.parallel.worker");
    lua_call(lua, 1, 1);
    lua_pushlightuserdata(lua, link);
    lua_call(lua, 1, 1);
    return 1;
}

static void close_realm(lua_link *link) {
    if (link->lua) lua_close(link->lua);
    link_release(link);
    memory_free(&link_store(link)->memory, link);
}

/* Opening takes locks in the C library and the loader, so a hang can't be allowed to cut it short.
 */
static lua_link *make_realm(neap_world *world, context *context, lua_link **slot) {
    lua_link *link = memory_alloc(&world_store(world)->memory, sizeof *link);
    if (!link) {
        (void)FAIL_MEMORY(&context->error);
        return NULL;
    }
    link->bridge = (neap_bridge){.world = world, .profiling = world->profile};
    link->context = context;
    link->error = &context->error;
    link->is_realm = true;
    lua_State *lua = link->lua = luaL_newstate();
    if (lua) {
        lua_pushcfunction(lua, open_realm);
        lua_pushlightuserdata(lua, link);
        if (lua_pcall(lua, 1, 1, 0) == 0) return *slot = link;
    }
    error_set(&context->error, NEAP_LIMIT, "can't start a Lua state for a thread: %s",
              lua ? lua_tostring(lua, -1) : "out of memory");
    close_realm(link);
    return NULL;
}

static void run_slice(const neap_batch *batch) {
    context *context = host_context(batch);
    struct system *system = system_of_run(context->run);
    neap_world *world = batch->user;
    lua_link **slot = &main_link(world)->realms.links[context - world->contexts];
    if (!*slot) {
        shelter_enter();
        make_realm(world, context, slot);
        shelter_leave();
        post_progress(&context->post);
    }
    if (*slot)
        link_dispatch(*slot, system, REALM_DISPATCHER_AT);
    else
        context_fail(context, NO_ROW);
    post_follow(&context->post, NULL);
}

/* A state that was jumped out of can't even be closed, so its memory is lost. */
static void abandon_realm(neap_world *world, uint32_t thread) {
    lua_link **slot = &main_link(world)->realms.links[thread];
    if (!*slot) return;
    post_follow(&world->contexts[thread].post, NULL);
    (*slot)->lua = NULL;
    close_realm(*slot);
    *slot = NULL;
}

static bool keep_text(memory *memory, bytes *kept, const char *text, size_t size) {
    kept->count = 0;
    return bytes_append(memory, kept, text, size) != NULL;
}

bool neap_bridge_parallel_system(neap_bridge *bridge, neap_system_def *def, int32_t number,
                                 bool has_cells, bool patch, const char *path, const char *cpath) {
    static const neap_kernel kernel = {.name = "parallel", .run = run_slice};
    neap_world *world = bridge->world;
    memory *memory = &world_store(world)->memory;
    realms *realms = &link_of(bridge)->realms;
    if (!realms->links) realms->links = memory_alloc(memory, sizeof(lua_link *) * world->threads);
    if (!realms->links || !keep_text(memory, &realms->path, path, strlen(path) + 1) ||
        !keep_text(memory, &realms->cpath, cpath, strlen(cpath) + 1))
        return FAIL_MEMORY(&world_store(world)->error);
    def->body = &kernel;
    def->user = world;
    const system_body body = {.number = number,
                              .prepare = link_prepare,
                              .follows_main = has_cells,
                              .scripted = true,
                              .abandon = abandon_realm};
    return patch ? world_patch_system(world, def, body)
                 : world_add_system(world, def, body) != NULL;
}

bool neap_bridge_post(neap_bridge *bridge, uint32_t number, const char *text, size_t size) {
    lua_link *link = link_of(bridge);
    memory *memory = &link_store(link)->memory;
    realms *realms = &link->realms;
    while (realms->notices.count <= number)
        if (!VECTOR_PUSH(memory, &realms->notices, (notice){0})) return FAIL_MEMORY(link->error);
    notice *posted = &realms->notices.items[number];
    if (!text) VECTOR_FREE(memory, &posted->text);
    if (text && !keep_text(memory, &posted->text, text, size)) return FAIL_MEMORY(link->error);
    posted->version = text ? ++realms->posts : 0;
    return true;
}

static const notice *find_notice(const neap_bridge *bridge, uint32_t number) {
    return &main_link(bridge->world)->realms.notices.items[number];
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

void realms_free(lua_link *main) {
    memory *memory = &link_store(main)->memory;
    realms *realms = &main->realms;
    for (uint32_t i = 0; realms->links && i < main->bridge.world->threads; i++)
        if (realms->links[i]) close_realm(realms->links[i]);
    memory_free(memory, realms->links);
    VECTOR_EACH (notice, &realms->notices) VECTOR_FREE(memory, &notice->text);
    VECTOR_FREE(memory, &realms->notices);
    VECTOR_FREE(memory, &realms->path);
    VECTOR_FREE(memory, &realms->cpath);
}
