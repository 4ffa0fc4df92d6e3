/* neap.h: making, stepping and destroying a world. */
#include "api/api.h"

#include "async/async.h"
#include "persist/hash.h"
#include "tick/system_make.h"
#include "tick/tick.h"

#include <math.h>

neap_world *neap_world_create(const neap_world_def *def, neap_error *error) {
    neap_error ignored;
    return world_create(def ? def : &(neap_world_def){0}, &async_addon, error ? error : &ignored);
}

neap_status neap_world_destroy(neap_world *world, neap_error *error) {
    if (!world) return NEAP_OK;
    const neap_status stepped =
        stepper_shuts_out(&world->stepper) ? neap_world_step_wait(world) : NEAP_OK;
    if (stepped != NEAP_OK && error) *error = world_store(world)->error;
    if (!api_is_idle(world)) {
        if (error) error_set(error, NEAP_INVALID, "%s", neap_world_error(world));
        return NEAP_INVALID;
    }
    const neap_status status = world_finish(world, stepped == NEAP_OK ? error : NULL);
    world_free(world);
    return stepped == NEAP_OK ? status : stepped;
}

const char *neap_world_error(const neap_world *world) {
    if (world->stepper.is_stepping)
        return "the world can't be used while a tick is under way; call neap_world_step_wait "
               "first, on the thread that started it, or inside a system use the batch";
    return world->structure.store.error.message;
}

neap_status neap_world_step(neap_world *world, uint64_t ticks) {
    if (!api_is_idle(world)) return NEAP_INVALID;
    events_forget_shown(&world->structure);
    return api_status(world, tick_step(world, ticks));
}

neap_status neap_world_step_async(neap_world *world) {
    if (!api_is_idle(world)) return NEAP_INVALID;
    events_forget_shown(&world->structure);
    stepper_start(world, tick_step);
    return NEAP_OK;
}

bool neap_world_step_done(neap_world *world) {
    return !world->stepper.is_stepping ||
           (stepper_shuts_out(&world->stepper) && stepper_poll(world));
}

neap_status neap_world_step_wait(neap_world *world) {
    if (!stepper_shuts_out(&world->stepper)) return api_status(world, api_is_idle(world));
    return api_status(world, stepper_finish(world));
}

static struct system *find_manual(neap_world *world, const char *name) {
    struct system *found = systems_find(world, name);
    if (!found || found->traits.manual) return found;
    return FAIL_NULL(
        &world_store(world)->error,
        "\"%s\" runs as part of the tick; give it phase = \"manual\" to run it by name", name);
}

static neap_status run_manual(neap_world *world, const char *name, const neap_entity *target) {
    if (!api_is_idle(world) || !api_given(world, name, "system")) return NEAP_INVALID;
    struct system *system = find_manual(world, name);
    return api_status(world,
                      system && systems_plan(world) && tick_run_manual(world, system, target));
}

neap_status neap_world_run(neap_world *world, const char *name) {
    return run_manual(world, name, NULL);
}

neap_status neap_world_run_on(neap_world *world, const char *name, neap_entity target) {
    return run_manual(world, name, &target);
}

neap_status neap_world_each(neap_world *world, const neap_kernel *kernel, void *user) {
    if (!api_is_idle(world) || !api_given(world, kernel, "kernel")) return NEAP_INVALID;
    const neap_system_def def = {.name = kernel->name ? kernel->name : "each",
                                 .body = kernel,
                                 .user = user,
                                 .phase = PHASE_MANUAL};
    struct system *loop =
        VECTOR_RESERVE(&world_store(world)->memory, &world->sync_queue.systems, 1) ||
                FAIL_MEMORY(&world_store(world)->error)
            ? system_make(world, &def, (system_body){0})
            : NULL;
    if (!loop) return api_status(world, false);
    loop->declaration.position = (uint32_t)world->systems.all.count;
    loop->traits.unlisted = true;
    const bool done = tick_run_manual(world, loop, NULL);
    system_free(&world->structure, loop);
    return api_status(world, done);
}

uint64_t neap_world_tick(const neap_world *world) {
    return stepper_shuts_out(&world->stepper) ? world->stepper.first_tick : world->time.tick;
}

neap_status neap_world_hash(neap_world *world, char *hex) {
    return api_status(world,
                      api_is_idle(world) && api_given(world, hex, "hex") && hash_world(world, hex));
}

double neap_world_random(neap_world *world) {
    return world->stepper.is_stepping || world->busy ? NAN : world_random(world);
}
