/* The queries, events and relations that a compiled body loops over or counts. The stepping thread
 * brings them up to date before each run, so that the body can read them on any thread. */
#pragma once

#include "kernel/context.h"
#include "schedule/declaration.h"
#include "tick/cells.h"
#include "tick/condition.h"
#include "tick/ordering.h"

/* What a sequence_def names in one world. */
typedef struct sequence {
    sequence_kind kind;
    const schema *schema; /* the event, the relation or the grid */
    query *query;
    conditions where;
    span_list passing; /* the rows, if it has a `where` */
    ordering ordering;
    span_list ordered; /* the rows, if they have an order */
    cell_order cells;
    bytes mask; /* of the cells, if it has a `where` */
    gone_tally gone;
} sequence;

typedef struct sequences {
    sequence *items;
    sequence_view *views; /* what the body reads, one for each item */
    uint32_t count;
} sequences;

/* Ordering rows uses the store's scratch memory and its pool. `defs` may be NULL. */
bool sequences_need_main_thread(const sequence_def *defs);

/* These return false with the store's error set. */
bool sequences_bind(store *store, arena *arena, const sequence_def *defs, sequences *sequences);

/* If it fails, the views are still safe to read. */
bool sequences_begin_run(store *store, sequences *sequences, const run *run);

/* Lists a sequence's rows or cells in its order, as they are now. `key` seeds a shuffle. */
bool sequences_order(store *store, sequences *sequences, uint32_t number,
                     const declaration *declaration, const early_rows *early, uint64_t key);

/* The same for rows with no order, of a run that has early rows, or may have changed which pass.
 * False if memory ran out. */
bool sequences_join(sequences *sequences, uint32_t number, const early_rows *early);

/* The rows of a SEQUENCE_COUNT, without those that the context's run has despawned. */
uint32_t sequences_count(sequences *sequences, uint32_t number, const context *context);

void sequences_free(memory *memory, sequences *sequences);
