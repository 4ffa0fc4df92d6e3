#include "exec/runs.h"

#include "exec/batch.h"
#include "exec/beside/background.h"
#include "exec/beside/placement.h"
#include "exec/columns.h"
#include "exec/failure.h"
#include "exec/indexes.h"
#include "exec/sync.h"
#include "structure/apply.h"

enum {
    /* Reading the clock would be much of a tiny run's cost, so those are timed now and then. */
    TIMING_INTERVAL = 32,
    ALWAYS_TIMED_ROWS = 16384,
    ALWAYS_TIMED_NANOSECONDS = 5000,
    ALWAYS_TIMED_ROW_NANOSECONDS = 5
};

static bool resources_changed(const struct system *system) {
    bool changed = false;
    for (uint32_t i = system->row_watch_count; i < system->watch_count; i++) {
        changes_note_resource(system->watches[i].schema);
        changed |= system->watches[i].schema->stamp > system->watches[i].seen;
    }
    return changed;
}

bool runs_test_condition(struct system *system) {
    system->shut = !condition_holds(&system->condition);
    for (uint32_t i = 0; system->shut && i < system->run.reader_count; i++)
        system->run.readers[i].next = system->run.readers[i].queue->end;
    return !system->shut;
}

bool runs_is_due(struct system *system, uint64_t tick) {
    return (!system->condition.field || runs_test_condition(system)) &&
           system_has_turn(system, tick) &&
           (system->watch_count == system->row_watch_count || resources_changed(system));
}

void runs_fail(neap_world *world, struct system *system) {
    const neap_error *error = &world_store(world)->error;
    run_fail(&system->run, 0, 0, error->status, error->message);
}

static bool list_rows(structure *structure, struct system *system) {
    query *query = system->query;
    if (!query_refresh(&structure->store, query)) return false;
    system->rows = query->rows;
    system->spans = &system->ordered;
    if (system->lineage.components.count)
        return lineage_list(structure, &system->lineage, query, &system->ordered);
    if (!ordering_is_set(&system->ordering)) {
        system->spans = &query->spans;
        if (system->columns.version != query->rows_version) columns_keep(&structure->store, system);
        return true;
    }
    const bool listed = ordering_list(&structure->store, &system->ordering, query,
                                      ~system->run.seed, &system->ordered);
    system->rows = (uint32_t)system->ordered.count;
    return listed;
}

static bool prepare(neap_world *world, struct system *system) {
    store *store = world_store(world);
    if (store->indexing) {
        if (system->manual || system->body.observes) indexes_snapshot(world, system);
        if (!indexes_begin_run(store, system)) return false;
    }
    if (system->body.observes)
        system->rows = (uint32_t)system->sightings.log.count;
    else if (system->query && !list_rows(&world->structure, system))
        return false;
    return !system->run.reductions.count ||
           run_start_reductions(&store->memory, &system->run, system->rows) ||
           FAIL_MEMORY(&store->error);
}

static bool is_worth_timing(const neap_world *world, const struct system *system) {
    if (world->profile || world->tracer.call) return true;
    if (world->threads == 1) return false;
    return system->runs < 2 || system->rows >= ALWAYS_TIMED_ROWS ||
           system->row_cost * system->rows >= ALWAYS_TIMED_NANOSECONDS ||
           (system->runs + system->declaration.position) % TIMING_INTERVAL == 0;
}

void runs_begin(neap_world *world, struct system *system, uint64_t tick) {
    run *run = &system->run;
    /* Between ticks, and after each sync point, the same system can run again on the same tick. */
    const uint64_t turn = system->manual || system->body.observes ? world->manual_runs : 0;
    run->seed = neap_mix(neap_mix(neap_mix(world->seed) + tick + (turn << 40)) ^ system->name_hash);
    if (system->manual) {
        system->repeats = system_repeats(system, tick);
        if (system->repeats) run->seed = neap_mix(run->seed + system->repeats);
    }
    run->tick = tick;
    run->dt = world->dt * system->every;
    if (!system->desk) atomic_store_explicit(&run->failed_row, NO_FAILURE, memory_order_relaxed);
    system->rows = 1;
    if (!prepare(world, system)) {
        runs_fail(world, system);
        system->rows = 0;
    }
    if (system->background && !background_begin_run(world, system->background)) system->rows = 0;
    system->grain = system->rows;
    run->outbox.parcels.count = system->batches = system->rows > 0;
    run->outbox.stamp = runs_stamp(world, system);
    run->outbox.stamps_before = world->stamps % STAMP_COUNT;
    run->outbox.stamps_in_use = (uint32_t)world->systems.count;
    run->outbox.offset = world->placeholder_offset;
    run->outbox.call_bits = ROW_AND_CALL_BITS - 32 + (uint32_t)__builtin_clz(system->rows | 1);
    system->timed = is_worth_timing(world, system);
    if (system->body.prepare && system->batches && !system->desk)
        system->body.prepare(world, system);
}

