#include "exec/beside/beside.h"

#include "exec/beside/tail.h"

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

bool beside_is_ready(neap_world *world, uint64_t until) {
    const uint64_t tick = world->tick + 1;
    VECTOR_EACH (next, &world->beside->backgrounds) {
        if (system_has_turn((*next)->system, tick) && !job_spin(&(*next)->step.job, until))
            return false;
        background_check_pace(world, *next);
    }
    VECTOR_EACH (next, &world->beside->tails)
        if (system_has_turn((*next)->system, tick) && !tail_is_ready(world, *next, until))
            return false;
    return tasks_are_ready(world, tick, until);
}

static bool fits(neap_world *world, charter *charter, const char *pack) {
    return !charter_runs_pack(charter, pack) || charter_find_next(world, charter);
}

bool beside_fits_pack(neap_world *world, const char *pack) {
    if (!world->beside) return true;
    VECTOR_EACH (next, &world->beside->backgrounds)
        if (!fits(world, &(*next)->charter, pack)) return false;
    VECTOR_EACH (sign, &world->structure.tasks)
        if (!fits(world, &task_of(*sign)->charter, pack)) return false;
    return true;
}

void beside_swap_pack(neap_world *world, const char *pack) {
    if (!world->beside) return;
    VECTOR_EACH (next, &world->beside->backgrounds) {
        if (!charter_runs_pack(&(*next)->charter, pack)) continue;
        background_settle(*next);
        charter_swap(&(*next)->charter);
    }
    VECTOR_EACH (sign, &world->structure.tasks) {
        if (!charter_runs_pack(&task_of(*sign)->charter, pack)) continue;
        tasks_await(world, task_of(*sign));
        charter_swap(&task_of(*sign)->charter);
    }
}

void beside_drop_pack(neap_world *world, const char *pack) {
    for (size_t i = world->structure.tasks.count; i--;) {
        task *task = task_of(world->structure.tasks.items[i]);
        if (charter_runs_pack(&task->charter, pack)) tasks_remove(world, task);
    }
}

bool beside_finish(neap_world *world) {
    beside *beside = world->beside;
    tasks_drop(world, NULL);
    VECTOR_EACH (next, &beside->backgrounds) (*next)->desk = NULL;
    VECTOR_EACH (next, &beside->tails) (*next)->desk = NULL;
    VECTOR_EACH (next, &beside->desks) desk_dismiss(*next);
    while (beside->desks.count) desk_close(beside->desks.items[0]);
    if (*beside->stranded) {
        error_set(&world_store(world)->error, NEAP_FAILED,
                  "the thread \"%s\" did not end, so the world's memory is not freed; a host's "
                  "thread must call neap_thread_leave, and a kernel must not block signals",
                  beside->stranded);
        return false;
    }
    VECTOR_EACH (next, &beside->tails)
        if (!tail_finish(world, *next)) return false;
    return true;
}

void beside_free(neap_world *world) {
    memory *memory = &world_store(world)->memory;
    tasks_free(world);
    VECTOR_FREE(memory, &world->beside->desks);
    VECTOR_FREE(memory, &world->beside->backgrounds);
    VECTOR_FREE(memory, &world->beside->tails);
    memory_free(memory, world->beside);
}
