/* Jobs: jobs that run while the world goes on, so they may touch nothing of it. A background
 * step, a task and a tail are each one. They run under the guard, as a system's batches do. */
#pragma once

#include "async/executor.h"
#include "async/job_definition.h"

typedef struct job_failure {
    failure_kind kind;
    char message[];
} job_failure;

typedef struct async_job {
    job item;
    job_definition *definition;
    void (*body)(context *context, struct async_job *job);
    serialized_closure *upvalues;
    uint64_t tick;
    uint64_t seed;
    double dt;
    bool failed;
    job_failure *failure; /* why, unless memory ran out */
} async_job;

/* Readies a job that is not in flight, to be queued. */
void async_job_ready(async_job *job, job_definition *definition,
                     void (*body)(context *, struct async_job *), uint64_t tick, uint64_t seed,
                     double dt);

/* Lets go of its upvalues and its failure. */
void async_job_clear(neap_world *world, async_job *job);
void async_job_fail(neap_world *world, async_job *job, failure_kind kind, const char *message);
failure_kind async_job_kind(const async_job *job);
const char *async_job_message(const async_job *job);

/* For a body: calls the job definition's kernel, or the script, on the context's batch as it
 * stands. */
void async_job_call_kernel(context *context, const async_job *job);
void async_job_call_script(context *context, const async_job *job);
