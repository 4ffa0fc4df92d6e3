/* All that a kernel pack sees of Neap. A pack links nothing: every call below goes through the
 * table in its batch.
 *
 * The one rule for a kernel: what it does for a row must not depend on which other rows share the
 * batch. The engine slices rows differently from run to run.
 *
 * Each function is tagged with where it may be called:
 *   [batch]  inside `run`, on the thread that was handed the batch
 *   [any]    on any thread
 * Misuse, such as an index past the kernel's own lists, fails the system with a message. */
#ifndef NEAP_KERNEL_H
#define NEAP_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NEAP_ABI 1

/* An id, or 0 for none. A dead id stays dead. */
typedef uint64_t neap_entity;

/* An interned string; 0 is "". Equal strings have equal handles. The number itself means nothing
 * and differs from run to run. */
typedef uint32_t neap_string;

/* A list of any length; 0 is the empty one. See neap_list_items. */
typedef uint32_t neap_list;

enum {
    NEAP_LIST_LIMIT = 1 << 26 /* elements */
};

typedef enum neap_type {
    NEAP_TAG = 0, /* no data: the name is a whole component, event, relation or index */
    NEAP_F32 = 1,
    NEAP_F64 = 2,
    NEAP_I8 = 3,
    NEAP_U8 = 4,
    NEAP_I16 = 5,
    NEAP_U16 = 6,
    NEAP_I32 = 7,
    NEAP_U32 = 8,
    NEAP_BOOL = 9,    /* uint8_t, 0 or 1 */
    NEAP_ENTITY = 10, /* neap_entity */
    NEAP_ENUM = 11,   /* uint16_t: the value's place in its list, from 0 */
    NEAP_STRING = 12, /* neap_string; a kernel writes one only by a command */
    NEAP_OBJECT = 13, /* a Lua value, out of a kernel's reach */
    NEAP_LIST = 14    /* only to declare a field: a kernel gives the type of the elements */
} neap_type;

typedef enum neap_access {
    NEAP_READ = 1,
    NEAP_WRITE = 2,
    NEAP_OPTIONAL = 3, /* columns: read if present, else the column is NULL */
    NEAP_WITH = 4,     /* columns: match without touching; the column is NULL */
    NEAP_WITHOUT = 5,  /* columns: exclude; the column is NULL */
    NEAP_SUM = 6,      /* resources: the target of neap_reduce; lookups: of neap_accumulate */
    NEAP_MIN = 7,
    NEAP_MAX = 8,
    /* columns: from each row's nearest ancestor that has the component, or else the default; rows
     * then come parents first. With NEAP_TAG, a uint8_t for each row: whether there is one. */
    NEAP_UP = 9,
    /* lookups, right after an index: a field that its searches bring along for each entity found */
    NEAP_CARRY = 10,
    /* columns of a grid: as NEAP_WRITE, but the kernel reads none of the values and stores all */
    NEAP_REPLACE = 11
} neap_access;

/* "Velocity.x" names a field, "Trail.x[16]" an array field of that length (a row's elements lie
 * together), "Unit.items[]" a list field, with a neap_list for each row, and "Frozen" with NEAP_TAG
 * a whole component. Every list ends with {0}. In `columns`, "Size.z?" is a field that the
 * component may lack: the column is then NULL. A name with a type and
 * no dot, such as "heat", is a field that `bind` must give; "wall?", of a grid, may go without. */
typedef struct neap_column {
    const char *name;
    neap_type type;
    neap_access access;
} neap_column;

/* A number that a system may set with `params`, and its default. */
typedef struct neap_param {
    const char *name;
    double value;
} neap_param;

/* Fields that travel together in a command or an event. Their `values` are a C struct with one
 * member for each field, in the order listed; tags take no room. The access is NEAP_WRITE, or
 * NEAP_READ for an event that the kernel consumes. A spawn starts from `prefab`, if there is one;
 * "Name?" means the prefab of that name if the world has it. */
typedef struct neap_bundle {
    const neap_column *fields;
    const char *prefab;
} neap_bundle;

