/* A declared system or observer, with all that is kept from one run to the next. */
#pragma once

#include "kernel/context.h"
#include "schedule/declaration.h"
#include "tick/condition.h"
#include "tick/selection.h"
#include "tick/sequences.h"

struct system;

/* The options that a world was created with, with the defaults filled in. */
typedef struct world_options {
    uint64_t seed;
    double dt;
    uint32_t threads;
    bool profile;
    bool fuses;
    neap_tracer tracer;
} world_options;

/* A callback into a scripting host about one of its systems. */
typedef void system_driver(neap_world *world, struct system *system);

/* How a system's code is called, beyond what its definition says. A kernel's is all zero. */
typedef struct system_body {
    /* A script's main-thread system has this in place of a kernel. It walks the rows itself. */
    system_driver *drive;
    int32_t number; /* what the scripting host knows the system by */
    bool once;      /* a script's `run` body, which has no rows */

    system_driver *prepare; /* called on the stepping thread before each run's batches */
    /* For a system on a named thread: called there, once its run has begun. */
    system_driver *begun;
    const double *const *captures; /* where the host keeps a compiled body's params */
    const sequence_def *sequences; /* what a compiled body loops over; may be NULL */
    /* Called on the stepping thread before each run: see runs_refreshes_early. If this returns
     * false, the kernel can't be used for the run, and `fallback` drives it, in its turn. */
    bool (*refresh)(neap_world *world, struct system *system);
    system_driver *fallback;
    bool follows_main; /* `prepare` must keep its order among the main-thread systems */
    bool prints;       /* it runs with no other system beside it: see kernel/output.h */
    bool interpreted;  /* its kernel enters a Lua state, which is too slow to gain by fusing */
    bool takes_turns; /* if it edits, its kernel can be given many rows: see `turns` in context.h */
    bool any_order;   /* its kernel exports `neap_any_order`: see compiled.h */
    bool scripted;    /* its failures already say where they happened */

    /* A driver on the main thread can't be jumped out of, so it needs this: see guarded_body. */
    void (*interrupt)(guard *guard);
    /* Called after any other body has been jumped out of, on the thread that it was on. */
    void (*abandon)(context *context);

    bool observes;
    neap_observer *enter;
    neap_observer *exit;
} system_body;

/* See `kernel_wrapper` in debug_hooks.h. */
typedef struct wrapped_kernel {
    const neap_kernel *kernel;
    const binding *binding; /* NULL for a task or a background system */
} wrapped_kernel;

/* What follows from a system's definition. It is fixed once the system is made. */
typedef struct system_traits {
    void (*kernel)(const neap_batch *);
    const char *pack_name; /* its kernel's, or else its definition's */
    uint32_t every;
    conditions conditions;
    const char *serial; /* why it runs on one thread, or NULL */
    bool manual;
    bool unlisted; /* made for one run, so there is nothing to disable if it fails */
    bool writes;   /* anything, in place */
    bool emits;
    bool predates_grids; /* its pack knows of no cells, so would draw one random number for all */
    bool plain; /* it has no resource to write, change filter, event, reduction or accumulation */
    wrapped_kernel wrapped;
} system_traits;

/* Who last enabled or disabled a system. A script or pack that does so while declaring counts as
 * code, and its choice is not saved. */
typedef enum switcher {
    SWITCHED_BY_CODE,
    SWITCHED_BY_RUN,
    SWITCHED_BY_FAILURE
} switcher;

/* What changes between runs, and passes to a system that replaces this one. */
typedef struct system_state {
    uint64_t stream; /* what its random numbers are keyed by: see system_set_stream */
    bool has_full_stream;
    bool enabled;
    bool is_declared_off;
    switcher switched_by;
    uint64_t finished;     /* the world's `ticks_begun` when it last ran well, or was not due */
    bool blocked;          /* its `when` was false when it was last tested */
    bool commanded;        /* a manual system has given a command */
    uint64_t repeats;      /* its manual runs that changed nothing, since the tick `run.tick` */
    uint64_t calls;        /* of an `on` system, in the present tick */
    moment released;       /* when it was last called for a held event, in the present tick */
    uint64_t readied;      /* its last run was begun at this count of `upheavals` */
    uint64_t refreshed_in; /* the stepper's `epoch` when it was last refreshed ahead */
} system_state;

/* How the present run is cut up. */
typedef struct batching {
    uint32_t count;
    uint32_t grain; /* rows in a batch */
    uint32_t first; /* the number of its first, among the batches of its stage */
} batching;

