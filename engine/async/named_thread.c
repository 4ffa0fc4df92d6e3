#include "async/named_thread.h"

#include "async/async.h"
#include "async/tail.h"
#include "kernel/host.h"
#include "tick/batch.h"
#include "tick/runs.h"

#include <string.h>

/* Consecutive systems of one thread, which it runs in one job. */
typedef struct delegation {
    job item;
    declaration *const *systems;
    size_t count;
    uint64_t tick;
    bool forced; /* whether or not they are due */
} delegation;

executor *named_thread_find(neap_world *world, const char *name, bool joined) {
    store *store = world_store(world);
    if (!schema_check_name(store, "thread", name) || !async_start(world)) return NULL;
    VECTOR_EACH (executor, &async_of(world)->executors) {
        if ((*executor)->kind < EXECUTOR_NAMED || strcmp((*executor)->name, name) != 0) continue;
        if (!joined || job_queue_rejoin(&(*executor)->queue)) return *executor;
        return FAIL_NULL(
            &store->error,
            "there is already a thread \"%s\"; join it before any system names it, or after "
            "it has left",
            name);
    }
    return executor_open(world, name, joined ? EXECUTOR_JOINED : EXECUTOR_NAMED, 1);
}

/* Runs the systems in order. With no context, the thread is gone, and each that is due fails. */
static void run_in_turn(neap_world *world, const delegation *delegated, context *context) {
    for (size_t i = 0; i < delegated->count; i++) {
        struct system *system = system_of(delegated->systems[i]);
        if (!system->declaration.placed ||
            (!delegated->forced && !runs_may_start(world, system, delegated->tick)))
            continue;
        runs_begin(world, system, delegated->tick);
        if (!context) executor_fail_run(system->attachment, system);
        if (system->body.begun) system->body.begun(world, system);
        if (context && system->batches.count && run_failed_row(&system->run) == NO_FAILURE)
            batch_run(context, system, 0);
        else
            system->run.commands.ranges.count = 0;
        runs_end(world, system);
    }
}

static void work(void *owner, job *item) {
    context *context = &((worker *)owner)->context;
    context->batch.host = &guarded_host_table;
    run_in_turn(context->world, (delegation *)item, context);
}

static size_t delegate(neap_world *world, declaration *const *systems, size_t count, uint64_t tick,
                       bool forced) {
    struct system *first = system_of(systems[0]);
    executor *executor = first->attachment;
    if (!forced && !runs_may_start(world, first, tick)) return 1;
    delegation delegated = {{.work = work, .body = &first->guarded}, systems, 1, tick, forced};
    for (; delegated.count < count; delegated.count++) {
        const declaration *next = systems[delegated.count];
        if (next->main_thread && named_thread_of(system_of(next)) != executor) break;
    }
    if (!job_queue_push(&executor->queue, &delegated.item) ||
        !job_queue_await(&executor->queue, &delegated.item, executor_timeout(executor, first)))
        run_in_turn(world, &delegated, NULL);
    world_notify_debugger(world, DEBUG_RAN_ELSEWHERE, first);
    return delegated.count;
}

static const system_hooks hooks = {.run = delegate};

executor *named_thread_of(const struct system *system) {
    return system->hooks == &hooks ? system->attachment : NULL;
}

bool named_thread_admit(neap_world *world, struct system *system) {
    neap_error *error = &world_store(world)->error;
    const neap_system_def *def = &system->def;
    if (!def->thread)
        return !def->tail || FAIL(error, "a tail needs a thread to run on; give it one");
    if (def->main_thread) return FAIL(error, "it asks for the main thread and another; pick one");
    if (def->tail && def->on)
        return FAIL(error, "a tail works on a copy, so it can't be `on` an event; drop one");
    if (def->tail && !tail_check(system, error)) return false;
    executor *executor = named_thread_find(world, def->thread, false);
    if (!executor) return false;
    system->declaration.main_thread = system->declaration.placed = true;
    if (def->tail) return tail_attach(world, system, executor);
    system->hooks = &hooks;
    system->attachment = executor;
    return true;
}
