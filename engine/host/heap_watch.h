/* Watches a Lua state's heap grow, by standing between the state and its allocator. LuaJIT frees
 * its arena only if it has its own allocator when it is closed, so a watch lasts for one call. */
#pragma once

#include <lua.h>
#include <stdbool.h>

typedef struct heap_watch {
    size_t limit; /* in bytes; with 0, nothing is watched */
    /* Called from inside the allocator, about once for each MiB that is taken past the limit. It
     * returns whether to allow the allocation. */
    bool (*on_excess)(struct heap_watch *watch);

    lua_State *lua; /* while it watches */
    lua_Alloc allocate;
    void *allocator;
    size_t unchecked; /* bytes taken since the heap was last measured */
} heap_watch;

/* Returns whether this call began it, and so must end it. */
bool heap_watch_begin(heap_watch *watch, lua_State *lua);
void heap_watch_end(heap_watch *watch);

/* Collects the garbage, and tells whether the heap is still past the limit. */
bool heap_watch_is_full(const heap_watch *watch, lua_State *lua);
