/* The stepper: a thread that runs a tick while the host goes on with its own work.
 *
 * It is the stepping thread for that tick. What only the host's thread may do, such as entering the
 * main Lua state, it hands to that thread, and sleeps until that is done. So the two never work on
 * the world at once, and the tick computes what a plain step would. */
#pragma once

#include "tick/system.h"

typedef void host_work(neap_world *world, void *argument);

typedef struct stepper {
    /* Set by a scripting host, or NULL. Does a system's `refresh` or `prepare` early, so that the
     * tick need not stop for the host there. False if it has to even so. */
    bool (*refresh_ahead)(neap_world *world, struct system *system);

    /* The host writes these two only while no tick is under way. */
    bool is_stepping; /* from stepper_start to stepper_finish */
    os_thread host;
    /* The host's own. */
    bool is_serving; /* it is doing part of the tick */
    bool has_thread;
    uint64_t first_tick; /* the ticks that were complete at the start */

    /* Whose turn it is. Stores release and loads acquire, which hands over the world and the
     * members below. */
    atomic_uint turn;
    os_thread thread;
    bool (*step)(neap_world *world, uint64_t ticks);
    bool succeeded;
    host_work *work;
    void *argument;
    const struct system *subject;
    uint64_t epoch;       /* moves whenever the host may have changed what bodies capture */
    uint64_t nanoseconds; /* that the tick took, without its waits for the host */
} stepper;

/* ---- For the host's thread ---- */

/* Has `step` run one tick of an idle world. It first does the host's work that the tick begins
 * with. With a debugger attached, or no thread to be had, it runs the whole tick itself. */
void stepper_start(neap_world *world, bool (*step)(neap_world *world, uint64_t ticks));

/* Does the work that the tick is waiting for, if any. True once the tick has ended. */
bool stepper_poll(neap_world *world);

/* The same until the tick has ended. Returns what `step` did. */
bool stepper_finish(neap_world *world);

/* Ends the thread. No tick may be under way. */
void stepper_stop(stepper *stepper);

/* Whether the caller is the host, outside a tick that is under way, and so must not touch the
 * world. */
static inline bool stepper_shuts_out(const stepper *stepper) {
    return stepper->is_stepping && os_thread_is_self(stepper->host) && !stepper->is_serving;
}

/* ---- For the tick ---- */

/* Whether the caller is the stepper's thread. */
static inline bool stepper_is_self(const stepper *stepper) {
    return stepper->is_stepping && stepper->has_thread && os_thread_is_self(stepper->thread);
}

/* Whether its body is one that the host's thread must run. */
static inline bool stepper_needs_host(const struct system *system) {
    if (system->declaration.placed) return false;
    return system->body.scripted ? system->body.drive != NULL
                                 : system->def.main_thread || system->body.observes;
}

/* Whether `refresh_ahead` has been done for it, and still holds. */
static inline bool stepper_has_refreshed(const stepper *stepper, const struct system *system) {
    return stepper->is_stepping && system->state.refreshed_in == stepper->epoch;
}

/* Has the host's thread do the work, and waits for that. On that thread it is a plain call.
 * `subject` is the system that the tick has reached, or NULL. `runs_code` says that the work may
 * change what bodies capture. */
void stepper_hand_over(neap_world *world, host_work *work, void *argument,
                       const struct system *subject, bool runs_code);