/* A grid, or one of its fields. Cell (x, y, z) has the number x + size[0] * (y + size[1] * z). */
typedef struct neap_grid {
    void *values;     /* the field's, for each cell; NULL for a whole grid */
    uint32_t size[3]; /* with two axes, size[2] is 1 */
    uint32_t axes;
    bool wrap;
} neap_grid;

/* What a ray met: the cell, and the part of the segment, from 0 to 1, at which it entered that. */
typedef struct neap_hit {
    bool found;
    uint32_t cell[3];
    double t;
} neap_hit;

/* A dense slice of matched rows. It, and all that it points to, lasts until `run` returns. A kernel
 * that matches no component is run once a tick, with a count of 0. */
typedef struct neap_batch {
    uint32_t count;
    const neap_entity *entities;
    void *const *columns;   /* `count` values for each of the kernel's columns; none overlap */
    void *const *resources; /* one value for each of the kernel's resources */
    const double *params;
    double dt;
    uint64_t tick; /* the first is 1 */
    uint64_t seed; /* of this system on this tick; see neap_random */
    void *user;    /* from the system's definition in a C host, else NULL */
    const struct neap_host *host;
    double time; /* tick * the world's dt; in an `on` system, the event's own moment */
    /* For each of the kernel's lookups that is of a grid. A field that is also a written column is
     * here as the run began, and the column replaces it if the run goes well. Write only under
     * NEAP_WRITE: a kernel with columns then gets one cell at a time, and one with none runs once a
     * tick. */
    const neap_grid *grids;
    /* A kernel whose columns are a grid's fields is over that grid. Row i is then the cell
     * (x + i, y, z), with the number cell + i and the entity 0. */
    uint32_t x;
    uint32_t y;
    uint32_t z;
    uint32_t cell;
    bool has_cells;
} neap_batch;

typedef struct neap_kernel {
    const char *name;
    void (*run)(const neap_batch *batch);
    const neap_column *columns;
    const neap_param *params;
    const neap_column *resources; /* writing one puts the system on one thread */
    const neap_column *lookups;   /* of other entities; NEAP_WRITE is a system's `edit` */
    const neap_bundle *bundles;
} neap_kernel;

/* What a search found: `count` values in each array. Good until the next search. */
typedef struct neap_found {
    uint32_t count;
    const neap_entity *entities;
    const double *dx, *dy, *dz;   /* from a search's point to each, if it has one; no dz in 2D */
    const double *const *carried; /* an array for each NEAP_CARRY of the index, in their order */
} neap_found;

typedef enum neap_search_kind {
    NEAP_NEAR = 1,
    NEAP_NEAREST = 2,
    NEAP_IN_BOX = 3,
    NEAP_ALONG = 4
} neap_search_kind;

/* A search by place, as neap_nearest and its like describe it to the engine. */
typedef struct neap_search {
    neap_search_kind kind;
    uint32_t parts;
    const double *key;
    double from[3], to[3];
    double radius;
    neap_entity except;
} neap_search;

/* What NEAP_PACK exports. The sizes let a later engine walk this pack's arrays. */
typedef struct neap_pack {
    uint32_t abi;
    uint32_t kernel_size;
    uint32_t batch_size;
    uint32_t host_size;
    const char *name;
    const neap_kernel *kernels;
} neap_pack;

