/* Realms: a Lua state for each thread, in which parallel systems run.
 *
 * To the core such a system is a kernel with no columns, so slicing, filters, change stamps and
 * the crash guard treat it as any other. A realm is made by its own thread when first needed, and
 * learns of the world from notices: bytes that the main state posts while no stage is running. */
#pragma once

#include "exec/system.h"

#include <lua.h>

struct lua_link;

typedef struct notice {
    bytes text;
    double version; /* 0 if there is none */
} notice;

typedef struct realms {
    VECTOR(notice) notices;
    double posts;
    bytes path, cpath; /* where the main state finds its modules */
} realms;

/* Keeps where realms find their modules. False with the store's error set. */
bool realms_expect(struct lua_link *main, const char *path, const char *cpath);

/* Posts a notice, or with NULL takes it down. False with the store's error set. */
bool realms_post(struct lua_link *main, uint32_t number, const char *text, size_t size);

/* Tells a new Lua state where to find its modules, and pushes one of them. May raise an error. */
void realms_require(lua_State *lua, const char *path, const char *cpath, const char *module);

/* Runs a system, or an errand's stand-in, in the context's realm. */
void realms_run(context *context, struct system *system);

/* The body of every system that runs in realms. */
extern const neap_kernel realms_kernel;

/* Each leaves the context without a realm. A state that was jumped out of can't even be closed, so
 * abandoning loses its memory. */
void realms_close(context *context);
void realms_abandon(context *context);

void realms_free(struct lua_link *main);
