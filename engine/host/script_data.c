/* The hooks of tick/script_data.h. Each calls the dispatcher with its own name. */
#include "host/bridge_objects.h"
#include "host/vm.h"
#include "tick/failure.h"

static lua_State *begin(neap_world *world, const char *name) {
    lua_State *lua = vm_main(world)->lua;
    lua_pushvalue(lua, DISPATCHER_AT);
    lua_pushstring(lua, name);
    return lua;
}

/* Leaves the results on the stack, unless it fails. */
static bool call(neap_world *world, int arguments, int results) {
    lua_State *lua = vm_main(world)->lua;
    if (lua_pcall(lua, 1 + arguments, results, 0) == 0) return true;
    error_set(&world_store(world)->error, NEAP_INVALID, "%s",
              lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "an error");
    lua_pop(lua, 1);
    return false;
}

/* Calls with three arguments, and appends the string that comes back. */
static bool call_for_bytes(neap_world *world, memory *memory, bytes *out) {
    lua_State *lua = vm_main(world)->lua;
    if (!call(world, 3, 1)) return false;
    size_t size;
    const char *text = lua_tolstring(lua, -1, &size);
    const bool added = !size || bytes_append(memory, out, text, size);
    lua_pop(lua, 1);
    return added || FAIL_MEMORY(&world_store(world)->error);
}

static bool write_data(neap_world *world, const object_uses *uses, bool hashing, memory *memory,
                       bytes *out) {
    _Static_assert(sizeof(object_use) == sizeof(neap_object_use), "Lua reads them as those");
    lua_State *lua = begin(world, "write");
    lua_pushlightuserdata(lua, uses->items);
    lua_pushnumber(lua, (double)uses->count);
    lua_pushboolean(lua, hashing);
    return call_for_bytes(world, memory, out);
}

static bool share_data(neap_world *world, const object_uses *uses, size_t count, memory *memory,
                       bytes *out) {
    lua_State *lua = begin(world, "share");
    lua_pushlightuserdata(lua, uses->items);
    lua_pushnumber(lua, (double)count);
    lua_pushboolean(lua, count < uses->count);
    return call_for_bytes(world, memory, out);
}

/* Lua holds on to the handles, a string, until the load has ended. */
static bool read_data(neap_world *world, const saved_script *saved, loaded_objects *objects) {
    lua_State *lua = begin(world, "read");
    lua_pushlightuserdata(lua, (void *)saved->data);
    lua_pushnumber(lua, (double)saved->size);
    lua_pushnumber(lua, (double)(int64_t)saved->seed);
    lua_pushnumber(lua, (double)saved->most_objects);
    lua_pushboolean(lua, saved->is_checked);
    if (!call(world, 5, 2)) return false;
    objects->needs_check = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    objects->handles = (const uint32_t *)lua_tolstring(lua, -1, &objects->count);
    objects->count /= sizeof(uint32_t);
    lua_pop(lua, 1);
    return true;
}

static void place_data(neap_world *world, bool again) {
    lua_pushboolean(begin(world, "place"), again);
    if (!call(world, 1, 0)) failure_halt(&world->failures, &world_store(world)->error);
}

static bool can_save(neap_world *world, uint32_t handle) {
    lua_State *lua = begin(world, "can_save");
    lua_pushnumber(lua, handle);
    if (!call(world, 1, 1)) return true;
    const bool can = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return can;
}

static void copy_templates(neap_world *world, void *unused) {
    (void)unused;
    if (!vm_main(world)->lua) return;
    begin(world, "settle");
    if (!call(world, 0, 0)) failure_halt(&world->failures, &world_store(world)->error);
}

static void settle(neap_world *world) {
    if (vm_has_new_objects(vm_main(world)))
        stepper_hand_over(world, copy_templates, NULL, NULL, false);
}

const script_hooks vm_script_hooks = {write_data, read_data, place_data,
                                      can_save,   settle,    share_data};
