/* The threads beside the pool. A desk is a queue of jobs, and its hands are the threads that take
 * them in turn. A background system has a desk, all tasks share one, and a named thread is one.
 *
 * Only the stepping thread queues jobs and waits for them. From being queued until it is done, a
 * job and all that it points to are the hand's. */
#pragma once

#include "exec/system.h"

enum {
    DESK_LIMIT = 256,
    /* Past this many ranks in one queue, a job goes with the rank before its own. */
    RANK_LIMIT = 256
};

typedef struct neap_thread desk;
typedef struct hand hand;

typedef struct job {
    struct job *next;
    void (*work)(hand *hand, struct job *job);
    uint64_t rank; /* lower ones are taken first, and equal ones in the order queued */
    const struct system *system; /* names it in the monitor */
    atomic_bool waiting;         /* from being queued until it is done; see job_is_done */
} job;

struct hand {
    context context;
    run run; /* holds the failure of an errand */
    desk *desk;
    job *errand;
    pthread_t thread;
    bool started; /* by the engine, which must join it */

    /* Under the desk's lock. */
    bool ready;
    bool left;
    job *job;
    uint64_t since; /* when it took that */
    uint64_t nanoseconds;
    uint64_t jobs;
};

/* Where the jobs of one rank end in a queue. */
typedef struct rank_end {
    uint64_t rank;
    job *last;
} rank_end;

typedef enum desk_kind {
    DESK_BACKGROUND,
    DESK_TASKS,
    DESK_NAMED,
    DESK_JOINED /* its one hand is a thread of the host's */
} desk_kind;

struct neap_thread {
    neap_world *world;
    char name[NAME_LIMIT + 1];
    desk_kind kind;
    uint64_t opened;
    pthread_mutex_t lock;
    pthread_cond_t work; /* for the hands */
    pthread_cond_t news; /* for the stepping thread */

    /* Under the lock. */
    job *first;
    rank_end ends[RANK_LIMIT];
    uint32_t end_count;
    uint32_t queued;
    const job *awaited;
    bool absent; /* a host's thread has let work lie for a deadline, and not served since */
    uint64_t lain, looked; /* for how long it has so far, and when that was last added to */
    bool closing;
    uint64_t dismissed; /* when closing began */

    uint32_t hand_count;
    hand hands[];
};

/* Acquire: pairs with the release that follows the job's work. */
static inline bool job_is_done(const job *job) {
    return !atomic_load_explicit(&job->waiting, memory_order_acquire);
}

/* Starts the hands, and waits until each is ready. NULL with the store's error set. */
desk *desk_open(neap_world *world, const char *name, desk_kind kind, uint32_t hands);

/* Starts the second that desk_close allows, so that several desks can share one. */
void desk_dismiss(desk *desk);

/* Lets queued work finish, interrupts it after a second, and frees the desk. False if a thread is
 * still there after another: all that it could touch must then be left as it is. */
bool desk_close(desk *desk);

/* Queues jobs that are chained by `next`. False, with none queued, if the desk's thread is gone. */
bool desk_queue(desk *desk, job *first);

/* Waits until the job is done. False if it was taken back, since a host's thread has left or let it
 * lie for `patience` seconds. */
bool desk_await(desk *desk, job *job, double patience);

/* Whether desk_await would now take back what is queued. Asking again and again counts as waiting.
 */
bool desk_has_lapsed(desk *desk, double patience);

/* Spins until the job is done or the clock reads `until`, and says which. */
bool job_spin(const job *job, uint64_t until);

/* For a host's thread; they are as neap.h says. */
bool desk_serve(desk *desk, double seconds);
void desk_leave(desk *desk);

/* Frees the place of a host's thread for another. False unless it has left. */
bool desk_rejoin(desk *desk);
