#include "exec/batch.h"

#include "base/platform.h"
#include "exec/observers.h"
#include "pack/search.h"
#include "storage/value.h"

#include <sched.h>

enum {
    /* Rows that are copied to be compared afterwards should still be in the nearest cache then,
     * with room beside them for the next slice. */
    WATCHED_SLICE = 384
};

static bool writes_watched(const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->uses & USE_WRITE && term->schema->watched && term->schema->kind == KIND_COMPONENT)
            return true;
    return false;
}

walk batch_walk(const struct system *system, uint32_t batch) {
    const uint32_t first = batch * system->grain;
    const uint32_t left = system->rows - first;
    return (walk){.span = batch ? walk_seek(system->spans, first) : system->spans->items,
                  .row = first,
                  .end = first + (left < system->grain ? left : system->grain),
                  .longest = CHUNK_ROWS,
                  .watch_count = system->row_watch_count,
                  .watches = system->watches};
}

/* A kernel gets a value for each row, also of a field that the whole table shares. */
static void *spread(context *context, const field *field, const void *value, uint32_t count) {
    void *values = context_scratch(context, (size_t)field->size * count);
    if (values) values_fill(values, value, field->size, count);
    return values;
}

static void *gather_above(context *context, const lineage *lineage, const bound *b, span slice) {
    const uint32_t size = b->field ? b->field->size : 1;
    uint8_t *values = context_scratch(context, (size_t)size * slice.count);
    for (uint32_t i = 0; values && i < slice.count; i++) {
        const place above = lineage_ancestor(lineage, slice.first + i, b->schema);
        if (!b->field) {
            values[i] = above.chunk != NULL;
            continue;
        }
        const uint32_t column =
            above.chunk ? table_column(above.chunk->table, b->schema) + b->field->index : 0;
        value_copy(values + (size_t)i * size,
                   above.chunk ? chunk_cell(above.chunk, column, above.row)
                               : b->schema->defaults + b->field->offset,
                   size);
    }
    return values;
}

static bool point_columns(context *context, const struct system *system, span slice) {
    const bound_list *columns = &system->run.binding.columns;
    const table *table = slice.chunk->table;
    void **pointers = context->columns.items;
    for (uint32_t i = 0; i < columns->count; i++) {
        const bound *b = &columns->items[i];
        const uint32_t column = table_column(table, b->schema);
        if (b->access == NEAP_UP) {
            pointers[i] = gather_above(context, &system->lineage, b, slice);
            if (!pointers[i]) return false;
        } else if (!column || b->access == NEAP_WITH) {
            pointers[i] = NULL;
        } else if (!b->field) {
            pointers[i] = slice.chunk; /* for an optional tag, only not being NULL counts */
        } else {
            pointers[i] = chunk_cell(slice.chunk, column + b->field->index, slice.begin);
            if (b->schema->shared)
                pointers[i] = spread(context, b->field, pointers[i], slice.count);
            if (!pointers[i]) return false;
        }
    }
    return true;
}

/* A run that edits can write a row more than once, so it compares only at its end. */
static bool journal_writes(context *context, const struct system *system, span slice) {
    VECTOR_EACH (term, &system->declaration.terms) {
        const schema *schema = term->schema;
        if (!(term->uses & USE_WRITE) || !schema->watched || schema->kind != KIND_COMPONENT)
            continue;
        if (system->run.edits
                ? !context_edit(context, slice.chunk, schema)
                : !journal_rows(context->scratch.memory, &context->journal, slice, schema))
            return FAIL_MEMORY(&context->error);
    }
    return true;
}

/* Copying, the kernel and comparing take turns on runs too short for the processor to see what
 * comes next. So the next slice is asked for, to arrive while this one is compared. */
static void prefetch_next(const context *context, const bound_list *columns) {
    for (uint32_t i = 0; i < columns->count; i++) {
        const bound *b = &columns->items[i];
        const uintptr_t start = (uintptr_t)context->columns.items[i];
        if (!start || !b->field || b->field->is_array) continue;
        const size_t size = (size_t)b->field->size * WATCHED_SLICE;
        for (size_t at = size; at < 2 * size; at += CACHE_LINE)
            __builtin_prefetch((const void *)(start + at));
    }
}

/* Inlined into the walk, where passing the slice through memory would stall on each call. */
static inline __attribute__((always_inline)) void call_slice(context *context,
                                                             const struct system *system,
                                                             span slice,
                                                             void (*function)(const neap_batch *)) {
    const store *store = &context->structure->store;
    batch_enter(context, slice);
    if (point_columns(context, system, slice) &&
        (!store->watching || journal_writes(context, system, slice)))
        batch_invoke(context, function);
    else
        context_fail(context, 0);
    if (system->run.live_indexes.count && !search_touch(context, context->batch.entities[0]))
        context_fail(context, 0);
    if (!context->journal.entries.count || system->run.edits) return;
    if (slice.count == WATCHED_SLICE) prefetch_next(context, &system->run.binding.columns);
    journal_close(store, &context->journal);
}

