#include "exec/tick.h"

#include "exec/beside/tasks.h"
#include "exec/collect.h"
#include "exec/failure.h"
#include "exec/indexes.h"
#include "exec/runs.h"
#include "exec/stage.h"
#include "exec/sync.h"
#include "exec/trace.h"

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

static void run_phases(neap_world *world, uint64_t tick) {
    const declaration_list *order = world->probe ? &world->plan.listed : &world->plan.staged;
    declaration *const *next = order->items;
    declaration *const *end = next + order->count;
    for (uint32_t phase = 0; phase < world->phases.list.count; phase++) {
        if (world->halted_at != NO_FAILURE) return;
        if (world_store(world)->indexing) snapshot_indexes(world, next, end, phase, tick);
        declaration *const *first = next;
        while (next < end && (*next)->phase == phase) next++;
        if (next > first) stage_run_all(world, first, next, tick);
        const uint64_t start = world->pending.count ? trace_begin(world) : 0;
        sync_point(world, tick);
        if (start) trace_end(world->contexts, "sync", "sync point", tick, start);
    }
}

static void tidy(neap_world *world) {
    store *store = world_store(world);
    if (store->rebase_due) changes_rebase(store);
    tables_reclaim(store);
    collect_strings(world, true);
}

static void end_tick(neap_world *world) {
    world->tick++;
    world->manual_runs = 0;
    world->last_shared_cost = world->shared_cost;
    world->shared_cost = 0;
    events_end_tick(&world->structure);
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
        /* For what was done between ticks, and what observers asked for at the end of the last. */
        if (world->beside) {
            sync_land(world);
            tasks_land(world, tick);
        }
        sync_point(world, tick);
        run_phases(world, tick);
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
    if (system->writes || world->pending.count > pending) {
        world->manual_runs++;
        sync_point(world, world->tick);
    }
    tidy(world);
    guard_leave(world);
    return failure_take(world);
}
