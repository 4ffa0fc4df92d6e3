/* The Lua module `neap_core`: the calls that may run Lua code, and so can't go through the FFI. */
#include "host/module.h"

#include "api/api.h"
#include "host/bridge_loops.h"
#include "host/vm.h"
#include "persist/delta.h"
#include "tick/tick.h"

#include <lauxlib.h>
#include <string.h>

#define VM_TYPE "neap.vm"

/* The text of kernel.h, neap.h, the bridge's headers and the tools', written by the build. */
extern const char ffi_headers[];

static lua_vm *begin_call(lua_State *lua) {
    lua_vm *vm = luaL_checkudata(lua, VM_AT, VM_TYPE);
    if (!vm->bridge.world || vm->bridge.world->stepper.is_stepping || vm->bridge.world->busy)
        luaL_error(lua, "the world is not idle");
    vm->lua = lua;
    if (!vm->hang.home) hang_find_home(vm, lua, DISPATCHER_AT);
    return vm;
}

/* Returns nothing, or the message and the status. */
static int end_call(lua_State *lua, lua_vm *vm, neap_status status) {
    vm->lua = NULL;
    hang_note_progress();
    if (status == NEAP_OK) return 0;
    lua_pushstring(lua, neap_world_error(vm->bridge.world));
    lua_pushinteger(lua, status);
    return 2;
}

static int step(lua_State *lua) {
    const uint64_t ticks = (uint64_t)luaL_checknumber(lua, ARGUMENT_AT);
    lua_vm *vm = begin_call(lua);
    /* One world:step may come here many times, so it forgets the last step's events itself. */
    neap_world *world = vm->bridge.world;
    const neap_status status = api_status(world, api_is_idle(world) && tick_step(world, ticks));
    vm->bridge.stopped = vm->bridge.world->time.stopped;
    return end_call(lua, vm, status);
}

/* Has the VM keep the dispatcher, and so all of Lua's that a tick reads, alive; or let go of it. */
static void hold_dispatcher(lua_State *lua, bool holds) {
    lua_getfenv(lua, VM_AT);
    if (holds)
        lua_pushvalue(lua, DISPATCHER_AT);
    else
        lua_pushnil(lua);
    lua_setfield(lua, -2, "dispatcher");
    lua_pop(lua, 1);
}

static int step_async(lua_State *lua) {
    hold_dispatcher(lua, true);
    lua_vm *vm = begin_call(lua);
    stepper_start(vm->bridge.world, tick_step);
    return end_call(lua, vm, NEAP_OK);
}

static lua_vm *rejoin_tick(lua_State *lua) {
    lua_vm *vm = luaL_checkudata(lua, VM_AT, VM_TYPE);
    const stepper *stepper = vm->bridge.world ? &vm->bridge.world->stepper : NULL;
    if (!stepper || !stepper->is_stepping || stepper->is_serving)
        luaL_error(lua, "the world has no tick to wait for");
    vm->lua = lua;
    return vm;
}

/* Returns whether the tick has ended, and whether it went well. */
static int step_done(lua_State *lua) {
    lua_vm *vm = rejoin_tick(lua);
    const bool is_done = stepper_poll(vm->bridge.world);
    vm->lua = NULL;
    lua_pushboolean(lua, is_done);
    lua_pushboolean(lua, is_done && vm->bridge.world->stepper.succeeded);
    return 2;
}

static int step_wait(lua_State *lua) {
    lua_vm *vm = rejoin_tick(lua);
    const bool succeeded = stepper_finish(vm->bridge.world);
    vm->bridge.stopped = vm->bridge.world->time.stopped;
    vm->bridge.tick_seconds = (double)vm->bridge.world->stepper.nanoseconds * 1e-9;
    hold_dispatcher(lua, false);
    return end_call(lua, vm, succeeded ? NEAP_OK : vm->error->status);
}

/* Takes the seconds and the most ticks. */
static int advance(lua_State *lua) {
    const double seconds = luaL_checknumber(lua, ARGUMENT_AT);
    const uint32_t most = (uint32_t)luaL_checknumber(lua, ARGUMENT_AT + 1);
    lua_vm *vm = begin_call(lua);
    const neap_status status =
        neap_world_advance(vm->bridge.world, seconds, most, &vm->bridge.advanced);
    vm->bridge.stopped = vm->bridge.world->time.stopped;
    return end_call(lua, vm, status);
}

