#include "tick/tick.h"

#include "storage/slab.h"
#include "tick/handlers.h"
#include "tick/idle.h"
#include "tick/observers.h"
#include "tick/runs.h"
#include "tick/schedule.h"
#include "tick/sync.h"
#include "tick/target.h"
#include "tick/trace.h"

#include <string.h>

enum {
    TRIM_INTERVAL = 64
};

static bool searches_in_stages(declaration *system, uint64_t tick) {
    return system_has_turn(system_of(system), tick) && !system->handles;
}

/* With no memory for an index, the step halts before any system has written what it would copy. */
static void freeze_indexes(neap_world *world, declaration *const *first, declaration *const *end,
                           uint64_t tick, bool resumes) {
    store *store = world_store(world);
    const uint64_t start = trace_begin(world->contexts);
    for (search_index *index = store->indexes; resumes && index; index = index->next)
        index_resume(store, index);
    for (; first < end; first++)
        if (searches_in_stages(*first, tick) && !runs_freeze_indexes(store, system_of(*first)) &&
            world->failures.on_error == NEAP_STOP)
            failure_halt(&world->failures, &store->error);
    for (search_index *index = store->indexes; resumes && index; index = index->next)
        index->is_resumed = false;
    trace_end(world->contexts, "sync", "indexes", tick, start);
}

static inline void sync_point(neap_world *world, uint64_t tick) {
    if (sync_has_work(world)) sync_land(world);
    if (world->systems.observers.count) observers_run(world, tick);
}

static void run_phase(neap_world *world, declaration *const *first, declaration *const *end,
                      uint64_t tick) {
    declaration *const *handlers = end;
    while (handlers > first && handlers[-1]->handles) handlers--;
    if (handlers > first) {
        stage_run_all(world, first, handlers, tick);
        world->time.upheavals++;
    }
    if (failure_has_halted(&world->failures)) {
        sync_suspend(world);
        return;
    }
    const uint64_t start = world->sync_queue.systems.count ? trace_begin(world->contexts) : 0;
    sync_point(world, tick);
    if (start) trace_end(world->contexts, "sync", "sync point", tick, start);
    if (handlers < end && !failure_has_halted(&world->failures))
        handlers_run(world, handlers, end, tick);
}

static void run_phases(neap_world *world, uint32_t from, uint64_t tick) {
    const declaration_list *order =
        world->debug.after_run ? &world->systems.plan.listed : &world->systems.plan.staged;
    declaration *const *next = order->items;
    declaration *const *end = next + order->count;
    while (next < end && (*next)->phase < from) next++;
    for (uint32_t phase = from; phase < world->systems.phases.list.count; phase++) {
        const bool is_empty = next == end || (*next)->phase != phase;
        if (is_empty && !sync_has_work(world) && !world->systems.observers.count) continue;
        declaration *const *first = next;
        while (next < end && (*next)->phase == phase) next++;
        if (!is_empty && world_store(world)->indexing)
            freeze_indexes(world, first, next, tick, world->time.unfinished.phase && phase == from);
        const uint64_t rows_version = world_store(world)->rows_version;
        run_phase(world, first, next, tick);
        if (!failure_has_halted(&world->failures)) continue;
        /* If commands have landed, the indexes may have entities that are gone. */
        for (; first < next && rows_version == world_store(world)->rows_version; first++)
            if (searches_in_stages(*first, tick))
                runs_hold_indexes(world_store(world), system_of(*first));
        world->time.unfinished =
            (unfinished_tick){world->systems.phases.list.items[phase].name, world->time.stopped};
        return;
    }
}

/* The first phase, if a reload has taken that one away. */
static uint32_t find_phase(const neap_world *world, const char *name) {
    for (uint32_t phase = 0; phase < world->systems.phases.list.count; phase++)
        if (strcmp(world->systems.phases.list.items[phase].name, name) == 0) return phase;
    return 0;
}

