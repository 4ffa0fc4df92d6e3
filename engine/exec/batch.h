/* Running one batch of a system on the calling thread. */
#pragma once

#include "base/exceptions.h"
#include "exec/walk.h"
#include "exec/world.h"

void batch_run(neap_world *world, context *context, struct system *system, uint32_t batch);

/* The two halves of that in an armed world, for a caller that sets one landing for many batches.
 * Recovering ends the batch that jumped, and returns its system. */
void batch_work(neap_world *world, context *context, struct system *system, uint32_t batch);
struct system *batch_recover(neap_world *world, context *context);

/* As batch_work, for a fused kernel on a tile of one of its spans. */
void batch_work_tile(context *context, struct system *system, parcel *parcel, const span *whole,
                     uint32_t row, uint32_t count);

static inline bool parcel_is_used(const parcel *parcel) {
    return parcel->changes.end > parcel->changes.begin ||
           parcel->events.end > parcel->events.begin || parcel->has_requests;
}

/* A walk over one of the batches of a begun run. */
walk batch_walk(const struct system *system, uint32_t batch);

/* Ends the context's slice, and makes these rows the next; with no chunk, a lone row 0. */
static inline void batch_enter(context *context, span slice) {
    post_progress(&context->post);
    context_end_slice(context);
    context->slice = slice;
    context->batch.count = slice.chunk ? slice.count : 0;
    context->batch.entities = slice.chunk ? chunk_entities(slice.chunk) + slice.begin : NULL;
}

/* Calls a kernel's function on the context's batch, as it stands. */
static inline void batch_invoke(context *context, void (*function)(const neap_batch *)) {
    post_begin_body(&context->post);
    const bool returned = call_catching(function, &context->batch);
    post_end_body(&context->post);
    if (!returned) guard_note_exception(context);
}

/* Hands a slice to a kernel's function. */
void batch_call(context *context, const struct system *system, span slice,
                void (*function)(const neap_batch *));
