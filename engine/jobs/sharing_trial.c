#include "jobs/sharing_trial.h"

/* In ticks. */
enum {
    SHORT_WAIT = 64,
    WAIT_A_THREAD = 512, /* the more threads, the more a tick without them may lose */
    LONGEST_ALONE = 1024,
    WARMING = 4 /* for rows to reach the caches that now use them */
};

static void add_in_order(uint64_t *times, uint32_t count, uint64_t time) {
    for (; count && times[count - 1] > time; count--) times[count] = times[count - 1];
    times[count] = time;
}

static void end(sharing_trial *trial, bool alone, bool is_settled) {
    *trial = (sharing_trial){.alone = alone, .is_settled = is_settled, .usual = trial->usual};
}

static void count_down(sharing_trial *trial, uint64_t nanoseconds, uint32_t threads) {
    trial->slow_ticks = trial->alone && nanoseconds > 2 * trial->usual ? trial->slow_ticks + 1 : 0;
    if (trial->slow_ticks == TRIAL_TICKS) trial->is_settled = false;
    const uint32_t longest = trial->alone ? LONGEST_ALONE : WAIT_A_THREAD * threads;
    if (++trial->ticks < (trial->is_settled ? longest : SHORT_WAIT)) return;
    trial->is_running = true;
    trial->ticks = 0;
}

static void time_usual_way(sharing_trial *trial, uint32_t tick, uint64_t nanoseconds,
                           uint32_t threads) {
    add_in_order(trial->times, tick, nanoseconds);
    if (tick + 1 < TRIAL_TICKS) return;
    trial->usual = trial->times[TRIAL_TICKS / 2];
    if (!trial->alone && trial->usual * threads > SHORT_JOB_NANOSECONDS)
        end(trial, false, false);
    else
        trial->alone = !trial->alone;
}

static void time_other_way(sharing_trial *trial, uint32_t tick, uint64_t nanoseconds) {
    if (trial->alone && tick && nanoseconds > trial->usual + trial->usual / 2) {
        end(trial, false, true);
        return;
    }
    if (tick < WARMING) return;
    add_in_order(trial->times, tick - WARMING, nanoseconds);
    if (tick + 1 < WARMING + TRIAL_TICKS) return;
    const uint64_t other = trial->times[TRIAL_TICKS / 2];
    const uint64_t alone = trial->alone ? other : trial->usual;
    const uint64_t shared = trial->alone ? trial->usual : other;
    const bool is_better_alone = alone + alone / 16 < shared;
    trial->usual = alone;
    end(trial, is_better_alone, is_better_alone != trial->alone);
}

void sharing_trial_note(sharing_trial *trial, uint64_t nanoseconds, uint32_t threads) {
    if (!trial->is_running) {
        count_down(trial, nanoseconds, threads);
        return;
    }
    const uint32_t tick = trial->ticks++;
    if (tick < TRIAL_TICKS)
        time_usual_way(trial, tick, nanoseconds, threads);
    else
        time_other_way(trial, tick - TRIAL_TICKS, nanoseconds);
}
