#include "tick/runs.h"

#include "kernel/output.h"
#include "structure/publish.h"
#include "tick/batch.h"
#include "tick/target.h"
#include "tick/timing.h"

/* Spreads the seeds of an `on` system's calls, which each draw mixes again. */
#define CALL_STEP 0xd1342543de82ef95U

/* A resource under `changed` holds back the rows' own news. A lookup's change makes them all news.
 */
static __attribute__((noinline)) bool has_news(struct system *system) {
    selection *rows = &system->rows;
    bool has_resources = false, changed = false;
    for (watch *w = rows->watches + rows->row_watch_count; w < rows->watches + rows->watch_count;
         w++) {
        if (w->schema->kind != KIND_RESOURCE) continue;
        changes_note_resource(w->schema);
        has_resources = true;
        changed |= w->schema->stamp > w->seen;
    }
    if (!rows->lookups.count) return changed;
    if (runs_outside_stages(system))
        runs_freeze_indexes(rows->lookups.items->schema->store, system);
    const bool is_filtered = selection_is_filtered(rows);
    rows->lookups.has_news = lookup_changes_test(&rows->lookups) || (changed && !is_filtered);
    return rows->lookups.has_news ||
           (is_filtered ? changed || !has_resources : rows->where.owed != NULL);
}

bool runs_test_condition(struct system *system) {
    system->state.blocked = !conditions_hold(&system->traits.conditions);
    for (uint32_t i = 0; system->state.blocked && i < system->run.reader_count; i++)
        reader_shut(&system->run.readers[i]);
    return !system->state.blocked;
}

bool runs_is_due(struct system *system, uint64_t tick) {
    return (!system->traits.conditions.count || runs_test_condition(system)) &&
           system_has_turn(system, tick) &&
           ((system->rows.watch_count == system->rows.row_watch_count &&
             !system->rows.lookups.count) ||
            has_news(system));
}

static void fail(neap_world *world, struct system *system) {
    const neap_error *error = &world_store(world)->error;
    run_fail(&system->run, 0, 0, error->status, error->message);
}

void runs_fail_late(neap_world *world, struct system *system) {
    fail(world, system);
    failure_report(&world->failures, &world->structure, system);
}

void runs_fail_early(neap_world *world, struct system *system, uint64_t tick) {
    system->run.tick = tick;
    world->time.upheavals++;
    atomic_store_explicit(&system->run.failed_row, NO_FAILURE, memory_order_relaxed);
    runs_fail_late(world, system);
}

void runs_fail_holding(neap_world *world, struct system *system, const inbox *inbox,
                       uint64_t tick) {
    error_set(&world_store(world)->error, NEAP_LIMIT,
              "4,000,000 delayed events of %s wait for its `when` to be true; to drop them "
              "instead, test that with an `if` in the body",
              inbox->held.schema->name);
    runs_fail_early(world, system, tick);
}

bool runs_refresh(neap_world *world, struct system *system) {
    const bool fits = system->body.refresh(world, system);
    system->body.drive = fits ? NULL : system->body.fallback;
    system->guarded.interrupt = fits ? NULL : system->body.interrupt;
    return fits;
}

void runs_prepare_placed(neap_world *world, struct system *system) {
    atomic_store_explicit(&system->run.failed_row, NO_FAILURE, memory_order_relaxed);
    if (system->body.prepare) system->body.prepare(world, system);
}

/* The index of a term, if its system searches the frozen buckets. */
static search_index *frozen_index(const term *term) {
    return term->uses & USE_LOOKUP && !(term->uses & USE_EDIT) ? term->schema->index : NULL;
}

void runs_hold_indexes(store *store, const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms)
        if (frozen_index(term)) index_hold(store, frozen_index(term));
}

bool runs_freeze_indexes(store *store, struct system *system) {
    bool built = true;
    VECTOR_EACH (term, &system->declaration.terms) {
        search_index *index = frozen_index(term);
        if (!index || index->is_resumed || index_refresh(store, index, &index->frozen)) continue;
        error_prefix(&store->error, "index \"%s\": ", index->schema->name);
        built = false;
    }
    if (system->rows.lookups.count)
        lookup_changes_freeze(store, &system->rows.lookups,
                              system->body.scripted ? NULL : &system->run.binding.lookups);
    return built;
}