typedef struct system_stats {
    bool timed;                   /* whether the present run is timed */
    _Atomic uint64_t nanoseconds; /* of the present run; relaxed: a sum, read after the fence */
    double row_cost;              /* nanoseconds, as last timed; negative until then */
    const char *note;             /* a scripting host's remark, for the profile */
    uint64_t runs;
    uint64_t total_rows;
    uint64_t total_nanoseconds;
} system_stats;

/* How a layer above takes part in a system's life. Each may be NULL. */
typedef struct system_hooks {
    /* For a system whose declaration is `placed`, in place of running it. It may run some of the
     * systems that follow too, and returns how many it dealt with. Unless `forced`, each runs only
     * if it is due. */
    size_t (*run)(neap_world *world, declaration *const *systems, size_t count, uint64_t tick,
                  bool forced);
    bool (*begin_run)(neap_world *world, struct system *system); /* false skips the body */
    void (*end_run)(neap_world *world, struct system *system);
    void (*enable)(struct system *system);
    void (*stop)(struct system *system);
    bool (*runs_pack)(const struct system *system, const char *pack);
    const char *unpatchable; /* why it can't be patched as an ordinary system */
} system_hooks;

struct system {
    declaration declaration; /* first, so that the plan's pointers can be cast to systems */
    system_body body;
    system_traits traits;
    system_state state;
    selection rows;
    sequences sequences;
    batching batches;
    system_stats stats;
    guarded_body guarded;
    const system_hooks *hooks; /* may be NULL */
    void *attachment;          /* for the hooks */
    run run;                   /* the present one */
    size_t sync_position;      /* among those that wait for a sync point */
    observer_queue observed;   /* an observer's */
    inbox inbox;               /* an `on` system's */
    bytes result;              /* of a script's manual body on a named thread, as it packed that */
    neap_system_def def;
    arena arena;
};

static inline struct system *system_of(const declaration *declaration) {
    return (struct system *)declaration;
}

static inline struct system *system_of_run(run *run) {
    return (struct system *)((char *)run - offsetof(struct system, run));
}

static inline struct system *system_of_guarded(const guarded_body *body) {
    return (struct system *)((char *)body - offsetof(struct system, guarded));
}

typedef VECTOR(struct system *) system_list;

/* Whether it is enabled, and its `every` lets it run on this tick. */
static inline bool system_has_turn(const struct system *system, uint64_t tick) {
    return system->state.enabled && (system->traits.every == 1 || tick % system->traits.every == 0);
}

/* A manual system that has no way to change the world, and has never given a command. */
static inline bool system_only_listens(const struct system *system) {
    return system->traits.manual && !system->traits.writes && !system->state.commanded;
}

static inline uint64_t system_repeats(const struct system *system, uint64_t tick) {
    return system->run.tick == tick ? system->state.repeats : 0;
}

/* Whether it writes a grid that it goes on seeing as it was: see cells.h. */
static inline bool system_buffers(const struct system *system, const schema *schema) {
    return schema->grid &&
           (declaration_uses(&system->declaration, schema) & (USE_WRITE | USE_EDIT)) == USE_WRITE;
}

/* Whether its latest run can have changed nothing but transient components. */
bool system_changed_only_transient(const structure *structure, const struct system *system);

/* Appends the system, its kernel and pack, the tick, and the entity unless that is 0. Over a grid,
 * that is a cell's key: see context_key. */
void system_describe(const struct system *system, neap_entity entity, neap_error *text);

/* Enabling an observer queues its present matches, which can fail, with the store's error set.
 * Disabling can't fail. */
bool system_enable(structure *structure, struct system *system, bool on, switcher by);

/* A system's random numbers follow from its bare name, or once it has a namesake from its full one.
 * That is state: it stays so when the namesake goes. */
void system_set_stream(struct system *system, bool is_full);

/* These set only flags: an observer queues nothing, and no hook is called. */
void system_mark_enabled(struct system *system, bool on);
void system_mark_commanded(struct system *system, bool commanded);

/* Inheriting passes a system's state, and its place in changes and events, to the one that replaces
 * it. The check sets the store's error. */
bool system_can_inherit(store *store, const struct system *replacement, const struct system *old);
void system_inherit(struct system *replacement, struct system *old);

/* Detaches it from the events, changes and moves that it follows. Safe to repeat. */
void system_stop(structure *structure, struct system *system);
void system_free(structure *structure, struct system *system);
