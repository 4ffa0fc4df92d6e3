#include "tick/idle.h"

#include "tick/observers.h"

/* The next tick in which it may do anything, unless an event comes due. */
static uint64_t next_turn(const struct system *system, uint64_t done) {
    const bool has_work = system->inbox.due.timers.count || system->inbox.held.timers.count ||
                          system->observed.log.count;
    if (has_work) return done + 1;
    if (system->def.change && system->state.enabled && observers_have_changes(system))
        return done + 1;
    if (!system->state.enabled || system->traits.manual || system->body.observes) return UINT64_MAX;
    if (system->declaration.handles) return system->run.reductions.count ? done + 1 : UINT64_MAX;
    /* A `when` is tested on every tick, and may cost the system its events. */
    if (system->traits.every == 1 || system->traits.conditions.count) return done + 1;
    return done - done % system->traits.every + system->traits.every;
}

uint64_t idle_skip(neap_world *world, uint64_t most) {
    const uint64_t done = world->time.tick;
    const bool is_watched =
        world->debug.on_event || world->debug.after_run || world->options.tracer.call;
    if (is_watched || world->addon || world->sync_queue.systems.count) return 0;
    uint64_t next = world->structure.time.next_due;
    VECTOR_EACH (system, &world->systems.all) {
        const uint64_t turn = next_turn(*system, done);
        if (turn <= done + 1) return 0;
        if (turn < next) next = turn;
    }
    if (next <= done + 1) return 0;
    const uint64_t skipped = next - done - 1 < most ? next - done - 1 : most;
    world->time.tick += skipped;
    return skipped;
}
