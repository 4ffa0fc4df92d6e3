#include "exec/guard/watchdog.h"

#include "base/platform.h"
#include "exec/failure.h"
#include "exec/guard/signals.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In seconds. */
static const double SHORTEST_NAP = 0.001;
static const double LONGEST_NAP = 0.1;
static const double GRACE = 1; /* for an interrupted body to end, before it is called stuck */
/* For so long an overdue body is asked often, in the hope of finding it outside the C library. */
static const double PATIENCE = 0.25;

enum {
    NAPS_A_DEADLINE = 8,
    NANOSECONDS = 1000000000
};

/* Compiled Lua writes the count with plain stores. Any value will do, as it is only compared. */
__attribute__((no_sanitize("thread"))) static int32_t peek(const volatile int32_t *row) {
    return row ? *row : 0;
}

static void report_stuck(neap_world *world, const struct system *system) {
    const char *source = system->declaration.source;
    const bool exits = world->guard.watchdog.exits;
    neap_error text;
    error_set(&text, NEAP_FAILED, "neap: %s%s", source ? source : "", source ? ": " : "");
    guard_word_hang(world, system, &text);
    failure_name(system, 0, &text);
    error_append(&text, "\nneap: it can't be interrupted, %s\n",
                 system->body.interrupt ? "being in a call to C"
                                        : "as it blocks signals or is inside the allocator");
    /* The stuck thread may hold a stream's lock. */
    if (exits && ftrylockfile(stdout) == 0) fflush(stdout);
    (void)!write(STDERR_FILENO, text.message, strlen(text.message));
    if (exits) _exit(EXIT_FAILURE);
}

/* Whether it wants another look soon. */
static bool look_at(neap_world *world, post *post, double nap) {
    /* Acquire: pairs with post_advance. */
    const uint64_t beat = atomic_load_explicit(&post->beat, memory_order_acquire);
    const int32_t row = peek(atomic_load_explicit(&post->row, memory_order_relaxed));
    const bool moved = beat != post->seen_beat || row != post->seen_row;
    post->seen_beat = beat;
    post->seen_row = row;
    if (moved || !(beat & 1)) {
        post->stalled = post->ignored = 0;
        return false;
    }
    post->stalled += nap;
    const struct system *system = atomic_load_explicit(&post->system, memory_order_relaxed);
    if (post->stalled < guard_deadline(world, system) && post->doomed != beat) return false;
    atomic_store_explicit(&post->overdue, beat, memory_order_relaxed);
    const bool patient = post->ignored < PATIENCE;
    signals_interrupt(post->thread, patient);
    if (post->ignored < GRACE && post->ignored + nap >= GRACE && !post->is_timed_call)
        report_stuck(world, system);
    post->ignored += nap;
    return patient;
}

static bool look_round(neap_world *world, double nap) {
    bool hurries = false;
    const watchdog *watchdog = &world->guard.watchdog;
    for (uint32_t i = 0; watchdog->in_call && i < world->threads; i++)
        hurries |= look_at(world, &world->contexts[i].post, nap);
    VECTOR_EACH (post, &watchdog->posts) hurries |= look_at(world, *post, nap);
    return hurries;
}

/* False if it was cut short. */
static bool take_nap(watchdog *watchdog, double nap) {
    const uint64_t until = clock_now() + (uint64_t)(nap * NANOSECONDS);
    const struct timespec end = {(time_t)(until / NANOSECONDS), (long)(until % NANOSECONDS)};
    return pthread_cond_timedwait(&watchdog->news, &watchdog->lock, &end) == ETIMEDOUT;
}

static void *keep_watch(void *argument) {
    neap_world *world = argument;
    watchdog *watchdog = &world->guard.watchdog;
    pthread_mutex_lock(&watchdog->lock);
    bool hurries = false;
    while (!watchdog->closing) {
        const double nap = hurries ? SHORTEST_NAP : watchdog->nap;
        hurries = false;
        watchdog->resting = !watchdog->in_call && !watchdog->called &&
                            !atomic_load_explicit(&watchdog->errands, memory_order_relaxed);
        watchdog->called = false;
        if (watchdog->resting)
            pthread_cond_wait(&watchdog->news, &watchdog->lock);
        else if (take_nap(watchdog, nap))
            hurries = look_round(world, nap);
    }
    pthread_mutex_unlock(&watchdog->lock);
    return NULL;
}

