/* Interrupting Lua that hangs in the main state, which is the host's and so can't be jumped out of.
 * A signal handler sets a flag that every loop of a script reads, which makes JIT-compiled code
 * return to the interpreter. A debug hook then raises an error at each of the script's
 * instructions, until the body has returned. Neap's own Lua is let through, to clean up.
 *
 * Sandboxed code that fills Lua's heap is stopped in the same way. */
#pragma once

#include "host/heap_watch.h"
#include "tick/system.h"

#include <lua.h>

struct lua_vm;

/* One interruption, shared with the thread's own signal handler. */
typedef struct interruption {
    volatile bool raised;
    volatile bool is_late; /* or else it is the heap that raised it */
    bool is_full;          /* sandboxed code is to blame for the heap */
    volatile bool hooked;  /* in place of the hook below, which may be a debugger's */
    lua_Hook hook;
    int mask;
    int count;
} interruption;

typedef struct hang {
    const char *home; /* starts with the folder of Neap's own Lua */
    size_t home_length;
    /* A coroutine that never runs, so a signal handler may use its stack. That holds the table
     * that has the flag at index 0, and the set of the environments of sandboxed code. */
    lua_State *flag;

    volatile bool in_body;
    interruption interruption;
    heap_watch heap;
    bool body_watches; /* the present body began that watch */
} hang;

/* Takes the folder from one of Neap's own functions, on the stack. */
void hang_find_home(struct lua_vm *vm, lua_State *lua, int function_at);

/* From now on, sandboxed code fails if it takes Lua's heap past so many bytes. */
void hang_limit_heap(hang *hang, size_t bytes);

/* These go round each run of a Lua body. */
void hang_begin(struct lua_vm *vm);
void hang_end(struct lua_vm *vm);

/* A system_body's `interrupt`. */
void hang_interrupt(guard *guard);

/* As lua_pcall with all results, for world code that is no system. In a guarded world it fails once
 * it has gone that many of the world's deadlines without making an entity. */
int hang_call(struct lua_vm *vm, lua_State *lua, int arguments, double deadlines);

/* Starts the deadline of such a call afresh, after work inside it that had its own. */
void hang_note_progress(void);
