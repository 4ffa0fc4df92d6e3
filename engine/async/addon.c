/* async.h: the state, and the hooks of tick/addon.h. */
#include "async/async.h"

#include "async/named_thread.h"
#include "async/tail.h"

static void commands_applied(neap_world *world) {
    tasks_admit(world);
    VECTOR_EACH (executor, &async_of(world)->executors)
        if ((*executor)->kind >= EXECUTOR_NAMED)
            command_buffer_clear(&(*executor)->workers->context.buffer);
}

bool async_is_ready(neap_world *world, uint64_t until) {
    const uint64_t tick = world->time.tick + 1;
    VECTOR_EACH (next, &async_of(world)->backgrounds) {
        if (system_has_turn((*next)->system, tick) && !job_spin(&(*next)->step.item, until))
            return false;
        background_check_pace(*next);
    }
    VECTOR_EACH (next, &async_of(world)->tails)
        if (system_has_turn((*next)->system, tick) && !tail_is_ready(*next, until)) return false;
    return tasks_are_ready(&async_of(world)->tasks, tick, until);
}

static bool fits(neap_world *world, job_definition *definition, const char *pack) {
    return !job_definition_runs_pack(definition, pack) ||
           job_definition_find_next(world, definition);
}

static bool check_pack(neap_world *world, const char *pack) {
    VECTOR_EACH (next, &async_of(world)->backgrounds)
        if (!fits(world, &(*next)->definition, pack)) return false;
    VECTOR_EACH (signature, &world->structure.tasks)
        if (!fits(world, &task_of(*signature)->definition, pack)) return false;
    return true;
}

/* What is in flight finishes with the old code. */
static void swap_pack(neap_world *world, const char *pack) {
    VECTOR_EACH (next, &async_of(world)->backgrounds) {
        if (!job_definition_runs_pack(&(*next)->definition, pack)) continue;
        background_await(*next);
        job_definition_swap(&(*next)->definition);
    }
    VECTOR_EACH (signature, &world->structure.tasks) {
        if (!job_definition_runs_pack(&task_of(*signature)->definition, pack)) continue;
        tasks_await(&async_of(world)->tasks, task_of(*signature));
        job_definition_swap(&task_of(*signature)->definition);
    }
}

static void drop_pack(neap_world *world, const char *pack) {
    for (size_t i = world->structure.tasks.count; i--;) {
        task *task = task_of(world->structure.tasks.items[i]);
        if (job_definition_runs_pack(&task->definition, pack)) tasks_remove(world, task);
    }
}

static bool finish(neap_world *world) {
    async *async = async_of(world);
    tasks_cancel_all(&async_of(world)->tasks, NULL);
    VECTOR_EACH (next, &async->backgrounds) (*next)->executor = NULL;
    VECTOR_EACH (next, &async->tails) (*next)->executor = NULL;
    VECTOR_EACH (next, &async->executors) job_queue_begin_closing(&(*next)->queue);
    while (async->executors.count) executor_close(async->executors.items[0]);
    if (*async->stranded) {
        error_set(&world_store(world)->error, NEAP_FAILED,
                  "the thread \"%s\" did not end, so the world's memory is not freed; a host's "
                  "thread must call neap_thread_leave, and a kernel must not block signals",
                  async->stranded);
        return false;
    }
    VECTOR_EACH (next, &async->tails)
        if (!tail_finish(*next, &world_store(world)->error)) return false;
    return true;
}

static void free_state(neap_world *world) {
    memory *memory = &world_store(world)->memory;
    tasks_free(world);
    VECTOR_FREE(memory, &async_of(world)->executors);
    VECTOR_FREE(memory, &async_of(world)->backgrounds);
    VECTOR_FREE(memory, &async_of(world)->tails);
    memory_free(memory, async_of(world));
}

static bool is_stranded(const neap_world *world) {
    return *async_of(world)->stranded;
}

const addon_hooks async_addon = {.admit_system = named_thread_admit,
                                 .begin_tick = tasks_land,
                                 .commands_applied = commands_applied,
                                 .observer_ran = tasks_admit,
                                 .check_pack = check_pack,
                                 .swap_pack = swap_pack,
                                 .drop_pack = drop_pack,
                                 .finish = finish,
                                 .is_stranded = is_stranded,
                                 .free = free_state};
