/* Neap for C programs: make a world, declare its data and systems, and step it.
 *
 * One thread at a time may call into a world; a process may hold many worlds. Zero is the default
 * for every member of a definition, so use designated initialisers. Definitions are copied. Lists
 * of names end with NULL, and lists of structs with {0}.
 *
 * A call that returns other than NEAP_OK has changed nothing (step and run aside), and
 * neap_world_error says why. Inside a system, calls that return a status are refused, but for
 * neap_world_intern: there, use the batch and kernel.h. */
#ifndef NEAP_H
#define NEAP_H

#include <neap/kernel.h>

#define NEAP_VERSION "0.1.0"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct neap_world neap_world;

typedef enum neap_status {
    NEAP_OK = 0,
    NEAP_INVALID = 1, /* a mistake in the call */
    NEAP_NO_MEMORY = 2,
    NEAP_LIMIT = 3,  /* past a stated limit, such as the number of ids */
    NEAP_FAILED = 4, /* a system failed */
    NEAP_FILE = 5    /* a file can't be read or written, or is no sound save */
} neap_status;

typedef struct neap_error {
    neap_status status;
    char message[4096];
} neap_error;

/* ---- Worlds ---- */

/* Acts as realloc, and as free when `size` is 0. Worker threads call it too. */
typedef struct neap_allocator {
    void *(*resize)(void *user, void *block, size_t size);
    void *user;
} neap_allocator;

typedef enum neap_on_error {
    NEAP_STOP = 0,   /* step returns the failure */
    NEAP_DISABLE = 1 /* the system is switched off, and the world goes on */
} neap_on_error;

/* Something that a thread has done. Its texts last only for the call. */
typedef struct neap_activity {
    const char *thread; /* as neap_world_threads names it */
    const char *kind;   /* "tick", "system", "fused", "sync", or "beside" the tick */
    const char *name;
    uint64_t tick;
    uint64_t start, end; /* nanoseconds of CLOCK_MONOTONIC */
} neap_activity;

/* Called as each ends, on its own thread, and so on several at once. It may not call the world. */
typedef struct neap_tracer {
    void (*call)(const neap_activity *activity, void *user);
    void *user;
} neap_tracer;

typedef struct neap_world_def {
    uint64_t seed;
    uint32_t threads; /* counts the caller; by default the cores that this process may use */
    double dt;        /* by default 1/60 */
    neap_on_error on_error;
    bool baseline;         /* use the baseline kernels even where the processor has AVX2 */
    bool unfused;          /* put a fence between any two systems that depend on each other */
    bool profile;          /* time every run of every system */
    uint32_t max_entities; /* by default, and at most, 268,435,455 */
    size_t max_memory;     /* bytes; by default the machine's memory */
    neap_allocator allocator;
    /* The seconds that one batch may take; INFINITY for no limit. Setting it, or NEAP_DISABLE, also
     * installs the signal handlers that catch a kernel's crash, and then the default is 10. */
    double deadline;
    neap_tracer tracer;
} neap_world_def;

/* Returns NULL and fills `error` if it can't. Either argument may be NULL. */
neap_world *neap_world_create(const neap_world_def *def, neap_error *error);

/* Runs the observers' `exit` for all that they have entered, then frees the world, also when one
 * of them fails, or there is no memory to run them. Refused inside a system. `world` and `error`
 * may be NULL. */
neap_status neap_world_destroy(neap_world *world, neap_error *error);

/* The message of the last call that failed. */
const char *neap_world_error(const neap_world *world);

/* Runs that many ticks, or up to the tick on which a system calls neap_stop or fails. A
 * tick that has failed is half done: the next step goes on from the failed system, and until then
 * the world can't be saved. */
neap_status neap_world_step(neap_world *world, uint64_t ticks);

/* Starts one tick on a thread of the world's, and returns. Until neap_world_step_wait, other calls
 * fail with NEAP_INVALID or find nothing, the tick and the time stay as they were, and no pointer
 * into the world may be followed. neap_world_destroy waits first.
 *
 * Observers, `collect`, `apply` and systems with `main_thread` still run on the calling thread,
 * inside one of these three calls, which that thread must make. */
