/* The plan: the listed order, cut into stages. A pure function of the declarations.
 *
 * A system's stage is the first after those of all the systems listed earlier in its phase that it
 * conflicts with or must follow. So the systems of a stage can run together, and the result is that
 * of the listed order. Main-thread systems run in their listed order, so one may share a stage with
 * another that it follows. So may fused kernels. */
#pragma once

#include "schedule/graph.h"
#include "schedule/phases.h"

typedef VECTOR(declaration *) declaration_list;

typedef struct plan {
    declaration_list listed;
    declaration_list staged; /* by phase, stage, then position */
    VECTOR(dependency) dependencies;
} plan;

/* Plans the systems, which come in the order declared. `names` is as for graph_build. */
bool plan_make(store *store, plan *plan, const phases *phases, const declaration_list *systems,
               const map *names);
void plan_free(memory *memory, plan *plan);