void runs_split(neap_world *world, struct system *system, uint32_t grain) {
    outbox *outbox = &system->run.outbox;
    if (system->run.reductions.count) grain = (uint32_t)round_up(grain, BLOCK_ROWS);
    if (system->serial || grain >= system->rows) return;
    /* Threads would spend a deep, thin tree waiting for each other. */
    if (system->lineage.waits && system->rows / system->lineage.levels.count < grain) return;
    const uint32_t batches = (system->rows + grain - 1) / grain;
    /* Short of memory it stays one batch, with the same result. */
    if (!VECTOR_RESERVE(&world_store(world)->memory, &outbox->parcels, batches)) return;
    system->grain = grain;
    outbox->parcels.count = system->batches = batches;
}

/* A tile is far shorter than a run, so the clock is too slow for all but a heavy kernel's. */
void runs_route(const neap_world *world, struct system *system) {
    system->run.outbox.parcels.count = system->batches = 0;
    system->timed =
        world->profile || (world->threads > 1 &&
                           (system->runs < 2 || system->row_cost >= ALWAYS_TIMED_ROW_NANOSECONDS ||
                            (system->runs + system->declaration.position) % TIMING_INTERVAL == 0));
}

static void record_time(struct system *system) {
    const uint64_t spent = atomic_exchange_explicit(&system->nanoseconds, 0, memory_order_relaxed);
    system->total_nanoseconds += spent;
    if (system->rows) system->row_cost = (double)spent / system->rows;
}

static void note_resources(const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->schema->kind == KIND_RESOURCE && term->schema->watched &&
            term->uses & USES_WRITING)
            changes_note_resource(term->schema);
}

static bool publish(neap_world *world, struct system *system) {
    run *run = &system->run;
    for (uint32_t i = 0; i < run->reader_count; i++)
        run->readers[i].seen = run->readers[i].queue->end;
    if (system->emits && !apply_events(&world->structure, &run->outbox)) return false;
    for (uint32_t i = 0; i < run->reader_count; i++) run->readers[i].next = run->readers[i].seen;
    run_finish_reductions(run);
    note_resources(system);
    for (uint32_t i = 0; i < system->watch_count; i++)
        watch_catch_up(world_store(world), &system->watches[i]);
    return true;
}

void runs_end(neap_world *world, struct system *system) {
    run *run = &system->run;
    system->runs++;
    if (system->query) system->total_rows += system->rows;
    if (system->timed) record_time(system);
    if (world_store(world)->indexing && system->rows) indexes_end_run(system);
    const bool cut_short = runs_is_cut_short(world, system);
    if (!system->plain && run_failed_row(run) == NO_FAILURE && !cut_short &&
        !publish(world, system))
        runs_fail(world, system);
    run->outbox.dropped = cut_short || run_failed_row(run) != NO_FAILURE;
    if (!run->outbox.dropped) system->finished = world->ticks_begun;
    if (atomic_load_explicit(&run->stop, memory_order_relaxed)) {
        atomic_store_explicit(&run->stop, false, memory_order_relaxed);
        world->stopped |= !run->outbox.dropped;
    }
    bool used_lanes = false;
    VECTOR_EACH (parcel, &run->outbox.parcels) used_lanes |= parcel_is_used(parcel);
    if (used_lanes) sync_queue(world, system);
    if (system->background) background_end_run(world, system->background);
    if (world->probe) world->probe(world, system);
    if (run_failed_row(run) == NO_FAILURE) return;
    note_resources(system);
    failure_report(world, system);
}

void runs_whole(neap_world *world, struct system *system, uint64_t tick) {
    if (system->desk) {
        placement_run_one(world, system, tick);
        return;
    }
    runs_begin(world, system, tick);
    if (system->batches) batch_run(world, &world->contexts[0], system, 0);
    runs_end(world, system);
}
