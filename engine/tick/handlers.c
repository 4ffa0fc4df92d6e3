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
    CALLS_A_COLLECTION = 1024 /* of strings and lists, so that a long tick needs no more memory */
};

/* Notices handlers that keep time from moving on. */
typedef struct stall_guard {
    uint64_t last_outsider; /* later senders are the handlers themselves */
    moment instant_end;
    int64_t calls_left;
} stall_guard;

static bool is_stalled(stall_guard *guard, moment now, uint64_t sender) {
    if (now.tick != guard->instant_end.tick || now.part >= guard->instant_end.part) {
        guard->instant_end = (moment){now.tick, now.part + TICK_PARTS / INSTANTS_A_TICK};
        guard->calls_left = MOST_CALLS;
    }
    guard->calls_left += sender <= guard->last_outsider ? CALLS_AN_EVENT : -1;
    if (guard->calls_left >= 0) return false;
    guard->calls_left = MOST_CALLS;
    return true;
}

static void fail_stalled(neap_world *world, struct system *system, moment now, uint64_t tick) {
    error_set(
        &world_store(world)->error, NEAP_LIMIT,
        "time stands still at %.9g s: `on` systems have handled 1,000,000 of their own events "
        "within a thousandth of a tick, and another %s is next; emit it with a longer "
        "`after`, or use a smaller dt if the model is really that busy",
        moment_seconds(now, world->options.dt), system->inbox.due.schema->name);
    runs_fail_early(world, system, tick);
}

/* For the next event of a handler that is not listening. */
static void pass_over(neap_world *world, struct system *system, uint64_t tick) {
    inbox *inbox = &system->inbox;
    store *store = world_store(world);
    if (!system->state.enabled || !inbox->due.timers.items->is_delayed) {
        timer_heap_pop(&inbox->due);
    } else if (inbox->held.timers.count >= MOST_HELD) {
        timers_sweep(&world->structure, true);
        if (inbox->held.timers.count >= MOST_HELD) runs_fail_holding(world, system, inbox, tick);
    } else if (timer_heap_reserve(&store->memory, &inbox->held, 1, false)) {
        const uint64_t sender = timers_next_sender(&world->structure.time);
        timer_heap_move(&inbox->due, &inbox->held,
                        (timer){.at = HELD_MOMENT, .sender = sender, .is_delayed = true}, false);
    } else {
        (void)FAIL_MEMORY(&store->error);
        runs_fail_early(world, system, tick);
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
    system->state.released = (moment){0};
    if (system->run.reductions.count && is_listening(system)) run_clear_reductions(&system->run);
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
    timer_heap_pop(runs_next_events(system));
    if (++system->state.calls % CALLS_A_COLLECTION) return;
    timers_sweep(&world->structure, false);
    world_collect_strings(world);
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

/* The handler whose event is earliest, and its heap; of those with the same event, the first
 * listed. With `held`, it is among those that have opened again. */
static inline struct system *find_next(const round_of_calls *round, bool held, timer_heap **heap) {
    struct system *next = NULL;
    for (declaration *const *each = round->first; each < round->end; each++) {
        struct system *system = system_of(*each);
        timer_heap *own = held ? &system->inbox.held : &system->inbox.due;
        if (own->timers.count && (!held || is_listening(system)) &&
            (!next || timer_precedes(own->timers.items, (*heap)->timers.items))) {
            next = system;
            *heap = own;
        }
    }
    return next;
}

/* Deals with the next event, if there is one. Held events come first, at the present moment. */
static bool take_next(round_of_calls *round) {
    neap_world *world = round->world;
    timer_heap *heap = NULL;
    struct system *opened = round->may_hold ? find_next(round, true, &heap) : NULL;
    struct system *next = opened ? opened : find_next(round, false, &heap);
    if (!next) return false;
    const timer *first = heap->timers.items;
    if (timer_is_cancelled(&heap->schema->queue->cancels, heap, first)) {
        timer_heap_pop(heap);
        return true;
    }
    if (opened)
        next->state.released = round->now;
    else
        round->now = first->at;
    /* What observers have asked for comes first, as the event may hold their placeholders. */
    if (world->sync_queue.systems.count)
        sync_land(world);
    else if (!is_listening(next))
        pass_over(world, next, round->tick);
    else if (is_stalled(&round->stalls, round->now, opened ? 0 : first->sender))
        fail_stalled(world, next, round->now, round->tick);
    else
        call(world, next, round->tick);
    return true;
}

static void call_all(void *argument) {
    round_of_calls *round = argument;
    while (!failure_has_halted(&round->world->failures) && take_next(round)) continue;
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
    moment now = moment_of_tick(tick - 1);
    for (declaration *const *each = first; each < end; each++) {
        struct system *system = system_of(*each);
        const moment *released = &system->state.released;
        begin_turn(world, system);
        /* A tick that has halted goes on at the moment that it had reached. */
        if (timer_precedes(&(timer){.at = now}, &(timer){.at = *released})) now = *released;
        pending |= system->inbox.due.timers.count | system->inbox.held.timers.count;
        may_hold |= system->traits.conditions.count || system->inbox.held.timers.count;
        needs_host |= world->stepper.is_stepping && stepper_needs_host(system);
    }
    round_of_calls round = {world, first,   end, tick, {world->structure.time.last_sender, {0}, 0},
                            now,   may_hold};
    /* The whole round, as handing a call over costs more than most calls do. */
    if (pending && needs_host)
        stepper_hand_over(world, run_round, &round, system_of(end[-1]), true);
    else if (pending)
        run_round(world, &round);
}
