/* Whether a stage is shared, and how finely, goes by the measured cost of its kernels. That can
 * change how fast it runs but never what it computes, since no result depends on the slicing. */
#include "exec/stage.h"

#include "exec/batch.h"
#include "exec/beside/placement.h"
#include "exec/runs.h"

/* In nanoseconds. */
enum {
    WORTH_SHARING = 10000, /* with workers that are awake anyway */
    WORTH_WAKING = 60000,
    BUSY_TICK = 200000, /* of stages worth sharing: enough to keep workers awake for */
    SHORTEST_BATCH = 2500,
    LONGEST_BATCH = 50000,
    BATCHES_A_THREAD = 8
};

enum {
    /* So few rows stay in the cache from one kernel to the next anyway. */
    CACHED_ROWS = 4096
};

static double batch_cost(double cost, uint32_t threads) {
    const double even = cost / threads / BATCHES_A_THREAD;
    return even < SHORTEST_BATCH ? SHORTEST_BATCH : even > LONGEST_BATCH ? LONGEST_BATCH : even;
}

/* A power of two, so that batches keep to the edges of chunks and of vectors. */
static uint32_t grain_of(const struct system *system, uint32_t threads) {
    const double row_cost = runs_row_cost(system);
    const double target = batch_cost(row_cost * system->rows, threads);
    uint32_t grain = 1;
    while (grain < system->rows && row_cost * grain * 2 <= target) grain *= 2;
    return grain;
}

void stage_work(void *user, uint32_t thread, uint32_t batch) {
    neap_world *world = user;
    if (batch < route_batches(&world->route)) {
        route_run(world, thread, batch);
        return;
    }
    size_t low = 0;
    for (size_t high = world->active.count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        if (world->active.items[middle]->first_batch <= batch)
            low = middle;
        else
            high = middle;
    }
    struct system *system = world->active.items[low];
    batch_run(world, &world->contexts[thread], system, batch - system->first_batch);
}

static bool is_worth_sharing(neap_world *world, double cost) {
    if (cost < WORTH_SHARING) return false;
    world->shared_cost += cost;
    return cost >= WORTH_WAKING || world->last_shared_cost >= BUSY_TICK;
}

/* Returns false if the stepping thread had better do it all. */
static bool offer(neap_world *world, double cost, bool main_is_busy) {
    route_split(world, batch_cost(cost, world->threads));
    uint32_t batches = route_batches(&world->route);
    bool in_order = false;
    VECTOR_EACH (system, &world->active) {
        if ((*system)->batches) runs_split(world, *system, grain_of(*system, world->threads));
        in_order |= (*system)->lineage.waits;
        (*system)->first_batch = batches;
        batches += (*system)->batches;
    }
    const double useful = cost / SHORTEST_BATCH;
    const uint32_t helpers = (useful < batches ? (uint32_t)useful : batches) - !main_is_busy;
    if (!helpers) return false;
    world->wakes++;
    pool_offer(&world->pool, batches, helpers, in_order);
    return true;
}

/* Ends the stage's kernels from this one on, first running each unless the pool has. */
static void finish_from(neap_world *world, size_t first, bool shared) {
    for (size_t i = first; i < world->active.count; i++) {
        struct system *system = world->active.items[i];
        const bool is_left = !shared && system->batches;
        if (is_left && runs_is_cut_short(world, system))
            system->run.outbox.parcels.count = 0;
        else if (is_left)
            batch_work(world, &world->contexts[0], system, 0);
        system->batches = 0;
        runs_end(world, system);
    }
    world->active.count = 0;
}

static void run_stage(neap_world *world, declaration *const *systems, size_t count, uint64_t tick) {
    double cost = 0;
    bool has_main = false;
    uint32_t fused_rows = 0;
    bool in_turn = false; /* a fused kernel has failed to begin, and may stop those after it */
    for (size_t i = 0; i < count; i++) {
        struct system *system = system_of(systems[i]);
        has_main |= systems[i]->main_thread;
        if (systems[i]->placed && system->enabled) placement_prepare(world, system);
        if (systems[i]->main_thread || !runs_may_start(world, system, tick)) continue;
        runs_begin(world, system, tick);
        world->active.items[world->active.count++] = system;
        cost += runs_row_cost(system) * system->rows;
        if (systems[i]->group && system->rows > fused_rows) fused_rows = system->rows;
        in_turn |= systems[i]->group && run_failed_row(&system->run) != NO_FAILURE;
    }
    bool shared = world->threads > 1 && !in_turn && is_worth_sharing(world, cost);
    /* Without a route, a group's members keep their order only on one thread. */
    if (!in_turn && fused_rows > (shared ? 0 : CACHED_ROWS) && !route_lay(world)) shared = false;
    shared = shared && offer(world, cost, has_main);
    for (size_t i = 0; has_main && i < count; i++)
        if (systems[i]->placed)
            i += placement_run(world, systems + i, count - i, tick) - 1;
        else if (systems[i]->main_thread && runs_may_start(world, system_of(systems[i]), tick))
            runs_whole(world, system_of(systems[i]), tick);
    if (shared) pool_finish(&world->pool);
    const uint32_t routed = route_batches(&world->route);
    for (uint32_t batch = 0; !shared && batch < routed; batch++) route_run(world, 0, batch);
    if (routed) route_end(world);
    finish_from(world, 0, shared);
}

/* `*next` is past a stage before that runs, so that a jump out of it can go on from there. */
static void run_stages(neap_world *world, declaration *const *volatile *next,
                       declaration *const *end, uint64_t tick) {
    for (declaration *const *first = *next, *const *last = first; first < end; first = last) {
        while (last < end && (*last)->stage == (*first)->stage) last++;
        if (world->probe) last = first + 1;
        *next = last;
        run_stage(world, first, (size_t)(last - first), tick);
    }
}

static void finish_after_jump(neap_world *world) {
    struct system *failed = batch_recover(world, &world->contexts[0]);
    failed->batches = 0;
    runs_end(world, failed);
    size_t at = 0;
    while (world->active.items[at] != failed) at++;
    finish_from(world, at + 1, false);
}

/* One landing serves every kernel that isn't shared, as setting it is a fair part of a tiny run. */
static void run_guarded(neap_world *world, declaration *const *first, declaration *const *end,
                        uint64_t tick) {
    declaration *const *volatile next = first;
    sigjmp_buf landing;
    world->contexts[0].post.landing = &landing;
    if (sigsetjmp(landing, 0)) finish_after_jump(world);
    run_stages(world, &next, end, tick);
    world->contexts[0].post.landing = NULL;
}

void stage_run_all(neap_world *world, declaration *const *first, declaration *const *end,
                   uint64_t tick) {
    declaration *const *volatile next = first;
    if (world->guard.armed)
        run_guarded(world, first, end, tick);
    else
        run_stages(world, &next, end, tick);
}