/* Returns the phase to start from. */
static uint32_t begin_tick(neap_world *world, uint64_t tick) {
    timekeeper *keeper = &world->structure.time;
    keeper->tick = tick;
    world->time.tick_seed = runs_turn_seed(world, tick);
    if (world->structure.queues.count && !world->time.unfinished.phase)
        events_begin_tick(&world->structure);
    if (keeper->next_due <= tick && !timers_release(&world->structure)) {
        failure_halt(&world->failures, &world_store(world)->error);
        return 0;
    }
    if (world->time.unfinished.phase) {
        world->time.stopped = world->time.unfinished.stopped;
        sync_resume(world);
        return find_phase(world, world->time.unfinished.phase);
    }
    world->time.ticks_begun++;
    keeper->settled = keeper->last_sender;
    /* For what was done between ticks, and what observers asked for at the end of the last. */
    if (world->addon) {
        sync_land(world);
        world->time.upheavals++;
        world->addon_hooks->begin_tick(world, tick);
    }
    sync_point(world, tick);
    slab_gather(world_store(world));
    return 0;
}

static void collect_garbage(neap_world *world) {
    store *store = world_store(world);
    if (store->rebase_due) changes_rebase(store);
    tables_reclaim(store);
    if (!world->time.unfinished.phase) timers_sweep(&world->structure, false);
    if (collector_has_work(store)) world->collector.credit += COLLECTION_CREDIT_A_TICK;
    world_collect_strings(world);
}

static void check_held(neap_world *world, struct system *system) {
    for (uint32_t i = 0; system->state.enabled && i < system->run.reader_count; i++) {
        const inbox *inbox = &system->run.readers[i].inbox;
        if (inbox->held.timers.count > MOST_HELD) timers_sweep(&world->structure, true);
        if (inbox->held.timers.count <= MOST_HELD) continue;
        runs_fail_holding(world, system, inbox, world->time.tick);
        return;
    }
}

/* A consumer whose `when` was false at its place in the tick, and still is, also loses later
 * events. */
static void end_events(neap_world *world) {
    VECTOR_EACH (system, &world->systems.all)
        if ((*system)->traits.conditions.count &&
            ((*system)->state.blocked || (*system)->traits.manual) && !runs_test_condition(*system))
            check_held(world, *system);
    events_end_tick(&world->structure);
}

/* Tables take turns, since looking at thousands at once would hold a tick up. */
static void trim(neap_world *world) {
    store *store = world_store(world);
    const size_t turn = world->time.tick % TRIM_INTERVAL;
    for (size_t i = turn; i < store->tables.count; i += TRIM_INTERVAL)
        table_tidy(store, store->tables.items[i]);
    if (turn) return;
    structure_trim_rest(&world->structure);
    for (uint32_t i = 0; i < world->options.threads; i++)
        command_buffer_trim(&store->memory, &world->contexts[i].buffer);
}

static void end_tick(neap_world *world) {
    world->time.unfinished.phase = NULL;
    world->time.tick++;
    world->time.manual_runs = 0;
    world->stage.last_shared_cost = world->stage.shared_cost;
    world->stage.shared_cost = 0;
    if (world->structure.queues.count) end_events(world);
    collect_garbage(world);
    slab_gather(world_store(world));
    trim(world);
}

/* Nanoseconds so far, of which a step's are the difference. Its serial time is what no other thread
 * could have shared; its parallel time is that of the pool's batches, added up over the threads. */
static work_split measure_work(neap_world *world) {
    const pool *pool = &world_store(world)->pool;
    const uint64_t unsplit = world->stats.unsplit_nanoseconds;
    return (work_split){clock_now() - pool->fence_nanoseconds + unsplit,
                        atomic_load_explicit(&pool->work_nanoseconds, memory_order_relaxed) -
                            unsplit};
}

static void add_work_since(neap_world *world, work_split before) {
    const work_split now = measure_work(world);
    world->stats.work.serial += now.serial - before.serial;
    world->stats.work.parallel += now.parallel - before.parallel;
}

