/* Moments: points in a world's time, which may lie between two ticks.
 *
 * A moment is a tick and a whole number of parts of it, so it is as exact at tick 10^9 as at tick
 * 1, and delays of 0.1 and 0.2 lead to the same moment as one of 0.3. */
#pragma once

#include "base/error.h"

#include <math.h>

/* 2^12 * 3^4 * 5^9 * 7, so that the fractions that people write are whole. Saves hold it. */
#define TICK_PARTS 4536000000000

/* No world gets this far. Longer delays end here. */
#define LAST_MOMENT_TICK (1ULL << 62)

typedef struct moment {
    uint64_t tick; /* the first whose time reaches it */
    int64_t part;  /* how far it is from the tick before: 1 to TICK_PARTS */
} moment;

static inline moment moment_of_tick(uint64_t tick) {
    return (moment){tick, TICK_PARTS};
}

/* Negative if `to` is the earlier. */
static inline double moment_ticks_between(moment from, moment to) {
    return (double)(int64_t)(to.tick - from.tick) + (double)(to.part - from.part) / TICK_PARTS;
}

static inline double moment_seconds(moment at, double dt) {
    return ((double)((int64_t)at.tick - 1) + (double)at.part / TICK_PARTS) * dt;
}

/* Refuses a delay that is negative, infinite or NaN. */
static inline bool moment_check_delay(double seconds, neap_error *error) {
    return (seconds >= 0 && seconds < INFINITY) ||
           FAIL(error, "after must be a finite number of seconds, 0 or more, not %.14g",
                isnan(seconds) ? NAN : seconds);
}

/* The moment a valid delay later. One that only rounding keeps from a tick's time is that time. */
moment moment_after(moment from, double seconds, double dt);
