/* The bridge: the C functions that lua/neap calls through the FFI, beyond neap.h. The build gives
 * this text to ffi.cdef, and then each bridge_*.h in the order of their names.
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
    double time;
    bool profiling;
    bool is_sandboxed; /* a worker Lua state runs sandboxed code */
    bool stopped;      /* a system ended the last step */
    neap_advance advanced;
    double tick_seconds; /* that the last tick of step_async took, without its waits for the host */
} neap_bridge;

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
    bool changing;  /* or a change */
    const neap_entity *entities;
    void **columns;
    const neap_cursor_term *terms;
    uint32_t term_count;
    /* Over a grid, `row` is a cell's number, and these are of the line that it is in. */
    int32_t line_start, y, z;
    int16_t *unclaimed; /* for each column: call neap_bridge_claim before writing to it */
    /* With a `where`, the rows of the slice that pass: see bridge_where.h. */
    const int32_t *picks;
    int32_t last_pick;
} neap_cursor;

const char *neap_bridge_error(neap_bridge *bridge);

/* As a double, since the FFI would allocate a box for 64 bits. */
double neap_bridge_ticks(neap_bridge *bridge);
double neap_bridge_seed(neap_bridge *bridge);

/* A number in [0, 1) that depends only on these and the seed. */
double neap_bridge_stream_random(neap_bridge *bridge, const char *name, double draw);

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

/* Whether the number may be stored in an entity field just now. */
bool neap_bridge_check_entity(neap_bridge *bridge, double entity);

/* Whether it may be looked up. */
bool neap_bridge_check_lookup(neap_bridge *bridge, double entity);

#pragma GCC visibility pop
