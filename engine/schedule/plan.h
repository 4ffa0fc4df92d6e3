/* The plan: the order in which systems run, called the listed order, and its division into stages.
 * It depends on nothing but the declarations.
 *
 * A system goes in the first stage after those of all earlier systems of its phase that it
 * conflicts with or must follow. So the systems of a stage can run together, with the result of
 * running them in the listed order. A main-thread system may share a stage with another that it
 * follows, since those run in the listed order anyway. So may fused kernels. */
#pragma once

#include "schedule/graph.h"
#include "schedule/phases.h"

typedef VECTOR(declaration *) declaration_list;

typedef struct plan {
    declaration_list listed;
    declaration_list staged; /* by phase, stage, then position */
    VECTOR(dependency) dependencies;
} plan;

/* Plans the systems, which come in the order declared. `names` is as for graph_build. With no
 * `phases` they are a schedule's: one phase, in which constraints on other systems don't count. */
bool plan_make(store *store, plan *plan, const phases *phases, const declaration_list *systems,
               const system_names *names);
void plan_free(memory *memory, plan *plan);