static void run_tick(neap_world *world, uint64_t tick) {
    pool *pool = &world_store(world)->pool;
    const uint64_t offers = pool->offer_count;
    const uint64_t start = sharing_trial_wants_time(&pool->trial) ? clock_now() : 0;
    pool->keeps_short_jobs = pool->trial.alone;
    const uint32_t phase = begin_tick(world, tick);
    if (!failure_has_halted(&world->failures)) run_phases(world, phase, tick);
    if (!failure_has_halted(&world->failures)) end_tick(world);
    pool->keeps_short_jobs = false;
    if (start || pool->offer_count != offers)
        sharing_trial_note(&pool->trial, start ? clock_now() - start : 0, pool->worker_count + 1);
}

/* Once memory has run out, no tick may end to give back what the host has despawned since. */
static void trim_after_shortage(neap_world *world) {
    neap_error *error = &world_store(world)->error;
    if (error->status != NEAP_NO_MEMORY) return;
    error->status = NEAP_OK;
    structure_trim(&world->structure);
}

bool tick_step(neap_world *world, uint64_t ticks) {
    trim_after_shortage(world);
    if (!systems_plan(world)) return false;
    world_enter(world);
    const work_split before = world->options.profile ? measure_work(world) : (work_split){0};
    world->time.stopped = false;
    world->time.upheavals++;
    const size_t listed = world->failures.list.count;
    for (; ticks && !world->time.stopped && !failure_has_halted(&world->failures); ticks--) {
        const uint64_t start = trace_begin(world->contexts);
        const uint64_t tick = world->time.tick + 1;
        run_tick(world, tick);
        trace_end(world->contexts, "tick", "tick", tick, start);
        if (failure_ends_step(&world->failures, listed)) break;
        /* The last tick of a step is always run. */
        if (world->structure.time.is_used && ticks > 2 && !world->time.stopped &&
            !failure_has_halted(&world->failures))
            ticks -= idle_skip(world, ticks - 2);
    }
    if (world->options.profile) add_work_since(world, before);
    world_leave(world);
    return failure_take(&world->failures, &world_store(world)->error);
}

/* ---- Manual runs. A system that is run alone counts as the only member of a schedule. ---- */

static bool check_target(neap_world *world, const schedule_member *members, size_t count) {
    bool has_bodies = false;
    for (size_t i = 0; i < count; i++) {
        if (members[i].system->rows.query) return true;
        has_bodies |= !members[i].system->declaration.is_schedule;
    }
    return !has_bodies ||
           FAIL(&world_store(world)->error,
                "\"%s\" has no `each` body or kernel over entities, so it takes no target; give "
                "the id as its input",
                members->system->def.name);
}

/* Marks as finished the members that have no part in this run, and returns whether any is left. */
static bool choose_members(neap_world *world, const schedule_member *members, size_t count,
                           const neap_entity *target) {
    const store *store = world_store(world);
    size_t skipped_until = target && !store_locate(store, *target).chunk ? count : 0;
    bool has_any = false;
    for (size_t i = 0; i < count; i++) {
        struct system *system = members[i].system;
        const bool is_aimed = target && system->rows.query;
        if (i >= skipped_until &&
            (is_aimed ? !target_matches(store, &system->rows, *target)
                      : system->declaration.is_schedule && !system->state.enabled))
            skipped_until = members[i].end;
        has_any |= i >= skipped_until;
        system->state.finished = world->time.ticks_begun - (i >= skipped_until);
        system->rows.target = is_aimed ? *target : 0;
        system->run.commands.spawns = system->result.count = 0;
    }
    return has_any;
}

static void run_schedule(neap_world *world, const plan *plan) {
    const declaration_list *order = world->debug.after_run ? &plan->listed : &plan->staged;
    timekeeper *keeper = &world->structure.time;
    VECTOR_EACH (member, order)
        if (system_of(*member)->state.enabled &&
            system_of(*member)->state.finished != world->time.ticks_begun)
            runs_freeze_indexes(world_store(world), system_of(*member));
    keeper->settled = keeper->last_sender;
    if (order->count)
        stage_run_all(world, order->items, order->items + order->count, world->time.tick);
    keeper->settled = keeper->last_sender;
}