void batch_call(context *context, const struct system *system, span slice,
                void (*function)(const neap_batch *)) {
    call_slice(context, system, slice, function);
}

/* Rows before a failure still run, since one of them may be the first to fail. */
static void run_walk(context *context, const struct system *system, walk *walk) {
    for (span slice; walk_next(walk, &slice) && slice.first < run_failed_row(&system->run);)
        if (!context->gone_slots.count ||
            context_locate(context, chunk_entities(slice.chunk)[slice.begin]).chunk)
            call_slice(context, system, slice, system->kernel);
}

/* A level starts once as many rows are finished as come before it. Those are in batches that were
 * claimed earlier, so the wait ends, unless one of them fails. */
static void run_levels(context *context, struct system *system, walk *walk) {
    atomic_uint *finished = &system->lineage.finished;
    for (const uint32_t end = walk->end; walk->row < end;) {
        const uint32_t first = walk->row;
        const uint32_t *level = lineage_level(&system->lineage, first);
        /* Acquire: pairs with the release below, which follows the rows' writes. */
        while (atomic_load_explicit(finished, memory_order_acquire) < level[0]) {
            if (run_failed_row(&system->run) < first) return;
            sched_yield();
        }
        walk->end = level[1] < end ? level[1] : end;
        run_walk(context, system, walk);
        if (run_failed_row(&system->run) < walk->end) return;
        atomic_fetch_add_explicit(finished, walk->end - first, memory_order_release);
    }
}

static void run_rows(context *context, struct system *system, uint32_t batch) {
    walk walk = batch_walk(system, batch);
    if (context->structure->store.watching && writes_watched(system)) walk.longest = WATCHED_SLICE;
    /* One row at a time, so that each sees who the rows before it have despawned. */
    if (system->run.edits) walk.longest = 1;
    if (system->lineage.waits && system->batches > 1)
        run_levels(context, system, &walk);
    else
        run_walk(context, system, &walk);
}

static void run_kernel(context *context, struct system *system, uint32_t batch) {
    const binding *binding = &system->run.binding;
    if (!VECTOR_RESERVE(context->scratch.memory, &context->columns, binding->columns.count)) {
        run_fail(&system->run, 0, 0, NEAP_NO_MEMORY, OUT_OF_MEMORY);
        return;
    }
    context->batch.columns = context->columns.items;
    context->batch.resources = binding->resource_values;
    context->batch.params = binding->params;
    context->batch.user = system->def.user;
    if (system->body.observes)
        observers_call(context, system);
    else if (system->query)
        run_rows(context, system, batch);
    else
        batch_invoke(context, system->kernel);
}

static void run_driver(neap_world *world, context *context, struct system *system) {
    post *post = &context->post;
    const bool could_jump = post->can_jump;
    post->can_jump = could_jump && (system->desk || !system->declaration.main_thread);
    post_begin_body(post);
    system->body.drive(world, system);
    post_end_body(post);
    post_follow(post, NULL);
    post->can_jump = could_jump;
}

static void end_batch(context *context) {
    if (!float_mode_is_default()) fesetmode(FE_DFL_MODE);
    context_end_slice(context);
    if (context->journal.entries.count || context->run->edits) context_end_batch(context);
    context->run = NULL;
}

void batch_work(neap_world *world, context *context, struct system *system, uint32_t batch) {
    run *run = &system->run;
    const uint64_t start = system->timed ? clock_now() : 0;
    atomic_store_explicit(&context->post.system, system, memory_order_relaxed);
    context_begin_batch(context, run, &run->outbox.parcels.items[batch]);
    context->batch.dt = run->dt;
    context->batch.tick = run->tick;
    context->batch.seed = run->seed;
    batch_enter(context, (span){.count = 1});
    if (system->body.drive)
        run_driver(world, context, system);
    else
        run_kernel(context, system, batch);
    end_batch(context);
    if (!system->timed) return;
    const uint64_t spent = clock_now() - start;
    atomic_fetch_add_explicit(&system->nanoseconds, spent, memory_order_relaxed);
    context->timed_nanoseconds += spent;
    context->timed_batches++;
}

struct system *batch_recover(neap_world *world, context *context) {
    struct system *system = atomic_load_explicit(&context->post.system, memory_order_relaxed);
    guard_recover(world, context, system);
    end_batch(context);
    return system;
}

static void run_guarded(neap_world *world, context *context, struct system *system,
                        uint32_t batch) {
    sigjmp_buf *const outer = context->post.landing;
    sigjmp_buf landing;
    if (!context->post.adopted) guard_adopt_worker(&context->post);
    context->post.landing = &landing;
    if (sigsetjmp(landing, 0))
        batch_recover(world, context);
    else
        batch_work(world, context, system, batch);
    context->post.landing = outer;
}

void batch_run(neap_world *world, context *context, struct system *system, uint32_t batch) {
    if (world->guard.armed)
        run_guarded(world, context, system, batch);
    else
        batch_work(world, context, system, batch);
}
