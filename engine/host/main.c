/* The `neap` program: a LuaJIT state that finds Neap from where the executable is, and runs
 * neap.cli. The build defines LUA_FOLDER and BINDING_FOLDER, as paths from there, and
 * MODULE_SUFFIX. */
#include "os/file.h"
#include "os/terminal.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct invocation {
    int count;
    char **arguments;
    int status;
} invocation;

static void prepend_path(lua_State *lua, const char *key, const char *format, const char *from,
                         const char *relative) {
    const char *given = lua_pushfstring(lua, "%s/%s", from, relative);
    char folder[PATH_BYTES];
    if (!os_real_path(given, folder))
        luaL_error(lua, "can't find %s; move Neap's folders together, or link to the program",
                   given);
    if (strpbrk(folder, "?;"))
        luaL_error(lua, "Lua can't load modules from %s; move Neap to a path with no ? or ;",
                   folder);
    lua_getglobal(lua, "package");
    lua_pushfstring(lua, format, folder, folder);
    lua_getfield(lua, -2, key);
    lua_concat(lua, 2);
    lua_setfield(lua, -2, key);
    lua_pop(lua, 2);
}

static int run(lua_State *lua) {
    invocation *call = lua_touserdata(lua, 1);
    char program[PATH_BYTES];
    if (!os_program_path(program)) return luaL_error(lua, "can't find the program");
    luaL_openlibs(lua);
    lua_pushstring(lua, program);
    const int program_at = lua_gettop(lua);
    *strrchr(program, '/') = 0; /* leaves its folder */
    prepend_path(lua, "path", "%s/?.lua;%s/?/init.lua;", program, LUA_FOLDER);
    prepend_path(lua, "cpath", "%s/?" MODULE_SUFFIX ";", program, BINDING_FOLDER);

    lua_getglobal(lua, "require");
    lua_pushliteral(lua, "neap.cli");
    lua_call(lua, 1, 1);
    lua_getfield(lua, -1, "main");
    lua_newtable(lua);
    lua_pushvalue(lua, program_at);
    lua_rawseti(lua, -2, 0);
    for (int i = 1; i < call->count; i++) {
        lua_pushstring(lua, call->arguments[i]);
        lua_rawseti(lua, -2, i);
    }
    lua_call(lua, 1, 1);
    call->status = (int)lua_tointeger(lua, -1);
    return 0;
}

int main(int count, char **arguments) {
    invocation call = {count, arguments, EXIT_FAILURE};
    terminal_prepare();
    lua_State *lua = luaL_newstate();
    if (!lua) {
        fputs("neap: out of memory\n", stderr);
        return EXIT_FAILURE;
    }
    if (lua_cpcall(lua, run, &call) != 0) fprintf(stderr, "neap: %s\n", lua_tostring(lua, -1));
    lua_close(lua);
    return call.status;
}
