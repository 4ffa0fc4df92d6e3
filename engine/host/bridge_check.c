#include "host/bridge_check.h"

#include "exec/beside/beside.h"
#include "host/realms.h"
#include "persist/file.h"
#include "persist/hash.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void note_run(neap_world *world, const struct system *system) {
    neap_probe *probe = world->probe_user;
    if (probe->count == probe->capacity) return;
    neap_probed_run *run = &probe->runs[probe->count++];
    snprintf(run->system, sizeof run->system, "%s", system->declaration.name);
    probe->failed |= !hash_world(world, run->hash) ||
                     (probe->count == probe->save_after && !file_save(world, probe->path));
}

void neap_bridge_probe(neap_bridge *bridge, neap_probe *probe) {
    bridge->world->probe = probe ? note_run : NULL;
    bridge->world->probe_user = probe;
}

void neap_bridge_interpret(neap_bridge *bridge) {
    bridge->world->interprets = true;
}

/* A kernel that has never been timed is taken to be heavy. */
void neap_bridge_share_all(neap_bridge *bridge) {
    VECTOR_EACH (system, &bridge->world->systems) (*system)->row_cost = -1;
}

const char *neap_bridge_untimed_task(neap_bridge *bridge) {
    if (!bridge->world->beside) return NULL;
    VECTOR_EACH (booking, &bridge->world->beside->tasks.bookings)
        if (!booking->due && !chore_is_dropped(booking->chore))
            return booking->chore->target.task->sign.name;
    return NULL;
}

static int call_module(lua_State *lua) {
    const char **texts = lua_touserdata(lua, 1);
    luaL_openlibs(lua);
    realms_require(lua, texts[0], texts[1], texts[2]);
    lua_pushstring(lua, texts[3]);
    lua_call(lua, 1, 1);
    lua_setfield(lua, LUA_REGISTRYINDEX, "neap.reply");
    return 0;
}

char *neap_bridge_call_apart(const char *path, const char *cpath, const char *module,
                             const char *request, bool *failed) {
    lua_State *lua = luaL_newstate();
    if (!lua) return NULL;
    *failed = lua_cpcall(lua, call_module, (const char *[]){path, cpath, module, request}) != 0;
    if (!*failed) lua_getfield(lua, LUA_REGISTRYINDEX, "neap.reply");
    char *reply = strdup(lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "an error");
    lua_close(lua);
    return reply;
}

void neap_bridge_free_reply(char *reply) {
    free(reply);
}
