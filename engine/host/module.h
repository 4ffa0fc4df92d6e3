/* The parts of the Lua module `neap_core`. Each adds its functions to the table on top of the
 * stack. */
#pragma once

#include <lua.h>

void module_add_saves(lua_State *lua);
void module_add_tables(lua_State *lua);
