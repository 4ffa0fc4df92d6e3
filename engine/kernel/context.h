/* A context: one thread's state while it runs a system's body, and the calls that the body can
 * make. Kernels reach them through the host table and Lua through the bridge, with the same
 * results.
 *
 * A run is cut into batches, and a batch into slices of adjacent rows. `row` is a row of the
 * present slice. Calls that can fail return false or NULL with the context's own error set. */
#pragma once

#include "jobs/guard.h"
#include "kernel/requests.h"
#include "kernel/run.h"
#include "storage/changes.h"
#include "storage/index_keys.h"
#include "storage/index_space.h"
#include "storage/kd_search.h"

/* What it takes to go on with a search that has given only a page; see search.h. */
typedef struct search_rest {
    const schema *searched;
    index_buckets *buckets; /* NULL for a relation */
    uint64_t builds;        /* of the buckets, which must stay as it was */
    uint32_t entries;
    page page;
    uint32_t parts[2]; /* of each bound; none for a search by place; for a relation, the end */
    bool is_range;
    double keys[2][KEY_PART_LIMIT]; /* or the point, and then the radius */
} search_rest;

/* A run's own copy of a frozen k-d tree, from which it takes what it has despawned. */
typedef struct pruned_tree {
    kd_tree tree;
    const index_buckets *of;
    uint64_t gone_batch; /* the context's, while the copy is good */
    size_t passed;       /* despawned entities that searches have met since the last copy */
} pruned_tree;

enum {
    MOST_TURNS = 256
};

/* A compiled body that edits takes a slice of many rows, and lets them act in turn. Under an
 * `order`, a slice is gathered from rows that lie anywhere in one chunk. */
typedef struct turns {
    uint32_t acting;           /* the row of the slice */
    uint32_t rows[MOST_TURNS]; /* in the chunk */
    neap_entity entities[MOST_TURNS];
} turns;

typedef struct context {
    neap_batch batch; /* first, so that the host table can find the rest */
    structure *structure;
    run *run;             /* NULL between batches */
    command_range *range; /* the commands of the present batch */
    uint32_t thread;      /* its number in the pool; 0 outside it */
    span slice;           /* `count` is at least 1, even for a body that runs once with no rows */

    /* Reset for each slice that has used them. */
    bool used;
    bool disordered; /* a command has come for an earlier row than the last */
    uint32_t last_row;
    uint64_t *spawns;   /* for each row, how many it has made */
    size_t most_spawns; /* how many the world has ids for; set with `spawns` */
    arena scratch;

    command_buffer buffer;
    requests requests;
    change_tracker tracker;
    bytes gone; /* by slot: what a run that edits has despawned */
    VECTOR(uint32_t) gone_slots;
    uint64_t gone_batch;    /* changes whenever those two are cleared */
    VECTOR(void *) columns; /* storage for `batch.columns` */

    /* See search.h. */
    found found;
    search_rest rest; /* if `found.next` is set */
    bool wants_page;  /* for the next search through the host table */
    neap_found result;
    VECTOR(double) carried;
    const double *carried_columns[CARRY_LIMIT];
    VECTOR(neap_entity) touched;
    lookahead lookahead;
    skip_hints skip_hints;
    kd_hits hits;
    pruned_tree pruned;

    struct walk
        *walk; /* over the rest of the batch, if the body may go on with it: see tick/batch.h */
    void *worker_lua; /* the binding's, for scripts on this thread */
    uint64_t timed_batches;
    uint64_t timed_nanoseconds;

    guard guard;
    neap_error error;

    neap_world *world;         /* only to hand to a binding's callbacks */
    struct watchdog *watchdog; /* the world's, as is the tracer */
    const neap_tracer *tracer;
    char thread_name[NAME_LIMIT + 32];
    turns turns;
} context;

static inline context *context_of_guard(guard *guard) {
    return (context *)((char *)guard - offsetof(context, guard));
}

void context_init(context *context, structure *structure, const neap_host *host);
void context_free(context *context);

static inline void context_begin_batch(context *context, run *run, command_range *range) {
    const size_t changes = context->buffer.changes.commands.count;
    const size_t events = context->buffer.events.commands.count;
    context->run = run;
    context->range = range;
    context->wants_page = false;
    context->walk = NULL;
    range->buffer = &context->buffer;
    range->changes = (interval){changes, changes};
    range->events = (interval){events, events};
    range->output = (interval){0};
    range->spawns = 0;
    range->has_requests = range->changes_spawns = range->has_summary = false;
}

/* Call context_end_slice after each slice. It resets what the slice used. */
void context_close_slice(context *context);

static inline void context_end_slice(context *context) {
    if (context->used) context_close_slice(context);
}

/* Stamps what the batch changed, and forgets what it despawned. */
void context_end_batch(context *context);

/* What stands for a row of the slice, in its random numbers and its failure: its entity, or one
 * more than the number of its cell. */
static inline neap_entity context_key(const context *context, uint32_t row) {
    const neap_batch *batch = &context->batch;
    return batch->has_cells ? (neap_entity)batch->cell + row + 1 : batch->entities[row];
}

#define NO_ROW UINT32_MAX

/* Fails the run at a row, or at NO_ROW, with the context's error. */
void context_fail(context *context, uint32_t row);

/* Stages `count` spawns, whose values are the staging's last rows, for the caller to fill. */
staging *context_stage(context *context, uint32_t row, const bundle *bundle, uint32_t count,
                       neap_entity *placeholder);
bool context_spawn(context *context, uint32_t row, const bundle *bundle, const uint8_t *values,
                   neap_entity *placeholder);

/* Any other command. `bundle` is NULL for a despawn, and `values` for a remove too. */
bool context_command(context *context, uint32_t row, command_kind kind, neap_entity entity,
                     const bundle *bundle, const uint8_t *values);

/* An event, `seconds` after the run's moment. */
bool context_emit_after(context *context, uint32_t row, const bundle *bundle, const uint8_t *values,
                        double seconds);

/* Takes back the delayed events that have these values: see structure/cancels.h. */
bool context_cancel_events(context *context, uint32_t row, const bundle *bundle,
                           const uint8_t *values);

/* COMMAND_RELATE or COMMAND_UNRELATE. */
bool context_link(context *context, uint32_t row, command_kind kind, neap_entity source,
                  const bundle *bundle, neap_entity target, const uint8_t *values);

/* Refuses another run's placeholder. */
bool context_check_entity(context *context, neap_entity entity);

/* Refuses a placeholder that is left over from an earlier phase. */
bool context_check_lookup(context *context, neap_entity entity);

/* Where the run has an entity of its spawn_now, unless it has despawned it. */
place context_locate_early(const context *context, neap_entity entity);

/* As store_locate, but with what this run has spawned at once, and without what it has despawned.
 */
static inline place context_locate(const context *context, neap_entity entity) {
    if (__builtin_expect(!entity_is_id(entity), 0)) return context_locate_early(context, entity);
    if (context->gone_slots.count && bits_has(&context->gone, entity_slot(entity)))
        return (place){0};
    return store_locate(&context->structure->store, entity);
}

/* How many rows a query has for this run, if it had `count` as the run began. `tally` keeps the
 * work of earlier calls. */
uint32_t context_count(const context *context, const query *query, uint32_t count,
                       gone_tally *tally);

/* Call before writing a component in place, other than through a kernel's own columns. */
bool context_edit(context *context, chunk *chunk, const schema *schema);

/* Memory that lasts until the end of the slice. */
void *context_scratch(context *context, size_t size);
