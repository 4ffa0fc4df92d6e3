/* Whether a stage is shared, and how finely, goes by the measured cost of its kernels. That can
 * change how fast it runs but never what it computes, since no result depends on the slicing. */
#include "tick/stage.h"

#include "tick/batch.h"
#include "tick/runs.h"
#include "tick/timing.h"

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
    const double row_cost = timing_row_cost(system);
    const double target = batch_cost(row_cost * system->rows.count, threads);
    uint32_t grain = 1;
    while (grain < system->rows.count && row_cost * grain * 2 <= target) grain *= 2;
    return grain;
}

static void run_batch(void *user, uint32_t thread, uint32_t batch) {
    neap_world *world = user;
    if (batch < fused_schedule_batches(&world->stage.fused)) {
        fused_schedule_run(&world->stage.fused, &world->contexts[thread], thread, batch);
        return;
    }
    size_t low = 0;
    for (size_t high = world->stage.active.count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        if (world->stage.active.items[middle]->batches.first <= batch)
            low = middle;
        else
            high = middle;
    }
    struct system *system = world->stage.active.items[low];
    batch_run(&world->contexts[thread], system, batch - system->batches.first);
}

static bool is_worth_sharing(neap_world *world, double cost) {
    if (cost < (world_store(world)->pool.keeps_short_jobs ? SHORT_JOB_NANOSECONDS : WORTH_SHARING))
        return false;
    world->stage.shared_cost += cost;
    return cost >= WORTH_WAKING || world->stage.last_shared_cost >= BUSY_TICK;
}

/* Returns false if the stepping thread had better do it all. */
static bool offer(neap_world *world, double cost, bool main_is_busy) {
    fused_schedule_split(&world->stage.fused, &world_store(world)->memory,
                         batch_cost(cost, world->options.threads));
    uint32_t batches = fused_schedule_batches(&world->stage.fused);
    bool in_order = false;
    VECTOR_EACH (system, &world->stage.active) {
        if ((*system)->batches.count)
            runs_split(world, *system, grain_of(*system, world->options.threads));
        if (!(*system)->traits.serial) accumulations_share(&(*system)->run.accumulations);
        in_order |= (*system)->rows.hierarchy.waits;
        (*system)->batches.first = batches;
        batches += (*system)->batches.count;
    }
    const double useful = cost / SHORTEST_BATCH;
    const uint32_t helpers = (useful < batches ? (uint32_t)useful : batches) - !main_is_busy;
    if (!helpers) return false;
    pool_offer(&world_store(world)->pool, run_batch, world, batches, helpers, in_order);
    return true;
}

/* Ends the stage's kernels from this one on, first running each unless the pool has. */
static void finish_from(neap_world *world, size_t first, bool shared) {
    for (size_t i = first; i < world->stage.active.count; i++) {
        struct system *system = world->stage.active.items[i];
        const bool is_left = !shared && system->batches.count;
        if (is_left && runs_is_cut_short(world, system))
            system->run.commands.ranges.count = 0;
        else if (is_left)
            batch_work(&world->contexts[0], system, 0);
        if (shared && system->traits.serial && world->options.profile)
            world->stats.unsplit_nanoseconds +=
                atomic_load_explicit(&system->stats.nanoseconds, memory_order_relaxed);
        system->batches.count = 0;
        runs_end(world, system);
    }
    world->stage.active.count = 0;
}

