/* The pool of worker threads. The stepping thread offers a job in numbered batches. It and the
 * workers claim them, and it then waits at the fence for the last to finish.
 *
 * The batches are dealt into a share for each thread, with an atomic counter each. A thread takes
 * its own from the front, and then helps with the others' from the back. So it works on much the
 * same rows from tick to tick, and finds them in its own cache.
 *
 * The fence counts batches, not workers, so a worker that is asleep or has no core holds nobody up.
 */
#pragma once

#include "base/memory.h"
#include "jobs/sharing_trial.h"
#include "os/thread.h"

enum {
    THREAD_LIMIT = 1024
};

/* Does one batch. Thread 0 is the one that made the offer. */
typedef void pool_job(void *user, uint32_t thread, uint32_t batch);

typedef struct pool_thread {
    struct pool *pool;
    os_thread thread;
    uint32_t number;
    uint32_t seen; /* the last offer that it looked at */
} pool_thread;

/* Here and below, the padding keeps each busy word on a cache line of its own. */
typedef struct share {
    _Atomic uint64_t tickets; /* the end of its batches, above the next one to claim */
    char padding[CACHE_LINE * 2 - sizeof(uint64_t)];
} share;

typedef struct pool {
    pool_thread *workers;
    uint32_t worker_count;
    share *shares;
    bool spins;            /* only if every thread can have a core */
    bool timed;            /* the two times below are kept */
    bool keeps_short_jobs; /* in a tick, if the trial says so: they are not offered */
    sharing_trial trial;

    /* The present offer, or NULL. The tickets publish it, and the fence takes it back. */
    pool_job *job;
    void *user;

    uint64_t offer_count;
    uint64_t fence_nanoseconds; /* that the offering thread has spent in pool_finish */
    /* In batches, on all threads. Relaxed: it is read after the fence. */
    _Atomic uint64_t work_nanoseconds;

    char padding_0[CACHE_LINE];
    atomic_uint offers;
    atomic_uint share_count; /* of the last offer */
    char padding_1[CACHE_LINE];
    atomic_uint unfinished;
    atomic_bool fence_sleeps;
    char padding_2[CACHE_LINE];
    atomic_uint alarm; /* workers sleep on this */
    atomic_uint sleepers;
    atomic_int wanted; /* how many more sleepers are worth waking */
    atomic_bool closing;
} pool;

/* `threads` counts the calling one. The pool must be zeroed. It can be stopped even if this fails.
 */
bool pool_start(pool *pool, memory *memory, uint32_t threads, neap_error *error);
void pool_stop(pool *pool, memory *memory);

/* Offers a job, and has up to `helpers` workers awake for it. `in_order` has the batches claimed
 * from the first on, so that a batch may wait for earlier ones. There is one offer at a time. */
void pool_offer(pool *pool, pool_job *job, void *user, uint32_t batches, uint32_t helpers,
                bool in_order);

/* Works on what is left of the offer, and returns when all of it is done. */
void pool_finish(pool *pool);
