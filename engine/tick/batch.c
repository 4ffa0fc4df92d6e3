#include "tick/batch.h"

#include "kernel/search.h"
#include "kernel/spawn_now.h"
#include "os/machine.h"
#include "tick/columns.h"
#include "tick/gather.h"
#include "tick/order_prefetch.h"
#include "tick/trace.h"

static bool writes_watched(const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->uses & USE_WRITE && term->schema->watched && term->schema->kind == KIND_COMPONENT)
            return true;
    return false;
}

/* The first row of a level, from `row` on. */
static uint32_t start_of_trees(const hierarchy_order *hierarchy, uint32_t row) {
    const uint32_t *level = hierarchy_level(hierarchy, row);
    return level[level[0] < row];
}

walk batch_walk(const struct system *system, uint32_t batch) {
    const selection *rows = &system->rows;
    uint32_t first = batch * system->batches.grain;
    uint32_t end =
        rows->count - first < system->batches.grain ? rows->count : first + system->batches.grain;
    if (rows->hierarchy.by_trees) {
        first = start_of_trees(&rows->hierarchy, first);
        end = start_of_trees(&rows->hierarchy, end);
    }
    return selection_walk(
        rows, first && first < end ? spans_seek(rows->spans, first) : rows->spans->items, first,
        end - first);
}

/* A run that edits can write a row more than once, so it compares only at its end. */
static bool track_writes(context *context, const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms) {
        const schema *schema = term->schema;
        if (!(term->uses & USE_WRITE) || !schema->watched || schema->kind != KIND_COMPONENT)
            continue;
        const span slice = span_for(context->slice, schema);
        if (system->run.edits
                ? !context_edit(context, slice.chunk, schema)
                : !change_tracker_add_rows(context->scratch.memory, &context->tracker, slice.chunk,
                                           slice.begin, slice.count, schema))
            return FAIL_MEMORY(&context->error);
    }
    return true;
}

static void expect_next(context *context, const bound_list *columns) {
    for (uint32_t i = 0; i < columns->count; i++) {
        const field *field = columns->items[i].field;
        if (context->batch.columns[i] && field && !field->is_array)
            change_tracker_expect(&context->tracker, context->batch.columns[i], field->size);
    }
}

/* Inlined into the walk, where passing the slice through memory would stall on each call. */
static inline __attribute__((always_inline)) void call_slice(context *context,
                                                             const struct system *system,
                                                             const span *whole, span slice,
                                                             void (*function)(const neap_batch *)) {
    const store *store = &context->structure->store;
    batch_enter_ids(context, slice, columns_ids(system, whole, slice));
    if (columns_point(context, system, whole) &&
        (!store->watching || track_writes(context, system)))
        batch_invoke(context, function);
    else
        context_fail(context, 0);
    if (!context->tracker.entries.count || system->run.edits) return;
    if (slice.count == WATCHED_SLICE) expect_next(context, &system->run.binding.columns);
    change_tracker_flush(store, &context->tracker);
}

/* The processor fetches ahead along an array, but can't know where the next span's arrays lie. */
static void prefetch_span(const struct system *system, const span *next) {
    void *const *arrays = columns_of(system, next);
    for (uint32_t i = 0; arrays && i < system->run.binding.columns.count; i++)
        __builtin_prefetch(arrays[i]);
    if (!arrays) __builtin_prefetch(next->chunk->columns);
}

/* Rows before a failure still run, since one of them may be the first to fail. */
static void run_walk(context *context, const struct system *system, walk *walk) {
    if (system->body.interpreted) context->walk = walk;
    for (span slice; walk_next(walk, &slice) && slice.first < run_failed_row(&system->run);) {
        if (walk->row < walk->end && slice.count == walk->span->count)
            prefetch_span(system, walk->span + 1);
        call_slice(context, system, walk->span, slice, system->traits.kernel);
    }
}