neap_status neap_world_step_async(neap_world *world);

/* Whether neap_world_step_wait would return at once. */
bool neap_world_step_done(neap_world *world);

/* Finishes the tick, if one was started, and returns what neap_world_step would have. */
neap_status neap_world_step_wait(neap_world *world);

/* Runs one system of the "manual" phase, or a schedule, then a sync point. The second runs it on
 * one entity, and does nothing if that is dead or doesn't match. */
neap_status neap_world_run(neap_world *world, const char *system);
neap_status neap_world_run_on(neap_world *world, const char *system, neap_entity target);

/* Ticks completed. */
uint64_t neap_world_tick(const neap_world *world);

/* Those ticks * dt. */
double neap_world_time(const neap_world *world);
double neap_world_dt(const neap_world *world);
uint64_t neap_world_seed(const neap_world *world);

/* Writes 32 hex digits and a 0. */
neap_status neap_world_hash(neap_world *world, char *hex);

/* The world's own stream of numbers in [0, 1), for use between ticks; NaN inside a system. */
double neap_world_random(neap_world *world);

/* ---- Data ---- */

typedef struct neap_field_def {
    const char *name;
    neap_type type;
    uint32_t count;            /* an array's length; 0 for a single value */
    double initial;            /* the default; for an enum its number, for a string its handle */
    const double *initials;    /* or `count` defaults, one for each element */
    const char *const *values; /* an enum's names */
    /* For a NEAP_LIST. Its default has `count` elements, and `initial` is that of one element. */
    neap_type of;        /* the type of the elements */
    const char *records; /* if it is one member of a list of records: that list's name */
} neap_field_def;

/* Declaring a name again in just the same way is harmless. */
typedef struct neap_data_def {
    const char *name;
    const neap_field_def *fields;
    const char *within; /* components: exists only while this one does */
    bool shared;        /* components: one value for a group, changed by set */
    bool transient;     /* left out of the hash */
    const char *source; /* where it was declared, for messages */
    bool sparse;        /* components: adding or removing it moves no row; implied by `transient` */
} neap_data_def;

neap_status neap_world_component(neap_world *world, const neap_data_def *def);
neap_status neap_world_resource(neap_world *world, const neap_data_def *def);
neap_status neap_world_event(neap_world *world, const neap_data_def *def);

/* A resource's field, such as "Wind.x", to read or write between ticks. The pointer lasts as long
 * as the world. NULL on error. */
void *neap_world_resource_field(neap_world *world, const char *name, neap_type type);

/* `derive` is present exactly while an entity has all of `with` and none of `without`, by this
 * rule or another for the same component. */
typedef struct neap_rule_def {
    const char *const *with;
    const char *const *without;
    const char *derive;
} neap_rule_def;

neap_status neap_world_rule(neap_world *world, const neap_rule_def *def);

/* A template to spawn from: what the bundle's own prefab has, with `values` over it. */
neap_status neap_world_prefab(neap_world *world, const char *name, uint32_t bundle,
                              const void *values);

/* Replaces what a prefab has. Prefabs already made from it keep what they copied. */
neap_status neap_world_patch_prefab(neap_world *world, const char *name, uint32_t bundle,
                                    const void *values);

/* A handle that lasts until the next step or run, and from then on while the world holds it. */
neap_status neap_world_intern(neap_world *world, const char *bytes, size_t length,
                              neap_string *string);
const char *neap_world_text(const neap_world *world, neap_string string, size_t *length);

/* A list of `count` elements, for any number of values and resources. It lasts as a string does. */
neap_status neap_world_list(neap_world *world, neap_type type, const void *items, uint32_t count,
                            neap_list *list);

/* A list's elements, which are good until the next step or run. `count` may be NULL. */
const void *neap_world_list_items(const neap_world *world, neap_list list, uint32_t *count);

/* ---- Entities ---- */

/* Resolves a bundle's names once, and gives the number that the calls below take. */
neap_status neap_world_bundle(neap_world *world, const neap_bundle *def, uint32_t *bundle);

