#include "host/heap_watch.h"

enum {
    CHECK_BYTES = 1 << 20
};

static size_t heap_bytes(lua_State *lua) {
    return (size_t)lua_gc(lua, LUA_GCCOUNT, 0) * 1024;
}

static void *allocate(void *data, void *block, size_t old_size, size_t size) {
    heap_watch *watch = data;
    const size_t growth = size > old_size ? size - old_size : 0;
    watch->unchecked += growth;
    if (growth && watch->unchecked >= CHECK_BYTES) {
        if (heap_bytes(watch->lua) + growth > watch->limit && !watch->on_excess(watch)) return NULL;
        watch->unchecked = 0;
    }
    return watch->allocate(watch->allocator, block, old_size, size);
}

bool heap_watch_begin(heap_watch *watch, lua_State *lua) {
    if (!watch->limit || watch->lua) return false;
    watch->lua = lua;
    watch->allocate = lua_getallocf(lua, &watch->allocator);
    lua_setallocf(lua, allocate, watch);
    return true;
}

void heap_watch_end(heap_watch *watch) {
    lua_setallocf(watch->lua, watch->allocate, watch->allocator);
    watch->lua = NULL;
}

bool heap_watch_is_full(const heap_watch *watch, lua_State *lua) {
    lua_gc(lua, LUA_GCCOLLECT, 0);
    return heap_bytes(lua) > watch->limit;
}
