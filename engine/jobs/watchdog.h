/* The watchdog: a thread that notices hangs. While there is work, it wakes now and then to look at
 * each guard, and interrupts a body whose heartbeat has stood still for its deadline.
 *
 * It adds up the naps that it asked for and never reads the clock for how long they took, so time
 * for which the process was stopped doesn't count. It looks only under its lock, so a guard that
 * has been unfollowed is safe to free. */
#pragma once

#include "base/vector.h"
#include "jobs/guard.h"

typedef VECTOR(guard *) guard_list;

typedef struct watchdog {
    /* Set by the owner, between calls. */
    double deadline; /* of a body that has none of its own; INFINITY for no limit */
    bool exits;      /* a hang that can't be interrupted ends the process */
    /* Appends a description of this body's hang, for the message that it can't be interrupted. */
    void (*describe)(const struct watchdog *watchdog, const guarded_body *body, neap_error *text);
    guard_list pool_guards; /* looked at only during a call */

    bool started;
    os_thread thread;
    os_mutex lock;
    os_condition changed;
    atomic_int jobs; /* in flight outside any call, for which it stays awake; relaxed: a tally */

    /* Under the lock. */
    guard_list other_guards; /* looked at between calls too */
    double nap;              /* seconds */
    bool in_call;
    bool called;  /* since it last looked */
    bool resting; /* until the next call */
    bool closing;
} watchdog;

static inline double watchdog_deadline(const watchdog *watchdog, const guarded_body *body) {
    return body->deadline > 0 ? body->deadline : watchdog->deadline;
}

/* Appends what a hang is, in words. */
void watchdog_describe_hang(const watchdog *watchdog, const guarded_body *body, neap_error *text);

/* Starts the thread if need be, and has it look often enough for this deadline. */
bool watchdog_expect(watchdog *watchdog, double deadline, neap_error *error);

/* Adds to `other_guards`. False if memory ran out. */
bool watchdog_follow(watchdog *watchdog, memory *memory, guard *guard);

/* Also waits for any look to end, which is all that it does with NULL. */
void watchdog_unfollow(watchdog *watchdog, const guard *guard);

/* A call wakes the watchdog. Outside one, follow this with watchdog_wake. */
static inline void watchdog_count_jobs(watchdog *watchdog, int change) {
    atomic_fetch_add_explicit(&watchdog->jobs, change, memory_order_relaxed);
}

/* It must have started. */
void watchdog_wake(watchdog *watchdog);

/* These go round a call in which the pool's threads run bodies. Beginning returns whether there had
 * been no call for a while. */
bool watchdog_begin_call(watchdog *watchdog);
void watchdog_end_call(watchdog *watchdog);

/* After a body has hung on one thread: gives it one more nap on the others, not a whole deadline.
 */
void watchdog_expire_body(watchdog *watchdog, const guarded_body *body);

/* Safe on a watchdog that never started. */
void watchdog_stop(watchdog *watchdog, memory *memory);