/* NULL `values` means the defaults. `entity` may be NULL. */
neap_status neap_world_spawn(neap_world *world, uint32_t bundle, const void *values,
                             neap_entity *entity);

/* Spawns `count` alike. `entities`, unless NULL, receives their ids. */
neap_status neap_world_spawn_many(neap_world *world, uint32_t bundle, const void *values,
                                  uint32_t count, neap_entity *entities);

/* Despawn and remove are harmless when the entity or component is already gone. */
neap_status neap_world_despawn(neap_world *world, neap_entity entity);
neap_status neap_world_remove(neap_world *world, neap_entity entity, uint32_t bundle);
neap_status neap_world_add(neap_world *world, neap_entity entity, uint32_t bundle,
                           const void *values);
neap_status neap_world_set(neap_world *world, neap_entity entity, uint32_t bundle,
                           const void *values);
neap_status neap_world_get(neap_world *world, neap_entity entity, uint32_t bundle, void *values);

/* Queues an event for the next tick. */
neap_status neap_world_emit(neap_world *world, uint32_t bundle, const void *values);

/* The same, for the first tick whose time reaches neap_world_time + `seconds`. */
neap_status neap_world_emit_after(neap_world *world, uint32_t bundle, const void *values,
                                  double seconds);

/* Copies out event number `index`, from 0, of those of the last step or advance. False past the
 * last one. Looking changes nothing. */
bool neap_world_step_event(neap_world *world, uint32_t bundle, size_t index, void *values);

/* NEAP_LIMIT if that step had too many of these events for all to be kept. */
neap_status neap_world_check_events(neap_world *world, uint32_t bundle);

bool neap_world_alive(const neap_world *world, neap_entity entity);
bool neap_world_has(const neap_world *world, neap_entity entity, const char *component);
neap_status neap_world_count(neap_world *world, const char *const *with, const char *const *without,
                             uint32_t *count);

/* The same, of those that also have at least one of `any`. */
neap_status neap_world_count_any(neap_world *world, const char *const *with,
                                 const char *const *without, const char *const *any,
                                 uint32_t *count);

/* The same, counting only the entities that pass conditions such as "Health.hp < 10". */
neap_status neap_world_count_where(neap_world *world, const char *const *with,
                                   const char *const *without, const char *const *any,
                                   const char *const *where, uint32_t *count);

/* Runs a kernel once over its matches, on the calling thread, as a manual system would be run. */
neap_status neap_world_each(neap_world *world, const neap_kernel *kernel, void *user);

/* ---- Indexes and relations ---- */

/* By `key`; by place, with a `cell` and either `space` or `axes`; or by both, which needs no cell.
 * With a cell but neither `space` nor `axes`, the key's fields are the axes. */
typedef struct neap_index_def {
    const char *name;
    const char *const *key; /* such as "Team.id"; at most 8 */
    bool sorted;
    const char *space; /* a component with x, y and perhaps z */
    double cell;
    double wrap[3];          /* each axis's extent, or 0 */
    const char *const *with; /* it holds only the entities that also match these */
    const char *const *without;
    const char *source;
    const char *const *axes; /* two or three fields, in place of `space` */
    const char *const *any;
} neap_index_def;

neap_status neap_world_index(neap_world *world, const neap_index_def *def);

/* As in kernel.h, but of the world as it is now. `found` is good until the next call. */
neap_status neap_world_find(neap_world *world, const char *index, const double *key, uint32_t parts,
                            neap_found *found);
neap_status neap_world_range(neap_world *world, const char *index, const double *low,
                             const double *high, uint32_t parts, neap_found *found);
neap_status neap_world_near(neap_world *world, const char *index, double x, double y, double z,
                            double radius, neap_found *found);
neap_status neap_world_near_key(neap_world *world, const char *index, double x, double y, double z,
                                double radius, const double *key, uint32_t parts,
                                neap_found *found);
neap_status neap_world_nearest(neap_world *world, const char *index, neap_entity except, double x,
                               double y, double z, double radius, const double *key, uint32_t parts,
                               neap_found *found);
neap_status neap_world_in_box(neap_world *world, const char *index, double x0, double y0, double z0,
                              double x1, double y1, double z1, const double *key, uint32_t parts,
                              neap_found *found);
