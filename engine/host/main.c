/* The `neap` program: a LuaJIT state that finds Neap beside the executable, and runs neap.cli. */
#include <lauxlib.h>
#include <libgen.h>
#include <limits.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct invocation {
    int count;
    char **arguments;
    int status;
} invocation;

static void prepend_path(lua_State *lua, const char *key, const char *format, const char *folder) {
    lua_getglobal(lua, "package");
    lua_pushfstring(lua, format, folder, folder);
    lua_getfield(lua, -2, key);
    lua_concat(lua, 2);
    lua_setfield(lua, -2, key);
    lua_pop(lua, 1);
}

static int run(lua_State *lua) {
    invocation *call = lua_touserdata(lua, 1);
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) return luaL_error(lua, "can't find the program");
    luaL_openlibs(lua);
    lua_pushstring(lua, program);
    const int program_at = lua_gettop(lua);
    const char *folder = dirname(program);
    prepend_path(lua, "path", "%s/lua/?.lua;%s/lua/?/init.lua;", folder);
    prepend_path(lua, "cpath", "%s/?.so;", folder);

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
    lua_State *lua = luaL_newstate();
    if (!lua) {
        fputs("neap: out of memory\n", stderr);
        return EXIT_FAILURE;
    }
    if (lua_cpcall(lua, run, &call) != 0) fprintf(stderr, "neap: %s\n", lua_tostring(lua, -1));
    lua_close(lua);
    return call.status;
}
