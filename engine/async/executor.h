/* Executors: a job queue, with a context for each of its threads so that they can run kernels and
 * scripts. Each background system and named thread has one, and all tasks share one. */
#pragma once

#include "jobs/queue.h"
#include "tick/system.h"

enum {
    EXECUTOR_LIMIT = 256
};

typedef struct neap_thread executor;

/* One of an executor's threads. */
typedef struct worker {
    context context; /* first, so that a pointer to it can be cast to the worker */
    job_thread thread;
    executor *executor;
    struct async_job *job; /* the last that it began */
    run run;               /* holds that job's failure */
} worker;

typedef enum executor_kind {
    EXECUTOR_BACKGROUND,
    EXECUTOR_TASKS,
    EXECUTOR_NAMED,
    EXECUTOR_JOINED /* its one worker is a thread of the host's */
} executor_kind;

struct neap_thread {
    job_queue queue;
    neap_world *world;
    char name[NAME_LIMIT + 1];
    executor_kind kind;
    uint64_t opened; /* when, by clock_now */
    uint32_t worker_count;
    worker workers[];
};

/* Starts the workers, and waits until each is ready. NULL with the store's error set. */
executor *executor_open(neap_world *world, const char *name, executor_kind kind, uint32_t workers);

/* Closes its queue and frees it. False, with nothing freed, if a thread would not end. */
bool executor_close(executor *executor);

/* How many seconds a host's thread may leave this system's work waiting. */
double executor_timeout(const executor *executor, const struct system *system);

/* The error for a system whose thread is gone. */
neap_error executor_describe_loss(const executor *executor, const struct system *system);

/* Fails a run that has begun, because its thread is gone. */
void executor_fail_run(const executor *executor, struct system *system);
