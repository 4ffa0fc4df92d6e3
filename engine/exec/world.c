#include "exec/world.h"

#include "base/platform.h"
#include "base/random.h"
#include "exec/beside/beside.h"
#include "exec/observers.h"
#include "exec/stage.h"

#include <math.h>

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

static bool init(neap_world *world, const neap_world_def *def) {
    store *store = world_store(world);
    const uint32_t cores = cpu_cores() < THREAD_LIMIT ? cpu_cores() : THREAD_LIMIT;
    const uint32_t threads = def->threads ? def->threads : cores;
    world->seed = def->seed;
    world->born = clock_now();
    world->dt = def->dt > 0 ? def->dt : 1.0 / 60;
    world->on_error = def->on_error;
    world->profile = def->profile;
    world->tracer = def->tracer;
    world->fuses = !def->unfused;
    world->halted_at = world->cut_at = NO_FAILURE;
    world->failure_texts.memory = world->report.memory = &store->memory;
    store->avx2 = !def->baseline && cpu_has_avx2();
    if (!structure_init(&world->structure, def->max_entities ? def->max_entities : ENTITY_LIMIT) ||
        !phases_init(store, &world->phases) || !registry_init(store, &world->registry))
        return false;
    world->contexts = memory_alloc(&store->memory, sizeof(context) * threads);
    if (!world->contexts) return FAIL_MEMORY(&store->error);
    world->threads = threads;
    for (uint32_t i = 0; i < threads; i++) context_init(&world->contexts[i], &world->structure);
    return guard_start(world, def->deadline) &&
           pool_start(&world->pool, &store->memory, threads, stage_work, world, &store->error);
}

neap_world *world_create(const neap_world_def *def, neap_error *error) {
    if (!check_def(def, error)) return NULL;
    memory outer;
    memory_init(&outer, def->allocator, 0);
    neap_world *world = memory_alloc(&outer, sizeof *world);
    if (!world) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    memory_init(&world_store(world)->memory, def->allocator, def->max_memory);
    memory_init(&world->script.origin_memory, def->allocator, SIZE_MAX);
    if (init(world, def)) return world;
    *error = world_store(world)->error;
    world_free(world);
    return NULL;
}

neap_status world_finish(neap_world *world, neap_error *error) {
    /* Nobody can ask for the list of failures afterwards, so the first is returned. */
    world->on_error = NEAP_STOP;
    neap_status status = NEAP_OK;
    VECTOR_EACH (observer, &world->observers) {
        if (observers_finish(world, *observer) || status != NEAP_OK) continue;
        status = world_store(world)->error.status;
        if (error) *error = world_store(world)->error;
    }
    if (!world->beside || beside_finish(world) || status != NEAP_OK) return status;
    if (error) *error = world_store(world)->error;
    return NEAP_FAILED;
}

size_t world_free(neap_world *world) {
    memory *memory = &world_store(world)->memory;
    pool_stop(&world->pool, memory);
    guard_stop(world);
    if (world->beside && *world->beside->stranded) return memory_used(memory);
    for (uint32_t i = 0; i < world->threads; i++) context_free(&world->contexts[i]);
    memory_free(memory, world->contexts);
    VECTOR_EACH (system, &world->systems) system_free(world, *system);
    VECTOR_EACH (system, &world->retired) system_free(world, *system);
    if (world->beside) beside_free(world);
    VECTOR_FREE(memory, &world->systems);
    VECTOR_FREE(memory, &world->observers);
    VECTOR_FREE(memory, &world->active);
    VECTOR_FREE(memory, &world->pending);
    VECTOR_FREE(memory, &world->retired);
    VECTOR_FREE(memory, &world->failures);
    VECTOR_FREE(memory, &world->load_hooks);
    VECTOR_FREE(memory, &world->load_report);
    VECTOR_FREE(memory, &world->script.carried);
    VECTOR_FREE(&world->script.origin_memory, &world->script.origin);
    route_free(memory, &world->route);
    map_free(memory, &world->system_names);
    plan_free(memory, &world->plan);
    phases_free(memory, &world->phases);
    registry_free(memory, &world->registry);
    arena_free(&world->failure_texts);
    arena_free(&world->report);
    structure_free(&world->structure);
    struct memory outer = {.allocator = memory->allocator};
    const size_t passed = memory_used(memory);
    memory_free(&outer, world);
    return passed;
}

double world_random(neap_world *world) {
    return random_unit(world->seed, world->draws++);
}
