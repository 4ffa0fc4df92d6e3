#include "tick/world.h"

#include "base/random.h"
#include "kernel/host.h"
#include "os/machine.h"
#include "tick/observers.h"

#include <math.h>
#include <stdio.h>

static bool check_def(const neap_world_def *def, neap_error *error) {
    if (def->threads > THREAD_LIMIT)
        return FAIL_LIMIT(error, "threads is %u, but a world has at most %d", def->threads,
                          THREAD_LIMIT);
    if (def->max_entities > ENTITY_LIMIT)
        return FAIL_LIMIT(error, "max_entities is %u, but can be at most %d", def->max_entities,
                          ENTITY_LIMIT);
    if (!(def->dt >= 0) || isinf(def->dt)) return FAIL(error, "dt must be a positive number");
    return def->on_error <= NEAP_DISABLE || FAIL(error, "on_error is NEAP_STOP or NEAP_DISABLE");
}

void world_init_context(neap_world *world, context *context) {
    context_init(context, &world->structure, &host_table);
    context->world = world;
    context->watchdog = &world->supervisor.watchdog;
    context->tracer = &world->options.tracer;
}

static bool init(neap_world *world, const neap_world_def *def) {
    store *store = world_store(world);
    const uint32_t cores = cpu_cores() < THREAD_LIMIT ? cpu_cores() : THREAD_LIMIT;
    const uint32_t threads = def->threads ? def->threads : cores;
    world->options.seed = def->seed;
    world->stats.born = clock_now();
    world->options.dt = def->dt > 0 ? def->dt : 1.0 / 60;
    world->failures.on_error = def->on_error;
    world->options.profile = def->profile;
    world->options.tracer = def->tracer;
    world->options.fuses = !def->unfused;
    world->failures.halted_at = world->failures.cut_at = NO_FAILURE;
    world->failures.texts.memory = world->report.memory = &store->memory;
    store->avx2 = !def->baseline && cpu_has_avx2();
    if (!structure_init(&world->structure, def->max_entities ? def->max_entities : ENTITY_LIMIT) ||
        !phases_init(store, &world->systems.phases) || !registry_init(store, &world->registry))
        return false;
    world->contexts = memory_alloc(&store->memory, sizeof(context) * threads);
    if (!world->contexts) return FAIL_MEMORY(&store->error);
    world->options.threads = threads;
    for (uint32_t i = 0; i < threads; i++) {
        context *context = &world->contexts[i];
        context->thread = i;
        world_init_context(world, context);
        snprintf(context->thread_name, sizeof context->thread_name, i ? "worker %u" : "main", i);
    }
    store->pool.timed = def->profile;
    return supervisor_start(&world->supervisor, store, world->contexts, threads, def) &&
           pool_start(&store->pool, &store->memory, threads, &store->error);
}

neap_world *world_create(const neap_world_def *def, const addon_hooks *addon, neap_error *error) {
    if (!check_def(def, error)) return NULL;
    memory outer;
    memory_init(&outer, def->allocator, machine_memory());
    neap_world *world = memory_alloc(&outer, sizeof *world);
    if (!world) return FAIL_MEMORY_NULL(error);
    memory_init(&world_store(world)->memory, def->allocator,
                def->max_memory ? def->max_memory : machine_memory());
    world->addon_hooks = addon;
    memory_init(&world->script.origin_memory, def->allocator, SIZE_MAX);
    if (init(world, def)) return world;
    *error = world_store(world)->error;
    world_free(world);
    return NULL;
}

void world_reclaim(neap_world *world) {
    store *store = world_store(world);
    if (!world_is_crowded(world)) return;
    structure_trim(&world->structure);
    /* Enough for any pass that is not switched off. */
    store->strings.debt = SIZE_MAX / 4;
    world_collect_strings(world);
    store->strings.debt = 0;
    while (store->strings.unswept) strings_sweep(&store->memory, &store->strings);
}

/* Enough for what has failed, the state that comes back, and the load's working memory. */
bool world_overdraw(neap_world *world, bool allows) {
    const memory *memory = &world_store(world)->memory;
    if (!allows) world_reclaim(world);
    return memory_cap(allows ? memory : NULL, 3 * memory->limit);
}

neap_status world_finish(neap_world *world, neap_error *error) {
    /* Nobody can ask for the list of failures afterwards, so the first is returned. */
    world->failures.on_error = NEAP_STOP;
    neap_status status = NEAP_OK;
    VECTOR_EACH (observer, &world->systems.observers) {
        if (observers_finish(world, *observer) || status != NEAP_OK) continue;
        status = world_store(world)->error.status;
        if (error) *error = world_store(world)->error;
    }
    if (!world->addon || world->addon_hooks->finish(world) || status != NEAP_OK) return status;
    if (error) *error = world_store(world)->error;
    return NEAP_FAILED;
}

size_t world_free(neap_world *world) {
    memory *memory = &world_store(world)->memory;
    stepper_stop(&world->stepper);
    pool_stop(&world_store(world)->pool, memory);
    supervisor_stop(&world->supervisor);
    if (world->addon && world->addon_hooks->is_stranded(world)) return memory_used(memory);
    for (uint32_t i = 0; i < world->options.threads; i++) context_free(&world->contexts[i]);
    memory_free(memory, world->contexts);
    VECTOR_EACH (system, &world->systems.all) {
        names_remove(memory, &world->systems.names, &(*system)->declaration);
        system_free(&world->structure, *system);
    }
    VECTOR_EACH (system, &world->sync_queue.retired) system_free(&world->structure, *system);
    if (world->addon) world->addon_hooks->free(world);
    VECTOR_FREE(memory, &world->systems.all);
    VECTOR_FREE(memory, &world->systems.observers);
    VECTOR_FREE(memory, &world->stage.active);
    VECTOR_FREE(memory, &world->sync_queue.systems);
    VECTOR_FREE(memory, &world->sync_queue.retired);
    VECTOR_FREE(memory, &world->failures.list);
    VECTOR_FREE(memory, &world->loading.hooks);
    VECTOR_FREE(memory, &world->loading.report);
    VECTOR_FREE(memory, &world->script.carried);
    VECTOR_FREE(&world->script.origin_memory, &world->script.origin);
    fused_schedule_free(memory, &world->stage.fused);
    names_free(memory, &world->systems.names);
    plan_free(memory, &world->systems.plan);
    phases_free(memory, &world->systems.phases);
    registry_free(memory, &world->registry);
    arena_free(&world->failures.texts);
    arena_free(&world->report);
    structure_free(&world->structure);
    struct memory outer = {.allocator = memory->allocator};
    const size_t passed = memory_used(memory);
    memory_free(&outer, world);
    return passed;
}

bool world_emit_after(neap_world *world, const bundle *bundle, const uint8_t *values,
                      double seconds) {
    if (!moment_check_delay(seconds, &world_store(world)->error)) return false;
    if (seconds == 0) return events_append(&world->structure, bundle, values);
    return timers_send(&world->structure, bundle, values,
                       moment_after(moment_of_tick(world->time.tick), seconds, world->options.dt));
}

double world_random(neap_world *world) {
    return random_unit(world->options.seed, world->time.draws++);
}
