/* A binding: the names that a kernel lists, resolved to one world's schemas and fields for one
 * system. */
#pragma once

#include "structure/structure.h"

/* One resolved column, resource or lookup. */
typedef struct bound {
    schema *schema;
    const field *field; /* NULL for a whole schema */
    neap_access access;
    uint32_t carried_at; /* for NEAP_CARRY: its place among the values in an index entry */
    bool replaces;       /* it is listed as NEAP_REPLACE, which otherwise counts as NEAP_WRITE */
} bound;

/* Whether it is reduced or accumulated into. */
static inline bool bound_folds(const bound *bound) {
    return bound->access >= NEAP_SUM && bound->access <= NEAP_MAX;
}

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
    neap_grid *grids;       /* one for each lookup; NULL if none is of a grid */
    const neap_bind *binds; /* the system's renamings of the kernel's names */
} binding;

/* `binds` must outlast the binding, whose memory comes from `arena`. */
bool binding_make(structure *structure, arena *arena, const neap_kernel *kernel,
                  const neap_param *params, const neap_bind *binds, binding *binding);

/* Brings `grids` up to date, as a grid's arrays move between runs. */
void binding_point_at_grids(binding *binding);

/* Fails if the kernel would write a string field in place, where nothing checks the handle. */
bool binding_check_strings(store *store, const binding *binding);
