/* The world's struct. Only code that coordinates several of its parts includes this; other modules
 * are handed their own part. */
#pragma once

#include "kernel/registry.h"
#include "tick/addon.h"
#include "tick/collector.h"
#include "tick/debug_hooks.h"
#include "tick/failure.h"
#include "tick/script_data.h"
#include "tick/stage.h"
#include "tick/stepper.h"
#include "tick/supervisor.h"
#include "tick/system_registry.h"

/* A tick that a failure has halted, which the next step goes on with. */
typedef struct unfinished_tick {
    const char *phase; /* where it halted, or NULL if the last tick is whole */
    bool stopped;      /* before it halted, a system had asked for the step to end */
} unfinished_tick;

/* How far the world has run. */
typedef struct timeline {
    /* With the store, these are the state that the next tick depends on. */
    uint64_t tick;  /* completed */
    uint64_t draws; /* from the world's own random stream */
    uint64_t
        manual_runs; /* runs of manual systems since the last tick that wrote or gave commands */
    uint64_t tags;   /* of placeholders, used so far: see structure/commands.h */
    uint64_t placeholder_offset;

    uint64_t ticks_begun; /* unlike `tick`, it never goes back */
    uint64_t upheavals;   /* moves whenever a script may have run, or commands have landed */
    uint64_t tick_seed;   /* the seed, mixed with the number of the tick that is running */
    unfinished_tick unfinished;
    bool stopped; /* a system has asked for the step to end */
    double owed;  /* ticks of real time that have not been run */
} timeline;

/* The nanoseconds that ticks have taken. */
typedef struct work_split {
    uint64_t serial;   /* in work that was not split among the threads */
    uint64_t parallel; /* in batches on the pool, added up over its threads */
} work_split;

/* The times, but for `born`, are kept only under `profile`. */
typedef struct world_stats {
    uint64_t born; /* when it was made, by clock_now */
    uint64_t sync_nanoseconds;
    /* The time of systems that ran on the pool, but whose rows can't be split among threads. */
    uint64_t unsplit_nanoseconds;
    work_split work;
} world_stats;

typedef struct load_hook {
    neap_load_hook *call;
    void *user;
} load_hook;

/* What a world keeps for loading saves. */
typedef struct load_state {
    VECTOR(load_hook) hooks;
    bytes report;          /* of the last load */
    size_t foreign_growth; /* bytes that loads from strings have added: see persist/load.c */
} load_state;

struct neap_world {
    structure structure;
    registry registry; /* of packs */
    system_registry systems;
    world_options options;
    timeline time;

    uint32_t busy;     /* inside a step, a run or a loop: rows must not be added or removed */
    context *contexts; /* one for each of the pool's threads */
    supervisor supervisor;
    stepper stepper;
    stage_state stage;
    sync_queue sync_queue;
    failures failures;
    collector collector;
    world_stats stats;
    debug_hooks debug;

    /* For the layers above. */
    const addon_hooks *addon_hooks;
    void *addon; /* NULL until the addon has any state */
    load_state loading;
    arena report; /* the plan or the threads, as last reported */
    script_data script;
    void *host; /* belongs to the scripting host: for Lua, the main VM */
};

static inline store *world_store(neap_world *world) {
    return &world->structure.store;
}

/* These go round every call that may run systems. */
static inline void world_enter(neap_world *world) {
    world->busy++;
    supervisor_enter(&world->supervisor);
}

static inline void world_leave(neap_world *world) {
    world->busy--;
    supervisor_leave(&world->supervisor);
}

static inline void world_notify_debugger(neap_world *world, debug_event event,
                                         const struct system *system) {
    if (world->debug.on_event) world->debug.on_event(world, event, system);
}

static inline void world_collect_strings(neap_world *world) {
    if (collector_has_work(world_store(world)))
        collect_strings(&world->collector, &world->structure, &world->sync_queue);
}

/* Whether it has over half of the memory that it may, and so no room for a copy of its state. */
static inline bool world_is_crowded(neap_world *world) {
    return memory_used(&world_store(world)->memory) > world_store(world)->memory.limit / 2;
}

/* Between ticks, if it is crowded: frees at once all that collection and trimming would in time. */
void world_reclaim(neap_world *world);

/* Lets this thread take the world past its limit while something is undone. Putting the state back
 * takes room, which the world lacks if that is why it failed. Returns the earlier setting. */
bool world_overdraw(neap_world *world, bool allows);

neap_world *world_create(const neap_world_def *def, const addon_hooks *addon, neap_error *error);

/* Readies a context for a thread that runs this world's bodies. */
void world_init_context(neap_world *world, context *context);

/* Calls every observer's `exit` and ends the addon's work, ahead of world_free. `error` may be
 * NULL.
 */
neap_status world_finish(neap_world *world, neap_error *error);

/* Frees a world. Returns how many of its bytes were not freed, because a hot reload has moved them
 * to another world. */
size_t world_free(neap_world *world);

/* Emits an event between ticks, with a delay from the world's time. False with the store's error
 * set. */
bool world_emit_after(neap_world *world, const bundle *bundle, const uint8_t *values,
                      double seconds);

double world_random(neap_world *world);