static void run_stage(neap_world *world, declaration *const *systems, size_t count, uint64_t tick) {
    double cost = 0;
    bool has_main = false;
    uint32_t fused_rows = 0;
    bool in_turn = false; /* a fused kernel has failed to begin, and may stop those after it */
    for (size_t i = 0; i < count; i++) {
        struct system *system = system_of(systems[i]);
        has_main |= systems[i]->main_thread;
        if (systems[i]->placed && system->state.enabled) runs_prepare_placed(world, system);
        if (systems[i]->main_thread || !runs_may_start(world, system, tick)) continue;
        runs_begin(world, system, tick);
        world->stage.active.items[world->stage.active.count++] = system;
        cost += timing_row_cost(system) * system->rows.count;
        if (systems[i]->group && system->rows.count > fused_rows) fused_rows = system->rows.count;
        in_turn |= systems[i]->group && run_failed_row(&system->run) != NO_FAILURE;
        in_turn |= system->rows.target != 0; /* fusing takes whole chunks */
    }
    bool shared = world->options.threads > 1 && !in_turn && is_worth_sharing(world, cost);
    /* Without a fused schedule, a group's members keep their order only on one thread. */
    world->stage.fused.failure_stops = world->failures.on_error == NEAP_STOP;
    if (!in_turn && fused_rows > (shared ? 0 : CACHED_ROWS) &&
        !fused_schedule_build(&world->stage.fused, world_store(world), &world->stage.active,
                              &world->options))
        shared = false;
    shared = shared && offer(world, cost, has_main);
    for (size_t i = 0; has_main && i < count; i++)
        if (systems[i]->placed)
            i += system_of(systems[i])->hooks->run(world, systems + i, count - i, tick, false) - 1;
        else if (systems[i]->main_thread && runs_may_start(world, system_of(systems[i]), tick))
            runs_whole(world, system_of(systems[i]), tick);
    if (shared) pool_finish(&world_store(world)->pool);
    const uint32_t fused_batches = fused_schedule_batches(&world->stage.fused);
    for (uint32_t batch = 0; !shared && batch < fused_batches; batch++)
        fused_schedule_run(&world->stage.fused, world->contexts, 0, batch);
    if (fused_batches) fused_schedule_end(&world->stage.fused, &world_store(world)->memory);
    finish_from(world, 0, shared);
}

/* The stages of a phase that are still to run. */
typedef struct phase_run {
    neap_world *world;
    declaration *const *next; /* moves on before a stage runs, so recovery resumes here */
    declaration *const *end;
    uint64_t tick;
    bool jumped;
} phase_run;

static void finish_after_jump(neap_world *world) {
    struct system *failed = batch_recover(&world->contexts[0]);
    failed->batches.count = 0;
    runs_end(world, failed);
    size_t at = 0;
    while (world->stage.active.items[at] != failed) at++;
    finish_from(world, at + 1, false);
}

/* The end of the systems that run together from the next on: its stage, up to one that falls back
 * to its driver. That is the next itself if it falls back. One that prints runs alone. */
static declaration *const *find_stage_end(const phase_run *phase) {
    declaration *const *last = phase->next;
    do {
        struct system *system = system_of(*last);
        /* The main thread's systems print in turn anyway. */
        const bool runs_alone = system->body.prints && !system->declaration.main_thread;
        if (runs_alone && last > phase->next) break;
        if (system->body.refresh && runs_refreshes_early(system) &&
            system_has_turn(system, phase->tick) && !runs_refresh(phase->world, system))
            break;
        if (runs_alone) return last + 1;
    } while (++last < phase->end && (*last)->stage == (*phase->next)->stage &&
             !phase->world->debug.after_run);
    return last;
}

static void run_stages(void *argument) {
    phase_run *phase = argument;
    neap_world *world = phase->world;
    if (phase->jumped) finish_after_jump(world);
    while (phase->next < phase->end) {
        declaration *const *first = phase->next, *const *last = find_stage_end(phase);
        phase->next = last > first ? last : first + 1;
        if (last > first) {
            run_stage(world, first, (size_t)(last - first), phase->tick);
        } else if (runs_may_start(world, system_of(*first), phase->tick)) {
            runs_whole(world, system_of(*first), phase->tick);
            system_of(*first)->batches.count = 0;
        }
    }
}

/* One guarded call serves every kernel that isn't shared, as making one is a fair part of a tiny
 * run. */
void stage_run_all(neap_world *world, declaration *const *first, declaration *const *end,
                   uint64_t tick) {
    phase_run phase = {world, first, end, tick, false};
    while (!guard_call(&world->contexts[0].guard, run_stages, &phase)) phase.jumped = true;
}
