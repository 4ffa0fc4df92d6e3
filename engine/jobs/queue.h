/* A job queue, served by threads of its own outside the pool. It is for work that goes on while the
 * world steps.
 *
 * Only one thread queues jobs and waits for them. From being queued until it is done, a job and all
 * that it points to belong to the thread that takes it. */
#pragma once

#include "jobs/watchdog.h"

enum {
    /* Past this many ranks in one queue, a job goes with the rank before its own. */
    RANK_LIMIT = 256
};

typedef struct job {
    struct job *next;
    void (*work)(void *worker, struct job *job); /* `worker` is the job_thread's */
    uint64_t rank;            /* lower ones are taken first, and equal ones in the order queued */
    const guarded_body *body; /* its name and deadline */
    atomic_bool waiting;      /* from being queued until it is done; see job_is_done */
} job;

typedef struct job_thread {
    guard *guard;
    void *worker; /* handed to each job */
    struct job_queue *queue;
    struct job_thread *next;
    os_thread thread;
    bool started; /* by the queue, which must join it */

    /* Under the queue's lock. */
    bool ready;
    bool left;      /* it serves the queue no more */
    job *job;       /* that it is doing, or NULL */
    uint64_t since; /* when it took that */
    uint64_t nanoseconds;
    uint64_t jobs_done;
} job_thread;

/* The last job of one rank in a queue. */
typedef struct rank_end {
    uint64_t rank;
    job *last;
} rank_end;

typedef struct job_queue {
    /* Set before job_queue_init. */
    watchdog *watchdog;
    bool hosted; /* its one thread is the host's, and serves it by job_queue_serve */
    bool low_priority;

    job_thread *threads; /* a list */
    os_mutex lock;
    os_condition work;    /* for its threads */
    os_condition changed; /* for the thread that queues */

    /* Under the lock. */
    job *first;
    rank_end ends[RANK_LIMIT];
    uint32_t end_count;
    uint32_t queued;
    const job *awaited;
    bool absent; /* the host's thread has left work waiting too long, and not served since */
    uint64_t neglected,
        checked; /* nanoseconds that work has waited for it, and when that was last updated */
    bool closing;
    uint64_t closing_since;
} job_queue;

/* Acquire: pairs with the release that follows the job's work. */
static inline bool job_is_done(const job *job) {
    return !atomic_load_explicit(&job->waiting, memory_order_acquire);
}

/* Spins until the job is done or the clock reads `until`, and returns whether it is done. */
bool job_spin(const job *job, uint64_t until);

void job_queue_init(job_queue *queue);

/* Adds a thread, whose `guard` and `worker` are set. Unless the queue is hosted, this starts it and
 * waits until it is ready. `name` is for the error. */
bool job_queue_add_thread(job_queue *queue, memory *memory, job_thread *thread, const char *name,
                          neap_error *error);

/* Queues jobs that are chained by `next`. False, with none queued, if the host's thread is gone. */
bool job_queue_push(job_queue *queue, job *first);

/* Waits until the job is done. False if it was taken back instead, because the host's thread has
 * left, or has taken no work for `timeout` seconds. */
bool job_queue_await(job_queue *queue, job *job, double timeout);

/* Whether job_queue_await would now take its job back. Asking repeatedly counts as waiting. */
bool job_queue_has_timed_out(job_queue *queue, double timeout);

/* For the host's thread; they are as neap_thread_serve and neap_thread_leave. */
bool job_queue_serve(job_queue *queue, double seconds);
void job_queue_leave(job_queue *queue);

/* Lets another thread of the host's take the place of one that has left. False if it has not. */
bool job_queue_rejoin(job_queue *queue);

/* Starts job_queue_close's one-second timeout early, so that several queues time out together. */
void job_queue_begin_closing(job_queue *queue);

/* Lets queued work finish, interrupts it after a second, and ends the threads. False if one is
 * still there after another second: nothing that it could touch may then be freed. */
bool job_queue_close(job_queue *queue);