/* Call the functions below, not this table. It only ever grows at the end. */
typedef struct neap_host {
    neap_entity (*spawn)(const neap_batch *, uint32_t, uint32_t, const void *);
    neap_entity (*spawn_many)(const neap_batch *, uint32_t, uint32_t, uint32_t, void **);
    void (*despawn)(const neap_batch *, uint32_t, neap_entity);
    void (*add)(const neap_batch *, uint32_t, neap_entity, uint32_t, const void *);
    void (*set)(const neap_batch *, uint32_t, neap_entity, uint32_t, const void *);
    void (*remove)(const neap_batch *, uint32_t, neap_entity, uint32_t);
    bool (*alive)(const neap_batch *, neap_entity);
    void *(*lookup)(const neap_batch *, uint32_t, neap_entity);
    void *(*scratch)(const neap_batch *, size_t);
    void (*fail)(const neap_batch *, uint32_t, const char *);
    void (*stop)(const neap_batch *);
    void (*emit)(const neap_batch *, uint32_t, uint32_t, const void *);
    bool (*event)(const neap_batch *, uint32_t, size_t, void *);
    void (*reduce)(const neap_batch *, uint32_t, uint32_t, double);
    neap_string (*intern)(const neap_batch *, const char *, size_t);
    const char *(*text)(const neap_batch *, neap_string, size_t *);
    uint16_t (*enum_value)(const neap_batch *, const char *, const char *);
    const neap_found *(*find)(const neap_batch *, uint32_t, const double *, uint32_t);
    const neap_found *(*range)(const neap_batch *, uint32_t, const double *, const double *,
                               uint32_t);
    const neap_found *(*nearby)(const neap_batch *, uint32_t, double, double, double, double);
    void (*expect_near)(const neap_batch *, uint32_t, double, double, double, double);
    const neap_found *(*targets)(const neap_batch *, uint32_t, neap_entity);
    const neap_found *(*sources)(const neap_batch *, uint32_t, neap_entity);
    const void *(*related)(const neap_batch *, uint32_t, neap_entity, neap_entity);
    void (*relate)(const neap_batch *, uint32_t, neap_entity, uint32_t, neap_entity, const void *);
    void (*unrelate)(const neap_batch *, uint32_t, neap_entity, uint32_t, neap_entity);
    uint64_t (*submit)(const neap_batch *, uint32_t, const char *, const void *, size_t,
                       neap_entity, uint32_t);
    void (*cancel)(const neap_batch *, uint32_t, uint64_t);
    void (*progress)(const neap_batch *); /* NULL in a world that keeps no deadlines */
    double (*math_sin)(double);
    double (*math_cos)(double);
    double (*math_tan)(double);
    double (*math_asin)(double);
    double (*math_acos)(double);
    double (*math_atan)(double);
    double (*math_atan2)(double, double);
    double (*math_sinh)(double);
    double (*math_cosh)(double);
    double (*math_tanh)(double);
    double (*math_exp)(double);
    double (*math_log)(double);
    double (*math_log2)(double);
    double (*math_log10)(double);
    double (*math_pow)(double, double);
    double (*math_normal)(double);
    double (*math_poisson)(double, double);
    uint32_t (*degree)(const neap_batch *, uint32_t, neap_entity);
    void (*accumulate)(const neap_batch *, uint32_t, uint32_t, neap_entity, double);
    void (*emit_after)(const neap_batch *, uint32_t, uint32_t, const void *, double);
    const void *(*list_items)(const neap_batch *, neap_list, uint32_t *);
    void *(*list_splice)(const neap_batch *, neap_list *, neap_type, uint32_t, uint32_t, uint32_t);
    neap_list (*list_copy)(const neap_batch *, neap_list);
    const neap_found *(*search)(const neap_batch *, uint32_t, const neap_search *);
    neap_hit (*raycast)(const neap_batch *, uint32_t, const double *, const double *);
    neap_entity (*spawn_now)(const neap_batch *, uint32_t, uint32_t, const void *);
} neap_host;

/* Commands land at the end of the phase, ordered by (system, row, call). `row` is the row of this
 * batch on whose behalf the call is made; `bundle`, `lookup` and `resource` are places in the
 * kernel's lists, from 0. */

/* [batch] Returns a placeholder that this system may use in commands, events and the entity fields
 * that it writes; the sync point turns it into the real id there. */
static inline neap_entity neap_spawn(const neap_batch *batch, uint32_t row, uint32_t bundle,
                                     const void *values) {
    return batch->host->spawn(batch, row, bundle, values);
}

/* [batch] As neap_spawn, in a kernel with a NEAP_WRITE lookup. For the rest of the run, neap_alive,
 * neap_lookup and searches of the indexes that it writes find the entity by its placeholder. */
static inline neap_entity neap_spawn_now(const neap_batch *batch, uint32_t row, uint32_t bundle,
                                         const void *values) {
    return batch->host->spawn_now(batch, row, bundle, values);
}

