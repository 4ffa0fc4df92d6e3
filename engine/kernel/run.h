/* A run: one execution of a system, shared by all the threads that work on it. The stepping thread
 * sets it up before any batch starts, and reads it again when all have ended. */
#pragma once

#include "kernel/accumulation.h"
#include "kernel/binding.h"
#include "storage/index.h"
#include "structure/moment.h"

#define NO_FAILURE UINT32_MAX

typedef enum failure_kind {
    FAILURE_ERROR,
    FAILURE_CRASH,
    FAILURE_HANG,
    FAILURE_THREAD
} failure_kind;

typedef struct reduction {
    const field *field;
    neap_access how;
} reduction;

typedef struct run {
    uint64_t seed;
    uint64_t tick;
    double dt;
    moment now; /* its tick, or the moment of the event that it is called for */
    double time;
    bool edits;            /* it edits other entities, so it stops seeing those that it despawns */
    bool writes_untracked; /* a kernel may write its own row unseen, so live indexes reread each row
                            */
    binding binding;
    compiled_run compiled;       /* if the body was compiled from Lua */
    VECTOR(uint8_t *) looked_up; /* its `columns` */
    VECTOR(sparse_view) sparse;  /* its `sparse` */
    uint64_t looked_up_version;  /* the store's `rows_version` when those were listed */
    command_queue commands;

    VECTOR(search_index *) live_indexes; /* those that it edits */
    early_rows early;                    /* see spawn_now.h */
    struct early_plan *early_plans;
    reader *readers; /* of the events that it consumes */
    uint32_t reader_count;
    VECTOR(reduction) reductions;
    VECTOR(double) partials; /* for each block, a value for each reduction */
    accumulations accumulations;

    /* Both relaxed: while batches run they are only hints, and the fence publishes them. */
    atomic_bool stop;
    atomic_uint failed_row; /* no slice starts here or later */

    atomic_bool delays; /* some run has delayed an event; relaxed, as those are */

    /* The first failure in row order, under this lock. */
    os_mutex failure_lock;
    uint32_t reported_row;
    failure_kind failed_kind;
    neap_entity failed_entity;
    neap_status failed_status;
    char failure[1024];
} run;

static inline uint32_t run_failed_row(const run *run) {
    return atomic_load_explicit(&run->failed_row, memory_order_relaxed);
}

/* Keeps the failure that is first in row order. Any thread. */
void run_fail(run *run, uint32_t row, neap_entity entity, neap_status status, const char *message);

static inline void run_fail_for_memory(run *run) {
    run_fail(run, 0, 0, NEAP_NO_MEMORY, OUT_OF_MEMORY);
}

/* As run_fail, for a crash or a hang. After a hang not even earlier rows start, as each batch of
 * them could cost another deadline. */
void run_fail_as(run *run, uint32_t row, neap_entity entity, failure_kind kind,
                 const char *message);

/* NULL if it doesn't consume that event. */
const reader *run_reader(const run *run, const schema *event);

/* The place of a field among the reductions, which is their count if it is not there. */
uint32_t run_reduction(const run *run, const field *field);
bool run_start_reductions(memory *memory, run *run, uint32_t rows);
/* Gives each target what a run with no rows would. */
void run_clear_reductions(run *run);
void run_finish_reductions(run *run);

static inline double reduction_identity(neap_access how) {
    return how == NEAP_SUM ? 0 : how == NEAP_MIN ? __builtin_inf() : -__builtin_inf();
}

static inline double reduction_fold(neap_access how, double total, double value) {
    if (how == NEAP_SUM) return total + value;
    return (how == NEAP_MIN ? value < total : value > total) ? value : total;
}

static inline double *run_partial(run *run, uint32_t row, uint32_t reduction) {
    return &run->partials.items[row / BLOCK_ROWS * run->reductions.count + reduction];
}

static inline void run_reduce(run *run, uint32_t row, uint32_t reduction, double value) {
    double *total = run_partial(run, row, reduction);
    *total = reduction_fold(run->reductions.items[reduction].how, *total, value);
}
