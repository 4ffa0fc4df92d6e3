#include "exec/beside/crew.h"

#include "base/platform.h"
#include "exec/beside/beside.h"
#include "exec/guard/signals.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define FOREVER UINT64_MAX

/* In seconds. */
static const double READY_WAIT = 10;
static const double CLOSE_WAIT = 1;
static const double INTERRUPT_INTERVAL = 0.01;

enum {
    NANOSECONDS = 1000000000,
    SPIN_NANOSECONDS = 20000,
    /* No more of one wait counts against a host's thread, as the process may have been stopped. */
    NAP_NANOSECONDS = 100000000,
    /* With INTERRUPT_INTERVAL, a second for which the process is not stopped. */
    INTERRUPTS = 100,
    /* Tasks get about a third of the share of a core that a worker does. */
    TASK_NICENESS = 5
};

/* The clock's reading that many seconds from now, or FOREVER. */
static uint64_t time_in(double seconds) {
    if (!(seconds < NANOSECONDS)) return seconds > 0 ? FOREVER : 0;
    return clock_now() + (seconds > 0 ? (uint64_t)(seconds * NANOSECONDS) : 0);
}

/* False once the time has come. */
static bool sleep_on(desk *desk, pthread_cond_t *condition, uint64_t until) {
    if (until == FOREVER) return pthread_cond_wait(condition, &desk->lock) == 0;
    const struct timespec end = {(time_t)(until / NANOSECONDS), (long)(until % NANOSECONDS)};
    return pthread_cond_timedwait(condition, &desk->lock, &end) != ETIMEDOUT;
}

/* The rest of the static functions are called with the lock held, unless they take it. */

static void add_job(desk *desk, job *job) {
    uint32_t earlier = 0;
    for (uint32_t high = desk->end_count; earlier < high;) {
        const uint32_t middle = (earlier + high) / 2;
        if (desk->ends[middle].rank <= job->rank)
            earlier = middle + 1;
        else
            high = middle;
    }
    rank_end *end = &desk->ends[earlier ? earlier - 1 : 0];
    const bool is_new = desk->end_count < RANK_LIMIT && (!earlier || end->rank != job->rank);
    struct job **link = is_new && !earlier ? &desk->first : &end->last->next;
    if (is_new) {
        end = &desk->ends[earlier];
        memmove(end + 1, end, sizeof *end * (desk->end_count++ - earlier));
        end->rank = job->rank;
    }
    job->next = *link;
    *link = end->last = job;
    desk->queued++;
}

/* `before` is the job ahead of it, if there is one, and `end` is that of its rank. */
static void remove_job(desk *desk, job *job, struct job *before, rank_end *end) {
    *(before ? &before->next : &desk->first) = job->next;
    desk->queued--;
    if (end->last != job) return;
    end->last = before;
    if (before && (end == desk->ends || end[-1].last != before)) return;
    memmove(end, end + 1, sizeof *end * (size_t)(desk->ends + --desk->end_count - end));
}

static void finish(desk *desk, job *job) {
    if (desk->awaited == job) pthread_cond_signal(&desk->news);
    watchdog_count_errands(&desk->world->guard.watchdog, -1);
    /* Release: see job_is_done. */
    atomic_store_explicit(&job->waiting, false, memory_order_release);
}

static void work_through(hand *hand) {
    desk *desk = hand->desk;
    hand->since = clock_now();
    for (job *job; (job = desk->first);) {
        remove_job(desk, job, NULL, desk->ends);
        hand->job = job;
        pthread_mutex_unlock(&desk->lock);
        job->work(hand, job);
        const uint64_t now = clock_now();
        pthread_mutex_lock(&desk->lock);
        hand->nanoseconds += now - hand->since;
        hand->since = now;
        hand->jobs++;
        hand->job = NULL;
        finish(desk, job);
    }
}

static void *serve(void *argument) {
    hand *hand = argument;
    desk *desk = hand->desk;
    fesetenv(FE_DFL_ENV);
    guard_adopt_worker(&hand->context.post);
    if (desk->kind == DESK_TASKS)
        setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + TASK_NICENESS);
    pthread_mutex_lock(&desk->lock);
    hand->ready = true;
    pthread_cond_signal(&desk->news);
    for (work_through(hand); !desk->closing; work_through(hand))
        sleep_on(desk, &desk->work, FOREVER);
    hand->left = true;
    pthread_cond_signal(&desk->news);
    pthread_mutex_unlock(&desk->lock);
    return NULL;
}

