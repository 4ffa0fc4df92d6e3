/* Running stages: a stage's kernels on the pool, while the stepping thread runs its main-thread
 * systems. */
#pragma once

#include "tick/fused_schedule.h"

typedef struct stage_state {
    system_list active;      /* the present stage's kernels */
    fused_schedule fused;    /* for those of them that are fused */
    double shared_cost;      /* the nanoseconds of this tick's stages that were worth sharing */
    double last_shared_cost; /* and of the last tick's */
} stage_state;

/* Runs the stages of one phase, in turn. */
void stage_run_all(neap_world *world, declaration *const *first, declaration *const *end,
                   uint64_t tick);
