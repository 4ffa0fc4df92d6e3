/* Requests to start or cancel tasks, as systems record them.
 *
 * Each thread keeps its own in the order made. One row's requests are all on one thread, so sorting
 * by (system, row) at the sync point gives (system, row, call) order, as commands have. */
#pragma once

#include "kernel/run.h"

struct context;

enum {
    INPUT_LIMIT = 1 << 24 /* bytes in a task's input, or in a message */
};

/* What a submitter needs to know of a task. */
typedef struct task_signature {
    const char *name;
    bool typed; /* its input is a C struct of `input_size` bytes, not a script's value */
    uint32_t input_size;
    bool needs_entity;
} task_signature;

typedef struct request {
    run *run;
    task_signature *task; /* NULL to cancel */
    uint64_t handle;
    neap_entity entity;
    const uint8_t *input;
    uint32_t input_size;
    uint32_t ticks; /* until its result is applied; 0 for whenever it is ready */
    uint32_t row;
    uint64_t order; /* among the thread's */
} request;

typedef struct requests {
    VECTOR(request) list;
    arena inputs;
    uint32_t *calls; /* for each row of the slice, how many it has submitted */
} requests;

/* These return NULL, 0 or false with the context's error set. */
task_signature *requests_find(struct context *context, const char *name);

/* The handle depends on the run's seed, the row and the call alone, and fits a double. */
uint64_t requests_submit(struct context *context, uint32_t row, task_signature *task,
                         const void *input, size_t size, neap_entity entity, uint32_t ticks);
bool requests_cancel(struct context *context, uint32_t row, uint64_t handle);
