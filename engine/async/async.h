/* The state of a world's asynchronous work: background systems, tasks, named threads and tails. It
 * is made when the first of them is declared. */
#pragma once

#include "async/background.h"
#include "async/tasks.h"
#include "tick/world.h"

/* How a scripting host runs a script's jobs, each in its worker's own Lua state. */
typedef struct script_calls {
    void (*run)(context *context, struct system *system);
    void (*abandon)(context *context);
    void (*close)(context *context);
    system_driver *prepare; /* on the stepping thread: brings a task's upvalues up to date */
} script_calls;

typedef struct async {
    VECTOR(executor *) executors;
    VECTOR(background *) backgrounds;
    VECTOR(struct tail *) tails;
    tasks tasks;
    const script_calls *scripts;
    double versions;               /* the last given to a task or a closure */
    char stranded[NAME_LIMIT + 1]; /* the name of a thread that would not end, or "" */
} async;

/* Makes the state, unless the world has it. False with the store's error set. */
bool async_start(neap_world *world);

/* NULL until async_start. */
static inline async *async_of(const neap_world *world) {
    return world->addon;
}

/* How all of it is attached to a world's tick. */
extern const addon_hooks async_addon;

/* Whether the next tick could run without waiting for asynchronous work. It spins for that until
 * the clock reads `until`. async_start must have been called. */
bool async_is_ready(neap_world *world, uint64_t until);
