#include "tick/handlers.h"

#include "tick/observers.h"
#include "tick/runs.h"
#include "tick/sync.h"

/* While time moves on by less than an instant, handlers may be called MOST_CALLS times for events
 * that they have themselves emitted, and CALLS_AN_EVENT more for each call for any other. */
enum {
    MOST_CALLS = 1000000,
    CALLS_AN_EVENT = 16,
    INSTANTS_A_TICK = 1000
};

/* Notices handlers that keep time from moving on. */
typedef struct stall_guard {
    uint64_t last_outsider; /* later senders are the handlers themselves */
    moment instant_end;
    int64_t calls_left;
} stall_guard;

static bool is_stalled(stall_guard *guard, const timer *next) {
    if (next->at.tick != guard->instant_end.tick || next->at.part >= guard->instant_end.part) {
        guard->instant_end = (moment){next->at.tick, next->at.part + TICK_PARTS / INSTANTS_A_TICK};
        guard->calls_left = MOST_CALLS;
    }
    guard->calls_left += next->sender <= guard->last_outsider ? CALLS_AN_EVENT : -1;
    if (guard->calls_left >= 0) return false;
    guard->calls_left = MOST_CALLS;
    return true;
}

static void fail_stalled(neap_world *world, struct system *system, uint64_t tick) {
    error_set(
        &world_store(world)->error, NEAP_LIMIT,
        "time stands still at %.9g s: `on` systems have handled 1,000,000 of their own events "
        "within a thousandth of a tick, and another %s is next; emit it with a longer "
        "`after`, or use a smaller dt if the model is really that busy",
        moment_seconds(system->inbox.timers.items->at, world->options.dt),
        system->inbox.schema->name);
    system->run.tick = tick;
    atomic_store_explicit(&system->run.failed_row, NO_FAILURE, memory_order_relaxed);
    runs_fail_late(world, system);
}

static bool is_listening(const struct system *system) {
    return system->state.enabled &&
           (!system->traits.conditions.count || conditions_hold(&system->traits.conditions));
}

/* Once in a tick, even if that halts and goes on. */
static void begin_turn(const neap_world *world, struct system *system) {
    if (system->state.finished == world->time.ticks_begun) return;
    system->state.finished = world->time.ticks_begun;
    system->state.calls = 0;
    if (system->run.reductions.count && is_listening(system)) run_clear_reductions(&system->run);
}

/* The one whose event is earliest, or NULL. Of those with the same event, the first listed. */
static struct system *find_next(declaration *const *first, declaration *const *end) {
    struct system *next = NULL;
    for (; first < end; first++) {
        const timer_heap *inbox = &system_of(*first)->inbox;
        if (inbox->timers.count &&
            (!next || timer_precedes(inbox->timers.items, next->inbox.timers.items)))
            next = system_of(*first);
    }
    return next;
}

static bool gave_commands(const struct system *system) {
    const command_range *range = system->run.commands.ranges.items;
    return range->changes.end > range->changes.begin || range->has_requests;
}

static void call(neap_world *world, struct system *system, uint64_t tick) {
    runs_whole(world, system, tick);
    if (failure_has_halted(&world->failures)) {
        sync_suspend(world);
        return;
    }
    timer_heap_pop(&system->inbox);
    system->state.calls++;
    if (!world->sync_queue.systems.count) return;
    if (gave_commands(system)) {
        sync_land(world);
        observers_run(world, tick);
    } else {
        sync_discard(world);
    }
}

void handlers_run(neap_world *world, declaration *const *first, declaration *const *end,
                  uint64_t tick) {
    for (declaration *const *each = first; each < end; each++) begin_turn(world, system_of(*each));
    stall_guard guard = {.last_outsider = world->structure.time.last_sender};
    for (struct system *next;
         !failure_has_halted(&world->failures) && (next = find_next(first, end));) {
        /* What observers have asked for comes first, as the event may hold their placeholders. */
        if (world->sync_queue.systems.count)
            sync_land(world);
        else if (!is_listening(next))
            timer_heap_pop(&next->inbox);
        else if (is_stalled(&guard, next->inbox.timers.items))
            fail_stalled(world, next, tick);
        else
            call(world, next, tick);
    }
}