bool batch_next_slice(context *context, const struct system *system) {
    span slice;
    if (!context->walk || !walk_next(context->walk, &slice) ||
        slice.first >= run_failed_row(&system->run))
        return false;
    const store *store = &context->structure->store;
    if (context->tracker.entries.count) change_tracker_flush(store, &context->tracker);
    batch_enter(context, slice);
    if (!store->watching || track_writes(context, system)) return true;
    context_fail(context, 0);
    return false;
}

static void run_gathered(context *context, const struct system *system, walk *walk) {
    while (walk->row < walk->end && walk->row < run_failed_row(&system->run)) {
        if (walk->mask && !gather_seek(walk)) break;
        const uint32_t stretch = walk->mask && !walk->sparse ? gather_long_stretch(walk) : 0;
        if (stretch) {
            const uint32_t end = walk->end;
            walk->end = walk->row + stretch;
            run_walk(context, system, walk);
            walk->end = end;
            continue;
        }
        batch_enter(context, (span){NULL, 0, 1, walk->row});
        chunk *chunk = walk->mask ? gather_masked_rows(context, walk) : gather_rows(context, walk);
        if (!gather_columns(context, system, chunk)) {
            context_fail(context, 0);
            return;
        }
        batch_invoke(context, system->traits.kernel);
        gather_write_back(context, system, chunk);
    }
}

/* Whether every column is an array of the chunk's own, and none is made for the slice. */
static bool lie_in_chunks(const bound_list *columns) {
    for (const bound *b = columns->items; b < columns->items + columns->count; b++)
        if (b->access == NEAP_UP || b->schema->shared) return false;
    return true;
}

/* Moves the columns on by some rows of their chunk. */
static inline void shift_columns(void **pointers, const bound_list *columns, ptrdiff_t rows) {
    for (uint32_t i = 0, count = columns->count; i < count; i++) {
        const field *field = columns->items[i].field;
        if (pointers[i] && field) pointers[i] = (uint8_t *)pointers[i] + rows * field->size;
    }
}

/* One row at a time, so that each sees who the rows before it have despawned. What is done for a
 * chunk is not done again for the next row of the same one. */
static void run_row_by_row(context *context, const struct system *system, walk walk) {
    const bound_list *columns = &system->run.binding.columns;
    const bool can_shift = lie_in_chunks(columns) && !system->rows.sparse.count;
    const bool is_ordered = ordering_is_set(&system->rows.ordering);
    place last = {0};
    walk.longest = 1;
    for (span row; walk_next(&walk, &row) && row.first < run_failed_row(&system->run);) {
        const neap_entity entity = chunk_entities(row.chunk)[row.begin];
        if (context->gone_slots.count && bits_has(&context->gone, entity_slot(entity))) continue;
        if (is_ordered) order_prefetch(&context->structure->store, system, row.first);
        batch_enter(context, row);
        if (can_shift && row.chunk == last.chunk) {
            shift_columns(context->columns.items, columns, (ptrdiff_t)row.begin - last.row);
        } else if (!columns_find(context, system) ||
                   (context->structure->store.watching && !track_writes(context, system))) {
            context_fail(context, 0);
            return;
        }
        last = (place){row.chunk, row.begin};
        batch_invoke(context, system->traits.kernel);
        if (system->run.writes_untracked && !search_touch(context, entity))
            context_fail(context, 0);
    }
}

/* Under an order, each span is one row. Those that follow in the same chunk join the slice. */
static uint32_t gather_turns(turns *turns, walk *walk, span slice) {
    const span *turn = walk->span;
    const neap_entity *entities = chunk_entities(slice.chunk);
    const uint32_t most =
        walk->end - slice.first < MOST_TURNS ? walk->end - slice.first : MOST_TURNS;
    uint32_t count = 0;
    for (; count < most && turn[count].chunk == slice.chunk; count++) {
        turns->rows[count] = turn[count].begin;
        turns->entities[count] = entities[turn[count].begin];
    }
    walk->span += count - 1;
    walk->row += count - 1;
    return count;
}

