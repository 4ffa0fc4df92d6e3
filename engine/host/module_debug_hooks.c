/* The Lua module `neap_core.debug_hooks`: how the prompt follows a step from inside, and breaks one
 * off. Its functions take a world's VM, and are for the main thread. */
#include "host/vm.h"
#include "os/signals.h"

#include <lauxlib.h>
#include <stdio.h>
#include <string.h>

/* As evaluate.CHUNK in lua/neap/cli/repl. */
#define TYPED "=prompt"
#define LISTENER "neap.listener"

/* A process has one terminal, and so one prompt. Only the main thread and its handler write these,
 * but for `ran_elsewhere`, which a named thread does while the main one waits for it. */
static struct {
    lua_vm *volatile vm;
    lua_State *lua;
    os_thread thread;
    volatile bool interrupted;
    const struct system *ran_elsewhere;
} prompt;

static lua_vm *vm_argument(lua_State *lua) {
    return lua_toboolean(lua, VM_AT) ? luaL_checkudata(lua, VM_AT, "neap.vm") : NULL;
}

static void notify(neap_world *world, const char *what, const struct system *system) {
    lua_State *lua = ((lua_vm *)world->host)->lua;
    lua_getfield(lua, LUA_REGISTRYINDEX, LISTENER);
    lua_pushstring(lua, what);
    lua_pushstring(lua, system ? system->declaration.name : NULL);
    if (system && (selection_has_rows(&system->rows) || system->body.observes))
        lua_pushnumber(lua, system->rows.count);
    else
        lua_pushnil(lua);
    if (lua_pcall(lua, 3, 0, 0) == 0) return;
    fprintf(stderr, "neap: %s\n", lua_tostring(lua, -1));
    lua_pop(lua, 1);
}

static void after_run(neap_world *world, const struct system *system) {
    if (!os_thread_is_self(prompt.thread))
        prompt.ran_elsewhere = system;
    else
        notify(world, run_failed_row((run *)&system->run) == NO_FAILURE ? "ran" : "failed", system);
}

static void on_event(neap_world *world, debug_event event, const struct system *system) {
    static const char *const words[] = {
        [DEBUG_COMMANDS] = "commands", [DEBUG_SETTLED] = "settled", [DEBUG_TASK] = "task"};
    if (event != DEBUG_RAN_ELSEWHERE) {
        notify(world, words[event], system);
    } else if (prompt.ran_elsewhere) {
        after_run(world, prompt.ran_elsewhere);
        prompt.ran_elsewhere = NULL;
    }
}

/* With a function, systems run one at a time, and it is called with what has just happened, the
 * system's name and its rows. With nil, that ends. */
static int follow(lua_State *lua) {
    neap_world *world = vm_argument(lua)->bridge.world;
    const bool following = lua_isfunction(lua, 2);
    lua_settop(lua, 2);
    lua_setfield(lua, LUA_REGISTRYINDEX, LISTENER);
    prompt.thread = os_thread_self();
    world->debug.after_run = following ? after_run : NULL;
    world->debug.on_event = following ? on_event : NULL;
    return 0;
}

/* Only what was typed is broken off: Neap's own Lua and a tick go on to a state that is whole. */
static void on_instruction(lua_State *lua, lua_Debug *frame) {
    if (prompt.vm->running || !lua_getinfo(lua, "S", frame) || strcmp(frame->source, TYPED) != 0)
        return;
    lua_pushliteral(lua, "interrupted");
    lua_error(lua);
}

static void on_interrupt(int number) {
    (void)number;
    lua_vm *vm = prompt.vm;
    if (!vm) return;
    prompt.interrupted = true;
    /* The second is for a step that Lua takes in parts. */
    vm->bridge.world->time.stopped = vm->bridge.stopped = true;
    if (!lua_gethook(prompt.lua)) lua_sethook(prompt.lua, on_instruction, LUA_MASKCOUNT, 1);
}

/* From now on, Ctrl-C ends this world's step after the present tick, and then what was typed. Each
 * call forgets the last Ctrl-C. Before the world or the caller's coroutine goes, pass false to have
 * Ctrl-C do nothing, or nil to have it end the process. */
static int catch_interrupt(lua_State *lua) {
    prompt.vm = NULL;
    if (lua_gethook(lua) == on_instruction) lua_sethook(lua, NULL, 0, 0);
    prompt.interrupted = false;
    prompt.lua = lua;
    prompt.vm = vm_argument(lua);
    signals_catch_ctrl_c(lua_isnil(lua, VM_AT) ? NULL : on_interrupt);
    return 0;
}

static int interrupted(lua_State *lua) {
    lua_pushboolean(lua, prompt.interrupted);
    return 1;
}

__attribute__((visibility("default"))) int luaopen_neap_core_debug_hooks(lua_State *lua) {
    static const luaL_Reg functions[] = {{"follow", follow},
                                         {"catch_interrupt", catch_interrupt},
                                         {"interrupted", interrupted},
                                         {NULL, NULL}};
    luaL_newlib(lua, functions);
    return 1;
}
