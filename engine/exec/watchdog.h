/* The thread that notices a hang. While a world is being stepped it wakes now and then to look at
 * each post, and interrupts a thread whose beat has stood still for a deadline.
 *
 * It adds up its own naps and never reads how long they took, so the time for which the process was
 * stopped doesn't count. It looks only under the lock and during a call, so no system or thread
 * that it sees can be gone. */
#pragma once

#include <neap/neap.h>
#include <pthread.h>

struct system;

typedef struct watchdog {
    bool started;
    bool exits; /* the process, on a hang that can't be left; set between calls */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t news;

    /* Under the lock. */
    double nap; /* seconds */
    bool in_call;
    bool called;  /* since it last looked */
    bool resting; /* until the next call */
    bool closing;
} watchdog;

/* Starts it if need be, and has it look often enough for this deadline. False with the store's
 * error set. */
bool watchdog_expect(neap_world *world, double deadline);

/* The rest do nothing unless it has started. */
void watchdog_stop(watchdog *watchdog);

/* Returns whether the world had been idle for a while. */
bool watchdog_begin_call(watchdog *watchdog);
void watchdog_end_call(watchdog *watchdog);

/* Gives the bodies that other threads are running for this system one more nap, not a deadline. */
void watchdog_doom(neap_world *world, const struct system *system);
