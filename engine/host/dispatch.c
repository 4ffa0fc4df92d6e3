#include "host/dispatch.h"

#include "host/bridge_entities.h"
#include "host/bridge_loops.h"

void dispatch_system(lua_vm *vm, struct system *system, int dispatcher_at) {
    lua_State *lua = vm->lua;
    vm->running = system;
    vm->drawing_row = 0;
    vm->draws = 0;
    vm->bridge.following = system->run.live_indexes.count > 0;
    vm->bridge.anyone_gone = vm_context(vm)->gone_slots.count || system->run.early.gone;
    vm->bridge.tick = (double)system->run.tick;
    vm->bridge.dt = system->run.dt;
    vm->bridge.time = system->run.time;
    lua_pushvalue(lua, dispatcher_at);
    lua_pushinteger(lua, system->body.number);
    if (!vm->is_worker_lua) hang_begin(vm);
    const int status = lua_pcall(lua, 1, 0, 0);
    if (!vm->is_worker_lua) hang_end(vm);
    if (status != 0) {
        neap_bridge_fail(&vm->bridge, lua_tostring(lua, -1));
        lua_pop(lua, 1);
    }
    while (vm->depth) neap_bridge_end_loop(&vm->bridge);
    vm->running = NULL;
    vm->bridge.anyone_gone = vm->bridge.following = false;
}

static void drive(neap_world *world, struct system *system) {
    lua_vm *vm = vm_main(world);
    /* A world that is collected unclosed runs no finalizers. */
    if (vm->lua) dispatch_system(vm, system, DISPATCHER_AT);
}

/* Leaves the result or the error on the stack. */
static bool ask(lua_State *lua, const struct system *system, const char *what) {
    lua_pushvalue(lua, DISPATCHER_AT);
    lua_pushinteger(lua, system->body.number);
    lua_pushstring(lua, what);
    return lua_pcall(lua, 2, 1, 0) == 0;
}

static void prepare(neap_world *world, void *argument) {
    struct system *system = argument;
    lua_State *lua = vm_main(world)->lua;
    if (!lua) {
        run_fail(&system->run, 0, 0, NEAP_FAILED, "the world is being collected");
        return;
    }
    if (!ask(lua, system, "prepare")) {
        neap_error error;
        error_set(&error, NEAP_FAILED, "%s",
                  lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "an error");
        if (system->def.source) error_prefix(&error, "%s: ", system->def.source);
        run_fail(&system->run, 0, 0, error.status, error.message);
    }
    lua_pop(lua, 1);
}

void dispatch_prepare(neap_world *world, struct system *system) {
    if (!stepper_has_refreshed(&world->stepper, system))
        stepper_hand_over(world, prepare, system, system, false);
}

typedef struct refresh_call {
    const struct system *system;
    bool fits;
} refresh_call;

static void refresh(neap_world *world, void *argument) {
    refresh_call *call = argument;
    lua_State *lua = vm_main(world)->lua;
    if (!lua) return;
    call->fits = ask(lua, call->system, "refresh") && lua_toboolean(lua, -1);
    lua_pop(lua, 1);
}

bool dispatch_refresh(neap_world *world, struct system *system) {
    refresh_call call = {system, stepper_has_refreshed(&world->stepper, system)};
    if (!call.fits) stepper_hand_over(world, refresh, &call, system, false);
    return call.fits;
}

bool dispatch_refresh_ahead(neap_world *world, struct system *system) {
    lua_State *lua = vm_main(world)->lua;
    refresh_call call = {system, false};
    if (system->body.refresh) {
        refresh(world, &call);
    } else if (lua && system->body.prepare == dispatch_prepare) {
        call.fits = ask(lua, system, "prepare");
        lua_pop(lua, 1);
    }
    return call.fits;
}

system_body dispatch_body(int32_t number, bool once) {
    return (system_body){.drive = drive,
                         .interrupt = hang_interrupt,
                         .scripted = true,
                         .number = number,
                         .once = once};
}
