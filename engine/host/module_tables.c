/* The part of `neap_core` that notices a change to a Lua table. Lua has no write barrier to ask, so
 * this hashes the table's own memory, many times faster than its entries could be compared.
 *
 * Equal fingerprints mean equal contents only while the strings, tables and functions that it held
 * are kept alive, so that no other takes their address. Unequal ones mean nothing: a table that is
 * resized has another. */
#include "host/module.h"

#include "base/hash.h"

#include <lauxlib.h>
#include <neap/kernel.h>

/* The start of LuaJIT 2.1's table, with 64-bit references. */
typedef struct table_header {
    uint64_t collector[2];
    const void *array;
    uint64_t gray_list;
    uint64_t metatable;
    const void *nodes;
    uint32_t array_size;
    uint32_t node_mask;
} table_header;

enum {
    VALUE_BYTES = 8,
    NODE_BYTES = 24
};

/* Of the table on top of the stack. It fits a Lua number. */
static double fingerprint_top(lua_State *lua) {
    const table_header *table = lua_topointer(lua, -1);
    const uint64_t array = XXH3_64bits_withSeed(
        table->array, (size_t)table->array_size * VALUE_BYTES, table->metatable);
    const size_t node_bytes = ((size_t)table->node_mask + 1) * NODE_BYTES;
    return (double)(neap_mix(array ^ neap_mix(XXH3_64bits(table->nodes, node_bytes))) >> 11);
}

static int fingerprint(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    lua_settop(lua, 1);
    lua_pushnumber(lua, fingerprint_top(lua));
    return 1;
}

/* Of the keys alone, in any order. A nil has all its bits set, and a key follows its value. */
static int key_fingerprint(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    const table_header *table = lua_topointer(lua, 1);
    const uint64_t *array = table->array;
    const uint64_t *node = table->nodes;
    uint64_t sum = 0;
    for (uint32_t i = 0; i < table->array_size; i++)
        sum += array[i] == UINT64_MAX ? 0 : neap_mix(~(uint64_t)i);
    for (size_t i = 0; i <= table->node_mask; i++, node += NODE_BYTES / VALUE_BYTES)
        sum += neap_mix(node[1] + 1) * (node[0] != UINT64_MAX);
    lua_pushnumber(lua, (double)(sum >> 11));
    return 1;
}

/* changed(tables, fingerprints) lists the places at which they don't match, or returns nothing. */
static int changed(lua_State *lua) {
    const int count = (int)lua_objlen(lua, 1);
    int found = 0;
    lua_settop(lua, 2);
    for (int i = 1; i <= count; i++) {
        lua_rawgeti(lua, 2, i);
        lua_rawgeti(lua, 1, i);
        const bool differs = lua_istable(lua, -1) && fingerprint_top(lua) != lua_tonumber(lua, -2);
        lua_pop(lua, 2);
        if (!differs) continue;
        if (!found) lua_newtable(lua);
        lua_pushinteger(lua, i);
        lua_rawseti(lua, 3, ++found);
    }
    return found > 0;
}

void module_add_tables(lua_State *lua) {
    lua_createtable(lua, 5, 8);
    const table_header *sample = lua_topointer(lua, -1);
    if (sample->array_size != 6 || sample->node_mask != 7)
        luaL_error(lua, "Neap needs a 64-bit LuaJIT 2.1 in its default GC64 mode");
    lua_pop(lua, 1);
    lua_pushcfunction(lua, fingerprint);
    lua_setfield(lua, -2, "fingerprint");
    lua_pushcfunction(lua, key_fingerprint);
    lua_setfield(lua, -2, "key_fingerprint");
    lua_pushcfunction(lua, changed);
    lua_setfield(lua, -2, "changed");
}
