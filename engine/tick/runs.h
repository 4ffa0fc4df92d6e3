/* Beginning and ending a system's run, on the stepping thread. Between the two, batch.h does its
 * rows. */
#pragma once

#include "tick/world.h"

/* Tests its `when`. If that is false, the system loses the plain events that it has yet to read. */
bool runs_test_condition(struct system *system);

/* Whether it is enabled, and its `every`, `when` and resource filters let it run on this tick. */
bool runs_is_due(struct system *system, uint64_t tick);

/* Whether a system runs now, at its place in the tick. After a failure halts the step, only those
 * listed before the failure start. When that tick is resumed, only those that have not yet run do.
 */
static inline bool runs_may_start(const neap_world *world, struct system *system, uint64_t tick) {
    if (system->declaration.position >= world->failures.halted_at ||
        system->state.finished == world->time.ticks_begun)
        return false;
    if (runs_is_due(system, tick)) return true;
    system->state.finished = world->time.ticks_begun;
    return false;
}

/* What the seeds of all the runs of a tick, or of a turn between ticks, start from. */
static inline uint64_t runs_turn_seed(const neap_world *world, uint64_t turn) {
    return neap_mix(neap_mix(world->options.seed) + turn);
}

/* The tag of the placeholders that it would make in the present phase. */
static inline uint32_t runs_tag(const neap_world *world, const struct system *system) {
    return FIRST_TAG + (uint32_t)((world->time.tags + system->declaration.position) % TAG_COUNT);
}

/* For a system on a named thread: does the part of beginning its run that is the stepping thread's,
 * while no batch is running. */
void runs_prepare_placed(neap_world *world, struct system *system);

static inline bool runs_outside_stages(const struct system *system) {
    return system->body.observes || (system->traits.manual && !system->declaration.scheduled) ||
           system->declaration.handles;
}

/* Whether a body's `refresh` is due as its stage begins, because other threads run it. Otherwise
 * runs_whole calls it, so that it sees what the main thread's earlier systems have done. */
static inline bool runs_refreshes_early(const struct system *system) {
    return (!system->declaration.main_thread || system->declaration.placed) &&
           !runs_outside_stages(system);
}

/* Asks a body that has a `refresh` whether its kernel can be used for the next run. */
bool runs_refresh(neap_world *world, struct system *system);

/* Refreshes the frozen indexes that it reads: at the start of its phase, or just before a run
 * outside the phases. False, with the store's error set, if memory ran out: the system
 * would then fail when it searches. */
bool runs_freeze_indexes(store *store, struct system *system);

/* Calls index_hold for each of those. */
void runs_hold_indexes(store *store, const struct system *system);

/* Finds its rows, as one batch. If that fails, so has the run, which then has no batch. */
void runs_begin(neap_world *world, struct system *system, uint64_t tick);

/* Cuts a begun run into batches of about `grain` rows, if it may be split. */
void runs_split(neap_world *world, struct system *system, uint32_t grain);

/* Whether an earlier member of its fused group has failed, so that it may have missed rows. */
static inline bool runs_is_cut_short(const neap_world *world, const struct system *system) {
    return system->declaration.position > world->failures.cut_at && system->declaration.group;
}

/* Publishes its reductions and events and queues its commands, or reports its failure. */
void runs_end(neap_world *world, struct system *system);

/* Begins, runs and ends it, on the stepping thread or the system's named one. */
void runs_whole(neap_world *world, struct system *system, uint64_t tick);

/* For an `on` system whose last run ended well, and could begin in just the same way: runs it for
 * its next event. If that only emits, it publishes the events, and the run needs no runs_end. Call
 * it inside a guarded call. */
bool runs_again(neap_world *world, struct system *system, uint64_t tick);

/* Of an `on` system that is listening: the heap whose earliest event its next call is for. */
static inline timer_heap *runs_next_events(struct system *system) {
    return system->inbox.held.timers.count ? &system->inbox.held : &system->inbox.due;
}

/* Fails a system with the store's error in place of a run, and reports that. */
void runs_fail_early(neap_world *world, struct system *system, uint64_t tick);

/* The same, for one that holds as many events as it may. */
void runs_fail_holding(neap_world *world, struct system *system, const inbox *inbox, uint64_t tick);

/* Fails a run that has ended with the store's error, and reports that. */
void runs_fail_late(neap_world *world, struct system *system);