/* A Lua body is a driver, or on other threads a kernel that can't take turns as a compiled one
 * does.
 */
static bool list_cells(store *store, struct system *system) {
    cells *cells = &system->rows.cells;
    const system_body *body = &system->body;
    system->rows.count = cells->grid->cells;
    return (!system->rows.ordering.shuffled ||
            cells_shuffle(store, cells->grid, ~system->run.seed, &cells->order)) &&
           cells_begin_run(store, cells, &system->run.binding.columns,
                           body->drive || (body->scripted && !body->takes_turns));
}

static bool prepare(neap_world *world, struct system *system) {
    store *store = world_store(world);
    if (store->indexing) {
        if (runs_outside_stages(system)) runs_freeze_indexes(store, system);
        VECTOR_EACH (index, &system->run.live_indexes)
            if (!index_refresh(store, *index, &(*index)->live)) return false;
    }
    for (uint32_t i = 0; i < system->run.reader_count; i++)
        if (!reader_begin_run(&store->memory, &system->run.readers[i]))
            return FAIL_MEMORY(&store->error);
    system->rows.hierarchy.any_order = system->body.any_order && !system->body.drive;
    if (system->run.binding.grids) binding_point_at_grids(&system->run.binding);
    if (system->rows.cells.grid && !list_cells(store, system)) return false;
    if (system->body.observes)
        system->rows.count = (uint32_t)system->observed.log.count;
    else if (system->rows.target
                 ? !target_list(&world->structure, &system->rows)
                 : system->rows.query &&
                       !selection_list(&world->structure, &system->rows,
                                       &system->run.binding.columns, ~system->run.seed))
        return false;
    if (system->rows.where.has_mask && !selection_mark(store, &system->rows)) return false;
    if (system->run.accumulations.count && !accumulations_begin(store, &system->run.accumulations))
        return false;
    return !system->run.reductions.count ||
           run_start_reductions(&store->memory, &system->run, system->rows.count) ||
           FAIL_MEMORY(&store->error);
}

static uint64_t seed_of(const struct system *system, uint64_t turn_seed) {
    return neap_mix(turn_seed ^ system->state.stream);
}

/* Between ticks, and after each sync point, the same system can run again on the same tick. */
static uint64_t seed_again(const neap_world *world, struct system *system, uint64_t tick) {
    const uint64_t seed =
        seed_of(system, runs_turn_seed(world, tick + (world->time.manual_runs << 40)));
    if (!system->traits.manual) return seed;
    system->state.repeats = system_repeats(system, tick);
    return system->state.repeats ? neap_mix(seed + system->state.repeats) : seed;
}

/* Makes the run a call for the first event of its inbox. Its reductions go on from the last call's.
 */
static inline void take_event(const neap_world *world, struct system *system) {
    run *run = &system->run;
    const timer_heap *events = runs_next_events(system);
    const timer *first = events->timers.items;
    run->seed = seed_of(system, world->time.tick_seed) + system->state.calls * CALL_STEP;
    run->now = events == &system->inbox.held ? system->state.released : first->at;
    run->time = moment_seconds(run->now, world->options.dt);
    run->compiled.event = timer_heap_record(events, first->slot);
    for (size_t i = 0; i < run->reductions.count && system->rows.count; i++) {
        const field *field = run->reductions.items[i].field;
        run->partials.items[i] = value_load(field->type, field->schema->value + field->offset);
    }
}

void runs_begin(neap_world *world, struct system *system, uint64_t tick) {
    run *run = &system->run;
    run->seed = system->traits.manual || system->body.observes
                    ? seed_again(world, system, tick)
                    : seed_of(system, world->time.tick_seed);
    run->tick = tick;
    run->dt = world->options.dt * system->traits.every;
    run->now = moment_of_tick(tick);
    run->time = (double)(int64_t)tick * world->options.dt;
    if (!system->declaration.placed)
        atomic_store_explicit(&run->failed_row, NO_FAILURE, memory_order_relaxed);
    system->rows.count = 1;
    if (!prepare(world, system)) {
        fail(world, system);
        system->rows.count = 0;
    }
    if (system->declaration.handles) take_event(world, system);
    const system_hooks *hooks = system->hooks;
    if (hooks && hooks->begin_run && !hooks->begin_run(world, system)) system->rows.count = 0;
    system->batches.grain = system->rows.count;
    run->commands.ranges.count = system->batches.count = system->rows.count > 0;
    run->commands.tag = runs_tag(world, system);
    run->commands.tags_before = world->time.tags % TAG_COUNT;
    run->commands.tags_in_use = (uint32_t)world->systems.all.count;
    run->commands.offset = world->time.placeholder_offset;
    run->commands.call_bits =
        ROW_AND_CALL_BITS - 32 + (uint32_t)__builtin_clz(system->rows.count | 1);
    system->stats.timed = timing_wants_run(&world->options, system);
    if (system->body.prepare && !system->body.drive && system->batches.count &&
        !system->declaration.placed)
        system->body.prepare(world, system);
}

