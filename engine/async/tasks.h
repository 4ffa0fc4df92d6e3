/* Tasks: one-off jobs that systems submit. A request becomes a job at the sync point and runs on
 * the tasks' executor. Its result lands, which is to say is applied to the world, at the start of a
 * tick. Results land in the order submitted, so timing affects only a request that names
 * no tick to land on. */
#pragma once

#include "async/job.h"
#include "async/job_record.h"

enum {
    DEFAULT_QUEUE = 1 << 18,
    /* Jobs are queued this many at a time, so that workers start while the rest are made. */
    QUEUE_STRIDE = 1024
};

/* Where a kernel's column is, in a task job's input or in its result. */
typedef struct task_column {
    bool is_result;
    uint32_t offset;
} task_column;

typedef struct task {
    task_signature signature; /* first, so that a pointer to it can be cast to the task */
    job_definition definition;
    schema *result;
    const bundle *bundle; /* all of the result, laid out as its record */
    task_column *columns;
    uint32_t column_count;
    VECTOR(field) inputs; /* with only a name, type, count and offset */
    uint32_t queue;       /* the most that may be pending */
    uint32_t pending;     /* jobs that have not landed or been cancelled */
    double version;       /* sets it apart from an earlier task of its name */
    bool prepared;        /* its upvalues are up to date for this sync point */
} task;

typedef struct task_job {
    async_job base; /* first, so that a pointer to it can be cast to the task job */
    struct {
        task *task;
        neap_entity entity;
    } target;
    uint64_t handle;
    atomic_bool cancelled; /* relaxed: to a worker only a hint that it needn't run */
    bool has_result;
    bytes texts; /* see job_record.h */
    uint32_t input_size;
    uint8_t *input;
    _Alignas(8) uint8_t result[];
} task_job;

typedef struct pending_task {
    uint64_t due; /* the tick at whose start it lands; 0 for when it is done */
    task_job *job;
} pending_task;

typedef enum landing_mode {
    LANDINGS_FREE,
    LANDINGS_NOTED, /* for a record */
    LANDINGS_GIVEN  /* by a replay */
} landing_mode;

/* When the jobs that name no tick land. */
typedef struct landings {
    landing_mode mode;
    VECTOR(double) numbers; /* for each, a tick and a handle */
    size_t next;            /* of those given */
} landings;

typedef struct tasks {
    store *store;
    executor *executor;
    VECTOR(pending_task) pending; /* in the order submitted */
    uint64_t next_due;            /* no job is due before this */
    map by_handle;
    map by_target;
    VECTOR(const request *) sorted; /* scratch for tasks_admit */
    bytes record;                   /* a result, with its strings interned */
    landings landings;
} tasks;

static inline task *task_of(task_signature *signature) {
    return (task *)signature;
}

static inline bool task_job_is_cancelled(const task_job *job) {
    return atomic_load_explicit(&job->cancelled, memory_order_relaxed);
}

/* In task_list.c. These return NULL with the store's error set. A script's task has a `number`, and
 * may have the fields of its `input`. */
task *tasks_declare(neap_world *world, const neap_task_def *def, int32_t number,
                    const neap_field_def *input);
task *tasks_find(neap_world *world, const char *name);
void tasks_remove(neap_world *world, task *task);
void tasks_free(neap_world *world);

/* Starts and cancels what has been requested since it was last called. */
void tasks_admit(neap_world *world);

/* Whether every job that must land on that tick is done. Waits until the clock reads `until`. */
bool tasks_are_ready(tasks *tasks, uint64_t tick, uint64_t until);

/* Applies the results that are due at the start of this tick, waiting for them if need be. */
void tasks_land(neap_world *world, uint64_t tick);

/* Cancels the task job with that handle, if there is one. */
void tasks_cancel(tasks *tasks, uint64_t handle);

/* Cancels every task job of a task, or with NULL of all. */
void tasks_cancel_all(tasks *tasks, const task *task);

/* Waits until the workers have finished with all of a task's jobs, cancelled ones too. */
void tasks_await(tasks *tasks, const task *task);

/* Frees the cancelled task jobs of a task, or with NULL of all, once no worker has them. */
void tasks_free_cancelled(tasks *tasks, const task *task);

/* Makes a pending job, not yet queued, and cancels any of that task for the same entity. NULL with
 * the store's error set. */
task_job *tasks_add_pending(tasks *tasks, task *task, const request *request, uint64_t due);

static inline job_record task_job_result(task_job *job) {
    return (job_record){job->target.task->result, job->result, &job->texts};
}

/* A finished task job's result as a record, good until the next call. NULL with the error set. */
static inline const uint8_t *tasks_record(tasks *tasks, const task_job *job) {
    return job_record_read(task_job_result((task_job *)job), &tasks->record, &tasks->store->error);
}
