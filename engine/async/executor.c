#include "async/executor.h"

#include "async/async.h"
#include "os/machine.h"

#include <stdio.h>

static executor *make(neap_world *world, const char *name, executor_kind kind, uint32_t workers) {
    executor *made =
        memory_alloc(&world_store(world)->memory, sizeof *made + sizeof(worker) * workers);
    if (!made) return NULL;
    made->world = world;
    made->kind = kind;
    made->opened = clock_now();
    made->worker_count = workers;
    snprintf(made->name, sizeof made->name, "%s", name);
    made->queue.watchdog = &world->supervisor.watchdog;
    made->queue.hosted = kind == EXECUTOR_JOINED;
    made->queue.low_priority = kind == EXECUTOR_TASKS;
    job_queue_init(&made->queue);
    for (uint32_t i = 0; i < workers; i++) {
        worker *worker = &made->workers[i];
        context *context = &worker->context;
        worker->executor = made;
        worker->thread = (job_thread){.guard = &context->guard, .worker = worker};
        world_init_context(world, context);
        context->guard.armed = context->guard.can_jump = true;
        snprintf(context->thread_name, sizeof context->thread_name,
                 kind == EXECUTOR_TASKS ? "%s %u" : "%s", made->name, i + 1);
    }
    return made;
}

executor *executor_open(neap_world *world, const char *name, executor_kind kind, uint32_t workers) {
    store *store = world_store(world);
    async *async = async_of(world);
    if (async->executors.count == EXECUTOR_LIMIT) {
        (void)FAIL_LIMIT(&store->error,
                         "a world has at most %d background systems and named threads",
                         EXECUTOR_LIMIT);
        return NULL;
    }
    executor *made = VECTOR_RESERVE(&store->memory, &async->executors, 1)
                         ? make(world, name, kind, workers)
                         : NULL;
    if (!made) return FAIL_MEMORY_NULL(&store->error);
    async->executors.items[async->executors.count++] = made;
    for (worker *worker = made->workers; worker < made->workers + workers; worker++) {
        if (job_queue_add_thread(&made->queue, &store->memory, &worker->thread, name,
                                 &store->error))
            continue;
        executor_close(made);
        return NULL;
    }
    return made;
}

bool executor_close(executor *self) {
    async *async = async_of(self->world);
    VECTOR_REMOVE(&async->executors, self);
    if (!job_queue_close(&self->queue)) {
        snprintf(async->stranded, sizeof async->stranded, "%s", self->name);
        return false;
    }
    for (worker *worker = self->workers; worker < self->workers + self->worker_count; worker++) {
        if (worker->context.worker_lua) async->scripts->close(&worker->context);
        context_free(&worker->context);
    }
    memory_free(&world_store(self->world)->memory, self);
    return true;
}

double executor_timeout(const executor *self, const struct system *system) {
    return system->def.deadline > 0 ? system->def.deadline
                                    : supervisor_job_deadline(&self->world->supervisor);
}

neap_error executor_describe_loss(const executor *self, const struct system *system) {
    const char *source = system->body.scripted ? system->declaration.source : NULL;
    neap_error text;
    error_set(&text, NEAP_FAILED,
              "%s%sits thread \"%s\" is gone: it has left, or took no work within the deadline",
              source ? source : "", source ? ": " : "", self->name);
    return text;
}

void executor_fail_run(const executor *self, struct system *system) {
    run_fail_as(&system->run, 0, 0, FAILURE_THREAD, executor_describe_loss(self, system).message);
}
