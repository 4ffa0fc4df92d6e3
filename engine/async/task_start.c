/* tasks.h: turning the requests of a phase into task jobs, in the listed order, and starting them.
 */
#include "async/async.h"
#include "structure/placeholders.h"
#include "tick/runs.h"

#include <stdlib.h>

enum {
    /* A job with no landing tick is ranked in the queue as if it had asked for this many. */
    UNTIMED_RANK_TICKS = 60
};

static void run_task_job(context *context, async_job *job) {
    task_job *self = (task_job *)job;
    const task *task = self->target.task;
    if (task_job_is_cancelled(self)) return;
    if (!task->definition.kernel) {
        async_job_call_script(context, job);
        return;
    }
    if (!VECTOR_RESERVE(context->scratch.memory, &context->columns, task->column_count)) {
        run_fail_for_memory(context->run);
        return;
    }
    for (uint32_t i = 0; i < task->column_count; i++)
        context->columns.items[i] =
            (task->columns[i].is_result ? self->result : self->input) + task->columns[i].offset;
    context->batch.count = 1;
    context->batch.entities = &self->target.entity;
    context->batch.columns = context->columns.items;
    self->has_result = true;
    async_job_call_kernel(context, job);
}

static int compare_requests(const void *left, const void *right) {
    const request *a = *(const request *const *)left;
    const request *b = *(const request *const *)right;
    const uint32_t first = system_of_run(a->run)->declaration.position;
    const uint32_t second = system_of_run(b->run)->declaration.position;
    if (first != second) return first < second ? -1 : 1;
    if (a->row != b->row) return a->row < b->row ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

/* Iterates over the requests of each context that systems run in. NULL after the last. */
static requests *next_requests(neap_world *world, size_t *at) {
    if (*at < world->options.threads) return &world->contexts[(*at)++].requests;
    while (*at - world->options.threads < async_of(world)->executors.count) {
        executor *executor = async_of(world)->executors.items[(*at)++ - world->options.threads];
        if (executor->kind >= EXECUTOR_NAMED) return &executor->workers->context.requests;
    }
    return NULL;
}

static bool sort_requests(neap_world *world, tasks *tasks) {
    bool ordered = true;
    size_t at = 0;
    tasks->sorted.count = 0;
    for (const requests *next; (next = next_requests(world, &at));) {
        if (!VECTOR_RESERVE(&world_store(world)->memory, &tasks->sorted, next->list.count))
            return FAIL_MEMORY(&world_store(world)->error);
        VECTOR_EACH (made, &next->list) {
            const request **slot = &tasks->sorted.items[tasks->sorted.count++];
            *slot = made;
            ordered &= slot == tasks->sorted.items || compare_requests(slot - 1, slot) < 0;
        }
    }
    if (!ordered) VECTOR_SORT(&tasks->sorted, compare_requests);
    return true;
}

static bool prepare(neap_world *world, task *task) {
    run *run = &task->definition.system.run;
    if (task->definition.kernel) return true;
    if (!task->prepared) {
        atomic_store_explicit(&run->failed_row, NO_FAILURE, memory_order_relaxed);
        async_of(world)->scripts->prepare(world, &task->definition.system);
        task->prepared = true;
    }
    return run_failed_row(run) == NO_FAILURE ||
           FAIL(&world_store(world)->error, "%s", run->failure);
}

static bool resolve(neap_world *world, const request *request, neap_entity *ids, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (!is_placeholder(ids[i])) continue;
        if (system_of_run(request->run)->body.observes)
            return FAIL(&world_store(world)->error, "an observer can't submit a task for an entity "
                                                    "that it has only just spawned; use a system");
        placeholders_resolve(&world->structure, &request->run->commands, &ids[i], 1);
    }
    return true;
}

static bool resolve_all(neap_world *world, request *request) {
    VECTOR_EACH (f, &task_of(request->task)->inputs)
        if (f->type == NEAP_ENTITY &&
            !resolve(world, request, (neap_entity *)(request->input + f->offset), f->count))
            return false;
    return resolve(world, request, &request->entity, 1);
}

/* Returns the task job to queue, if there is one. */
static task_job *admit(neap_world *world, request request) {
    struct system *system = system_of_run(request.run);
    const run *run = request.run;
    if (run_failed_row(run) != NO_FAILURE || (!system->body.observes && run->commands.dropped))
        return NULL;
    if (!request.task) {
        tasks_cancel(&async_of(world)->tasks, request.handle);
        return NULL;
    }
    task *task = task_of(request.task);
    task_job *made = prepare(world, task) && resolve_all(world, &request)
                         ? tasks_add_pending(&async_of(world)->tasks, task, &request,
                                             request.ticks ? run->tick + request.ticks : 0)
                         : NULL;
    if (made) {
        async_job_ready(&made->base, &task->definition, run_task_job, run->tick, made->handle,
                        world->options.dt);
        made->base.item.rank = run->tick + (request.ticks ? request.ticks : UNTIMED_RANK_TICKS);
    } else {
        runs_fail_late(world, system);
    }
    return made;
}

void tasks_admit(neap_world *world) {
    tasks *tasks = &async_of(world)->tasks;
    if (!sort_requests(world, tasks)) {
        failure_halt(&world->failures, &world_store(world)->error);
    } else if (tasks->sorted.count) {
        VECTOR_EACH (signature, &world->structure.tasks) task_of(*signature)->prepared = false;
        for (size_t i = 0; i < tasks->sorted.count;) {
            job *first = NULL;
            job **link = &first;
            for (size_t n = 0; n < QUEUE_STRIDE && i < tasks->sorted.count; n++) {
                task_job *made = admit(world, *tasks->sorted.items[i++]);
                if (!made) continue;
                *link = &made->base.item;
                link = &made->base.item.next;
            }
            if (first) job_queue_push(&tasks->executor->queue, first);
        }
    }
    size_t at = 0;
    for (requests *next; (next = next_requests(world, &at));) {
        if (next->list.count) arena_reset(&next->inputs);
        next->list.count = 0;
    }
}