static bool has_run(const schedule_member *member) {
    return member->system->stats.runs != member->runs;
}

/* Runs that changed nothing that is hashed have no sync point, as that would land the commands that
 * were waiting: those in the queue before `first`. */
static void end_manual(neap_world *world, const schedule_member *members, size_t count,
                       size_t first) {
    const system_list *queued = &world->sync_queue.systems;
    bool has_changed = queued->count > first, is_lasting = false;
    for (const schedule_member *member = members; member < members + count; member++) {
        if (!has_run(member)) continue;
        has_changed |= member->system->traits.writes;
        is_lasting |= !system_changed_only_transient(&world->structure, member->system);
    }
    if (has_changed && is_lasting) {
        for (size_t i = first; i < queued->count; i++)
            system_mark_commanded(queued->items[i], true);
        world->time.manual_runs++;
        sync_point(world, world->time.tick);
        return;
    }
    for (size_t i = 0; i < count; i++) members[i].system->state.repeats += has_run(&members[i]);
    if (!has_changed) return;
    sync_land_transient(world, first);
    observers_run_transient(world, world->time.tick);
}

/* This comes after the run, so that what a host has listened to changes nothing that is hashed. */
static bool check_missed(neap_world *world, const schedule_member *members, size_t count) {
    bool has_all = true;
    for (const schedule_member *member = members; member < members + count; member++) {
        struct system *system = member->system;
        for (uint32_t i = 0; has_run(member) && i < system->run.reader_count; i++)
            has_all &= reader_check_missed(&system->run.readers[i], system->def.name,
                                           &world_store(world)->error);
    }
    return has_all;
}

bool tick_run_manual(neap_world *world, struct system *system, const neap_entity *target) {
    schedule *schedule = system->declaration.is_schedule ? schedule_open(world, system) : NULL;
    if (system->declaration.is_schedule && !schedule) return false;
    const schedule_member alone = {.system = system, .end = 1, .runs = system->stats.runs};
    const schedule_member *members = schedule ? schedule->members.items : &alone;
    const size_t count = schedule ? schedule->members.count : 1;
    const bool fits = !target || check_target(world, members, count);
    const bool runs = fits && choose_members(world, members, count, target) &&
                      runs_is_due(system, world->time.tick);
    if (runs) {
        world_enter(world);
        const size_t first = world->sync_queue.systems.count;
        if (schedule)
            run_schedule(world, &schedule->plan);
        else
            runs_whole(world, system, world->time.tick);
        end_manual(world, members, count, first);
        collect_garbage(world);
        world_leave(world);
    }
    const bool ok = fits && failure_take(&world->failures, &world_store(world)->error) &&
                    (!runs || check_missed(world, members, count));
    if (schedule) schedule_close(schedule);
    return ok;
}

bool tick_check_whole(neap_world *world) {
    return !world->time.unfinished.phase ||
           FAIL(&world_store(world)->error,
                "tick %llu is half done, as a system failed in it; step to finish it, with that "
                "system fixed or disabled, or load an earlier state",
                (unsigned long long)world->time.tick + 1);
}

void tick_pass_on(const neap_world *old, neap_world *new_world) {
    if (!old->time.unfinished.phase) return;
    new_world->time.unfinished = old->time.unfinished;
    new_world->time.unfinished.phase =
        new_world->systems.phases.list.items[find_phase(new_world, old->time.unfinished.phase)]
            .name;
    new_world->time.ticks_begun++;
    VECTOR_EACH (each, &old->systems.all) {
        const struct system *was = *each;
        struct system *now = systems_get(new_world, was->def.name);
        if (!now || was->state.finished != old->time.ticks_begun) continue;
        now->state.finished = new_world->time.ticks_begun;
        now->state.blocked = was->state.blocked;
        now->state.calls = was->state.calls;
        now->state.released = was->state.released;
    }
}