static int call_by_name(lua_State *lua, neap_status (*call)(neap_world *, const char *)) {
    const char *name = luaL_checkstring(lua, ARGUMENT_AT);
    lua_vm *vm = begin_call(lua);
    return end_call(lua, vm, call(vm->bridge.world, name));
}

/* Takes a name, and perhaps a target. */
static int run_manual(lua_State *lua) {
    if (lua_isnoneornil(lua, ARGUMENT_AT + 1)) return call_by_name(lua, neap_world_run);
    const char *name = luaL_checkstring(lua, ARGUMENT_AT);
    const neap_entity target = vm_entity(luaL_checknumber(lua, ARGUMENT_AT + 1));
    lua_vm *vm = begin_call(lua);
    return end_call(lua, vm, neap_world_run_on(vm->bridge.world, name, target));
}

static int remove_system(lua_State *lua) {
    return call_by_name(lua, neap_world_remove_system);
}

static int load_save(lua_State *lua) {
    return call_by_name(lua, neap_world_load);
}

static int save(lua_State *lua) {
    return call_by_name(lua, neap_world_save);
}

/* The memory of the FFI array that is the argument. */
static void *array_argument(lua_State *lua) {
    return (void *)lua_topointer(lua, ARGUMENT_AT);
}

/* These two take an array of one pointer to a snapshot. */
static int snapshot(lua_State *lua) {
    lua_vm *vm = begin_call(lua);
    return end_call(lua, vm, neap_world_snapshot(vm->bridge.world, array_argument(lua)));
}

static int restore(lua_State *lua) {
    neap_snapshot *const *held = array_argument(lua);
    lua_vm *vm = begin_call(lua);
    return end_call(lua, vm, neap_world_restore(vm->bridge.world, *held));
}

/* Takes such an array. The string is the third result. */
static int delta(lua_State *lua) {
    neap_snapshot *const *held = array_argument(lua);
    lua_vm *vm = begin_call(lua);
    const void *data;
    size_t size;
    const int results = end_call(lua, vm, neap_world_delta(vm->bridge.world, *held, &data, &size));
    if (results) return results;
    lua_pushnil(lua);
    lua_pushnil(lua);
    lua_pushlstring(lua, data, size);
    return 3;
}

/* Takes such an array, a delta and its limit. The caller frees the new snapshot, even after a
 * failure. */
static int read_delta(lua_State *lua) {
    neap_snapshot **held = array_argument(lua);
    size_t size;
    const char *data = luaL_checklstring(lua, ARGUMENT_AT + 1, &size);
    const size_t most = (size_t)luaL_checknumber(lua, ARGUMENT_AT + 2);
    lua_vm *vm = begin_call(lua);
    store *store = world_store(vm->bridge.world);
    *held = snapshot_new(store);
    const bool done = *held && delta_read(vm->bridge.world, data, size, most, *held);
    return end_call(lua, vm, done ? NEAP_OK : store->error.status);
}

static int purge(lua_State *lua) {
    lua_vm *vm = begin_call(lua);
    return end_call(lua, vm, neap_world_purge(vm->bridge.world));
}

/* Takes an array for the digits. */
static int hash(lua_State *lua) {
    lua_vm *vm = begin_call(lua);
    return end_call(lua, vm, neap_world_hash(vm->bridge.world, array_argument(lua)));
}

/* within(vm, dispatcher, deadlines, f, ...) is as pcall; see hang_call. */
static int within(lua_State *lua) {
    lua_vm *vm = luaL_checkudata(lua, VM_AT, VM_TYPE);
    if (!vm->bridge.world) return luaL_error(lua, "the world is closed");
    if (!vm->hang.home) hang_find_home(vm, lua, DISPATCHER_AT);
    const double deadlines = luaL_checknumber(lua, ARGUMENT_AT);
    lua_pushboolean(lua, !hang_call(vm, lua, lua_gettop(lua) - ARGUMENT_AT - 1, deadlines));
    lua_replace(lua, ARGUMENT_AT);
    return lua_gettop(lua) - ARGUMENT_AT + 1;
}