/* As run_row_by_row, for a kernel that leaves out the despawned rows itself. */
static void run_turns(context *context, const struct system *system, walk walk) {
    turns *turns = &context->turns;
    const bool is_gathered = ordering_is_set(&system->rows.ordering);
    for (span slice; walk_next(&walk, &slice) && slice.first < run_failed_row(&system->run);) {
        batch_enter(context, is_gathered ? (span){slice.chunk, 0, 1, slice.first} : slice);
        if (!columns_find(context, system) ||
            (context->structure->store.watching && !track_writes(context, system))) {
            context_fail(context, 0);
            break;
        }
        if (is_gathered) {
            context->batch.count = gather_turns(turns, &walk, slice);
            context->batch.entities = turns->entities;
            context->slice = (span){NULL, 0, context->batch.count, slice.first};
        }
        batch_invoke(context, system->traits.kernel);
    }
}

/* Whether a run that edits gains by run_turns. An order over several chunks would keep changing
 * chunk. */
static bool can_take_turns(const struct system *system) {
    const selection *rows = &system->rows;
    return system->body.takes_turns && !rows->sparse.count &&
           lie_in_chunks(&system->run.binding.columns) &&
           (!ordering_is_set(&rows->ordering) ||
            (!selection_is_filtered(rows) && rows->query->spans.count == 1));
}

/* A level starts once as many rows are finished as come before it. Those are in batches that were
 * claimed earlier, so the wait ends, unless one of them fails. */
static void run_levels(context *context, struct system *system, walk *walk, bool gathers) {
    atomic_uint *finished = &system->rows.hierarchy.finished;
    for (const uint32_t end = walk->end; walk->row < end;) {
        const uint32_t first = walk->row;
        const uint32_t *level = hierarchy_level(&system->rows.hierarchy, first);
        /* Acquire: pairs with the release below, which follows the rows' writes. */
        while (atomic_load_explicit(finished, memory_order_acquire) < level[0]) {
            if (run_failed_row(&system->run) < first) return;
            os_thread_yield();
        }
        walk->end = level[1] < end ? level[1] : end;
        (gathers ? run_gathered : run_walk)(context, system, walk);
        if (run_failed_row(&system->run) < walk->end) return;
        atomic_fetch_add_explicit(finished, walk->end - first, memory_order_release);
    }
}

static __attribute__((noinline)) void run_special_rows(context *context, struct system *system,
                                                       uint32_t batch) {
    walk walk = batch_walk(system, batch);
    /* A script's body goes by the mask itself. */
    if (!system->body.scripted) walk.mask = selection_mask(&system->rows);
    if (context->structure->store.watching && writes_watched(system)) walk.longest = WATCHED_SLICE;
    const hierarchy_order *hierarchy = &system->rows.hierarchy;
    const bool gathers =
        !system->run.edits &&
        (selection_has_sparse(&system->rows) || walk.mask || hierarchy->components.count) &&
        gather_suits(system);
    if (system->run.edits && can_take_turns(system))
        run_turns(context, system, walk);
    else if (system->run.edits)
        run_row_by_row(context, system, walk);
    else if (hierarchy_has_levels(hierarchy) && (system->batches.count > 1 || gathers))
        run_levels(context, system, &walk, gathers);
    else if (gathers)
        run_gathered(context, system, &walk);
    else
        run_walk(context, system, &walk);
}

/* The usual run is kept apart, as its few steps are a fair part of a tiny one. */
static void run_rows(context *context, struct system *system, uint32_t batch) {
    const selection *rows = &system->rows;
    if (context->structure->store.watching | system->run.edits | rows->where.has_mask |
            rows->query->has_sparse ||
        rows->sparse.count | rows->hierarchy.components.count) {
        run_special_rows(context, system, batch);
        return;
    }
    walk walk = batch_walk(system, batch);
    run_walk(context, system, &walk);
}

