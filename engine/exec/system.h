/* A declared system or observer, with all that is kept from one run to the next. */
#pragma once

#include "exec/condition.h"
#include "exec/lineage.h"
#include "exec/ordering.h"
#include "pack/context.h"
#include "pack/registry.h"
#include "schedule/declaration.h"

/* What a script or a pack switches while it declares is code, and no part of the state. */
typedef enum switcher {
    SWITCHED_BY_CODE,
    SWITCHED_BY_RUN,
    SWITCHED_BY_FAILURE
} switcher;

struct system;

/* A body that fetches its own rows, on the stepping thread: how a script's systems run. */
typedef void system_driver(neap_world *world, struct system *system);

/* What a definition leaves unsaid. */
typedef struct system_body {
    system_driver *drive;   /* in place of a kernel */
    int32_t number;         /* what the driver knows it by */
    bool once;              /* the driver has no rows */
    system_driver *prepare; /* called on the stepping thread before each run's batches */
    /* A placed system is prepared before its run begins. This follows that, on its own thread. */
    system_driver *begun;
    bool follows_main; /* `prepare` must keep its order among the main-thread systems */
    bool interpreted;  /* its kernel enters a Lua state, which is too slow to gain by fusing */
    bool scripted;     /* its failures already say where they happened */
    /* A driver on the main thread can't be jumped out of. When it hangs, this is called there from
     * a signal handler, again and again, to make it return. */
    system_driver *interrupt;
    /* Any other is left as a kernel is, and this is then called on the thread that it was on. */
    void (*abandon)(context *context);
    bool observes;
    neap_observer *enter;
    neap_observer *exit;
} system_body;

/* See columns.h. */
typedef struct kept_columns {
    uint64_t version;       /* the store's `rows_version` when they were kept, or 0 */
    VECTOR(void *) arrays;  /* for each span, each column's */
    VECTOR(uint32_t) sizes; /* of each column's values */
} kept_columns;

struct system {
    declaration declaration; /* first, so that the plan's pointers are systems too */
    arena arena;
    neap_system_def def;
    system_body body;
    void (*kernel)(const neap_batch *);
    const char *pack_name; /* its kernel's, or else its definition's */
    uint64_t name_hash;
    bool enabled;
    bool is_declared_off;
    switcher switched_by; /* last */
    bool manual;
    bool unlisted; /* made for one run, so there is nothing to disable if it fails */

    uint32_t every;
    condition condition;
    ordering ordering;
    const char *serial; /* why it runs on one thread, or NULL */
    bool writes;        /* anything, in place */
    bool emits;
    bool plain; /* it has no resource to write, filter, event or reduction */

    uint64_t finished; /* the world's `ticks_begun` when it last ran well, or was not due */
    bool shut;         /* by its `when`, at its last place in a tick */
    bool commanded;    /* a manual system has given a command */
    uint64_t repeats;  /* its manual runs that changed nothing, since the tick `run.tick` */

    query *query;   /* NULL if it runs once, with no rows */
    watch *watches; /* its components', then its resources' */
    uint32_t row_watch_count;
    uint32_t watch_count;
    sightings sightings;
    lineage lineage;
    struct neap_thread *desk; /* of its named thread */
    struct tail *tail;
    struct background *background;

    /* The present run. */
    run run;
    span_list ordered;
    const span_list *spans;
    kept_columns columns;
    uint32_t rows;
    uint32_t grain; /* rows in a batch */
    uint32_t batches;
    uint32_t first_batch; /* among those of its stage */
    size_t queued;        /* among those waiting for a sync point */
    bool timed;
    _Atomic uint64_t nanoseconds; /* relaxed: a sum, read after the fence */

    double row_cost;  /* nanoseconds, as last timed; negative until then */
    const char *note; /* the binding's remark, for the profile */
    uint64_t runs;
    uint64_t total_rows;
    uint64_t total_nanoseconds;
};

static inline struct system *system_of(const declaration *declaration) {
    return (struct system *)declaration;
}

/* Whether it is enabled, and its `every` lets it run on this tick. */
static inline bool system_has_turn(const struct system *system, uint64_t tick) {
    return system->enabled && (system->every == 1 || tick % system->every == 0);
}

/* A manual system that has no way to change the world, and has never given a command. */
static inline bool system_only_listens(const struct system *system) {
    return system->manual && !system->writes && !system->commanded;
}

static inline uint64_t system_repeats(const struct system *system, uint64_t tick) {
    return system->run.tick == tick ? system->repeats : 0;
}

static inline struct system *system_of_run(run *run) {
    return (struct system *)((char *)run - offsetof(struct system, run));
}

/* Checks a definition and makes its system, which the world does not list yet. NULL with the
 * store's error set. */
struct system *system_make(neap_world *world, const neap_system_def *def, system_body body);

/* Hands on what a system has seen to the one that takes its place. */
bool system_can_inherit(store *store, const struct system *heir, const struct system *old);
void system_inherit(struct system *heir, struct system *old);

/* Detaches it from the queues, clocks and moves that it follows. Safe to repeat. */
void system_stop(neap_world *world, struct system *system);
void system_free(neap_world *world, struct system *system);
bool system_enable(neap_world *world, struct system *system, bool on, switcher by);

/* Only the flags: an observer enters nothing, and a background system is not told. */
void system_mark_enabled(struct system *system, bool on);
void system_mark_commanded(struct system *system, bool commanded);
