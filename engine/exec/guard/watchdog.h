/* The thread that notices a hang. While a world is being stepped it wakes now and then to look at
 * each post, and interrupts a thread whose beat has stood still for a deadline.
 *
 * It adds up its own naps and never reads how long they took, so the time for which the process was
 * stopped doesn't count. It looks only under the lock and during a call, so no system or thread
 * that it sees can be gone. */
#pragma once

#include "base/vector.h"

#include <pthread.h>

struct post;
struct system;

typedef struct watchdog {
    bool started;
    bool exits; /* the process, on a hang that can't be left; set between calls */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t news;

    atomic_int errands; /* relaxed: jobs in flight beside the tick, for which it stays awake */

    /* Under the lock. */
    VECTOR(struct post *) posts; /* of threads beside the pool, looked at between calls too */
    double nap;                  /* seconds */
    bool in_call;
    bool called;  /* since it last looked */
    bool resting; /* until the next call */
    bool closing;
} watchdog;

/* Starts it if need be, and has it look often enough for this deadline. False with the store's
 * error set. */
bool watchdog_expect(neap_world *world, double deadline);

/* It must have started. False if memory ran out. */
bool watchdog_follow(neap_world *world, struct post *post);

/* A call wakes it. Outside one, follow this with watchdog_wake. */
static inline void watchdog_count_errands(watchdog *watchdog, int change) {
    atomic_fetch_add_explicit(&watchdog->errands, change, memory_order_relaxed);
}

/* It must have started. */
void watchdog_wake(watchdog *watchdog);

/* The rest do nothing unless it has started. */
void watchdog_stop(watchdog *watchdog);

/* Also waits for any look to end, which is all that it does with NULL. */
void watchdog_unfollow(watchdog *watchdog, const struct post *post);

/* Returns whether the world had been idle for a while. */
bool watchdog_begin_call(watchdog *watchdog);
void watchdog_end_call(watchdog *watchdog);

/* Gives the bodies that other threads are running for this system one more nap, not a deadline. */
void watchdog_doom(neap_world *world, const struct system *system);
