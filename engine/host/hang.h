/* Ending a Lua system that hangs in the main state. That state is the host's and can't be
 * abandoned, so a debug hook raises an error at each of the script's instructions until the system
 * has returned. Neap's own Lua is let through, to tidy up. */
#pragma once

#include "exec/system.h"

#include <lua.h>

struct lua_link;

typedef struct hang {
    const char *home; /* starts with the folder of Neap's own Lua */
    size_t home_length;

    /* Shared with the thread's own signal handler. */
    volatile bool in_body;
    volatile bool interrupted;
    volatile bool hooked; /* in place of the hook below, which may be a debugger's */
    lua_Hook hook;
    int mask;
    int count;
} hang;

/* Takes the folder from one of Neap's own functions, on the link's stack. */
void hang_find_home(struct lua_link *link, int function_at);

/* These go round each run of a Lua body. */
void hang_begin(struct lua_link *link);
void hang_end(struct lua_link *link);

/* A system_body's `interrupt`. */
void hang_interrupt(neap_world *world, struct system *system);