neap_status neap_world_along(neap_world *world, const char *index, double x0, double y0, double z0,
                             double x1, double y1, double z1, double radius, const double *key,
                             uint32_t parts, neap_found *found);

/* Every world has "ChildOf", which is exclusive, cascades, and refuses a loop. */
typedef struct neap_relation_def {
    const char *name;
    const neap_field_def *fields;
    bool exclusive; /* a source has one target: a new one replaces the old */
    bool cascade;   /* despawning a target despawns its sources */
    const char *source;
    bool symmetric; /* links have no direction: each end is the other's target and source */
} neap_relation_def;

neap_status neap_world_relation(neap_world *world, const neap_relation_def *def);

/* The bundle names the relation, or some of its fields. To unrelate, a target of 0 means all. */
neap_status neap_world_relate(neap_world *world, neap_entity source, uint32_t bundle,
                              neap_entity target, const void *values);
neap_status neap_world_unrelate(neap_world *world, neap_entity source, uint32_t bundle,
                                neap_entity target);

/* Copies out a link's payload; NEAP_INVALID if there is no such link. `values` may be NULL. */
neap_status neap_world_related(neap_world *world, neap_entity source, uint32_t bundle,
                               neap_entity target, void *values);
neap_status neap_world_degree(neap_world *world, neap_entity entity, const char *relation,
                              uint32_t *degree);
neap_status neap_world_targets(neap_world *world, neap_entity source, const char *relation,
                               neap_found *found);
neap_status neap_world_sources(neap_world *world, neap_entity target, const char *relation,
                               neap_found *found);

/* ---- Grids ---- */

typedef struct neap_grid_def {
    const char *name;
    const neap_field_def *fields;
    uint32_t size[3]; /* the last is 0 for two axes */
    bool wrap;
    bool transient;
    const char *source;
} neap_grid_def;

neap_status neap_world_grid(neap_world *world, const neap_grid_def *def);

/* A grid's field, such as "Map.heat", to read or write between ticks; or with NEAP_TAG only the
 * shape of "Map". The values may move in any call that runs a system or loads. */
neap_status neap_world_cells(neap_world *world, const char *name, neap_type type, neap_grid *grid);

/* As neap_raycast, on a field such as "Map.wall". */
neap_status neap_world_raycast(neap_world *world, const char *field, const double *from,
                               const double *to, neap_hit *hit);

/* ---- Packs and systems ---- */

/* Loads a pack's shared library. The standard packs are always there. */
neap_status neap_world_load_pack(neap_world *world, const char *path);

/* Registers a pack that is linked into the program, and must outlast the world. */
neap_status neap_world_add_pack(neap_world *world, const neap_pack *pack);

/* Swaps in a rebuilt library, from `path` or, if that is NULL, from where it was loaded. If that
 * fails, the old code stays. */
neap_status neap_world_reload_pack(neap_world *world, const char *name, const char *path);

/* Removes a pack and its systems, and keeps its data. */
neap_status neap_world_unload_pack(neap_world *world, const char *name);

/* Puts a phase just after `after`, or just before `before`; with neither, last. */
neap_status neap_world_phase(neap_world *world, const char *name, const char *after,
                             const char *before);

typedef enum neap_group {
    NEAP_SYSTEM = 0, /* the system of that name; "name?" may be absent */
    NEAP_WRITERS_OF = 1,
    NEAP_READERS_OF = 2
} neap_group;

typedef struct neap_constraint {
    const char *name;
    neap_group group;
} neap_constraint;

/* Makes a kernel use `to` wherever it names the component, resource, event, grid or prefab `from`.
 * Both may instead be fields, such as "Map.heat". */
typedef struct neap_bind {
    const char *from;
    const char *to;
} neap_bind;

