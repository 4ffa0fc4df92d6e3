#include "exec/tick.h"

#include "exec/beside/tasks.h"
#include "exec/collect.h"
#include "exec/failure.h"
#include "exec/indexes.h"
#include "exec/runs.h"
#include "exec/stage.h"
#include "exec/sync.h"
#include "exec/trace.h"

#include <string.h>

enum {
    TRIM_INTERVAL = 64
};

static void snapshot_indexes(neap_world *world, declaration *const *next, declaration *const *end,
                             uint32_t phase, uint64_t tick) {
    if (next == end || (*next)->phase != phase) return;
    const uint64_t start = trace_begin(world);
    for (; next < end && (*next)->phase == phase; next++) {
        const struct system *system = system_of(*next);
        if (system_has_turn(system, tick)) indexes_snapshot(world, system);
    }
    trace_end(world->contexts, "sync", "indexes", tick, start);
}

static void run_phase(neap_world *world, declaration *const *first, declaration *const *end,
                      uint64_t tick) {
    if (end > first) stage_run_all(world, first, end, tick);
    if (world->halted_at != NO_FAILURE) {
        sync_suspend(world);
        return;
    }
    const uint64_t start = world->pending.count ? trace_begin(world) : 0;
    sync_point(world, tick);
    if (start) trace_end(world->contexts, "sync", "sync point", tick, start);
}

static void run_phases(neap_world *world, uint32_t from, uint64_t tick) {
    const declaration_list *order = world->probe ? &world->plan.listed : &world->plan.staged;
    declaration *const *next = order->items;
    declaration *const *end = next + order->count;
    while (next < end && (*next)->phase < from) next++;
    for (uint32_t phase = from; phase < world->phases.list.count; phase++) {
        if (world_store(world)->indexing) snapshot_indexes(world, next, end, phase, tick);
        declaration *const *first = next;
        while (next < end && (*next)->phase == phase) next++;
        run_phase(world, first, next, tick);
        if (world->halted_at == NO_FAILURE) continue;
        world->unfinished = (unfinished_tick){world->phases.list.items[phase].name, world->stopped};
        return;
    }
}

/* The first phase, if a reload has taken that one away. */
static uint32_t find_phase(const neap_world *world, const char *name) {
    for (uint32_t phase = 0; phase < world->phases.list.count; phase++)
        if (strcmp(world->phases.list.items[phase].name, name) == 0) return phase;
    return 0;
}

/* Returns the phase to start from. */
static uint32_t begin_tick(neap_world *world, uint64_t tick) {
    if (world->unfinished.phase) {
        world->stopped = world->unfinished.stopped;
        sync_resume(world);
        return find_phase(world, world->unfinished.phase);
    }
    world->ticks_begun++;
    /* For what was done between ticks, and what observers asked for at the end of the last. */
    if (world->beside) {
        sync_land(world);
        tasks_land(world, tick);
    }
    sync_point(world, tick);
    return 0;
}

static void tidy(neap_world *world) {
    store *store = world_store(world);
    if (store->rebase_due) changes_rebase(store);
    tables_reclaim(store);
    collect_strings(world, true);
}

/* A consumer that was shut at its place in the tick, and still is, misses what came after that. */
static void end_events(neap_world *world) {
    VECTOR_EACH (system, &world->systems)
        if ((*system)->condition.field && ((*system)->shut || (*system)->manual))
            (void)runs_test_condition(*system);
    events_end_tick(&world->structure);
}

static void end_tick(neap_world *world) {
    world->unfinished.phase = NULL;
    world->tick++;
    world->manual_runs = 0;
    world->last_shared_cost = world->shared_cost;
    world->shared_cost = 0;
    if (world->structure.queues.count) end_events(world);
    tidy(world);
    if (world->tick % TRIM_INTERVAL) return;
    structure_trim(&world->structure);
    for (uint32_t i = 0; i < world->threads; i++)
        lane_trim(&world_store(world)->memory, &world->contexts[i].lane);
}

bool tick_step(neap_world *world, uint64_t ticks) {
    if (!world_plan(world)) return false;
    guard_enter(world);
    world->stopped = false;
    for (; ticks && !world->stopped && world->halted_at == NO_FAILURE; ticks--) {
        const uint64_t start = trace_begin(world);
        const uint64_t tick = world->tick + 1;
        const uint32_t phase = begin_tick(world, tick);
        if (world->halted_at == NO_FAILURE) run_phases(world, phase, tick);
        if (world->halted_at == NO_FAILURE) end_tick(world);
        trace_end(world->contexts, "tick", "tick", tick, start);
    }
    guard_leave(world);
    return failure_take(world);
}

bool tick_run_manual(neap_world *world, struct system *system) {
    if (!runs_is_due(system, world->tick)) return true;
    guard_enter(world);
    const size_t pending = world->pending.count;
    runs_whole(world, system, world->tick);
    if (world->pending.count > pending) system_mark_commanded(system, true);
    if (system->writes || world->pending.count > pending) {
        world->manual_runs++;
        sync_point(world, world->tick);
    } else {
        system->repeats++;
    }
    tidy(world);
    guard_leave(world);
    return failure_take(world);
}

bool tick_check_whole(neap_world *world) {
    return !world->unfinished.phase ||
           FAIL(&world_store(world)->error,
                "tick %llu is half done, as a system failed in it; step to finish it, with that "
                "system fixed or disabled, or load an earlier state",
                (unsigned long long)world->tick + 1);
}

void tick_pass_on(const neap_world *old, neap_world *heir) {
    if (!old->unfinished.phase) return;
    heir->unfinished = old->unfinished;
    heir->unfinished.phase = heir->phases.list.items[find_phase(heir, old->unfinished.phase)].name;
    heir->ticks_begun++;
    VECTOR_EACH (each, &old->systems) {
        const struct system *was = *each;
        struct system *now = map_get(&heir->system_names, was->def.name, strlen(was->def.name));
        if (!now || was->finished != old->ticks_begun) continue;
        now->finished = heir->ticks_begun;
        now->shut = was->shut;
    }
}