/* [batch] Spawns `count` entities, and points `columns[i]` at `count` values, preset to the
 * default, for the bundle's field i (tags are skipped). Fill them before the next spawn. Returns
 * the first of `count` consecutive placeholders, or 0 if there is nothing to fill. */
static inline neap_entity neap_spawn_many(const neap_batch *batch, uint32_t row, uint32_t bundle,
                                          uint32_t count, void **columns) {
    return batch->host->spawn_many(batch, row, bundle, count, columns);
}

/* [batch] */
static inline void neap_despawn(const neap_batch *batch, uint32_t row, neap_entity entity) {
    batch->host->despawn(batch, row, entity);
}

/* [batch] Adds the bundle's components where absent, then writes its fields. */
static inline void neap_add(const neap_batch *batch, uint32_t row, neap_entity entity,
                            uint32_t bundle, const void *values) {
    batch->host->add(batch, row, entity, bundle, values);
}

/* [batch] Writes the bundle's fields; dropped if one of its components is absent. */
static inline void neap_set(const neap_batch *batch, uint32_t row, neap_entity entity,
                            uint32_t bundle, const void *values) {
    batch->host->set(batch, row, entity, bundle, values);
}

/* [batch] Removes the bundle's components. */
static inline void neap_remove(const neap_batch *batch, uint32_t row, neap_entity entity,
                               uint32_t bundle) {
    batch->host->remove(batch, row, entity, bundle);
}

/* [batch] A placeholder from an earlier phase fails the run. */
static inline bool neap_alive(const neap_batch *batch, neap_entity entity) {
    return batch->host->alive(batch, entity);
}

/* [batch] The field of another entity, or NULL if that is dead or lacks the component. For a
 * NEAP_TAG, only whether the result is NULL means anything. Write only under NEAP_WRITE. */
static inline void *neap_lookup(const neap_batch *batch, uint32_t lookup, neap_entity entity) {
    return batch->host->lookup(batch, lookup, entity);
}

/* [batch] Uninitialised memory, aligned to 64 bytes, that lasts until `run` returns. NULL means
 * that memory ran out and the system has failed: return. */
static inline void *neap_scratch(const neap_batch *batch, size_t size) {
    return batch->host->scratch(batch, size);
}

/* [batch] Fails the system at this row's entity. The message is copied. Return afterwards. */
static inline void neap_fail(const neap_batch *batch, uint32_t row, const char *message) {
    batch->host->fail(batch, row, message);
}

/* [batch] Starts the deadline afresh, which is otherwise for the whole batch. For a kernel whose
 * rows are slow: call it between rows, and never in a loop that might not end. */
static inline void neap_progress(const neap_batch *batch) {
    if (batch->host->progress) batch->host->progress(batch);
}

/* [batch] Ends the run after this tick. */
static inline void neap_stop(const neap_batch *batch) {
    batch->host->stop(batch);
}

/* [batch] Emits the event that the bundle's fields belong to. */
static inline void neap_emit(const neap_batch *batch, uint32_t row, uint32_t bundle,
                             const void *values) {
    batch->host->emit(batch, row, bundle, values);
}

/* [batch] The same, for the first tick whose time reaches `batch->time + seconds`. */
static inline void neap_emit_after(const neap_batch *batch, uint32_t row, uint32_t bundle,
                                   const void *values, double seconds) {
    batch->host->emit_after(batch, row, bundle, values, seconds);
}

/* [batch] Copies out event number `index`, from 0, of those that this run consumes. False past the
 * last one. Every batch of a run sees them all. An `on` system's kernel, which has no columns, has
 * one: number 0. */
static inline bool neap_event(const neap_batch *batch, uint32_t bundle, size_t index,
                              void *values) {
    return batch->host->event(batch, bundle, index, values);
}

/* [batch] Folds a value into a NEAP_SUM, NEAP_MIN or NEAP_MAX resource. Call it in row order. */
static inline void neap_reduce(const neap_batch *batch, uint32_t row, uint32_t resource,
                               double value) {
    batch->host->reduce(batch, row, resource, value);
}