/* A host's thread gets its own signal mask and floating-point mode back afterwards. */
static void work_as_guest(hand *hand) {
    post *const outer = signals_post;
    sigset_t mask;
    femode_t mode;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    fegetmode(&mode);
    fesetmode(FE_DFL_MODE);
    guard_adopt_worker(&hand->context.post);
    work_through(hand);
    signals_post = outer;
    fesetmode(&mode);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

bool desk_serve(desk *desk, double seconds) {
    const uint64_t until = time_in(seconds);
    pthread_mutex_lock(&desk->lock);
    desk->hands->ready = true;
    desk->absent = false;
    while (!desk->first && !desk->closing && sleep_on(desk, &desk->work, until)) continue;
    if (desk->first) work_as_guest(desk->hands);
    desk->lain = 0;
    const bool open = !desk->closing;
    pthread_mutex_unlock(&desk->lock);
    return open;
}

void desk_leave(desk *desk) {
    pthread_mutex_lock(&desk->lock);
    desk->hands->left = true;
    pthread_cond_signal(&desk->news);
    pthread_mutex_unlock(&desk->lock);
}

bool desk_rejoin(desk *desk) {
    pthread_mutex_lock(&desk->lock);
    const bool vacant = desk->hands->left;
    if (vacant) desk->lain = desk->hands->left = desk->absent = false;
    pthread_mutex_unlock(&desk->lock);
    return vacant;
}

bool desk_queue(desk *desk, job *first) {
    int count = 0;
    pthread_mutex_lock(&desk->lock);
    const bool present = !desk->hands->left && !desk->absent;
    if (desk->kind == DESK_JOINED && !desk->first) desk->looked = clock_now();
    for (job *job = first, *next; present && job; job = next, count++) {
        next = job->next;
        /* Relaxed: the lock publishes it. */
        atomic_store_explicit(&job->waiting, true, memory_order_relaxed);
        add_job(desk, job);
    }
    watchdog_count_errands(&desk->world->guard.watchdog, count);
    pthread_mutex_unlock(&desk->lock);
    (count > 1 ? pthread_cond_broadcast : pthread_cond_signal)(&desk->work);
    return present;
}

bool job_spin(const job *job, uint64_t until) {
    while (!job_is_done(job)) {
        if (clock_now() >= until) return false;
        for (int i = 0; i < 16; i++) cpu_relax();
    }
    return true;
}

static void take_back(desk *desk, job *unwanted) {
    job *before = NULL;
    rank_end *end = desk->ends;
    for (job *next = desk->first; next != unwanted; next = next->next) {
        end += next == end->last;
        before = next;
    }
    remove_job(desk, unwanted, before, end);
    finish(desk, unwanted);
}

static bool has_lapsed(desk *desk, double patience) {
    if (desk->kind != DESK_JOINED) return false;
    const uint64_t now = clock_now();
    const uint64_t waited = now - desk->looked;
    desk->looked = now;
    if (!desk->first || desk->hands->job) return false;
    desk->lain += waited < NAP_NANOSECONDS ? waited : NAP_NANOSECONDS;
    desk->absent |= (double)desk->lain >= patience * NANOSECONDS;
    return desk->absent || desk->hands->left;
}

bool desk_has_lapsed(desk *desk, double patience) {
    pthread_mutex_lock(&desk->lock);
    const bool lapsed = has_lapsed(desk, patience);
    pthread_mutex_unlock(&desk->lock);
    return lapsed;
}

bool desk_await(desk *desk, job *job, double patience) {
    if (job_is_done(job) || job_spin(job, clock_now() + SPIN_NANOSECONDS)) return true;
    const double nap = desk->kind == DESK_JOINED
                           ? fmin(patience, (double)NAP_NANOSECONDS / NANOSECONDS)
                           : INFINITY;
    pthread_mutex_lock(&desk->lock);
    desk->awaited = job;
    while (!job_is_done(job) && !has_lapsed(desk, patience))
        sleep_on(desk, &desk->news, time_in(nap));
    const bool served = job_is_done(job);
    if (!served) take_back(desk, job);
    desk->awaited = NULL;
    pthread_mutex_unlock(&desk->lock);
    return served;
}

static desk *make(neap_world *world, const char *name, desk_kind kind, uint32_t hands) {
    desk *made = memory_alloc(&world_store(world)->memory, sizeof *made + sizeof(hand) * hands);
    if (!made) return NULL;
    made->world = world;
    made->kind = kind;
    made->opened = clock_now();
    made->hand_count = hands;
    snprintf(made->name, sizeof made->name, "%s", name);
    pthread_mutex_init(&made->lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&made->work, &attributes);
    pthread_cond_init(&made->news, &attributes);
    pthread_condattr_destroy(&attributes);
    for (hand *hand = made->hands; hand < made->hands + hands; hand++) {
        hand->desk = made;
        context_init(&hand->context, &world->structure);
        hand->context.post.world = world;
        hand->context.post.can_jump = true;
        pthread_mutex_init(&hand->run.failure_lock, NULL);
    }
    return made;
}

static bool start_hand(desk *desk, hand *hand) {
    neap_error *error = &world_store(desk->world)->error;
    if (!watchdog_follow(desk->world, &hand->context.post)) return FAIL_MEMORY(error);
    if (desk->kind == DESK_JOINED) return true;
    const int status = pool_start_thread(&hand->thread, serve, hand);
    if (status)
        return FAIL_LIMIT(error, "can't start the thread \"%s\": %s; ask for fewer threads",
                          desk->name, strerror(status));
    hand->started = true;
    const uint64_t until = time_in(READY_WAIT);
    pthread_mutex_lock(&desk->lock);
    while (!hand->ready && sleep_on(desk, &desk->news, until)) continue;
    const bool ready = hand->ready;
    pthread_mutex_unlock(&desk->lock);
    return ready || FAIL_LIMIT(error,
                               "the thread \"%s\" was not ready within %g s of starting; the "
                               "machine may be overloaded",
                               desk->name, READY_WAIT);
}

desk *desk_open(neap_world *world, const char *name, desk_kind kind, uint32_t hands) {
    store *store = world_store(world);
    beside *beside = world->beside;
    if (beside->desks.count == DESK_LIMIT) {
        (void)FAIL_LIMIT(&store->error,
                         "a world has at most %d background systems and named threads", DESK_LIMIT);
        return NULL;
    }
    desk *made =
        VECTOR_RESERVE(&store->memory, &beside->desks, 1) ? make(world, name, kind, hands) : NULL;
    if (!made) {
        (void)FAIL_MEMORY(&store->error);
        return NULL;
    }
    beside->desks.items[beside->desks.count++] = made;
    for (hand *hand = made->hands; hand < made->hands + hands; hand++) {
        if (start_hand(made, hand)) continue;
        if (kind == DESK_JOINED) desk_leave(made);
        desk_close(made);
        return NULL;
    }
    return made;
}

static bool is_empty(const desk *desk) {
    for (const hand *hand = desk->hands; hand < desk->hands + desk->hand_count; hand++)
        if (!hand->left && (hand->started || desk->kind == DESK_JOINED)) return false;
    return true;
}

static void interrupt(desk *desk, bool patient) {
    for (hand *hand = desk->hands; hand < desk->hands + desk->hand_count; hand++) {
        post *post = &hand->context.post;
        /* Acquire: pairs with post_advance, so `thread` is set. */
        const uint64_t beat = atomic_load_explicit(&post->beat, memory_order_acquire);
        if (!(beat & 1)) continue;
        atomic_store_explicit(&post->overdue, beat, memory_order_relaxed);
        signals_interrupt(post->thread, patient);
    }
}

void desk_dismiss(desk *desk) {
    pthread_mutex_lock(&desk->lock);
    if (!desk->closing) desk->dismissed = clock_now();
    desk->closing = true;
    pthread_cond_broadcast(&desk->work);
    pthread_mutex_unlock(&desk->lock);
}

static bool send_home(desk *desk) {
    desk_dismiss(desk);
    pthread_mutex_lock(&desk->lock);
    const uint64_t until = desk->dismissed + (uint64_t)(CLOSE_WAIT * NANOSECONDS);
    while (!is_empty(desk) && sleep_on(desk, &desk->news, until)) continue;
    for (int i = 0; i < INTERRUPTS && !is_empty(desk);) {
        interrupt(desk, i < INTERRUPTS / 2);
        i += !sleep_on(desk, &desk->news, time_in(INTERRUPT_INTERVAL));
    }
    const bool empty = is_empty(desk);
    while (empty && desk->first) take_back(desk, desk->first);
    pthread_mutex_unlock(&desk->lock);
    return empty;
}

bool desk_close(desk *desk) {
    neap_world *world = desk->world;
    const bool empty = send_home(desk);
    VECTOR_REMOVE(&world->beside->desks, desk);
    if (!empty) snprintf(world->beside->stranded, NAME_LIMIT + 1, "%s", desk->name);
    for (hand *hand = desk->hands; hand < desk->hands + desk->hand_count; hand++) {
        watchdog_unfollow(&world->guard.watchdog, &hand->context.post);
        if (hand->started && !empty) pthread_detach(hand->thread);
        if (!empty) continue;
        if (hand->started) pthread_join(hand->thread, NULL);
        if (hand->context.realm) world->beside->scripts->close(&hand->context);
        context_free(&hand->context);
        pthread_mutex_destroy(&hand->run.failure_lock);
    }
    if (!empty) return false;
    pthread_cond_destroy(&desk->work);
    pthread_cond_destroy(&desk->news);
    pthread_mutex_destroy(&desk->lock);
    memory_free(&world_store(world)->memory, desk);
    return true;
}