/* The members are a Lua system's keys, and mean the same. */
typedef struct neap_system_def {
    const char *name;
    const char *kernel;      /* "pack.name" */
    const neap_kernel *body; /* or a kernel of the program's own, which must outlast the system */
    void *user;              /* becomes batch->user */
    bool main_thread;        /* run on the thread that steps, in order with others that do */
    const char *const *read;
    const char *const *write;
    const char *const *with;
    const char *const *without;
    const char *const *optional;
    const char *const *lookup;
    const char *const *edit;
    const char *const *added;
    const char *const *changed;
    const char *const *emit;
    const char *const *consume;
    const char *const *up;
    const neap_column *reduce; /* the type is not checked */
    const char *phase;
    const neap_constraint *before;
    const neap_constraint *after;
    uint32_t every;
    const char *when;
    const char *order;
    const neap_param *params;
    const neap_bind *bind;
    double deadline;    /* in place of the world's */
    const char *pack;   /* the pack that it belongs to, if not its kernel's */
    const char *source; /* where it was declared, for messages */
    const char *thread; /* a named thread to run on, which is started unless it is joined */
    bool tail;          /* there, on a copy of what it reads, while the world goes on */
    const char *over;   /* the grid whose cells are its rows; by default that of its columns */
    const neap_column *accumulate; /* as `reduce` */
    const char *const *when_all;   /* conditions that must all hold, as well as `when` */
    const char *on; /* an event: it is called for each, and reads that with neap_event */
    const char *const *any;
    const char *const *removed;
    /* Makes it a schedule of these manual systems and schedules, with no body or other key. A name
     * that ends with ? may be absent. */
    const char *const *members;
    const char *const *where; /* conditions that a row must pass, such as "Health.hp < 10" */
    /* An observer's: called as `enter` is, when components that it reads have changed. */
    void (*change)(const neap_batch *batch);
} neap_system_def;

neap_status neap_world_system(neap_world *world, const neap_system_def *def);

/* Gives the system of this name a new definition. It keeps its position, whether it is enabled, and
 * the changes and events that it has seen. */
neap_status neap_world_patch_system(neap_world *world, const neap_system_def *def);

typedef void neap_observer(const neap_batch *batch);

/* After a sync point, calls `enter` or `exit` on the stepping thread with a batch of one row for
 * each entity that started or stopped matching. The definition's kernel describes the batch; its
 * own `run` is not used. Either function may be NULL. */
neap_status neap_world_observe(neap_world *world, const neap_system_def *def, neap_observer *enter,
                               neap_observer *exit);

/* Both take an observer's name too. */
neap_status neap_world_enable(neap_world *world, const char *system, bool on);
neap_status neap_world_remove_system(neap_world *world, const char *system);

/* ---- Work beside the tick ----
 *
 * Declaring any of these installs the signal handlers that a deadline needs. */

typedef struct neap_advance {
    uint32_t ticks;  /* that ran */
    double fraction; /* of the next tick that has passed, from 0 to 1 */
    bool held;       /* a tick is due, but work in flight is not ready for it */
} neap_advance;

/* Adds real time, and runs the ticks that are due. Those past `max_ticks`, by default 8, are
 * dropped. It waits about 0.25 ms for work in flight, and then keeps the time for the next call.
 * `result` may be NULL. */
neap_status neap_world_advance(neap_world *world, double seconds, uint32_t max_ticks,
                               neap_advance *result);

/* In each function, `state` has a pointer for each field, in the order listed. */
typedef struct neap_background_def {
    /* The name, access and order. Its `body`, if any, lists the resources, lookups and bundles of
     * the batch that `collect` and `apply` get; that kernel's own `run` is not used. */
    neap_system_def system;
    const neap_field_def *state;
    const char *kernel; /* the step: a batch of one row, whose columns are fields of the state */
    /* Or a kernel of the program's own. Either may list bundles of events, which it and
     * `on_message` can emit. They land just before `apply`. */
    const neap_kernel *step;
    const neap_param *params;
    double deadline; /* of a step; by default 2 seconds */
    /* Each may be NULL. On the stepping thread: */
    void (*apply)(const neap_batch *batch, void *const *state);
    bool (*collect)(const neap_batch *batch, void *const *state); /* false skips the step */
    /* On the step's thread, before it: */
    void (*on_message)(const neap_batch *batch, void *const *state, const void *message,
                       size_t size);
} neap_background_def;

/* On each tick it applies the last step, collects, and starts the next on a thread of its own. */
neap_status neap_world_background(neap_world *world, const neap_background_def *def);

