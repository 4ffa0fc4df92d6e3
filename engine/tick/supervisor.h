/* The supervisor: a world's crash recovery and deadlines. Once armed, it has signal handlers
 * installed, and every batch runs in a guarded call: see jobs/guard.h. */
#pragma once

#include "jobs/watchdog.h"
#include "tick/system.h"

typedef struct supervisor {
    store *store; /* for memory and errors */
    bool armed;
    watchdog watchdog;
    /* If the world was armed only for work outside its tick, that work's default deadline, and its
     * systems have none. Otherwise 0. */
    double job_deadline;

    /* Of the stepping thread's calls that may run systems. */
    uint32_t depth;
    host_thread_state thread_state;
} supervisor;

/* These return false with the store's error set. */

/* Takes the guards of the pool's contexts, and arms the world if its options ask for that. */
bool supervisor_start(supervisor *supervisor, store *store, context *contexts, uint32_t count,
                      const neap_world_def *def);

bool supervisor_arm(supervisor *supervisor);

/* Checks a system's deadline, and arms the world if it is a limit. */
bool supervisor_admit_system(supervisor *supervisor, double deadline);

/* For work outside the tick: arms the world, without giving its systems a deadline. */
bool supervisor_arm_for_jobs(supervisor *supervisor);

/* Checks the deadline of such work. 0 becomes the default. */
bool supervisor_admit_job(supervisor *supervisor, double *deadline);

double supervisor_job_deadline(const supervisor *supervisor);

/* These go round every call that may run systems. They also put the thread in the default
 * floating-point mode, armed or not. */
void supervisor_enter(supervisor *supervisor);
void supervisor_leave(supervisor *supervisor);

/* Safe on a zeroed supervisor. */
void supervisor_stop(supervisor *supervisor);
