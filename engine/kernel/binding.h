/* A kernel's lists, resolved against a world for one system. */
#pragma once

#include "structure/structure.h"

typedef struct bound {
    schema *schema;
    const field *field; /* NULL for a whole schema */
    neap_access access;
    uint32_t carried_at; /* among the values of its index's entries */
} bound;

typedef struct bound_list {
    bound *items;
    uint32_t count;
} bound_list;

typedef struct bound_bundle {
    bundle *bundle;
    neap_access access;
} bound_bundle;

typedef struct binding {
    bound_list columns;
    bound_list resources;
    bound_list lookups;
    bound_bundle *bundles;
    uint32_t bundle_count;
    void **resource_values;
    double *params;
    const neap_bind *binds;
} binding;

/* `binds` must outlast the binding, whose memory comes from `arena`. */
bool binding_make(structure *structure, arena *arena, const neap_kernel *kernel,
                  const neap_param *params, const neap_bind *binds, binding *binding);