/* [batch] Folds a value into another entity's field, a NEAP_SUM, NEAP_MIN or NEAP_MAX lookup, as
 * the run ends. Nothing happens if that is dead or lacks it. For a grid's field, `entity` is what
 * neap_cell gives. For each field, call it in row order. */
static inline void neap_accumulate(const neap_batch *batch, uint32_t row, uint32_t lookup,
                                   neap_entity entity, double value) {
    batch->host->accumulate(batch, row, lookup, entity, value);
}

/* [batch] A string for a command or an event of this run. The bytes are copied. */
static inline neap_string neap_intern(const neap_batch *batch, const char *bytes, size_t length) {
    return batch->host->intern(batch, bytes, length);
}

/* [batch] The bytes of a string, with a 0 after them. `length` may be NULL. */
static inline const char *neap_text(const neap_batch *batch, neap_string string, size_t *length) {
    return batch->host->text(batch, string, length);
}

/* [batch] The number of an enum's value: neap_enum(batch, "State.mode", "walk"). It searches by
 * name, so call it before the loop. */
static inline uint16_t neap_enum(const neap_batch *batch, const char *field, const char *value) {
    return batch->host->enum_value(batch, field, value);
}

/* Lists behave as values. To give one to a command or an event, put its neap_list among the values,
 * perhaps after building it in a variable that starts as 0. To put it anywhere else, use
 * neap_list_copy. A list that the world doesn't hold lasts until `run` returns. */

/* [batch] A list's elements, which are good until it is next written. `count` may be NULL. */
static inline const void *neap_list_items(const neap_batch *batch, neap_list list,
                                          uint32_t *count) {
    return batch->host->list_items(batch, list, count);
}

/* As `at`, the place after the last element. */
#define NEAP_LIST_END UINT32_MAX

/* [batch] Replaces `removed` elements from `at` on with `added` ones of the list's type, and
 * returns those to be written. They start as the elements that they replace, and past those as 0.
 * Adding at the end, and removing at either end, take amortised constant time. NULL means that the
 * system has failed: return. */
static inline void *neap_list_splice(const neap_batch *batch, neap_list *list, neap_type type,
                                     uint32_t at, uint32_t removed, uint32_t added) {
    return batch->host->list_splice(batch, list, type, at, removed, added);
}

/* [batch] Adds `count` elements at the end, as neap_list_splice does. */
static inline void *neap_list_append(const neap_batch *batch, neap_list *list, neap_type type,
                                     uint32_t count) {
    return batch->host->list_splice(batch, list, type, NEAP_LIST_END, 0, count);
}

/* [batch] A copy, made in constant time. */
static inline neap_list neap_list_copy(const neap_batch *batch, neap_list list) {
    return batch->host->list_copy(batch, list);
}

/* An index is a lookup such as {"near", NEAP_TAG, NEAP_READ}, and shows the start of the phase.
 * Under NEAP_WRITE it follows the system's own writes: to its row, and through neap_lookup if made
 * before the next search. A part of a key is a double: an enum's number, a string's handle. No
 * search returns NULL. */

/* [batch] The entities with this key, in row order. */
static inline const neap_found *neap_find(const neap_batch *batch, uint32_t lookup,
                                          const double *key, uint32_t parts) {
    return batch->host->find(batch, lookup, key, parts);
}

/* [batch] Of a sorted index: those whose key's first `parts` lie from `low` to `high`, both
 * included, in key order. NULL is no bound. */
static inline const neap_found *neap_range(const neap_batch *batch, uint32_t lookup,
                                           const double *low, const double *high, uint32_t parts) {
    return batch->host->range(batch, lookup, low, high, parts);
}

/* [batch] The entities within the radius, each once, the asker too. A 2D index ignores `z`. */
static inline const neap_found *neap_near(const neap_batch *batch, uint32_t lookup, double x,
                                          double y, double z, double radius) {
    return batch->host->nearby(batch, lookup, x, y, z, radius);
}

/* [batch] A hint that changes no result. Made for row i + 8 before searching for row i, it hides
 * the wait for memory in a large index. */