void runs_split(neap_world *world, struct system *system, uint32_t grain) {
    command_queue *commands = &system->run.commands;
    if (system->run.reductions.count) grain = (uint32_t)round_up(grain, BLOCK_ROWS);
    if (system->traits.serial || grain >= system->rows.count) return;
    /* Threads would spend a deep, thin tree waiting for each other. */
    if (hierarchy_has_levels(&system->rows.hierarchy) &&
        system->rows.count / system->rows.hierarchy.levels.count < grain)
        return;
    const uint32_t batches = (system->rows.count + grain - 1) / grain;
    /* Short of memory it stays one batch, with the same result. */
    if (!VECTOR_RESERVE(&world_store(world)->memory, &commands->ranges, batches)) return;
    system->batches.grain = grain;
    commands->ranges.count = system->batches.count = batches;
}

static void record_time(struct system *system) {
    const uint64_t spent =
        atomic_exchange_explicit(&system->stats.nanoseconds, 0, memory_order_relaxed);
    system->stats.total_nanoseconds += spent;
    if (system->rows.count && !system->rows.target)
        system->stats.row_cost = (double)spent / system->rows.count;
}

static void note_resources(const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->schema->kind == KIND_RESOURCE && term->schema->watched &&
            term->uses & USES_WRITING)
            changes_note_resource(term->schema);
}

/* Marks the indexed components that it writes as changed. */
static void count_writes(const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->schema->indexed && term->uses & USES_WRITING) term->schema->writes++;
}

static bool has_timed_events(const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->uses & USE_EMIT && term->schema->queue && term->schema->queue->inboxes.count)
            return true;
    return atomic_load_explicit(&system->run.delays, memory_order_relaxed);
}

static bool send_events(neap_world *world, struct system *system) {
    structure *structure = &world->structure;
    const run *run = &system->run;
    if (!has_timed_events(system)) return publish_events(structure, &run->commands);
    const uint64_t sender =
        runs_outside_stages(system)
            ? timers_next_sender(&structure->time)
            : timers_staged_sender(&structure->time, system->declaration.position);
    os_mutex_lock(&structure->bundle_lock);
    const bool sent = timers_publish(
        structure, &run->commands,
        &(emitter){run->now, world->options.dt, sender, system->declaration.handles});
    os_mutex_unlock(&structure->bundle_lock);
    return sent;
}

static void commit_cells(struct system *system) {
    if (system->rows.count) cells_commit(&system->rows.cells);
}

static bool publish(neap_world *world, struct system *system) {
    run *run = &system->run;
    for (uint32_t i = 0; i < run->reader_count; i++)
        run->readers[i].seen = run->readers[i].queue->end;
    if (run->accumulations.count && !accumulations_order(world_store(world), &run->accumulations))
        return false;
    if (system->traits.emits && !send_events(world, system)) return false;
    for (uint32_t i = 0; i < run->reader_count; i++)
        reader_end_run(&world_store(world)->memory, &run->readers[i]);
    run_finish_reductions(run);
    /* What is accumulated goes on top of what the rows have written. */
    if (system->rows.cells.grid) commit_cells(system);
    note_resources(system);
    return true;
}

/* For a run that went well, once its own writes are in place. It is not told of its own changes. */
static void commit(neap_world *world, struct system *system) {
    if (system->run.accumulations.count)
        accumulations_apply(world_store(world), &system->run.accumulations);
    /* The other rows have yet to be told. */
    if (system->rows.target) return;
    if (system->body.observes) return; /* see observers_run */
    if (system->rows.where.owed) selection_pay(&system->rows);
    for (uint32_t i = 0; i < system->rows.lookups.count; i++) {
        const schema *schema = system->rows.lookups.items[i].schema;
        if (schema->grid && declaration_uses(&system->declaration, schema) & USES_WRITING)
            (void)lookup_changes_test(&system->rows.lookups);
    }
    selection_catch_up(world_store(world), &system->rows);
}

