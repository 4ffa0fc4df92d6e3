/* Schedules. A schedule is a manual system with no body, whose definition lists its members: manual
 * systems and other schedules. They are planned as one phase when they are first needed.
 *
 * A system may be in many schedules, but has one declaration for the stages to read. So opening a
 * schedule copies its plan into its members' declarations, and closing it takes that out again. */
#pragma once

#include "tick/world.h"

/* What planning sets in a declaration. */
typedef struct placement {
    uint32_t position, stage;
    declaration *group, *next_in_group;
    const declaration *reducer;
} placement;

typedef struct schedule_member {
    struct system *system;
    size_t end;          /* the first member after it that is not inside it */
    placement placement; /* while the schedule is open, what the declaration had before */
    uint64_t runs;       /* the system's, when the schedule was opened */
} schedule_member;

typedef struct schedule {
    VECTOR(schedule_member) members; /* the schedule itself, then all that it holds, depth first */
    plan plan;                       /* of the members that have bodies */
    uint64_t made_at;                /* the registry's `plans_made` then */
    memory *memory;
} schedule;

/* Brings its plan up to date, which the world's must be already. NULL with the store's error set.
 */
schedule *schedule_open(neap_world *world, struct system *system);
void schedule_close(schedule *schedule);
