/* Worker Lua states: a Lua state for each thread, in which parallel systems run.
 *
 * To the core such a system is a kernel with no columns, so slicing, filters, change stamps and
 * the crash guard treat it as any other. A worker Lua state is made by its own thread when first
 * needed, and learns of the world from blobs: bytes that the main state sets while no stage is
 * running. */
#pragma once

#include "tick/system.h"

struct lua_vm;

typedef struct blob {
    bytes text;
    double version; /* 0 if there is none */
} blob;

typedef struct worker_luas {
    VECTOR(blob) blobs;
    double last_version;
    bytes path, cpath;        /* where the main state finds its modules */
    atomic_size_t heap_limit; /* of each, while it runs sandboxed code */
} worker_luas;

/* Keeps where worker Lua states find their modules. False with the store's error set. */
bool worker_lua_set_paths(struct lua_vm *main, const char *path, const char *cpath);

/* Sets a blob, or with NULL removes it. False with the store's error set. */
bool worker_lua_set_blob(struct lua_vm *main, uint32_t number, const char *text, size_t size);

/* Runs a system, or a job's script, in the context's worker Lua state. */
void worker_lua_run(context *context, struct system *system);

/* The driver of a Lua observer on a named thread. */
void worker_lua_drive(neap_world *world, struct system *system);

/* The body of every system that runs in worker Lua states. */
extern const neap_kernel worker_lua_kernel;

/* Each leaves the context without a worker Lua state. A state that was jumped out of can't even be
 * closed, so abandoning loses its memory. */
void worker_lua_close(context *context);
void worker_lua_abandon(context *context);

void worker_lua_free(struct lua_vm *main);
