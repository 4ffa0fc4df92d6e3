/* Asynchronous jobs: a background system's step, one request of a task, or one run of a tail. They
 * run while the world goes on, so they may touch nothing of it. Their crashes and hangs are caught,
 * as a system's are. */
#pragma once

#include "async/executor.h"
#include "async/job_definition.h"

typedef struct job_failure {
    failure_kind kind;
    char message[];
} job_failure;

typedef struct async_job {
    job item; /* first, so that the queue's pointer can be cast to this */
    job_definition *definition;
    void (*body)(context *context, struct async_job *job);
    serialized_closure *upvalues; /* as they were when it was queued */
    uint64_t tick;
    uint64_t seed;
    double dt;
    bool failed;
    job_failure *failure; /* why, unless memory ran out */
} async_job;

/* Fills in a job so that it can be queued. It must not be queued or running. */
void async_job_ready(async_job *job, job_definition *definition,
                     void (*body)(context *, struct async_job *), uint64_t tick, uint64_t seed,
                     double dt);

/* Releases its upvalues and forgets its failure. */
void async_job_clear(memory *memory, async_job *job);

/* Records why it failed. The other two read that back. */
void async_job_fail(memory *memory, async_job *job, failure_kind kind, const char *message);
failure_kind async_job_kind(const async_job *job);
const char *async_job_message(const async_job *job);

/* For a job's `body`: these call the definition's kernel or script on the context's batch. */
void async_job_call_kernel(context *context, const async_job *job);
void async_job_call_script(context *context, const async_job *job);
