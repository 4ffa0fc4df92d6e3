#include "jobs/watchdog.h"

#include "base/error.h"
#include "os/machine.h"

#include <math.h>
#include <string.h>

/* In seconds. */
static const double SHORTEST_NAP = 0.001;
static const double LONGEST_NAP = 0.1;
static const double GRACE = 1; /* for an interrupted body to end, before it is called stuck */
/* For so long an overdue body is asked often, in the hope of finding it outside the C library. */
static const double PATIENCE = 0.25;

enum {
    NAPS_A_DEADLINE = 8
};

/* Compiled Lua writes the counter with plain stores. Any value will do, as it is only compared. */
__attribute__((no_sanitize("thread"))) static int32_t peek(const volatile int32_t *counter) {
    return counter ? *counter : 0;
}

void watchdog_describe_hang(const watchdog *watchdog, const guarded_body *body, neap_error *text) {
    error_append(text,
                 "it hung: no progress within its deadline of %g s; look for an endless loop, or "
                 "raise the deadline",
                 watchdog_deadline(watchdog, body));
}

static void report_stuck(const watchdog *watchdog, const guarded_body *body) {
    neap_error text;
    error_set(&text, NEAP_FAILED, "neap: ");
    watchdog->describe(watchdog, body, &text);
    error_append(&text, "\nneap: it can't be interrupted, %s\n",
                 body->interrupt ? "being in a call to C"
                                 : "as it blocks signals or is inside the allocator or the system");
    if (watchdog->exits) faults_exit(text.message);
    faults_say(text.message);
}

/* Returns whether it wants another look soon. */
static bool look_at(const watchdog *watchdog, guard *guard, double nap) {
    const uint64_t heartbeat = guard_heartbeat(guard);
    const int32_t progress = peek(atomic_load_explicit(&guard->progress, memory_order_relaxed));
    const bool moved = heartbeat != guard->seen_heartbeat || progress != guard->seen_progress;
    guard->seen_heartbeat = heartbeat;
    guard->seen_progress = progress;
    if (moved || !(heartbeat & 1)) {
        guard->stalled = guard->ignored = 0;
        return false;
    }
    guard->stalled += nap;
    const guarded_body *body = guard_body(guard);
    if (guard->stalled < watchdog_deadline(watchdog, body) && guard->expired != heartbeat)
        return false;
    const bool patient = guard->ignored < PATIENCE;
    guard_interrupt(guard, heartbeat, patient);
    if (guard->ignored < GRACE && guard->ignored + nap >= GRACE && !guard->may_block)
        report_stuck(watchdog, body);
    guard->ignored += nap;
    return patient;
}

static bool look_at_all(const watchdog *watchdog, const guard_list *guards, double nap) {
    bool hurries = false;
    VECTOR_EACH (guard, guards) hurries |= look_at(watchdog, *guard, nap);
    return hurries;
}

static void *keep_watch(void *argument) {
    watchdog *watchdog = argument;
    os_mutex_lock(&watchdog->lock);
    bool hurries = false;
    while (!watchdog->closing) {
        const double nap = hurries ? SHORTEST_NAP : watchdog->nap;
        hurries = false;
        watchdog->resting = !watchdog->in_call && !watchdog->called &&
                            !atomic_load_explicit(&watchdog->jobs, memory_order_relaxed);
        watchdog->called = false;
        const uint64_t until = watchdog->resting ? FOREVER : clock_now() + (uint64_t)(nap * 1e9);
        if (os_condition_wait(&watchdog->changed, &watchdog->lock, until)) continue;
        hurries = watchdog->in_call && look_at_all(watchdog, &watchdog->pool_guards, nap);
        hurries |= look_at_all(watchdog, &watchdog->other_guards, nap);
    }
    os_mutex_unlock(&watchdog->lock);
    return NULL;
}

static bool start(watchdog *watchdog, neap_error *error) {
    os_condition_init(&watchdog->changed);
    watchdog->nap = LONGEST_NAP;
    const int status = os_thread_start(&watchdog->thread, keep_watch, watchdog);
    watchdog->started = !status;
    return !status || FAIL_LIMIT(error,
                                 "can't start the thread that keeps deadlines: %s; ask for fewer "
                                 "threads, or for no deadline",
                                 strerror(status));
}

bool watchdog_expect(watchdog *watchdog, double deadline, neap_error *error) {
    if (!watchdog->started && !start(watchdog, error)) return false;
    os_mutex_lock(&watchdog->lock);
    watchdog->nap = fmax(SHORTEST_NAP, fmin(watchdog->nap, deadline / NAPS_A_DEADLINE));
    os_condition_signal(&watchdog->changed);
    os_mutex_unlock(&watchdog->lock);
    return true;
}

void watchdog_stop(watchdog *watchdog, memory *memory) {
    if (watchdog->started) {
        os_mutex_lock(&watchdog->lock);
        watchdog->closing = true;
        os_condition_signal(&watchdog->changed);
        os_mutex_unlock(&watchdog->lock);
        os_thread_join(watchdog->thread);
        watchdog->started = false;
    }
    VECTOR_FREE(memory, &watchdog->pool_guards);
    VECTOR_FREE(memory, &watchdog->other_guards);
}

bool watchdog_follow(watchdog *watchdog, memory *memory, guard *guard) {
    os_mutex_lock(&watchdog->lock);
    const bool added = VECTOR_PUSH(memory, &watchdog->other_guards, guard);
    os_mutex_unlock(&watchdog->lock);
    return added;
}

void watchdog_unfollow(watchdog *watchdog, const guard *guard) {
    os_mutex_lock(&watchdog->lock);
    VECTOR_REMOVE(&watchdog->other_guards, guard);
    os_mutex_unlock(&watchdog->lock);
}

void watchdog_wake(watchdog *watchdog) {
    os_mutex_lock(&watchdog->lock);
    if (watchdog->resting) os_condition_signal(&watchdog->changed);
    os_mutex_unlock(&watchdog->lock);
}

bool watchdog_begin_call(watchdog *watchdog) {
    if (!watchdog->started) return false;
    os_mutex_lock(&watchdog->lock);
    const bool rested = watchdog->resting;
    watchdog->in_call = watchdog->called = true;
    watchdog->resting = false;
    os_mutex_unlock(&watchdog->lock);
    if (rested) os_condition_signal(&watchdog->changed);
    return rested;
}

void watchdog_end_call(watchdog *watchdog) {
    if (!watchdog->started) return;
    os_mutex_lock(&watchdog->lock);
    watchdog->in_call = false;
    os_mutex_unlock(&watchdog->lock);
}

void watchdog_expire_body(watchdog *watchdog, const guarded_body *body) {
    os_mutex_lock(&watchdog->lock);
    VECTOR_EACH (guard, &watchdog->pool_guards) {
        const uint64_t heartbeat = guard_heartbeat(*guard);
        if (guard_body(*guard) == body) (*guard)->expired = heartbeat;
    }
    os_mutex_unlock(&watchdog->lock);
}
