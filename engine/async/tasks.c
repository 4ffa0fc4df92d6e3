#include "async/tasks.h"

#include "async/async.h"
#include "structure/direct.h"
#include "tick/failure.h"

#include <math.h>
#include <string.h>

static void task_job_free(memory *memory, task_job *job) {
    async_job_clear(memory, &job->base);
    VECTOR_FREE(memory, &job->texts);
    memory_free(memory, job);
}

/* The job stays in `pending` until tasks_land finds that no worker has it. */
static void cancel(tasks *tasks, task_job *job) {
    if (!job || task_job_is_cancelled(job)) return;
    atomic_store_explicit(&job->cancelled, true, memory_order_relaxed);
    map_remove(&tasks->by_handle, &job->handle, sizeof job->handle);
    if (job->target.entity) map_remove(&tasks->by_target, &job->target, sizeof job->target);
    job->target.task->pending--;
    tasks->next_due = 0;
}

void tasks_cancel(tasks *tasks, uint64_t handle) {
    cancel(tasks, map_get(&tasks->by_handle, &handle, sizeof handle));
}

static bool index_job(memory *memory, tasks *tasks, task_job *made) {
    if (!VECTOR_RESERVE(memory, &tasks->pending, 1) ||
        !map_put(memory, &tasks->by_handle, &made->handle, sizeof made->handle, made))
        return false;
    if (!made->target.entity ||
        map_put(memory, &tasks->by_target, &made->target, sizeof made->target, made))
        return true;
    map_remove(&tasks->by_handle, &made->handle, sizeof made->handle);
    return false;
}

task_job *tasks_add_pending(tasks *tasks, task *task, const request *request, uint64_t due) {
    store *store = tasks->store;
    const uint32_t size = task->result->size;
    task_job *made = memory_alloc(&store->memory, sizeof *made + size + request->input_size);
    if (!made) return FAIL_MEMORY_NULL(&store->error);
    made->base.definition = &task->definition;
    made->target.task = task;
    made->target.entity = request->entity;
    made->handle = request->handle;
    made->input = made->result + size;
    made->input_size = request->input_size;
    memcpy(made->result, task->result->defaults, size);
    if (request->input_size) memcpy(made->input, request->input, request->input_size);
    if (request->entity)
        cancel(tasks, map_get(&tasks->by_target, &made->target, sizeof made->target));
    /* A tick that is run again, after a failure, repeats its handles. */
    tasks_cancel(tasks, made->handle);
    if (task->pending >= task->queue)
        (void)FAIL_LIMIT(&store->error,
                         "task \"%s\" already has its %u requests pending; submit fewer, or raise "
                         "its `queue`",
                         task->signature.name, task->queue);
    else if (index_job(&store->memory, tasks, made) || FAIL_MEMORY(&store->error)) {
        tasks->pending.items[tasks->pending.count++] = (pending_task){due, made};
        if (due < tasks->next_due) tasks->next_due = due;
        task->pending++;
        return made;
    }
    memory_free(&store->memory, made);
    return NULL;
}

static bool is_awaited(const pending_task *pending, uint64_t tick) {
    return pending->due && pending->due <= tick && !task_job_is_cancelled(pending->job);
}

bool tasks_are_ready(tasks *tasks, uint64_t tick, uint64_t until) {
    for (size_t i = tasks->next_due <= tick ? tasks->pending.count : 0; i--;) {
        const pending_task *pending = &tasks->pending.items[i];
        if (is_awaited(pending, tick) && !job_spin(&pending->job->base.item, until)) return false;
    }
    return true;
}

static bool deliver(neap_world *world, const task_job *job) {
    structure *structure = &world->structure;
    const bundle *bundle = job->target.task->bundle;
    const uint8_t *record = tasks_record(&async_of(world)->tasks, job);
    if (!record) return false;
    if (bundle->kind == KIND_COMPONENT)
        return direct_change(structure, job->target.entity, CHANGE_ADD, bundle, record);
    return direct_check_values(&structure->store, bundle, record) &&
           events_append(structure, bundle, record);
}

static void report(neap_world *world, const task_job *job, uint64_t tick) {
    const struct system *system = &job->target.task->definition.system;
    const char *message = async_job_message(&job->base);
    neap_error text;
    error_set(&text, NEAP_FAILED, "%s (task \"%s\"", message, system->def.name);
    if (system->def.source && !system->body.scripted)
        error_prefix(&text, "%s: ", system->def.source);
    if (system->def.kernel) error_append(&text, ", kernel \"%s\"", system->def.kernel);
    error_append(&text, ", tick %llu", (unsigned long long)tick);
    if (job->target.entity)
        error_append(&text, ", entity %llu", (unsigned long long)job->target.entity);
    error_append(&text, ")");
    if (world->failures.on_error != NEAP_DISABLE ||
        !failure_list(&world->failures, system->def.name, tick, async_job_kind(&job->base),
                      text.message))
        failure_halt(&world->failures, &text);
}

