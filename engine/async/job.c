#include "async/job.h"

#include "async/async.h"
#include "kernel/host.h"
#include "tick/batch.h"
#include "tick/trace.h"

#include <string.h>

void async_job_fail(memory *memory, async_job *job, failure_kind kind, const char *message) {
    const size_t size = strlen(message) + 1;
    memory_free(memory, job->failure);
    job->failed = true;
    job->failure = memory_alloc(memory, sizeof(job_failure) + size);
    if (!job->failure) return;
    job->failure->kind = kind;
    memcpy(job->failure->message, message, size);
}

failure_kind async_job_kind(const async_job *job) {
    return job->failure ? job->failure->kind : FAILURE_ERROR;
}

const char *async_job_message(const async_job *job) {
    return job->failure ? job->failure->message : OUT_OF_MEMORY;
}

void async_job_clear(memory *memory, async_job *job) {
    closure_release(memory, &job->upvalues);
    memory_free(memory, job->failure);
    job->failure = NULL;
    job->failed = false;
}

static void run_body(void *argument) {
    worker *worker = argument;
    worker->job->body(&worker->context, worker->job);
}

/* The context's command buffer is left alone, as the stepping thread may be clearing it. */
static void work(void *owner, struct job *item) {
    worker *worker = owner;
    async_job *job = (struct async_job *)item;
    neap_world *world = worker->executor->world;
    context *context = &worker->context;
    atomic_store_explicit(&worker->run.failed_row, NO_FAILURE, memory_order_relaxed);
    guard_set_body(&context->guard, item->body);
    worker->job = job;
    context->run = &worker->run;
    context->slice = (span){.count = 1};
    context->batch = (neap_batch){.params = job->definition->params,
                                  .dt = job->dt,
                                  .tick = job->tick,
                                  .time = (double)job->tick * world->options.dt,
                                  .seed = job->seed,
                                  .user = job->definition->user,
                                  .host = &worldless_host_table};
    const uint64_t start = trace_begin(context);
    if (!guard_call(&context->guard, run_body, worker)) batch_fail_after_jump(context);
    trace_end(context, "beside", job->definition->system.def.name, job->tick, start);
    if (!float_mode_is_default()) float_mode_reset();
    if (context->used) arena_reset(&context->scratch);
    context->used = false;
    context->run = NULL;
    if (run_failed_row(&worker->run) != NO_FAILURE)
        async_job_fail(&world_store(world)->memory, job, worker->run.failed_kind,
                       worker->run.failure);
}

void async_job_ready(async_job *job, job_definition *definition,
                     void (*body)(context *, struct async_job *), uint64_t tick, uint64_t seed,
                     double dt) {
    job->item.next = NULL;
    job->item.work = work;
    job->item.body = &definition->system.guarded;
    job->definition = definition;
    job->body = body;
    job->upvalues = definition->upvalues;
    job->tick = tick;
    job->seed = seed;
    job->dt = dt;
    if (job->upvalues) job->upvalues->holders++;
}

void async_job_call_kernel(context *context, const async_job *job) {
    if (run_failed_row(context->run) == NO_FAILURE) batch_invoke(context, job->definition->kernel);
}

void async_job_call_script(context *context, const async_job *job) {
    guard_begin_body(&context->guard);
    async_of(context->world)->scripts->run(context, &job->definition->system);
    guard_end_body(&context->guard);
}
