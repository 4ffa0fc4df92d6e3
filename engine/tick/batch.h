/* Running one batch of a system on the calling thread. */
#pragma once

#include "os/exceptions.h"
#include "tick/system.h"

/* Runs the batch in a guarded call of its own. */
void batch_run(context *context, struct system *system, uint32_t batch);

/* The two halves of batch_run, for a caller that makes one guarded call for many batches.
 * Recovering fails the run that was jumped out of, ends its batch, and returns its system. */
void batch_work(context *context, struct system *system, uint32_t batch);
struct system *batch_recover(context *context);

/* As batch_work, for an untimed kernel that has no rows and accumulates nothing. */
void batch_call_once(context *context, struct system *system);

/* The first step of batch_recover: fails the run, and lets a scripting host give up the state that
 * the body was in. */
struct system *batch_fail_after_jump(context *context);

/* As batch_work, for a fused kernel on a tile of one of its spans. */
void batch_work_tile(context *context, struct system *system, command_range *range,
                     const span *whole, uint32_t row, uint32_t count);

/* A walk over one of the batches of a begun run. */
walk batch_walk(const struct system *system, uint32_t batch);

/* Ends the context's slice, and starts the next, which has these ids. */
static inline void batch_enter_ids(context *context, span slice, const neap_entity *ids) {
    guard_note_progress(&context->guard);
    context_end_slice(context);
    context->slice = slice;
    context->batch.count = slice.chunk ? slice.count : 0;
    context->batch.entities = ids;
}

/* The same for any slice. A span with no chunk is for a body that has no rows. */
static inline void batch_enter(context *context, span slice) {
    batch_enter_ids(context, slice, slice.chunk ? chunk_entities(slice.chunk) + slice.begin : NULL);
}

/* A walk over one of the batches of a begun run that is over a grid. */
cell_walk batch_cell_walk(const struct system *system, uint32_t batch);

/* As batch_enter, for the walk's next slice. False after the last, and past a row that failed. */
bool batch_enter_cells(context *context, const struct system *system, cell_walk *walk);

/* Calls the kernel of a system over a grid for each slice of a batch. */
void batch_run_cells(context *context, const struct system *system, uint32_t batch);

/* For an interpreted body, which is slow to enter, and has finished its slice: starts the batch's
 * next. False if the body must return instead. */
bool batch_next_slice(context *context, const struct system *system);

/* Fails the context's run as by a crash, after its kernel threw a C++ exception. */
void batch_note_exception(context *context);

/* Calls a kernel's function on the context's batch, as it stands. */
static inline void batch_invoke(context *context, void (*function)(const neap_batch *)) {
    guard_begin_body(&context->guard);
    const bool returned = call_catching(function, &context->batch);
    guard_end_body(&context->guard);
    if (!returned) batch_note_exception(context);
}

/* Makes an observer's next notification the context's slice: for an entry the entity's own row, and
 * for an exit no chunk. NULL after the last. */
const notification *batch_next_notification(context *context, struct system *observer);
