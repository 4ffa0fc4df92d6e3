#include "tick/handlers.h"

#include "tick/batch.h"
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

enum {
    MOST_HELD = 4000000 /* delayed events, for one handler that is shut */
};

enum {
    CALLS_A_COLLECTION = 1024 /* of strings and lists, so that a long tick needs no more memory */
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

static void fail_before_call(neap_world *world, struct system *system, uint64_t tick) {
    system->run.tick = tick;
    world->time.upheavals++;
    atomic_store_explicit(&system->run.failed_row, NO_FAILURE, memory_order_relaxed);
    runs_fail_late(world, system);
}

static void fail_stalled(neap_world *world, struct system *system, uint64_t tick) {
    error_set(
        &world_store(world)->error, NEAP_LIMIT,
        "time stands still at %.9g s: `on` systems have handled 1,000,000 of their own events "
        "within a thousandth of a tick, and another %s is next; emit it with a longer "
        "`after`, or use a smaller dt if the model is really that busy",
        moment_seconds(system->inbox.timers.items->at, world->options.dt),
        system->inbox.schema->name);
    fail_before_call(world, system, tick);
}

/* For the next event of a handler that is not listening. */
static void pass_over(neap_world *world, struct system *system, uint64_t tick) {
    timer_heap *inbox = &system->inbox;
    if (!system->state.enabled || !inbox->timers.items->is_delayed) {
        timer_heap_pop(inbox);
    } else if (inbox->held < MOST_HELD) {
        timer_heap_hold(inbox, timers_next_sender(&world->structure.time));
    } else {
        error_set(&world_store(world)->error, NEAP_LIMIT,
                  "4,000,000 delayed events of %s wait for its `when` to be true; to drop them "
                  "instead, test that with an `if` in the body",
                  inbox->schema->name);
        fail_before_call(world, system, tick);
    }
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
        if (inbox->timers.count > inbox->held &&
            (!next || timer_precedes(inbox->timers.items, next->inbox.timers.items)))
            next = system_of(*first);
    }
    return next;
}

static bool gave_commands(const struct system *system) {
    const command_range *range = system->run.commands.ranges.items;
    return range->changes.end > range->changes.begin || range->has_requests;
}

/* Whether all that begins and ends its runs would come to the same for each call, but for its
 * events. */
static bool is_light(neap_world *world, const struct system *system) {
    if (system->body.drive || system->body.prints || system->hooks || system->sequences.count ||
        world->options.profile || world->options.tracer.call || world->debug.after_run)
        return false;
    const unsigned plain =
        USE_READ | USE_WRITE | USE_WHEN | USE_LOOKUP | USE_EDIT | USE_EMIT | USE_ON;
    VECTOR_EACH (term, &system->declaration.terms) {
        const schema *schema = term->schema;
        if (term->uses & ~plain || schema->watched || schema->indexed ||
            !(schema->kind & (KIND_COMPONENT | KIND_RESOURCE | KIND_EVENT)))
            return false;
    }
    return true;
}

/* A body that captures data may have captured the world's tick. */
static bool is_readied(const neap_world *world, const struct system *system, uint64_t tick) {
    return system->state.readied == world->time.upheavals &&
           (!system->body.refresh || system->run.tick == tick);
}

static void retire_event(neap_world *world, struct system *system) {
    timer_heap_pop(&system->inbox);
    if (++system->state.calls % CALLS_A_COLLECTION == 0) world_collect_strings(world);
}

/* After runs_end. */
static void end_call(neap_world *world, struct system *system, uint64_t tick) {
    if (system->body.drive || system->hooks || run_failed_row(&system->run) != NO_FAILURE)
        world->time.upheavals++;
    else if (is_light(world, system))
        system->state.readied = world->time.upheavals;
    system->stats.timed = false;
    if (failure_has_halted(&world->failures)) {
        sync_suspend(world);
        return;
    }
    if (world->sync_queue.systems.count && !gave_commands(system)) sync_discard(world);
    retire_event(world, system);
    if (!world->sync_queue.systems.count) return;
    sync_land(world);
    observers_run(world, tick);
}

