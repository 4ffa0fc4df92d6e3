#include "host/dispatch.h"

#include "host/bridge_entities.h"
#include "host/bridge_loops.h"

void dispatch_system(lua_link *link, struct system *system, int dispatcher_at) {
    lua_State *lua = link->lua;
    link->running = system;
    link->drawing_row = 0;
    link->draws = 0;
    link->bridge.following = system->run.live_indexes.count > 0;
    link->bridge.anyone_gone = link_context(link)->gone_slots.count > 0;
    link->bridge.tick = (double)system->run.tick;
    link->bridge.dt = system->run.dt;
    lua_pushvalue(lua, dispatcher_at);
    lua_pushinteger(lua, system->body.number);
    if (!link->is_worker_lua) hang_begin(link);
    const int status = lua_pcall(lua, 1, 0, 0);
    if (!link->is_worker_lua) hang_end(link);
    if (status != 0) {
        neap_bridge_fail(&link->bridge, lua_tostring(lua, -1));
        lua_pop(lua, 1);
    }
    while (link->depth) neap_bridge_end_loop(&link->bridge);
    link->running = NULL;
    link->bridge.anyone_gone = link->bridge.following = false;
}

static void drive(neap_world *world, struct system *system) {
    lua_link *link = link_main(world);
    /* A world that is collected unclosed runs no finalizers. */
    if (link->lua) dispatch_system(link, system, DISPATCHER_AT);
}

void dispatch_prepare(neap_world *world, struct system *system) {
    lua_State *lua = link_main(world)->lua;
    if (!lua) {
        run_fail(&system->run, 0, 0, NEAP_FAILED, "the world is being collected");
        return;
    }
    lua_pushvalue(lua, DISPATCHER_AT);
    lua_pushinteger(lua, system->body.number);
    if (lua_pcall(lua, 1, 0, 0) == 0) return;
    neap_error error;
    error_set(&error, NEAP_FAILED, "%s",
              lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "an error");
    if (system->def.source) error_prefix(&error, "%s: ", system->def.source);
    run_fail(&system->run, 0, 0, error.status, error.message);
    lua_pop(lua, 1);
}

system_body dispatch_body(int32_t number, bool once) {
    return (system_body){.drive = drive,
                         .interrupt = hang_interrupt,
                         .scripted = true,
                         .number = number,
                         .once = once};
}