static inline void neap_expect_near(const neap_batch *batch, uint32_t lookup, double x, double y,
                                    double z, double radius) {
    batch->host->expect_near(batch, lookup, x, y, z, radius);
}

/* The next four take the `key` of an index that has both a space and a key, and else NULL and 0. A
 * 2D index ignores each `z`. All but the first fail the system for a NaN, or a negative radius. */

/* [batch] As neap_near, among the entities with this key. */
static inline const neap_found *neap_near_key(const neap_batch *batch, uint32_t lookup, double x,
                                              double y, double z, double radius, const double *key,
                                              uint32_t parts) {
    const neap_search search = {NEAP_NEAR, parts, key, {x, y, z}, {0, 0, 0}, radius, 0};
    return batch->host->search(batch, lookup, &search);
}

/* [batch] The nearest entity within the radius, which may be INFINITY, other than `except`. Of
 * equals it is the lowest id. The count is 0 or 1. */
static inline const neap_found *neap_nearest(const neap_batch *batch, uint32_t lookup,
                                             neap_entity except, double x, double y, double z,
                                             double radius, const double *key, uint32_t parts) {
    const neap_search search = {NEAP_NEAREST, parts, key, {x, y, z}, {0, 0, 0}, radius, except};
    return batch->host->search(batch, lookup, &search);
}

/* [batch] The entities in the box with these opposite corners, edges included, by id. */
static inline const neap_found *neap_in_box(const neap_batch *batch, uint32_t lookup, double x0,
                                            double y0, double z0, double x1, double y1, double z1,
                                            const double *key, uint32_t parts) {
    const neap_search search = {NEAP_IN_BOX, parts, key, {x0, y0, z0}, {x1, y1, z1}, 0, 0};
    return batch->host->search(batch, lookup, &search);
}

/* [batch] The entities within the radius of a segment, from its start onwards and then by id. The
 * offsets are from the start. */
static inline const neap_found *neap_along(const neap_batch *batch, uint32_t lookup, double x0,
                                           double y0, double z0, double x1, double y1, double z1,
                                           double radius, const double *key, uint32_t parts) {
    const neap_search search = {NEAP_ALONG, parts, key, {x0, y0, z0}, {x1, y1, z1}, radius, 0};
    return batch->host->search(batch, lookup, &search);
}

/* A relation is a lookup such as {"ChildOf", NEAP_TAG, NEAP_READ}, or one of its fields. */

/* [batch] What an entity is related to, in the order the links were made. */
static inline const neap_found *neap_targets(const neap_batch *batch, uint32_t lookup,
                                             neap_entity source) {
    return batch->host->targets(batch, lookup, source);
}

/* [batch] What is related to an entity, likewise. */
static inline const neap_found *neap_sources(const neap_batch *batch, uint32_t lookup,
                                             neap_entity target) {
    return batch->host->sources(batch, lookup, target);
}

/* [batch] How many links an entity has, at either end. */
static inline uint32_t neap_degree(const neap_batch *batch, uint32_t lookup, neap_entity entity) {
    return batch->host->degree(batch, lookup, entity);
}

/* [batch] The lookup's field of a link's payload, or NULL if there is no such link. */
static inline const void *neap_related(const neap_batch *batch, uint32_t lookup, neap_entity source,
                                       neap_entity target) {
    return batch->host->related(batch, lookup, source, target);
}

/* [batch] A command: links two entities by the bundle's relation, and writes its fields. It is
 * dropped if either is dead, or if it would make an entity its own ancestor. */
static inline void neap_relate(const neap_batch *batch, uint32_t row, neap_entity source,
                               uint32_t bundle, neap_entity target, const void *values) {
    batch->host->relate(batch, row, source, bundle, target, values);
}

/* [batch] A command. A target of 0 means all of the source's. */
static inline void neap_unrelate(const neap_batch *batch, uint32_t row, neap_entity source,
                                 uint32_t bundle, neap_entity target) {
    batch->host->unrelate(batch, row, source, bundle, target);
}

/* [batch] Starts a task at the end of the phase, and returns a handle. `input` is a C struct of
 * `size` bytes: the task's NEAP_READ columns in order, or its `input` fields sorted by name. The
 * result lands on `entity` at the start of the tick `ticks` later, or with 0 whenever ready. */