/* Takes the new world's VM. */
static int dismiss(lua_State *lua) {
    const lua_vm *new_world = luaL_checkudata(lua, ARGUMENT_AT, VM_TYPE);
    lua_vm *vm = begin_call(lua);
    const bool done = transfer_call_exits(vm->bridge.world, new_world->bridge.world);
    return end_call(lua, vm, done ? NEAP_OK : vm->error->status);
}

static neap_status destroy(lua_vm *vm, neap_error *error) {
    const neap_status status = world_finish(vm->bridge.world, error);
    worker_lua_free(vm);
    vm_release(vm);
    world_free(vm->bridge.world);
    vm->bridge.world = NULL;
    vm->lua = NULL;
    return status;
}

static int close_world(lua_State *lua) {
    neap_error error;
    if (destroy(begin_call(lua), &error) == NEAP_OK) return 0;
    lua_pushstring(lua, error.message);
    lua_pushinteger(lua, error.status);
    return 2;
}

/* A state can be closed from inside a system, by os.exit; the workers may then be mid-stage. */
static int collect(lua_State *lua) {
    lua_vm *vm = luaL_checkudata(lua, VM_AT, VM_TYPE);
    neap_world *world = vm->bridge.world;
    if (!world || world->stepper.is_serving) return 0;
    if (world->stepper.is_stepping) stepper_finish(world);
    if (!world->busy) destroy(vm, NULL);
    return 0;
}

/* Takes the two tables that hang.h's `flag` holds. */
static int new_vm(lua_State *lua) {
    lua_vm *vm = memset(lua_newuserdata(lua, sizeof *vm), 0, sizeof *vm);
    luaL_setmetatable(lua, VM_TYPE);
    lua_newtable(lua);
    vm->hang.flag = lua_newthread(lua);
    lua_rawseti(lua, -2, 1);
    lua_setfenv(lua, -2);
    lua_pushvalue(lua, 1);
    lua_pushvalue(lua, 2);
    lua_xmove(lua, vm->hang.flag, 2);
    return 1;
}

/* guard(handler, f, ...) is as xpcall, but a coroutine can't yield out of it and leave a loop open.
 */
static int guarded_call(lua_State *lua) {
    lua_pushboolean(lua, lua_pcall(lua, lua_gettop(lua) - 2, 1, 1) == 0);
    lua_insert(lua, -2);
    return 2;
}

/* guard_loop(vm, f, ...) is as pcall, and closes the loops that `f` leaves open. */
static int guard_loop(lua_State *lua) {
    lua_vm *vm = luaL_checkudata(lua, VM_AT, VM_TYPE);
    const uint32_t depth = vm->depth;
    const bool ok = lua_pcall(lua, lua_gettop(lua) - 2, 1, 0) == 0;
    while (vm->depth > depth) neap_bridge_end_loop(&vm->bridge);
    lua_pushboolean(lua, ok);
    lua_insert(lua, -2);
    return 2;
}

__attribute__((visibility("default"))) int luaopen_neap_core(lua_State *lua) {
    static const luaL_Reg functions[] = {{"new_vm", new_vm},
                                         {"step", step},
                                         {"step_async", step_async},
                                         {"step_done", step_done},
                                         {"step_wait", step_wait},
                                         {"advance", advance},
                                         {"run", run_manual},
                                         {"remove_system", remove_system},
                                         {"close", close_world},
                                         {"guard", guarded_call},
                                         {"guard_loop", guard_loop},
                                         {"within", within},
                                         {"hash", hash},
                                         {"save", save},
                                         {"snapshot", snapshot},
                                         {"load", load_save},
                                         {"restore", restore},
                                         {"delta", delta},
                                         {"read_delta", read_delta},
                                         {"purge", purge},
                                         {"dismiss", dismiss},
                                         {NULL, NULL}};
    luaL_newmetatable(lua, VM_TYPE);
    lua_pushcfunction(lua, collect);
    lua_setfield(lua, -2, "__gc");
    luaL_newlib(lua, functions);
    module_add_tables(lua);
    module_add_saves(lua);
    lua_pushstring(lua, ffi_headers);
    lua_setfield(lua, -2, "headers");
    lua_pushstring(lua, NEAP_VERSION);
    lua_setfield(lua, -2, "version");
    return 1;
}
