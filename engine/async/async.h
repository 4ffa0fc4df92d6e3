/* All that a world does beside its tick: background systems, tasks and named threads. A world that
 * declares none has no `beside`. */
#pragma once

#include "async/background.h"
#include "async/tasks.h"
#include "tick/world.h"

/* How the binding runs a script's jobs, in a state of the hand's own. */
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
    double versions;               /* made so far */
    char stranded[NAME_LIMIT + 1]; /* a thread that would not end, so the world can't be freed */
} async;

/* Makes the world's, unless it has one. False with the store's error set. */
bool async_start(neap_world *world);

/* NULL until async_start. */
static inline async *async_of(const neap_world *world) {
    return world->addon;
}
