/* All that a world does beside its tick: background systems, tasks and named threads. A world that
 * declares none has no `beside`. */
#pragma once

#include "exec/beside/background.h"
#include "exec/beside/tasks.h"
#include "exec/world.h"

/* How the binding runs a script's errands, in a state of the hand's own. */
typedef struct script_calls {
    void (*run)(context *context, struct system *system);
    void (*abandon)(context *context);
    void (*close)(context *context);
    system_driver *prepare; /* on the stepping thread: brings a task's cells up to date */
} script_calls;

typedef struct beside {
    VECTOR(desk *) desks;
    VECTOR(background *) backgrounds;
    VECTOR(struct tail *) tails;
    tasks tasks;
    neap_host host; /* an errand's */
    const script_calls *scripts;
    double briefs;                 /* made so far */
    char stranded[NAME_LIMIT + 1]; /* a thread that would not end, so the world can't be freed */
} beside;

/* Makes the world's, unless it has one. False with the store's error set. */
bool beside_start(neap_world *world);

/* At a sync point, while placeholders can still be resolved. */
void beside_land(neap_world *world);

/* Whether the next tick could run without waiting, now or by the time the clock reads `until`. */
bool beside_is_ready(neap_world *world, uint64_t until);

/* For a pack that is being reloaded, with its successor in the registry. The first checks that the
 * steps and tasks can go on with that, or else sets the store's error. The second lets what they
 * have in flight finish with the old code, and swaps. */
bool beside_fits_pack(neap_world *world, const char *pack);
void beside_swap_pack(neap_world *world, const char *pack);

/* Removes the tasks that run a pack's kernels. */
void beside_drop_pack(neap_world *world, const char *pack);

/* Ends the threads. False, with the store's error set, if one is stranded or a tail failed. */
bool beside_finish(neap_world *world);

/* After that, and after the systems are freed. */
void beside_free(neap_world *world);
