#include "tick/stepper.h"

#include "os/machine.h"
#include "tick/world.h"

enum {
    TURN_NONE,    /* no tick is under way, or it has ended */
    TURN_WAKING,  /* the stepper's, though it has yet to notice */
    TURN_STEPPER, /* it is running the tick */
    TURN_HOST,    /* it waits for the host to do `work` */
    TURN_CLOSING
};

/* In nanoseconds. */
enum {
    SPIN = 20000,
    /* Parts of the host's that lie no further apart than this are done in one visit. */
    LINGER = 100000
};

static void pass_turn(stepper *self, unsigned turn) {
    atomic_store_explicit(&self->turn, turn, memory_order_release);
    futex_wake(&self->turn, 1);
}

static unsigned read_turn(stepper *self) {
    return atomic_load_explicit(&self->turn, memory_order_acquire);
}

/* These two return the turn that follows. The first gives up after that many nanoseconds. */
static unsigned spin_through(stepper *self, unsigned turn, uint64_t nanoseconds) {
    const uint64_t until = read_turn(self) == turn ? clock_now() + nanoseconds : 0;
    while (read_turn(self) == turn && clock_now() < until) cpu_relax();
    return read_turn(self);
}

static unsigned wait_through(stepper *self, unsigned turn) {
    unsigned next = spin_through(self, turn, SPIN);
    for (; next == turn; next = read_turn(self)) futex_wait(&self->turn, turn);
    return next;
}

/* ---- Refreshing ahead ---- */

static void refresh(neap_world *world, struct system *system) {
    stepper *self = &world->stepper;
    if (system_has_turn(system, world->time.tick + 1) && !stepper_has_refreshed(self, system) &&
        self->refresh_ahead(world, system))
        system->state.refreshed_in = self->epoch;
}

static bool surely_stops_for_host(const neap_world *world, const struct system *system) {
    return stepper_needs_host(system) && system_has_turn(system, world->time.tick + 1) &&
           !system->traits.conditions.count && !system->rows.watch_count &&
           !system->declaration.handles;
}

/* Other threads may be running the subject's stage, so only its main-thread systems are touched. */
static void refresh_after(neap_world *world, const declaration *subject) {
    bool is_past = false;
    VECTOR_EACH (each, &world->systems.plan.staged) {
        const declaration *next = *each;
        if (is_past && surely_stops_for_host(world, system_of(next))) break;
        const bool is_beside = next->phase == subject->phase && next->stage == subject->stage &&
                               (!next->main_thread || next->placed);
        if (is_past && !is_beside) refresh(world, system_of(next));
        is_past |= next == subject;
    }
    VECTOR_EACH (observer, &world->systems.observers)
        if (is_past) refresh(world, *observer);
}

/* Returns whether the tick may have work for the host. */
static bool refresh_all(neap_world *world) {
    bool needs_host = false;
    VECTOR_EACH (each, &world->systems.all) {
        if ((*each)->traits.manual && !(*each)->body.observes) continue;
        if (world->stepper.refresh_ahead) refresh(world, *each);
        needs_host |= (*each)->state.enabled && stepper_needs_host(*each);
    }
    return needs_host;
}

/* ---- The stepper's thread ---- */

static void run_tick(neap_world *world) {
    stepper *self = &world->stepper;
    self->nanoseconds = -clock_now();
    self->succeeded = self->step(world, 1);
    self->nanoseconds += clock_now();
}

static void *run_ticks(void *argument) {
    neap_world *world = argument;
    stepper *self = &world->stepper;
    while (wait_through(self, TURN_NONE) != TURN_CLOSING) {
        pass_turn(self, TURN_STEPPER);
        run_tick(world);
        pass_turn(self, TURN_NONE);
    }
    return NULL;
}

/* The main guard goes to whichever thread has the turn. While neither has taken it up, the watchdog
 * sees no call, so the time that the host takes to come counts towards no deadline. */
static void take_guard(neap_world *world) {
    supervisor_enter(&world->supervisor);
    guard_note_progress(&world->contexts[0].guard);
}

void stepper_hand_over(neap_world *world, host_work *work, void *argument,
                       const struct system *subject, bool runs_code) {
    stepper *self = &world->stepper;
    self->epoch += runs_code;
    if (!stepper_is_self(self)) {
        work(world, argument);
        return;
    }
    self->work = work;
    self->argument = argument;
    self->subject = subject;
    supervisor_leave(&world->supervisor);
    self->nanoseconds += clock_now();
    pass_turn(self, TURN_HOST);
    wait_through(self, TURN_HOST);
    pass_turn(self, TURN_STEPPER);
    take_guard(world);
}

/* ---- The host's thread ---- */

static void serve(neap_world *world) {
    stepper *self = &world->stepper;
    self->nanoseconds -= clock_now();
    self->is_serving = true;
    take_guard(world);
    self->work(world, self->argument);
    if (self->subject && self->refresh_ahead) refresh_after(world, &self->subject->declaration);
    supervisor_leave(&world->supervisor);
    self->is_serving = false;
    pass_turn(self, TURN_WAKING);
}

/* Serves the tick until it has ended, or has gone on by itself for a while. */
static void linger(neap_world *world) {
    stepper *self = &world->stepper;
    for (wait_through(self, TURN_WAKING); spin_through(self, TURN_STEPPER, LINGER) == TURN_HOST;
         wait_through(self, TURN_WAKING))
        serve(world);
}

void stepper_start(neap_world *world, bool (*step)(neap_world *world, uint64_t ticks)) {
    stepper *self = &world->stepper;
    self->step = step;
    self->host = os_thread_self();
    self->first_tick = world->time.tick;
    self->epoch++;
    if (!self->has_thread) self->has_thread = os_thread_start(&self->thread, run_ticks, world) == 0;
    if (!self->has_thread || world->debug.after_run || world->debug.on_event) {
        run_tick(world);
        self->is_stepping = true;
        return;
    }
    self->is_stepping = self->is_serving = true;
    const bool needs_host = refresh_all(world);
    self->is_serving = false;
    pass_turn(self, TURN_WAKING);
    if (needs_host) linger(world);
}

bool stepper_poll(neap_world *world) {
    if (read_turn(&world->stepper) == TURN_HOST) linger(world);
    return read_turn(&world->stepper) == TURN_NONE;
}

bool stepper_finish(neap_world *world) {
    stepper *self = &world->stepper;
    for (unsigned turn; (turn = read_turn(self)) != TURN_NONE;)
        if (turn == TURN_HOST)
            serve(world);
        else
            wait_through(self, turn);
    self->is_stepping = false;
    return self->succeeded;
}

void stepper_stop(stepper *self) {
    if (!self->has_thread) return;
    pass_turn(self, TURN_CLOSING);
    os_thread_join(self->thread);
    self->has_thread = false;
}
