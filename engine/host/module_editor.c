/* The Lua module `neap_core.editor`, for tools/line_editor.h. It is no part of the bridge because
 * completing calls back into Lua. */
#include "tools/line_editor.h"

#include <lauxlib.h>

#define EDITOR_TYPE "neap.editor"

/* The arguments of read. */
enum {
    EDITOR_AT = 1,
    PROMPT_AT = 2,
    COMPLETE_AT = 3
};

static line_editor **editor_argument(lua_State *lua) {
    return luaL_checkudata(lua, EDITOR_AT, EDITOR_TYPE);
}

/* Takes the history's file, if any. Gives nothing unless the user is at a terminal. */
static int open_editor(lua_State *lua) {
    const char *path = luaL_optstring(lua, 1, NULL);
    if (!line_editor_is_usable()) return 0;
    line_editor **editor = lua_newuserdata(lua, sizeof(line_editor *));
    *editor = line_editor_open(path);
    luaL_setmetatable(lua, EDITOR_TYPE);
    return *editor ? 1 : luaL_error(lua, "out of memory");
}

/* The two strings stay on the stack until the next call. */
static completion complete(void *lua, const char *typed, size_t length) {
    lua_settop(lua, COMPLETE_AT);
    lua_pushvalue(lua, COMPLETE_AT);
    lua_pushlstring(lua, typed, length);
    if (lua_pcall(lua, 1, 2, 0) != 0) return (completion){0};
    return (completion){lua_tostring(lua, -2), lua_tostring(lua, -1)};
}

/* Gives the line; false for Ctrl-C; nil at the end of the input. */
static int read_line(lua_State *lua) {
    line_editor *editor = *editor_argument(lua);
    const char *prompt = luaL_checkstring(lua, PROMPT_AT);
    lua_settop(lua, COMPLETE_AT);
    bool cancelled;
    const char *text = line_editor_read(editor, prompt, complete, lua, &cancelled);
    if (text)
        lua_pushstring(lua, text);
    else
        lua_pushboolean(lua, false);
    return text || cancelled;
}

/* Takes a line and the history's file, and says whether that was written. */
static int remember(lua_State *lua) {
    lua_pushboolean(lua, line_editor_remember(*editor_argument(lua), luaL_checkstring(lua, 2),
                                              luaL_optstring(lua, 3, NULL)));
    return 1;
}

static int collect(lua_State *lua) {
    line_editor_close(*editor_argument(lua));
    return 0;
}

__attribute__((visibility("default"))) int luaopen_neap_core_editor(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"open", open_editor}, {"read", read_line}, {"remember", remember}, {NULL, NULL}};
    luaL_newmetatable(lua, EDITOR_TYPE);
    lua_pushcfunction(lua, collect);
    lua_setfield(lua, -2, "__gc");
    luaL_newlib(lua, functions);
    return 1;
}
