/* A VM is what C keeps for one Lua state of a world: the main state, or a worker's. Lua sees only
 * its first member, the bridge. */
#pragma once

#include "host/bridge.h"
#include "host/hang.h"
#include "host/worker_lua.h"
#include "persist/transfer.h"
#include "tick/walk.h"

#include <lua.h>

enum {
    LOOP_DEPTH_LIMIT = 64
};

/* Places on the Lua stack: every call that may run systems takes the VM, then the dispatcher. */
enum {
    VM_AT = 1,
    DISPATCHER_AT = 2,
    ARGUMENT_AT = 3
};

/* One of Lua's open loops over rows. */
typedef struct loop {
    neap_cursor *cursor;
    walk walk;
    span_list listed;   /* its rows, unless they are a query's own */
    schema_list sparse; /* among the cursor's terms */
    bytes mask;         /* of a `where`, unless the rows are the run's own */
    bytes picks;        /* the memory of the cursor's */
    const chunk *chunk;
    cell_walk cells;       /* in place of `walk`, if it has a grid */
    cell_order order;      /* of its cells, unless they are the run's own */
    uint32_t indexed_rows; /* between ticks: those whose writes the indexes have heard of */
    bool own;              /* the present run's rows */
    bool failed;
} loop;

typedef struct lua_vm {
    neap_bridge bridge; /* first, so that Lua's pointer is to both */
    lua_State *lua;     /* while a call that may run systems is in progress */
    context *context;   /* of its thread */
    neap_error *error;  /* the store's, or for a worker Lua state its context's */
    bool is_worker_lua;
    worker_luas worker_luas;  /* the main VM's */
    VECTOR(bundle *) bundles; /* those it has found, by id: other VMs add to the world's */
    struct system *running;   /* NULL between runs */
    hang hang;
    state_transfer transfer; /* while a hot reload is making this world */
    bytes values;            /* scratch, good until the next bridge call */
    size_t async_job_at;     /* a job's next message or slice */

    /* The row that last drew a random number, and how many it has drawn. */
    uint32_t drawing_row;
    uint64_t draws;

    loop loops[LOOP_DEPTH_LIMIT];
    uint32_t depth;

    /* What neap_bridge_spawn_many last made. */
    table *spawned_table;
    const bundle *spawned_bundle;
    uint32_t spawned_count;
    size_t slots_before_spawn;

    /* The versions of the rows and of the links when their templates were last listed. */
    uint64_t copied_rows, copied_links;
} lua_vm;

static inline lua_vm *vm_of(neap_bridge *bridge) {
    return (lua_vm *)bridge;
}

static inline lua_vm *vm_main(const neap_world *world) {
    return world->host;
}

static inline store *vm_store(lua_vm *vm) {
    return world_store(vm->bridge.world);
}

static inline context *vm_context(lua_vm *vm) {
    return vm->context;
}

static inline schema *vm_schema(lua_vm *vm, int32_t id) {
    return vm_store(vm)->schemas.items[id];
}

/* Returns `done`. If that is false, the context's error becomes the VM's. */
static inline bool vm_check(lua_vm *vm, bool done) {
    if (!done && !vm->is_worker_lua) *vm->error = vm->context->error;
    return done;
}

/* The id that a Lua number stands for, or 0 if it is not a whole number in range. */
static inline neap_entity vm_entity(double number) {
    if (!(number >= 0 && number < 0x1p53)) return 0;
    const int64_t whole = (int64_t)number;
    return (double)whole == number ? (neap_entity)whole : 0;
}

/* The row of the context's slice that the running system is on. */
static inline uint32_t vm_row(lua_vm *vm) {
    const bool on_rows = vm->depth && vm->loops[0].own &&
                         (vm_context(vm)->slice.chunk || vm_context(vm)->batch.has_cells);
    return on_rows ? (uint32_t)vm->loops[0].cursor->row - vm_context(vm)->slice.begin : 0;
}

/* A bundle's values from its numbers, good until the next call. NULL with the VM's error set. */
const uint8_t *vm_values(lua_vm *vm, const bundle *bundle, const double *numbers);

/* These write a field's or a record's values as numbers. The first returns the next free place. */
double *vm_numbers(const field *field, const uint8_t *from, double *numbers);

void vm_record_numbers(const schema *schema, const uint8_t *record, double *numbers);

/* A loop over cells: starting the run's own, and moving any to its next slice. */
void vm_open_own_cells(lua_vm *vm, loop *loop);
bool vm_next_cells(lua_vm *vm, loop *loop);

/* The `suspect` of a cursor whose columns are set, for a slice of rows or cells. */
bool vm_may_hold_odd_nan(lua_vm *vm, const neap_cursor *cursor, span slice);

/* Starts one that is not the run's own. False with the store's error set. */
bool vm_open_cells(lua_vm *vm, loop *loop, bool shuffled);

/* Whether rows or links have been made since their templates were last listed. */
bool vm_has_new_objects(lua_vm *vm);

extern const script_hooks vm_script_hooks;

/* Frees what the VM itself holds in the world's memory. */
void vm_release(lua_vm *vm);
