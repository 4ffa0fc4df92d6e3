/* Realms: a Lua state for each thread, in which parallel systems run.
 *
 * To the core such a system is a kernel with no columns, so slicing, filters, change stamps and
 * the crash guard treat it as any other. A realm is made by its own thread when first needed, and
 * learns of the world from notices: bytes that the main state posts while no stage is running. */
#pragma once

#include "exec/system.h"

struct lua_link;

typedef struct notice {
    bytes text;
    double version; /* 0 if there is none */
} notice;

typedef struct realms {
    struct lua_link **links; /* by thread */
    VECTOR(notice) notices;
    double posts;
    bytes path, cpath; /* where the main state finds its modules */
} realms;

void realms_free(struct lua_link *main);
