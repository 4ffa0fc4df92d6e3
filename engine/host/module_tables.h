/* See module_tables.c. */
#pragma once

#include <lua.h>

/* Adds `fingerprint` and `changed` to the table on top of the stack. */
void module_add_tables(lua_State *lua);
