#include "jobs/queue.h"

#include "base/error.h"
#include "os/machine.h"

#include <math.h>
#include <string.h>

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
    INTERRUPTS = 100
};

/* The clock's reading that many seconds from now, or FOREVER. */
static uint64_t time_in(double seconds) {
    if (!(seconds < NANOSECONDS)) return seconds > 0 ? FOREVER : 0;
    return clock_now() + (seconds > 0 ? (uint64_t)(seconds * NANOSECONDS) : 0);
}

/* False once the time has come. */
static bool sleep_on(job_queue *queue, os_condition *condition, uint64_t until) {
    return os_condition_wait(condition, &queue->lock, until);
}

/* The rest of the static functions are called with the lock held, unless they take it. */

static void add_job(job_queue *queue, job *job) {
    uint32_t earlier = 0;
    for (uint32_t high = queue->end_count; earlier < high;) {
        const uint32_t middle = (earlier + high) / 2;
        if (queue->ends[middle].rank <= job->rank)
            earlier = middle + 1;
        else
            high = middle;
    }
    rank_end *end = &queue->ends[earlier ? earlier - 1 : 0];
    const bool is_new = queue->end_count < RANK_LIMIT && (!earlier || end->rank != job->rank);
    struct job **link = is_new && !earlier ? &queue->first : &end->last->next;
    if (is_new) {
        end = &queue->ends[earlier];
        memmove(end + 1, end, sizeof *end * (queue->end_count++ - earlier));
        end->rank = job->rank;
    }
    job->next = *link;
    *link = end->last = job;
    queue->queued++;
}

/* `before` is the job ahead of it, if there is one, and `end` is that of its rank. */
static void remove_job(job_queue *queue, job *job, struct job *before, rank_end *end) {
    *(before ? &before->next : &queue->first) = job->next;
    queue->queued--;
    if (end->last != job) return;
    end->last = before;
    if (before && (end == queue->ends || end[-1].last != before)) return;
    memmove(end, end + 1, sizeof *end * (size_t)(queue->ends + --queue->end_count - end));
}

static void finish(job_queue *queue, job *job) {
    if (queue->awaited == job) os_condition_signal(&queue->changed);
    watchdog_count_jobs(queue->watchdog, -1);
    /* Release: see job_is_done. */
    atomic_store_explicit(&job->waiting, false, memory_order_release);
}

static void drain(job_thread *thread) {
    job_queue *queue = thread->queue;
    thread->since = clock_now();
    for (job *job; (job = queue->first);) {
        remove_job(queue, job, NULL, queue->ends);
        thread->job = job;
        os_mutex_unlock(&queue->lock);
        job->work(thread->worker, job);
        const uint64_t now = clock_now();
        os_mutex_lock(&queue->lock);
        thread->nanoseconds += now - thread->since;
        thread->since = now;
        thread->jobs_done++;
        thread->job = NULL;
        finish(queue, job);
    }
}

static void *serve(void *argument) {
    job_thread *thread = argument;
    job_queue *queue = thread->queue;
    guard_enter_thread(thread->guard, &(host_thread_state){0}, true);
    if (queue->low_priority) os_thread_lower_priority();
    os_mutex_lock(&queue->lock);
    thread->ready = true;
    os_condition_signal(&queue->changed);
    for (drain(thread); !queue->closing; drain(thread)) sleep_on(queue, &queue->work, FOREVER);
    thread->left = true;
    os_condition_signal(&queue->changed);
    os_mutex_unlock(&queue->lock);
    return NULL;
}

static void work_on_host_thread(job_thread *thread) {
    host_thread_state state = {0};
    guard_enter_thread(thread->guard, &state, true);
    drain(thread);
    guard_leave_thread(thread->guard, &state);
}

bool job_queue_serve(job_queue *queue, double seconds) {
    const uint64_t until = time_in(seconds);
    os_mutex_lock(&queue->lock);
    queue->threads->ready = true;
    queue->absent = false;
    while (!queue->first && !queue->closing && sleep_on(queue, &queue->work, until)) continue;
    if (queue->first) work_on_host_thread(queue->threads);
    queue->neglected = 0;
    const bool open = !queue->closing;
    os_mutex_unlock(&queue->lock);
    return open;
}

void job_queue_leave(job_queue *queue) {
    os_mutex_lock(&queue->lock);
    queue->threads->left = true;
    os_condition_signal(&queue->changed);
    os_mutex_unlock(&queue->lock);
}

bool job_queue_rejoin(job_queue *queue) {
    os_mutex_lock(&queue->lock);
    const bool vacant = queue->threads->left;
    if (vacant) queue->neglected = queue->threads->left = queue->absent = false;
    os_mutex_unlock(&queue->lock);
    return vacant;
}

bool job_queue_push(job_queue *queue, job *first) {
    int count = 0;
    os_mutex_lock(&queue->lock);
    const bool present = !queue->hosted || (!queue->threads->left && !queue->absent);
    if (queue->hosted && !queue->first) queue->checked = clock_now();
    for (job *job = first, *next; present && job; job = next, count++) {
        next = job->next;
        /* Relaxed: the lock publishes it. */
        atomic_store_explicit(&job->waiting, true, memory_order_relaxed);
        add_job(queue, job);
    }
    watchdog_count_jobs(queue->watchdog, count);
    os_mutex_unlock(&queue->lock);
    (count > 1 ? os_condition_broadcast : os_condition_signal)(&queue->work);
    return present;
}