const notification *batch_next_notification(context *context, struct system *observer) {
    const store *store = &context->structure->store;
    observer_queue *observed = &observer->observed;
    while (observed->told < observed->log.count && run_failed_row(&observer->run) == NO_FAILURE) {
        const uint32_t row = (uint32_t)observed->told++;
        const notification *next = &observed->log.items[row];
        place place = {0};
        if (next->kept == NOTIFY_ENTER) {
            if (next->is_change
                    ? !observer->def.change ||
                          !query_holds(observed->query, store_locate(store, next->entity)) ||
                          !bits_has(&observed->entered, entity_slot(next->entity))
                    : !observer_queue_admit(store, observed, next->entity))
                continue;
            place = store_locate(store, next->entity);
        }
        batch_enter(context, (span){place.chunk, place.row, 1, row});
        context->batch.count = 1;
        context->batch.entities = &next->entity;
        return next;
    }
    return NULL;
}

static void call_exit(context *context, const struct system *observer, const notification *exit) {
    const bound_list *columns = &observer->run.binding.columns;
    for (uint32_t i = 0; i < columns->count; i++) {
        const bound *b = &columns->items[i];
        uint8_t *record = notification_record(&observer->observed, exit, b->schema);
        context->columns.items[i] = record && b->field ? record + b->field->offset : record;
    }
    batch_invoke(context, observer->body.exit);
}

static __attribute__((noinline)) void notify_all(context *context, struct system *observer) {
    for (const notification *next; (next = batch_next_notification(context, observer));) {
        if (next->is_change)
            call_slice(context, observer, NULL, context->slice, observer->def.change);
        else if (next->kept == NOTIFY_ENTER && observer->body.enter)
            call_slice(context, observer, NULL, context->slice, observer->body.enter);
        else if (next->kept != NOTIFY_ENTER && observer->body.exit)
            call_exit(context, observer, next);
    }
}

static inline bool ready_kernel(context *context, struct system *system) {
    const binding *binding = &system->run.binding;
    if (!VECTOR_RESERVE(context->scratch.memory, &context->columns, binding->columns.count)) {
        run_fail_for_memory(&system->run);
        return false;
    }
    context->batch.columns = context->columns.items;
    context->batch.resources = binding->resource_values;
    context->batch.params = binding->params;
    context->batch.grids = binding->grids;
    context->batch.user = system->def.user;
    return true;
}

static void run_kernel(context *context, struct system *system, uint32_t batch) {
    if (!ready_kernel(context, system)) return;
    if (system->body.observes)
        notify_all(context, system);
    else if (system->rows.query)
        run_rows(context, system, batch);
    else if (system->rows.cells.grid)
        batch_run_cells(context, system, batch);
    else
        batch_invoke(context, system->traits.kernel);
}

/* The main thread's Lua state is the host's, so a driver there must not be jumped out of. */
static void run_driver(context *context, struct system *system) {
    guard *guard = &context->guard;
    const bool could_jump = guard->can_jump;
    guard->can_jump = could_jump && (system->declaration.placed ||
                                     !(system->declaration.main_thread || system->body.fallback));
    guard_begin_body(guard);
    system->body.drive(context->world, system);
    guard_end_body(guard);
    guard_follow_counter(guard, NULL);
    guard->can_jump = could_jump;
}

static inline void begin_batch(context *context, struct system *system, command_range *range) {
    run *run = &system->run;
    guard_set_body(&context->guard, &system->guarded);
    context_begin_batch(context, run, range);
    context->batch.dt = run->dt;
    context->batch.tick = run->tick;
    context->batch.time = run->time;
    context->batch.seed = run->seed;
}