static inline uint64_t neap_submit(const neap_batch *batch, uint32_t row, const char *task,
                                   const void *input, size_t size, neap_entity entity,
                                   uint32_t ticks) {
    return batch->host->submit(batch, row, task, input, size, entity, ticks);
}

/* [batch] Drops a task's result, unless it has landed. */
static inline void neap_cancel(const neap_batch *batch, uint32_t row, uint64_t handle) {
    batch->host->cancel(batch, row, handle);
}

/* [any] The number of a cell, wrapped if the grid wraps; or -1 if it is outside. With two axes, `z`
 * is 0. */
static inline int64_t neap_cell(const neap_grid *grid, int64_t x, int64_t y, int64_t z) {
    const int64_t width = grid->size[0], height = grid->size[1], depth = grid->size[2];
    if (x < 0 || x >= width || y < 0 || y >= height || z < 0 || z >= depth) {
        if (!grid->wrap || !width || !height || !depth) return -1;
        x = (x % width + width) % width;
        y = (y % height + height) % height;
        z = (z % depth + depth) % depth;
    }
    return x + width * (y + height * z);
}

/* [batch] The first cell on a segment in which the lookup's field is not 0. Each end has a number
 * for each of the grid's axes. */
static inline neap_hit neap_raycast(const neap_batch *batch, uint32_t lookup, const double *from,
                                    const double *to) {
    return batch->host->raycast(batch, lookup, from, to);
}