static bool start(neap_world *world, watchdog *watchdog) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&watchdog->news, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&watchdog->lock, NULL);
    watchdog->nap = LONGEST_NAP;
    /* It inherits a mask that leaves every signal to the host's threads. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const int status = pthread_create(&watchdog->thread, NULL, keep_watch, world);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    watchdog->started = !status;
    return !status || FAIL_LIMIT(&world_store(world)->error,
                                 "can't start the thread that keeps deadlines: %s; ask for fewer "
                                 "threads, or for no deadline",
                                 strerror(status));
}

bool watchdog_expect(neap_world *world, double deadline) {
    watchdog *watchdog = &world->guard.watchdog;
    if (!watchdog->started && !start(world, watchdog)) return false;
    pthread_mutex_lock(&watchdog->lock);
    watchdog->nap = fmax(SHORTEST_NAP, fmin(watchdog->nap, deadline / NAPS_A_DEADLINE));
    pthread_cond_signal(&watchdog->news);
    pthread_mutex_unlock(&watchdog->lock);
    return true;
}

void watchdog_stop(watchdog *watchdog) {
    if (!watchdog->started) return;
    pthread_mutex_lock(&watchdog->lock);
    watchdog->closing = true;
    pthread_cond_signal(&watchdog->news);
    pthread_mutex_unlock(&watchdog->lock);
    pthread_join(watchdog->thread, NULL);
    pthread_cond_destroy(&watchdog->news);
    pthread_mutex_destroy(&watchdog->lock);
    watchdog->started = false;
}

bool watchdog_follow(neap_world *world, post *post) {
    watchdog *watchdog = &world->guard.watchdog;
    pthread_mutex_lock(&watchdog->lock);
    const bool added = VECTOR_PUSH(&world_store(world)->memory, &watchdog->posts, post);
    pthread_mutex_unlock(&watchdog->lock);
    return added;
}

void watchdog_unfollow(watchdog *watchdog, const post *post) {
    if (!watchdog->started) return;
    pthread_mutex_lock(&watchdog->lock);
    VECTOR_REMOVE(&watchdog->posts, post);
    pthread_mutex_unlock(&watchdog->lock);
}

void watchdog_wake(watchdog *watchdog) {
    pthread_mutex_lock(&watchdog->lock);
    if (watchdog->resting) pthread_cond_signal(&watchdog->news);
    pthread_mutex_unlock(&watchdog->lock);
}

bool watchdog_begin_call(watchdog *watchdog) {
    if (!watchdog->started) return false;
    pthread_mutex_lock(&watchdog->lock);
    const bool rested = watchdog->resting;
    watchdog->in_call = watchdog->called = true;
    watchdog->resting = false;
    pthread_mutex_unlock(&watchdog->lock);
    if (rested) pthread_cond_signal(&watchdog->news);
    return rested;
}

void watchdog_end_call(watchdog *watchdog) {
    if (!watchdog->started) return;
    pthread_mutex_lock(&watchdog->lock);
    watchdog->in_call = false;
    pthread_mutex_unlock(&watchdog->lock);
}

void watchdog_doom(neap_world *world, const struct system *system) {
    watchdog *watchdog = &world->guard.watchdog;
    if (!watchdog->started) return;
    pthread_mutex_lock(&watchdog->lock);
    for (uint32_t i = 0; i < world->threads; i++) {
        post *post = &world->contexts[i].post;
        /* Acquire: pairs with post_advance, so the system is no older than the beat. */
        const uint64_t beat = atomic_load_explicit(&post->beat, memory_order_acquire);
        if (atomic_load_explicit(&post->system, memory_order_relaxed) == system)
            post->doomed = beat;
    }
    pthread_mutex_unlock(&watchdog->lock);
}