/* A batch checks only its own spawns against the ids that are left. A run whose batches together
 * have too many must fail as a single batch would: before it publishes anything. */
static void check_spawn_total(store *store, struct system *system) {
    size_t spawns = 0;
    VECTOR_EACH (range, &system->run.commands.ranges) spawns += range->spawns;
    if (!entities_allow(&store->entities, spawns, &store->error))
        run_fail(&system->run, system->rows.count, 0, store->error.status, store->error.message);
}

/* A manual system may be run only once, to fill a grid, so it keeps no spares until it has run
 * again. */
static void end_cells(struct system *system) {
    if (system->traits.plain && !system->run.commands.dropped) commit_cells(system);
    if (system->traits.manual && system->stats.runs == 1) cells_trim(&system->rows.cells);
}

void runs_end(neap_world *world, struct system *system) {
    run *run = &system->run;
    system->stats.runs++;
    if (system->body.prints) output_flush(run);
    if (selection_has_rows(&system->rows)) system->stats.total_rows += system->rows.count;
    if (system->stats.timed) record_time(system);
    if (world_store(world)->indexing && system->rows.count) count_writes(system);
    const bool cut_short = runs_is_cut_short(world, system);
    if (run->commands.ranges.count > 1 && !cut_short) check_spawn_total(world_store(world), system);
    if (!system->traits.plain && run_failed_row(run) == NO_FAILURE && !cut_short &&
        !publish(world, system))
        fail(world, system);
    run->commands.dropped = cut_short || run_failed_row(run) != NO_FAILURE;
    if (system->rows.cells.grid) end_cells(system);
    if (!system->traits.plain && !run->commands.dropped) commit(world, system);
    if (!run->commands.dropped) system->state.finished = world->time.ticks_begun;
    if (atomic_load_explicit(&run->stop, memory_order_relaxed)) {
        atomic_store_explicit(&run->stop, false, memory_order_relaxed);
        world->time.stopped |= !run->commands.dropped;
    }
    bool recorded = false;
    VECTOR_EACH (range, &run->commands.ranges) recorded |= command_range_is_used(range);
    if (recorded) sync_queue_push(&world->sync_queue, system);
    if (system->hooks && system->hooks->end_run) system->hooks->end_run(world, system);
    if (world->debug.after_run) world->debug.after_run(world, system);
    if (run_failed_row(run) == NO_FAILURE) return;
    note_resources(system);
    failure_report(&world->failures, &world->structure, system);
}

bool runs_again(neap_world *world, struct system *system, uint64_t tick) {
    run *run = &system->run;
    command_range *range = run->commands.ranges.items;
    run->tick = tick;
    take_event(world, system);
    batch_call_once(world->contexts, system);
    if (run_failed_row(run) != NO_FAILURE || range->changes.end > range->changes.begin ||
        range->has_requests || atomic_load_explicit(&run->stop, memory_order_relaxed))
        return false;
    const emitter from = {run->now, world->options.dt, timers_next_sender(&world->structure.time),
                          true};
    if (range->events.end > range->events.begin &&
        !timers_publish_call(&world->structure, &run->commands, &from)) {
        fail(world, system);
        return false;
    }
    range->buffer->events.commands.count = range->buffer->events.values.count = 0;
    system->stats.runs++;
    return true;
}

static void run_only_batch(neap_world *world, void *system) {
    batch_run(&world->contexts[0], system, 0);
}

void runs_whole(neap_world *world, struct system *system, uint64_t tick) {
    if (system->body.refresh && !runs_refreshes_early(system)) (void)runs_refresh(world, system);
    if (system->declaration.placed) {
        runs_prepare_placed(world, system);
        system->hooks->run(world, &(declaration *){&system->declaration}, 1, tick, true);
        return;
    }
    runs_begin(world, system, tick);
    if (system->batches.count && world->stepper.is_stepping && stepper_needs_host(system))
        stepper_hand_over(world, run_only_batch, system, system, true);
    else if (system->batches.count)
        run_only_batch(world, system);
    runs_end(world, system);
}
