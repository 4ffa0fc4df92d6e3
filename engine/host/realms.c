#include "host/realms.h"

#include "host/link.h"
#include "pack/host.h"

#include <lauxlib.h>
#include <luajit.h>
#include <lualib.h>
#include <string.h>

/* A realm's stack holds only its dispatcher. */
enum {
    REALM_DISPATCHER_AT = 1
};

void realms_require(lua_State *lua, const char *path, const char *cpath, const char *module) {
    lua_getglobal(lua, "package");
    lua_pushstring(lua, path);
    lua_setfield(lua, -2, "path");
    lua_pushstring(lua, cpath);
    lua_setfield(lua, -2, "cpath");
    lua_getglobal(lua, "require");
    lua_pushstring(lua, module);
    lua_call(lua, 1, 1);
}

static int open_realm(lua_State *lua) {
    lua_link *link = lua_touserdata(lua, 1);
    const realms *realms = &link_main(link->bridge.world)->realms;
    luaL_openlibs(lua);
    if (link->bridge.world->interprets)
        luaJIT_setmode(lua, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
    realms_require(lua, (const char *)realms->path.items, (const char *)realms->cpath.items,
                   "neap.parallel.worker");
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
static lua_link *make_realm(neap_world *world, context *context) {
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
        if (lua_pcall(lua, 1, 1, 0) == 0) return link;
    }
    error_set(&context->error, NEAP_LIMIT, "can't start a Lua state for a thread: %s",
              lua ? lua_tostring(lua, -1) : "out of memory");
    close_realm(link);
    return NULL;
}

void realms_run(context *context, struct system *system) {
    if (!context->realm) {
        shelter_enter();
        context->realm = make_realm(context->post.world, context);
        shelter_leave();
        post_progress(&context->post);
    }
    if (context->realm)
        link_dispatch(context->realm, system, REALM_DISPATCHER_AT);
    else
        context_fail(context, NO_ROW);
    post_follow(&context->post, NULL);
}

static void run_slice(const neap_batch *batch) {
    realms_run(host_context(batch), system_of_run(host_context(batch)->run));
}

const neap_kernel realms_kernel = {.name = "parallel", .run = run_slice};

void realms_close(context *context) {
    if (context->realm) close_realm(context->realm);
    context->realm = NULL;
}

void realms_abandon(context *context) {
    lua_link *link = context->realm;
    post_follow(&context->post, NULL);
    if (link) link->lua = NULL;
    realms_close(context);
}

static bool keep_text(memory *memory, bytes *kept, const char *text, size_t size) {
    kept->count = 0;
    return bytes_append(memory, kept, text, size) != NULL;
}

/* Only once, as a thread beside the tick may be reading them. */
bool realms_expect(lua_link *main, const char *path, const char *cpath) {
    memory *memory = &link_store(main)->memory;
    realms *realms = &main->realms;
    return realms->cpath.count ||
           (keep_text(memory, &realms->path, path, strlen(path) + 1) &&
            keep_text(memory, &realms->cpath, cpath, strlen(cpath) + 1)) ||
           FAIL_MEMORY(main->error);
}

bool realms_post(lua_link *main, uint32_t number, const char *text, size_t size) {
    memory *memory = &link_store(main)->memory;
    realms *realms = &main->realms;
    while (realms->notices.count <= number)
        if (!VECTOR_PUSH(memory, &realms->notices, (notice){0})) return FAIL_MEMORY(main->error);
    notice *posted = &realms->notices.items[number];
    if (!text) VECTOR_FREE(memory, &posted->text);
    if (text && !keep_text(memory, &posted->text, text, size)) return FAIL_MEMORY(main->error);
    posted->version = text ? ++realms->posts : 0;
    return true;
}

void realms_free(lua_link *main) {
    memory *memory = &link_store(main)->memory;
    realms *realms = &main->realms;
    neap_world *world = main->bridge.world;
    for (uint32_t i = 0; i < world->threads; i++) realms_close(&world->contexts[i]);
    VECTOR_EACH (notice, &realms->notices) VECTOR_FREE(memory, &notice->text);
    VECTOR_FREE(memory, &realms->notices);
    VECTOR_FREE(memory, &realms->path);
    VECTOR_FREE(memory, &realms->cpath);
}
