/* How a debugger or a checker follows a step from inside. */
#pragma once

#include "tick/system.h"

/* The changes to entities that `after_run` doesn't report on the stepping thread. */
typedef enum debug_event {
    DEBUG_RAN_ELSEWHERE, /* a system ran on its named thread */
    DEBUG_COMMANDS,      /* a system's commands were applied */
    DEBUG_SETTLED,       /* all commands have been applied, and the rules hold */
    DEBUG_TASK           /* the results of tasks landed */
} debug_event;

typedef struct debug_hooks {
    /* Unless NULL, systems run one at a time in the listed order, and this is called after each. */
    void (*after_run)(neap_world *world, const struct system *system);
    /* Unless NULL, called on the stepping thread, where it may read the store. */
    void (*on_event)(neap_world *world, debug_event event, const struct system *system);
    /* Unless NULL, what is declared with a kernel of a pack that is not standard calls this in its
     * place, and has the kernel in its `traits.wrapped`. */
    void (*kernel_wrapper)(const neap_batch *batch);
    void *user;
    bool interprets; /* the workers' Lua states start with the JIT off */
} debug_hooks;