/* [any] SplitMix64's output function, which all of Neap's random numbers come from. */
static inline uint64_t neap_mix(uint64_t bits) {
    bits += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* [any] A number in [0, 1), fixed by the seed, tick, system name, row's entity or cell, and `draw`.
 * Draws 0, 1, 2 are what three calls of ctx:random() give a Lua system of the same name. */
static inline double neap_random(const neap_batch *batch, uint32_t row, uint64_t draw) {
    const neap_entity entity = batch->has_cells     ? (uint64_t)batch->cell + row + 1
                               : row < batch->count ? batch->entities[row]
                                                    : 0;
    const uint64_t bits = neap_mix(neap_mix(batch->seed ^ entity) + draw * 0x9e3779b97f4a7c15U);
    return (double)(int64_t)(bits >> 11) / 9007199254740992.0;
}

/* The functions of <math.h> round differently from one C library or processor to the next. These
 * give the same bits everywhere. Each is within 1 ulp, and exact if the true result is a double.
 * Angles are in radians. Special values are as in Annex F of C, and errno is never set. A
 * signalling NaN acts as a quiet one, and every NaN returned is 0x7ff8000000000000. A loop that
 * calls one is not vectorised. */

/* [any] */
static inline double neap_sin(const neap_batch *batch, double x) {
    return batch->host->math_sin(x);
}

/* [any] */
static inline double neap_cos(const neap_batch *batch, double x) {
    return batch->host->math_cos(x);
}

/* [any] */
static inline double neap_tan(const neap_batch *batch, double x) {
    return batch->host->math_tan(x);
}

/* [any] */
static inline double neap_asin(const neap_batch *batch, double x) {
    return batch->host->math_asin(x);
}

/* [any] */
static inline double neap_acos(const neap_batch *batch, double x) {
    return batch->host->math_acos(x);
}

/* [any] */
static inline double neap_atan(const neap_batch *batch, double x) {
    return batch->host->math_atan(x);
}

/* [any] The angle of the point (x, y), from -pi to pi. */
static inline double neap_atan2(const neap_batch *batch, double y, double x) {
    return batch->host->math_atan2(y, x);
}

/* [any] */
static inline double neap_sinh(const neap_batch *batch, double x) {
    return batch->host->math_sinh(x);
}

/* [any] */
static inline double neap_cosh(const neap_batch *batch, double x) {
    return batch->host->math_cosh(x);
}

/* [any] */
static inline double neap_tanh(const neap_batch *batch, double x) {
    return batch->host->math_tanh(x);
}

/* [any] */
static inline double neap_exp(const neap_batch *batch, double x) {
    return batch->host->math_exp(x);
}

/* [any] The natural logarithm. */
static inline double neap_log(const neap_batch *batch, double x) {
    return batch->host->math_log(x);
}

/* [any] */
static inline double neap_log2(const neap_batch *batch, double x) {
    return batch->host->math_log2(x);
}

/* [any] */
static inline double neap_log10(const neap_batch *batch, double x) {
    return batch->host->math_log10(x);
}

/* [any] With a `y` of 2 it is x * x. */
static inline double neap_pow(const neap_batch *batch, double x, double y) {
    return batch->host->math_pow(x, y);
}

/* Each of these takes one `draw`, and gives what the ctx method of that name gives for it. An
 * argument out of range fails the system. Their products are volatile, so that no compiler fuses
 * one with the sum that follows, whatever its options. */

#define NEAP_POISSON_LIMIT 1e12

/* [batch] From `a` up to `b`. */
static inline double neap_uniform(const neap_batch *batch, uint32_t row, uint64_t draw, double a,
                                  double b) {
    if (!__builtin_isfinite(b - a)) neap_fail(batch, row, "neap_uniform needs finite bounds");
    const volatile double part = (b - a) * neap_random(batch, row, draw);
    return a + part;
}

/* [batch] */
static inline double neap_normal(const neap_batch *batch, uint32_t row, uint64_t draw, double mean,
                                 double sd) {
    if (!(__builtin_isfinite(mean) && __builtin_isfinite(sd) && sd >= 0))
        neap_fail(batch, row, "neap_normal needs a finite mean, and a finite sd of 0 or more");
    const volatile double deviation = sd * batch->host->math_normal(neap_random(batch, row, draw));
    return mean + deviation;
}

/* [batch] A wait with a mean of 1 / `rate`. */
static inline double neap_exponential(const neap_batch *batch, uint32_t row, uint64_t draw,
                                      double rate) {
    if (!(rate > 0)) neap_fail(batch, row, "neap_exponential needs a rate above 0");
    return (0 - neap_log(batch, 1 - neap_random(batch, row, draw))) / rate;
}

/* [batch] A whole number. */
static inline double neap_poisson(const neap_batch *batch, uint32_t row, uint64_t draw,
                                  double mean) {
    const double count = batch->host->math_poisson(neap_random(batch, row, draw), mean);
    if (count >= 0) return count;
    neap_fail(batch, row, "neap_poisson needs a mean from 0 to 1e12");
    return 0;
}

/* [batch] The place of one of the weights, from 0, with a chance in proportion to it. */
static inline uint32_t neap_choice(const neap_batch *batch, uint32_t row, uint64_t draw,
                                   const double *weights, uint32_t count) {
    double left = 0;
    uint32_t chosen = 0;
    for (uint32_t i = 0; i < count; i++) left += weights[i] >= 0 ? weights[i] : __builtin_inf();
    if (!(left > 0 && __builtin_isfinite(left)))
        neap_fail(batch, row, "neap_choice needs finite weights of 0 or more, not all 0");
    const volatile double part = left * neap_random(batch, row, draw);
    left = part;
    for (uint32_t i = 0; i < count && left >= 0; i++) {
        if (weights[i] > 0) chosen = i;
        left -= weights[i];
    }
    return chosen;
}

#ifdef __cplusplus
#define NEAP_PACK_LINKAGE extern "C"
#else
#define NEAP_PACK_LINKAGE extern
#endif

/* A program that links packs into itself gives each a symbol of its own. */
#ifndef NEAP_PACK_SYMBOL
#define NEAP_PACK_SYMBOL neap_pack_entry
#endif

/* Once in a pack, at file scope: its name, and its array of kernels. */
#define NEAP_PACK(name, kernels)                                                                   \
    NEAP_PACK_LINKAGE __attribute__((visibility("default"))) const neap_pack NEAP_PACK_SYMBOL;     \
    const neap_pack NEAP_PACK_SYMBOL = {                                                           \
        NEAP_ABI, sizeof(neap_kernel), sizeof(neap_batch), sizeof(neap_host), name, kernels};

#endif
