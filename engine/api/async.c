/* neap.h: real time, background systems, tasks and named threads. */
#include "api/api.h"

#include "async/async.h"
#include "async/named_thread.h"
#include "os/machine.h"
#include "tick/tick.h"

#include <math.h>

/* So that sixty sixtieths of a second make sixty ticks, whatever the rounding. */
static const double SLACK = 1e-9;

enum {
    DEFAULT_MAX_TICKS = 8,
    SPIN_NANOSECONDS = 250000
};

static bool run_due(neap_world *world, neap_advance *result) {
    int64_t budget = SPIN_NANOSECONDS;
    world->time.stopped = false;
    const size_t listed = world->failures.list.count;
    while (world->time.owed + SLACK >= 1 && !world->time.stopped &&
           !failure_ends_step(&world->failures, listed)) {
        if (async_of(world)) {
            const uint64_t start = clock_now();
            result->held = !async_is_ready(world, start + (uint64_t)(budget > 0 ? budget : 0));
            if (result->held) break;
            budget -= (int64_t)(clock_now() - start);
        }
        if (!tick_step(world, 1)) return false;
        world->time.owed = fmax(world->time.owed - 1, 0);
        result->ticks++;
    }
    return true;
}

neap_status neap_world_advance(neap_world *world, double seconds, uint32_t max_ticks,
                               neap_advance *result) {
    neap_advance ignored;
    if (!result) result = &ignored;
    *result = (neap_advance){0};
    if (!api_is_idle(world)) return NEAP_INVALID;
    const double owed = world->time.owed + seconds / world->options.dt;
    if (!(seconds >= 0) || isinf(owed))
        return api_status(world,
                          FAIL(&world_store(world)->error,
                               "advance takes the seconds that have passed, not %g", seconds));
    events_forget_shown(&world->structure);
    const double cap = max_ticks ? max_ticks : DEFAULT_MAX_TICKS;
    const double due = floor(owed + SLACK);
    world->time.owed = due > cap ? cap + fmax(owed - due, 0) : owed;
    const bool done = run_due(world, result);
    result->fraction = fmin(world->time.owed, 1);
    return api_status(world, done);
}

neap_status neap_world_background(neap_world *world, const neap_background_def *def) {
    return api_status(world, api_is_idle(world) && api_given(world, def, "def") &&
                                 background_declare(world, def, (background_body){0}));
}

neap_status neap_world_patch_background(neap_world *world, const neap_background_def *def) {
    return api_status(world, api_is_idle(world) && api_given(world, def, "def") &&
                                 background_patch(world, def, (background_body){0}));
}

static background *find(neap_world *world, const char *name) {
    return api_is_idle(world) && api_given(world, name, "system") ? background_find(world, name)
                                                                  : NULL;
}

neap_status neap_world_post(neap_world *world, const char *system, const void *message, size_t size,
                            uint64_t *number) {
    background *found = find(world, system);
    const uint64_t posted = found && (!size || api_given(world, message, "message"))
                                ? background_post(world_store(world), found, message, size)
                                : 0;
    if (number) *number = posted;
    return api_status(world, posted != 0);
}

bool neap_world_handled(neap_world *world, const char *system, uint64_t number) {
    const background *found = find(world, system);
    return found && background_has_handled(found, number);
}

neap_status neap_world_task(neap_world *world, const neap_task_def *def) {
    return api_status(world, api_is_idle(world) && api_given(world, def, "def") &&
                                 tasks_declare(world, def, 0, NULL));
}

neap_status neap_world_remove_task(neap_world *world, const char *name) {
    task *found =
        api_is_idle(world) && api_given(world, name, "task") ? tasks_find(world, name) : NULL;
    if (found) tasks_remove(world, found);
    return api_status(world, found != NULL);
}

neap_status neap_world_join(neap_world *world, const char *name, neap_thread **thread) {
    if (!api_is_idle(world) || !api_given(world, thread, "thread")) return NEAP_INVALID;
    *thread = named_thread_find(world, name, true);
    return api_status(world, *thread != NULL);
}

bool neap_thread_serve(neap_thread *thread, double seconds) {
    return job_queue_serve(&thread->queue, seconds);
}

void neap_thread_leave(neap_thread *thread) {
    job_queue_leave(&thread->queue);
}