bool job_spin(const job *job, uint64_t until) {
    while (!job_is_done(job)) {
        if (clock_now() >= until) return false;
        for (int i = 0; i < 16; i++) cpu_relax();
    }
    return true;
}

static void take_back(job_queue *queue, job *unwanted) {
    job *before = NULL;
    rank_end *end = queue->ends;
    for (job *next = queue->first; next != unwanted; next = next->next) {
        end += next == end->last;
        before = next;
    }
    remove_job(queue, unwanted, before, end);
    finish(queue, unwanted);
}

static bool has_timed_out(job_queue *queue, double timeout) {
    if (!queue->hosted) return false;
    const uint64_t now = clock_now();
    const uint64_t waited = now - queue->checked;
    queue->checked = now;
    if (!queue->first || queue->threads->job) return false;
    queue->neglected += waited < NAP_NANOSECONDS ? waited : NAP_NANOSECONDS;
    queue->absent |= (double)queue->neglected >= timeout * NANOSECONDS;
    return queue->absent || queue->threads->left;
}

bool job_queue_has_timed_out(job_queue *queue, double timeout) {
    os_mutex_lock(&queue->lock);
    const bool lapsed = has_timed_out(queue, timeout);
    os_mutex_unlock(&queue->lock);
    return lapsed;
}

bool job_queue_await(job_queue *queue, job *job, double timeout) {
    if (job_is_done(job) || job_spin(job, clock_now() + SPIN_NANOSECONDS)) return true;
    const double nap =
        queue->hosted ? fmin(timeout, (double)NAP_NANOSECONDS / NANOSECONDS) : INFINITY;
    os_mutex_lock(&queue->lock);
    queue->awaited = job;
    while (!job_is_done(job) && !has_timed_out(queue, timeout))
        sleep_on(queue, &queue->changed, time_in(nap));
    const bool served = job_is_done(job);
    if (!served) take_back(queue, job);
    queue->awaited = NULL;
    os_mutex_unlock(&queue->lock);
    return served;
}

void job_queue_init(job_queue *queue) {
    os_condition_init(&queue->work);
    os_condition_init(&queue->changed);
}

bool job_queue_add_thread(job_queue *queue, memory *memory, job_thread *thread, const char *name,
                          neap_error *error) {
    if (!watchdog_follow(queue->watchdog, memory, thread->guard)) return FAIL_MEMORY(error);
    thread->queue = queue;
    thread->next = queue->threads;
    queue->threads = thread;
    if (queue->hosted) return true;
    const int status = os_thread_start(&thread->thread, serve, thread);
    if (status)
        return FAIL_LIMIT(error, "can't start the thread \"%s\": %s; ask for fewer threads", name,
                          strerror(status));
    thread->started = true;
    const uint64_t until = time_in(READY_WAIT);
    os_mutex_lock(&queue->lock);
    while (!thread->ready && sleep_on(queue, &queue->changed, until)) continue;
    const bool ready = thread->ready;
    os_mutex_unlock(&queue->lock);
    return ready || FAIL_LIMIT(error,
                               "the thread \"%s\" was not ready within %g s of starting; the "
                               "machine may be overloaded",
                               name, READY_WAIT);
}

static bool all_have_left(const job_queue *queue) {
    for (const job_thread *thread = queue->threads; thread; thread = thread->next)
        if (!thread->left && (thread->started || queue->hosted)) return false;
    return true;
}

/* False if no thread is in a body. */
static bool interrupt(job_queue *queue, bool patient) {
    bool any = false;
    for (job_thread *thread = queue->threads; thread; thread = thread->next) {
        const uint64_t heartbeat = guard_heartbeat(thread->guard);
        if (heartbeat & 1) guard_interrupt(thread->guard, heartbeat, patient);
        any |= heartbeat & 1;
    }
    return any;
}

void job_queue_begin_closing(job_queue *queue) {
    os_mutex_lock(&queue->lock);
    if (!queue->closing) queue->closing_since = clock_now();
    queue->closing = true;
    os_condition_broadcast(&queue->work);
    os_mutex_unlock(&queue->lock);
}

bool job_queue_close(job_queue *queue) {
    job_queue_begin_closing(queue);
    os_mutex_lock(&queue->lock);
    const uint64_t until = queue->closing_since + (uint64_t)(CLOSE_WAIT * NANOSECONDS);
    while (!all_have_left(queue) && sleep_on(queue, &queue->changed, until)) continue;
    for (int i = 0; i < INTERRUPTS && !all_have_left(queue);) {
        /* Outside a body, a thread of our own is only slow: it waits for a core, or starts Lua. */
        const bool may_be_stuck = interrupt(queue, i < INTERRUPTS / 2) || queue->hosted;
        i += !sleep_on(queue, &queue->changed, time_in(INTERRUPT_INTERVAL)) && may_be_stuck;
    }
    const bool ended = all_have_left(queue);
    while (ended && queue->first) take_back(queue, queue->first);
    os_mutex_unlock(&queue->lock);
    for (job_thread *thread = queue->threads; thread; thread = thread->next) {
        watchdog_unfollow(queue->watchdog, thread->guard);
        if (thread->started) (ended ? os_thread_join : os_thread_detach)(thread->thread);
    }
    return ended;
}
