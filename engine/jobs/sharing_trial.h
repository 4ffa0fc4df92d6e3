/* Finds out whether a world's ticks are faster if the stepping thread does its short jobs alone.
 *
 * Rows that fit in a cache can take longer to pass between cores than to work on, and threads may
 * be short of cores. Neither shows in what a job costs while it is shared. So now and then a few
 * ticks are timed each way. No result depends on the choice. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    /* A longer job is always shared, and no trial is made that could take longer for a tick. */
    SHORT_JOB_NANOSECONDS = 5000000,
    TRIAL_TICKS = 7 /* that are timed each way */
};

/* It starts zeroed. */
typedef struct sharing_trial {
    bool alone;          /* short jobs are not shared. It changes only between ticks */
    bool is_running;     /* a trial is under way */
    bool is_settled;     /* the last one changed nothing */
    uint32_t ticks;      /* since one began or ended */
    uint32_t slow_ticks; /* in a row, since it settled on working alone: the world has grown */
    uint64_t usual;      /* the median tick before the trial; after it, that of working alone */
    uint64_t times[TRIAL_TICKS];
} sharing_trial;

static inline bool sharing_trial_wants_time(const sharing_trial *trial) {
    return trial->is_running | trial->alone;
}

/* Call after each tick that shared work, or whose time was wanted. */
void sharing_trial_note(sharing_trial *trial, uint64_t nanoseconds, uint32_t threads);