/* As neap_world_patch_system. It also keeps its state, whose fields can't change, its messages, and
 * the result of the step in flight, which this waits for. */
neap_status neap_world_patch_background(neap_world *world, const neap_background_def *def);

/* Copies a message for the system's next step, and gives its number. `number` may be NULL. */
neap_status neap_world_post(neap_world *world, const char *system, const void *message, size_t size,
                            uint64_t *number);

/* Whether a step that took that message has been applied. */
bool neap_world_handled(neap_world *world, const char *system, uint64_t number);

/* The kernel gets a batch of one row. Its NEAP_READ columns are the input, laid out for neap_submit
 * as a C struct in their order. Its NEAP_WRITE columns are fields of the result. */
typedef struct neap_task_def {
    const char *name;
    const char *kernel;
    const neap_kernel *body;
    void *user;
    const neap_param *params;
    const char *result; /* a component or an event */
    uint32_t queue;     /* the most requests that may be pending; by default 262,144 */
    double deadline;    /* by default the world's, or else 10 seconds */
    const char *source;
} neap_task_def;

neap_status neap_world_task(neap_world *world, const neap_task_def *def);

/* Cancels its requests, and waits for any that are running. */
neap_status neap_world_remove_task(neap_world *world, const char *task);

typedef struct neap_thread neap_thread;

/* Makes a named thread that one of the program's own will be, before any system names it. That
 * thread calls neap_thread_serve again and again, and neap_thread_leave once, which destroying the
 * world waits for. These two need no turn with the world's other calls. Once it has left, the name
 * can be joined again. */
neap_status neap_world_join(neap_world *world, const char *name, neap_thread **thread);

/* Waits up to `seconds` for work, and does what there is. False once the world is closing. */
bool neap_thread_serve(neap_thread *thread, double seconds);

/* From then on its systems fail, with the kind "thread", and `thread` must not be used. */
void neap_thread_leave(neap_thread *thread);

/* ---- Saves and snapshots ---- */

/* Writes all that the next tick depends on, but for the declarations. At every moment `path` holds
 * either what it did or the whole new save. */
neap_status neap_world_save(neap_world *world, const char *path);

/* Puts a save's state in place of the world's, matching data and systems by name. Observers are
 * told `exit` for the old entities and `enter` for the new, and their commands are discarded. After
 * NEAP_FAILED the save is in place, but one of them failed, or work in flight found no room. */
neap_status neap_world_load(neap_world *world, const char *path);

/* A save in memory. It may outlast its world, and be restored into any other. */
typedef struct neap_snapshot neap_snapshot;

/* If `*snapshot` is NULL it becomes a new one. Otherwise that one is written over, which is faster,
 * and is left empty if this fails. */
neap_status neap_world_snapshot(neap_world *world, neap_snapshot **snapshot);

/* As neap_world_load. */
neap_status neap_world_restore(neap_world *world, const neap_snapshot *snapshot);

/* In bytes. Both take NULL. */
size_t neap_snapshot_size(const neap_snapshot *snapshot);
void neap_snapshot_free(neap_snapshot *snapshot);

/* The snapshot as the bytes of a save file, which last until the next call with it. It fails with
 * NEAP_NO_MEMORY, or with NEAP_INVALID for an empty snapshot, and sets no world's error. */
neap_status neap_snapshot_bytes(neap_snapshot *snapshot, const void **data, size_t *size);

/* As neap_world_restore, from such bytes, which need not be trusted. They are refused if they
 * unpack to more than `max_size` bytes; 0 stands for 256 MiB. */
neap_status neap_world_restore_bytes(neap_world *world, const void *data, size_t size,
                                     size_t max_size);

/* What has changed since a snapshot. The bytes last until the next call with that snapshot. */
neap_status neap_world_delta(neap_world *world, neap_snapshot *since, const void **data,
                             size_t *size);

/* As neap_world_restore_bytes, for the state that a delta leads to. It fails with NEAP_INVALID if
 * the world is not in the state of the delta's snapshot. */
neap_status neap_world_apply(neap_world *world, const void *data, size_t size, size_t max_size);

