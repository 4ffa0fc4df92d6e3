/* A world: its data, its systems, and the threads that run them. */
#pragma once

#include "exec/guard/guard.h"
#include "exec/pool.h"
#include "exec/route.h"
#include "exec/script_data.h"
#include "schedule/plan.h"

typedef VECTOR(struct system *) system_list;

typedef struct load_hook {
    neap_load_hook *call;
    void *user;
} load_hook;

/* What has just happened, of the things that change entities and that the probe doesn't hear of on
 * the stepping thread. */
typedef enum moment {
    MOMENT_HANDED_BACK, /* a system ran on its named thread */
    MOMENT_COMMANDS,    /* a system's commands landed */
    MOMENT_SETTLED,     /* all commands have landed, and the rules hold */
    MOMENT_TASK         /* the results of tasks landed */
} moment;

/* A tick that a failure has halted, which the next step goes on with. */
typedef struct unfinished_tick {
    const char *phase; /* where it halted, or NULL if the last tick is whole */
    bool stopped;      /* by a system that has finished */
} unfinished_tick;

struct neap_world {
    structure structure;
    registry registry;
    phases phases;

    uint64_t seed;
    double dt;
    neap_on_error on_error;
    bool profile;
    bool fuses;
    neap_tracer tracer;
    void *host; /* the binding's, for its drivers */

    /* With the store, the state that the next tick depends on. */
    uint64_t tick;        /* completed */
    uint64_t draws;       /* from the world's own random stream */
    uint64_t manual_runs; /* since the last tick, of those that could change anything */
    uint64_t stamps;      /* see commands.h */
    uint64_t placeholder_offset;
    script_data script;

    system_list systems; /* in the order declared, with the observers */
    system_list observers;
    map system_names;
    plan plan;
    bool planned;

    uint32_t threads;
    context *contexts; /* one for each thread */
    pool pool;
    guard guard;
    struct beside *beside;    /* NULL until something runs beside the tick */
    double owed;              /* ticks of real time that have not been run */
    uint64_t born;            /* by the clock */
    system_list active;       /* the present stage's kernels */
    route route;              /* and those of them that are fused */
    double shared_cost;       /* of this tick's stages that were worth sharing */
    double last_shared_cost;  /* and of the last tick's */
    system_list pending;      /* whose commands wait for a sync point */
    system_list retired;      /* removed while they were pending */
    size_t collection_credit; /* see collect.h */
    size_t collection_cost;

    uint32_t busy; /* inside a step, a run or a loop: the store must keep its shape */
    bool stopped;
    uint32_t halted_at; /* the position of the failure that ends this step, or NO_FAILURE */
    uint32_t cut_at;    /* the same among fused systems, where it stops the later members */
    neap_error halt;
    unfinished_tick unfinished;
    uint64_t ticks_begun; /* unlike `tick`, it never goes back */
    arena failure_texts;
    VECTOR(neap_failure *) failures;

    VECTOR(load_hook) load_hooks;
    bytes load_report;

    /* Unless NULL, systems run one at a time in the listed order, and this is called after each. */
    void (*probe)(neap_world *world, const struct system *system);
    /* Unless NULL, called on the stepping thread, where it may read the store. */
    void (*onlooker)(neap_world *world, moment moment, const struct system *system);
    void *probe_user;
    bool interprets; /* the threads' Lua states start with the JIT off */

    arena report; /* what neap_world_plan last returned */
    uint64_t wakes;
    uint64_t sync_nanoseconds;
};

static inline store *world_store(neap_world *world) {
    return &world->structure.store;
}

static inline void world_show(neap_world *world, moment moment, const struct system *system) {
    if (world->onlooker) world->onlooker(world, moment, system);
}

neap_world *world_create(const neap_world_def *def, neap_error *error);

/* Calls every observer's `exit` and ends work in flight, ahead of world_free. `error` may be NULL.
 */
neap_status world_finish(neap_world *world, neap_error *error);

/* Returns the bytes that it still counts: those that it has passed to another world. */
size_t world_free(neap_world *world);

/* These return false or NULL with the store's error set. */
bool world_check_name(neap_world *world, const char *name);
struct system *world_add_system(neap_world *world, const neap_system_def *def, system_body body);
struct system *world_find_system(neap_world *world, const char *name);

/* An observer's `exit` is first called for all that it has entered. */
bool world_remove_system(neap_world *world, struct system *system);

/* Remaking gives a replacement of the same name, which is then either swapped in, which can't fail,
 * or freed with system_free. Patching does both steps. */
struct system *world_remake_system(neap_world *world, const struct system *old,
                                   const neap_system_def *def, system_body body);
void world_swap_system(neap_world *world, struct system *old, struct system *heir);
bool world_patch_system(neap_world *world, const neap_system_def *def, system_body body);

bool world_plan(neap_world *world);

double world_random(neap_world *world);