static void call(neap_world *world, struct system *system, uint64_t tick) {
    if (!is_readied(world, system, tick)) {
        runs_whole(world, system, tick);
    } else if (runs_again(world, system, tick)) {
        retire_event(world, system);
        return;
    } else {
        runs_end(world, system);
    }
    end_call(world, system, tick);
}

/* The handlers of one phase, in one tick. */
typedef struct round_of_calls {
    neap_world *world;
    declaration *const *first, *const *end;
    uint64_t tick;
    stall_guard stalls;
    moment now;
    bool may_hold; /* one of them has a `when`, or holds events from when it had */
} round_of_calls;

static timer *first_held(timer_heap *inbox) {
    return &inbox->timers.items[inbox->timers.count - inbox->held];
}

static bool has_reopened(const struct system *system) {
    return system->inbox.held && is_listening(system);
}

/* Makes the events of the handlers that have opened the next, in the order in which they came. */
static void release_held(const round_of_calls *round) {
    for (declaration *const *each = round->first; each < round->end; each++)
        if (has_reopened(system_of(*each))) timer_heap_sort(&system_of(*each)->inbox);
    for (uint32_t place = 0;; place++) {
        timer_heap *earliest = NULL;
        for (declaration *const *each = round->first; each < round->end; each++) {
            timer_heap *inbox = &system_of(*each)->inbox;
            if (has_reopened(system_of(*each)) &&
                (!earliest || timer_precedes(first_held(inbox), first_held(earliest))))
                earliest = inbox;
        }
        if (!earliest) return;
        timer *released = first_held(earliest);
        released->at = round->now;
        released->sender = 0;
        released->call = place;
        if (!--earliest->held) timer_heap_sort(earliest);
    }
}

static struct system *next_of_round(round_of_calls *round) {
    if (round->may_hold) release_held(round);
    struct system *next = find_next(round->first, round->end);
    if (next) round->now = next->inbox.timers.items->at;
    return next;
}

static void call_all(void *argument) {
    round_of_calls *round = argument;
    neap_world *world = round->world;
    for (struct system *next;
         !failure_has_halted(&world->failures) && (next = next_of_round(round));) {
        /* What observers have asked for comes first, as the event may hold their placeholders. */
        if (world->sync_queue.systems.count)
            sync_land(world);
        else if (!is_listening(next))
            pass_over(world, next, round->tick);
        else if (is_stalled(&round->stalls, next->inbox.timers.items))
            fail_stalled(world, next, round->tick);
        else
            call(world, next, round->tick);
    }
}

static void run_round(neap_world *world, void *argument) {
    round_of_calls *round = argument;
    while (!guard_call(&world->contexts[0].guard, call_all, round)) {
        struct system *failed = batch_recover(&world->contexts[0]);
        runs_end(world, failed);
        end_call(world, failed, round->tick);
    }
}

void handlers_run(neap_world *world, declaration *const *first, declaration *const *end,
                  uint64_t tick) {
    size_t pending = 0;
    bool needs_host = false, may_hold = false;
    for (declaration *const *each = first; each < end; each++) {
        begin_turn(world, system_of(*each));
        pending |= system_of(*each)->inbox.timers.count;
        may_hold |= system_of(*each)->traits.conditions.count || system_of(*each)->inbox.held;
        needs_host |= world->stepper.is_stepping && stepper_needs_host(system_of(*each));
    }
    round_of_calls round = {world,
                            first,
                            end,
                            tick,
                            {world->structure.time.last_sender, {0}, 0},
                            moment_of_tick(tick - 1),
                            may_hold};
    /* The whole round, as handing a call over costs more than most calls do. */
    if (pending && needs_host)
        stepper_hand_over(world, run_round, &round, system_of(end[-1]), true);
    else if (pending)
        run_round(world, &round);
}