typedef void neap_load_hook(neap_world *world, void *user);

/* Has a function called after each load or restore that succeeds. */
neap_status neap_world_on_load(neap_world *world, neap_load_hook *hook, void *user);

/* Has loads take a declared name, or a field as in "Health.points", from data of an earlier name.
 * It may be called for several. */
neap_status neap_world_was(neap_world *world, const char *name, const char *old_name);

/* Drops all that loads have carried along. */
neap_status neap_world_purge(neap_world *world);

/* A line for each thing that the last load, restore or purge dropped, altered or carried along. */
const char *neap_world_load_report(const neap_world *world);

/* ---- Looking inside ---- */

typedef struct neap_thread_report {
    const char *name;
    const char *kind;   /* "main", "worker", "background", "task", "named" or "joined" */
    const char *health; /* "idle", "busy", "stuck" (past half its deadline) or "gone" */
    const char *state;  /* the system or task that it is running, or "" */
    uint32_t queue;     /* jobs that wait for it */
    uint64_t jobs;      /* done */
    double seconds;     /* spent on them; for main and the workers, under `profile` */
    double load;        /* that time's share of the thread's life */
} neap_thread_report;

/* The list ends with {0}, and lasts until the next call into the world. */
neap_status neap_world_threads(neap_world *world, const neap_thread_report **reports);

typedef struct neap_stats {
    uint64_t entities;
    uint64_t tables;
    uint64_t strings;
    uint64_t memory;  /* bytes held by the core */
    uint64_t dropped; /* commands that found their entity or component gone */
    uint64_t wakes;   /* times that work was offered to the workers */
    uint32_t threads;
    const char *simd;    /* "avx2" or "baseline" */
    bool stopped;        /* a system stopped the last step */
    double sync_seconds; /* spent in sync points, under `profile` */
    /* Under `profile`, the ticks' time on one thread with no way for another to help, and the time
     * of their shared work, added up over the threads. */
    double serial_seconds, parallel_seconds;
    uint64_t timers; /* delayed events that are not yet due */
} neap_stats;

neap_stats neap_world_stats(const neap_world *world);

typedef struct neap_failure {
    const char *system;
    uint64_t tick;
    const char *kind; /* "error", "crash", "hang" or "thread" */
    const char *message;
} neap_failure;

/* The failures under NEAP_DISABLE, oldest first; NULL past the last. They last as the world does.
 */
const neap_failure *neap_world_failure(const neap_world *world, size_t index);

/* A name that a system declares, and the key that it stands under, such as "read". */
typedef struct neap_use {
    const char *key;
    const char *name;
} neap_use;

/* A system of the same phase that must finish first, and why. */
typedef struct neap_wait {
    const char *system;
    const char *cause;
} neap_wait;

typedef struct neap_plan_entry {
    const char *name;
    const char *source;
    const char *phase;  /* NULL for an observer */
    uint32_t stage;     /* from 1 in each phase: the systems of a stage run together */
    uint32_t group;     /* from 1, for kernels of a stage that are fused; else 0 */
    const char *kernel; /* NULL unless it is a pack's */
    const char *pack;
    const char *where; /* "all threads", "one thread", "main thread" or "thread NAME" */
    const char *why;   /* what keeps it off all threads, or NULL */
    uint32_t every;
    const char *when;
    const char *order;
    bool enabled;
    const neap_use *uses;
    const neap_wait *waits;
    uint64_t runs;
    uint64_t rows;  /* matched, over all runs */
    double seconds; /* summed over threads, under `profile` */
} neap_plan_entry;

/* The systems in the listed order, then the manual ones, then observers. The list ends with {0},
 * and lasts until the next call into the world. */
neap_status neap_world_plan(neap_world *world, const neap_plan_entry **entries);

/* The same for the systems that a schedule runs, with their stages there. In the world's plan, a
 * schedule is a manual system with a use for each member, under the key "members". */
neap_status neap_world_plan_schedule(neap_world *world, const char *schedule,
                                     const neap_plan_entry **entries);

#pragma GCC visibility pop
#ifdef __cplusplus
} /* extern "C" */
#endif

#endif
