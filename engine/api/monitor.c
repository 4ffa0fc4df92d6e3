/* neap.h: what each of a world's threads is doing. */
#include "api/api.h"

#include "async/async.h"
#include "os/machine.h"

#include <math.h>

static const char *const KINDS[] = {[EXECUTOR_BACKGROUND] = "background",
                                    [EXECUTOR_TASKS] = "task",
                                    [EXECUTOR_NAMED] = "named",
                                    [EXECUTOR_JOINED] = "joined"};

static void set_time(neap_thread_report *report, uint64_t worked, uint64_t lived) {
    report->seconds = (double)worked * 1e-9;
    report->load = fmin((double)worked / (double)(lived + 1), 1);
}

static const char *health_of(const job_thread *thread, uint64_t now) {
    if (thread->left || thread->queue->absent) return "gone";
    if (!thread->job) return "idle";
    const double spent = (double)(now - thread->since) * 1e-9;
    return spent > watchdog_deadline(thread->queue->watchdog, thread->job->body) / 2 ? "stuck"
                                                                                     : "busy";
}

static void describe(worker *worker, neap_thread_report *report) {
    executor *executor = worker->executor;
    const job_thread *thread = &worker->thread;
    os_mutex_lock(&executor->queue.lock);
    const uint64_t now = clock_now();
    *report = (neap_thread_report){.name = worker->context.thread_name,
                                   .kind = KINDS[executor->kind],
                                   .health = health_of(thread, now),
                                   .state = thread->job ? thread->job->body->name : "",
                                   .queue = executor->queue.queued,
                                   .jobs = thread->jobs_done};
    set_time(report, thread->nanoseconds + (thread->job ? now - thread->since : 0),
             now - executor->opened);
    os_mutex_unlock(&executor->queue.lock);
}

static neap_thread_report *report(neap_world *world) {
    const size_t executors = async_of(world) ? async_of(world)->executors.count : 0;
    size_t count = world->options.threads;
    for (size_t i = 0; i < executors; i++)
        count += async_of(world)->executors.items[i]->worker_count;
    arena_reset(&world->report);
    neap_thread_report *reports = arena_alloc(&world->report, sizeof *reports * (count + 1));
    if (!reports) return NULL;
    neap_thread_report *next = reports;
    for (uint32_t i = 0; i < world->options.threads; i++, next++) {
        const context *context = &world->contexts[i];
        *next = (neap_thread_report){.name = context->thread_name,
                                     .kind = i ? "worker" : "main",
                                     .health = "idle",
                                     .state = "",
                                     .jobs = context->timed_batches};
        set_time(next, context->timed_nanoseconds, clock_now() - world->stats.born);
    }
    for (size_t i = 0; i < executors; i++) {
        executor *executor = async_of(world)->executors.items[i];
        for (worker *worker = executor->workers;
             worker < executor->workers + executor->worker_count; worker++)
            describe(worker, next++);
    }
    return reports;
}

neap_status neap_world_threads(neap_world *world, const neap_thread_report **reports) {
    if (!api_is_idle(world) || !api_given(world, reports, "reports")) return NEAP_INVALID;
    *reports = report(world);
    return api_status(world, *reports || FAIL_MEMORY(&world_store(world)->error));
}
