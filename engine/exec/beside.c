#include "exec/beside.h"

#include "exec/tail.h"

#include <string.h>

bool beside_start(neap_world *world) {
    if (world->beside) return true;
    if (!guard_arm_quietly(world)) return false;
    world->beside = memory_alloc(&world_store(world)->memory, sizeof(beside));
    if (!world->beside) return FAIL_MEMORY(&world_store(world)->error);
    errand_host_init(&world->beside->host);
    return true;
}

void beside_land(neap_world *world) {
    tasks_admit(world);
    VECTOR_EACH (desk, &world->beside->desks)
        if ((*desk)->kind >= DESK_NAMED) lane_clear(&(*desk)->hands->context.lane);
}

static bool holds_up(const struct system *system, const job *job, uint64_t tick, uint64_t until) {
    return system->enabled && tick % system->every == 0 && !job_spin(job, until);
}

bool beside_is_ready(neap_world *world, uint64_t until) {
    const uint64_t tick = world->tick + 1;
    VECTOR_EACH (next, &world->beside->backgrounds) {
        if (holds_up((*next)->system, &(*next)->step.job, tick, until)) return false;
        background_check_pace(world, *next);
    }
    VECTOR_EACH (next, &world->beside->tails)
        if (holds_up((*next)->system, &(*next)->errand.job, tick, until)) return false;
    return tasks_are_ready(world, tick, until);
}

static bool spares(neap_world *world, const charter *charter, const char *pack) {
    const struct system *system = &charter->system;
    return !system->def.kernel || strcmp(system->pack_name, pack) != 0 ||
           FAIL(&world_store(world)->error,
                "%s \"%s\" runs a kernel of the pack \"%s\" beside the tick; remove it first",
                charter->noun, system->def.name, pack);
}

bool beside_spares_pack(neap_world *world, const char *pack) {
    if (!world->beside) return true;
    VECTOR_EACH (next, &world->beside->backgrounds)
        if (!spares(world, &(*next)->charter, pack)) return false;
    VECTOR_EACH (sign, &world->structure.tasks)
        if (!spares(world, &task_of(*sign)->charter, pack)) return false;
    return true;
}

bool beside_finish(neap_world *world) {
    beside *beside = world->beside;
    tasks_drop(world, NULL);
    VECTOR_EACH (next, &beside->backgrounds) (*next)->desk = NULL;
    VECTOR_EACH (next, &beside->tails) (*next)->desk = NULL;
    while (beside->desks.count) desk_close(beside->desks.items[0]);
    if (!*beside->stranded) return true;
    error_set(&world_store(world)->error, NEAP_FAILED,
              "the thread \"%s\" did not end, so the world's memory is not freed; a host's thread "
              "must call neap_thread_leave, and a kernel must not block signals",
              beside->stranded);
    return false;
}

void beside_free(neap_world *world) {
    memory *memory = &world_store(world)->memory;
    tasks_free(world);
    VECTOR_FREE(memory, &world->beside->desks);
    VECTOR_FREE(memory, &world->beside->backgrounds);
    VECTOR_FREE(memory, &world->beside->tails);
    memory_free(memory, world->beside);
}