/* For the rows from `first` up to `end`. False if the run has failed. */
static inline bool begin_accumulating(context *context, uint32_t first, uint32_t end) {
    run *run = context->run;
    if (!run->accumulations.count ||
        accumulations_enter(&context->structure->store, &run->accumulations, context->thread, first,
                            end))
        return true;
    run_fail_for_memory(run);
    return false;
}

static inline void end_accumulating(context *context) {
    run *run = context->run;
    if (run->accumulations.count && run_failed_row(run) == NO_FAILURE &&
        !accumulations_leave(&context->structure->store, &run->accumulations, context->thread))
        run_fail_for_memory(run);
}

static inline void end_batch(context *context, const struct system *system) {
    /* Asking is slow, and a compiled body calls nothing that could change the mode. */
    const bool is_compiled = system->body.takes_turns && !system->body.drive;
    if (!is_compiled && !float_mode_is_default()) float_mode_reset();
    context_end_slice(context);
    if (context->run->early.arena.memory) spawn_now_finish(context);
    if (context->tracker.entries.count || context->run->edits) context_end_batch(context);
    context->run = NULL;
    context->batch.has_cells = false;
}

static uint64_t add_time(struct system *system, uint64_t start) {
    const uint64_t spent = clock_now() - start;
    atomic_fetch_add_explicit(&system->stats.nanoseconds, spent, memory_order_relaxed);
    return spent;
}

void batch_work(context *context, struct system *system, uint32_t batch) {
    const uint64_t start = system->stats.timed ? clock_now() : 0;
    begin_batch(context, system, &system->run.commands.ranges.items[batch]);
    batch_enter(context, (span){.count = 1});
    const bool accumulates = system->run.accumulations.count;
    if (!accumulates || begin_accumulating(context, batch * system->batches.grain,
                                           (batch + 1) * system->batches.grain)) {
        if (system->body.drive)
            run_driver(context, system);
        else
            run_kernel(context, system, batch);
        if (accumulates) end_accumulating(context);
    }
    end_batch(context, system);
    if (!system->stats.timed) return;
    context->timed_nanoseconds += add_time(system, start);
    context->timed_batches++;
    trace_end(context, "system", system->declaration.name, system->run.tick, start);
}

void batch_call_once(context *context, struct system *system) {
    begin_batch(context, system, system->run.commands.ranges.items);
    batch_enter(context, (span){.count = 1});
    if (ready_kernel(context, system)) batch_invoke(context, system->traits.kernel);
    end_batch(context, system);
}

void batch_work_tile(context *context, struct system *system, command_range *range,
                     const span *whole, uint32_t row, uint32_t count) {
    const span tile = {whole->chunk, row, count, whole->first + row};
    const uint64_t start = system->stats.timed ? clock_now() : 0;
    begin_batch(context, system, range);
    if (tile.first < run_failed_row(&system->run) && ready_kernel(context, system) &&
        begin_accumulating(context, tile.first, tile.first + count)) {
        if (context->structure->store.watching || system->rows.removed_count) {
            walk walk = selection_walk(&system->rows, whole, tile.first, count);
            if (writes_watched(system)) walk.longest = WATCHED_SLICE;
            run_walk(context, system, &walk);
        } else {
            call_slice(context, system, whole, tile, system->traits.kernel);
        }
        end_accumulating(context);
    }
    end_batch(context, system);
    if (system->stats.timed) add_time(system, start);
}

struct system *batch_recover(context *context) {
    struct system *system = batch_fail_after_jump(context);
    end_batch(context, system);
    return system;
}

typedef struct batch_call {
    context *context;
    struct system *system;
    uint32_t batch;
} batch_call;

static void make_call(void *argument) {
    const batch_call *call = argument;
    batch_work(call->context, call->system, call->batch);
}

void batch_run(context *context, struct system *system, uint32_t batch) {
    if (!guard_call(&context->guard, make_call, &(batch_call){context, system, batch}))
        batch_recover(context);
}