/* False if it has halted the step for want of memory. The result can then land at the next try. */
static bool land(neap_world *world, task_job *job, uint64_t tick) {
    store *store = world_store(world);
    const neap_entity entity = job->target.entity;
    if (entity && !store_locate(store, entity).chunk) {
        world->structure.dropped++;
        return true;
    }
    if (!job->base.failed && job->has_result && !deliver(world, job)) {
        if (store->error.status == NEAP_NO_MEMORY && world->failures.on_error == NEAP_STOP) {
            error_prefix(&store->error, "task \"%s\": ", job->target.task->signature.name);
            failure_halt(&world->failures, &store->error);
            return false;
        }
        async_job_fail(&store->memory, &job->base, FAILURE_ERROR, store->error.message);
    }
    if (job->base.failed) report(world, job, tick);
    return true;
}

/* Whether a job that names no tick lands on this one. */
static bool lands_now(tasks *tasks, task_job *job, uint64_t tick) {
    landings *landings = &tasks->landings;
    if (landings->mode == LANDINGS_GIVEN) {
        if (landings->next + 2 > landings->numbers.count) return false;
        const double *given = landings->numbers.items + landings->next;
        if (given[0] != (double)tick || given[1] != (double)job->handle) return false;
        landings->next += 2;
        job_queue_await(&tasks->executor->queue, &job->base.item, INFINITY);
        return true;
    }
    if (!job_is_done(&job->base.item)) return false;
    if (landings->mode == LANDINGS_FREE) return true;
    if (!VECTOR_RESERVE(&tasks->store->memory, &landings->numbers, 2)) return false;
    landings->numbers.items[landings->numbers.count++] = (double)tick;
    landings->numbers.items[landings->numbers.count++] = (double)job->handle;
    return true;
}

void tasks_land(neap_world *world, uint64_t tick) {
    tasks *tasks = &async_of(world)->tasks;
    if (tasks->next_due > tick) return;
    uint64_t next_due = UINT64_MAX;
    size_t kept = 0;
    bool has_room = true;
    for (size_t i = 0; i < tasks->pending.count; i++) {
        pending_task pending = tasks->pending.items[i];
        task_job *job = pending.job;
        if (task_job_is_cancelled(job)) pending.due = 0;
        if (is_awaited(&pending, tick) && !job_is_done(&job->base.item)) {
            /* Waking for each of many tiny task jobs would cost more than they do. */
            size_t ahead = i + QUEUE_STRIDE;
            if (ahead >= tasks->pending.count) ahead = tasks->pending.count - 1;
            if (is_awaited(&tasks->pending.items[ahead], tick))
                job_queue_await(&tasks->executor->queue,
                                &tasks->pending.items[ahead].job->base.item, INFINITY);
            job_queue_await(&tasks->executor->queue, &job->base.item, INFINITY);
        }
        const bool is_untimed = !pending.due && !task_job_is_cancelled(job);
        const bool is_due =
            has_room && (is_untimed ? lands_now(tasks, job, tick)
                                    : pending.due <= tick && job_is_done(&job->base.item));
        if (is_due && !task_job_is_cancelled(job) && !land(world, job, tick)) {
            has_room = false;
            pending.due = tick;
        }
        if (!is_due || !has_room) {
            tasks->pending.items[kept++] = pending;
            if (pending.due < next_due) next_due = pending.due;
            continue;
        }
        cancel(tasks, job);
        task_job_free(&world_store(world)->memory, job);
    }
    tasks->pending.count = kept;
    tasks->next_due = next_due;
    world_notify_debugger(world, DEBUG_TASK, NULL);
}

void tasks_cancel_all(tasks *tasks, const task *task) {
    VECTOR_EACH (pending, &tasks->pending)
        if (!task || pending->job->target.task == task) cancel(tasks, pending->job);
}

void tasks_await(tasks *tasks, const task *task) {
    for (size_t i = tasks->pending.count; i--;) {
        task_job *job = tasks->pending.items[i].job;
        if (job->target.task == task)
            job_queue_await(&tasks->executor->queue, &job->base.item, INFINITY);
    }
}

void tasks_free_cancelled(tasks *tasks, const task *task) {
    size_t kept = 0;
    VECTOR_EACH (pending, &tasks->pending) {
        if (task && pending->job->target.task != task) {
            tasks->pending.items[kept++] = *pending;
            continue;
        }
        job_queue_await(&tasks->executor->queue, &pending->job->base.item, INFINITY);
        task_job_free(&tasks->store->memory, pending->job);
    }
    tasks->pending.count = kept;
}
