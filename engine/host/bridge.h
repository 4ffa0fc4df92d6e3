/* What lua/neap calls through the FFI, beyond neap.h. This text is given to ffi.cdef as it stands.
 *
 * Nothing here calls back into Lua. Ids and values cross as doubles; a bundle's `numbers` are one
 * for each element of each field. Schemas, fields and bundles cross as numbers that only lua/neap
 * makes, so they are not checked again. A call fails by returning false or a negative number, with
 * the message in neap_bridge_error. */
#pragma once

#include <neap/neap.h>

#pragma GCC visibility push(default)

typedef struct neap_bridge {
    neap_world *world;
    int32_t anyone_gone; /* the present run has despawned something that it must no longer see */
    int32_t following;   /* the present run edits an index */
    int32_t found_row;   /* from neap_bridge_locate */
    double tick;         /* of the present run */
    double dt;
    bool profiling;
    bool stopped; /* a system ended the last step */
    neap_advance advanced;
} neap_bridge;

typedef enum neap_bridge_action {
    NEAP_BRIDGE_SPAWN,
    NEAP_BRIDGE_DESPAWN,
    NEAP_BRIDGE_ADD,
    NEAP_BRIDGE_SET,
    NEAP_BRIDGE_REMOVE,
    NEAP_BRIDGE_EMIT
} neap_bridge_action;

const char *neap_bridge_error(neap_bridge *bridge);

/* ---- Declaring ---- */

/* The nearest of the candidates as `; did you mean "x"?`, or "". */
void neap_bridge_suggest(const char *wanted, const char *const *candidates, char *hint,
                         size_t size);

bool neap_bridge_open(neap_bridge *bridge, const neap_world_def *def, neap_error *error);

/* A schema's id, if it is of one of these kinds. */
int32_t neap_bridge_schema(neap_bridge *bridge, const char *name, uint32_t kinds);
uint32_t neap_bridge_offset(neap_bridge *bridge, int32_t schema, int32_t field);
uint8_t *neap_bridge_resource(neap_bridge *bridge, int32_t schema);

/* `items` holds `count` pairs of a schema and a field, which is -1 for the whole schema. */
int32_t neap_bridge_bundle(neap_bridge *bridge, const int32_t *items, uint32_t count,
                           const char *prefab);
bool neap_bridge_prefab(neap_bridge *bridge, const char *name, int32_t bundle,
                        const double *numbers, bool patch);

/* Declares or patches a system that the dispatcher runs, and knows by `number`. */
bool neap_bridge_system(neap_bridge *bridge, neap_system_def *def, int32_t number, bool once,
                        bool observes, bool patch);

/* ---- Values ---- */

double neap_bridge_load(neap_type type, const void *from);
double neap_bridge_intern(neap_bridge *bridge, const char *text, size_t length);

/* Sets a bit for each object handle that the world holds, and returns the cost of looking. */
double neap_bridge_mark_objects(neap_bridge *bridge, uint8_t *marks, size_t size);

/* Whether the number may be stored in an entity field just now. */
bool neap_bridge_check_entity(neap_bridge *bridge, double entity);

/* Whether it may be looked up. */
bool neap_bridge_check_lookup(neap_bridge *bridge, double entity);

/* ---- Between ticks ---- */

/* Frees unused strings and tables, if the world is idle and it is time. */
void neap_bridge_tidy(neap_bridge *bridge);

/* Returns a spawn's id. */
double neap_bridge_act(neap_bridge *bridge, neap_bridge_action action, double entity,
                       int32_t bundle, const double *numbers);

/* Until the next call into the world, the new rows can be listed, looped over or taken back. */
bool neap_bridge_spawn_many(neap_bridge *bridge, double count, int32_t bundle,
                            const double *numbers);
const char *neap_bridge_spawned_component(neap_bridge *bridge, uint32_t index);
void neap_bridge_unspawn(neap_bridge *bridge);

/* ---- Between ticks or in a run ---- */

bool neap_bridge_alive(neap_bridge *bridge, double entity);

/* The columns of a component's fields, with the row in `found_row`; NULL if there is no such. */
void **neap_bridge_locate(neap_bridge *bridge, double entity, int32_t schema, bool writing);

/* Copies a component out, if the entity has it. */
bool neap_bridge_read(neap_bridge *bridge, double entity, int32_t schema, double *numbers);

/* From the world's stream, or in a run from its row's. */
double neap_bridge_random(neap_bridge *bridge);

/* A query lasts as long as the world. NULL on failure. */
void *neap_bridge_query(neap_bridge *bridge, const char *const *with, const char *const *without);
double neap_bridge_count(neap_bridge *bridge, void *query);

/* ---- In a run ---- */

/* Returns a spawn's placeholder. */
double neap_bridge_command(neap_bridge *bridge, neap_bridge_action action, double entity,
                           int32_t bundle, const double *numbers);
bool neap_bridge_event(neap_bridge *bridge, int32_t schema, double index, double *numbers);
void neap_bridge_reduce(neap_bridge *bridge, uint32_t reduction, double value);
void neap_bridge_stop(neap_bridge *bridge);
void neap_bridge_fail(neap_bridge *bridge, const char *message);

/* ---- Loops ---- */

typedef struct neap_cursor_term {
    int32_t schema;
    bool writes;
} neap_cursor_term;

/* Lua owns a cursor's memory, and moves `row` along to `last`. For each term, `columns` has one
 * entry that is NULL if the component is absent, and then one for each field. */
typedef struct neap_cursor {
    /* Narrower than `row`, so that the JIT knows that storing it leaves these alone. */
    int16_t live;
    int16_t suspect; /* the slice may hold a NaN that would pass for another Lua value */
    int32_t row;
    int32_t last;
    int32_t offset; /* from a row to its number in the loop, from 1 */
    bool exiting;   /* an observer's row is an exit */
    const neap_entity *entities;
    void **columns;
    const neap_cursor_term *terms;
    uint32_t term_count;
} neap_cursor;

/* Loops nest. Each of these opens one: over the present run's own rows, a query, or what
 * neap_bridge_spawn_many just made. */
bool neap_bridge_loop_own(neap_bridge *bridge, neap_cursor *cursor);
bool neap_bridge_loop_query(neap_bridge *bridge, neap_cursor *cursor, void *query,
                            const char *order);
bool neap_bridge_loop_spawned(neap_bridge *bridge, neap_cursor *cursor);

/* Moves the innermost loop to its next slice, if there is one. With an order, that is one row. */
bool neap_bridge_next(neap_bridge *bridge);

/* Closes the innermost loop. False if it was cut short. */
bool neap_bridge_end_loop(neap_bridge *bridge);

#pragma GCC visibility pop
