#pragma once

#include <lua.h>

/* Adds `peek` and `describe` to the table on top of the stack. */
void module_add_saves(lua_State *lua);
