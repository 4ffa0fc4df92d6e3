#include "jobs/pool.h"

#include "base/error.h"
#include "os/float_mode.h"
#include "os/machine.h"

#include <string.h>

enum {
    /* A few times the cost of sleeping and being woken. */
    SPIN_NANOSECONDS = 60000,
    /* Each thread that wakes passes it on, so none spends long in the kernel. */
    WAKE_FAN_OUT = 2
};

static bool is_claimable(uint64_t tickets) {
    return (uint32_t)tickets < tickets >> 32;
}

/* Sequentially consistent: with `sleepers`, either a worker about to sleep sees the offer, or the
 * offer sees the sleeper. */
static bool should_wake(const pool_thread *self) {
    return atomic_load_explicit(&self->pool->offers, memory_order_seq_cst) != self->seen ||
           atomic_load_explicit(&self->pool->closing, memory_order_seq_cst);
}

/* Sequentially consistent: pairs with the count in `work`, as `fence_sleeps` does. */
static bool is_finished(const pool_thread *self) {
    return atomic_load_explicit(&self->pool->unfinished, memory_order_seq_cst) == 0;
}

static bool spin_until(const pool_thread *self, bool (*done)(const pool_thread *)) {
    if (done(self)) return true;
    if (!self->pool->spins) return false;
    for (const uint64_t until = clock_now() + SPIN_NANOSECONDS; clock_now() < until;)
        for (int i = 0; i < 32; i++) {
            if (done(self)) return true;
            cpu_relax();
        }
    return false;
}

/* Both claims acquire: they pair with the stores in pool_offer. Tickets carry their own end, so a
 * batch that is in range is of the present offer, which can't end before that batch does. The
 * relaxed loads only spare the counter a write when there is nothing to claim. */
static bool claim_front(share *share, uint32_t *batch) {
    if (!is_claimable(atomic_load_explicit(&share->tickets, memory_order_relaxed))) return false;
    const uint64_t tickets = atomic_fetch_add_explicit(&share->tickets, 1, memory_order_acquire);
    *batch = (uint32_t)tickets;
    return is_claimable(tickets);
}

static bool claim_back(share *share, uint32_t *batch) {
    uint64_t tickets = atomic_load_explicit(&share->tickets, memory_order_relaxed);
    while (is_claimable(tickets)) {
        *batch = (uint32_t)(tickets >> 32) - 1;
        if (atomic_compare_exchange_weak_explicit(&share->tickets, &tickets, tickets - (1ULL << 32),
                                                  memory_order_acquire, memory_order_relaxed))
            return true;
    }
    return false;
}

static void work(pool *pool, uint32_t thread) {
    /* Relaxed: with another offer's count, a worker only takes fewer batches or other ones. */
    const uint32_t count = atomic_load_explicit(&pool->share_count, memory_order_relaxed);
    const uint64_t start = pool->timed ? clock_now() : 0;
    uint32_t finished = 0;
    for (uint32_t i = 0, batch; i < count; i++)
        for (share *share = &pool->shares[(thread + i) % count];
             i ? claim_back(share, &batch) : claim_front(share, &batch); finished++)
            pool->job(pool->user, thread, batch);
    if (!finished) return;
    if (pool->timed)
        atomic_fetch_add_explicit(&pool->work_nanoseconds, clock_now() - start,
                                  memory_order_relaxed);
    /* Publishes the batches' writes to the fence; see is_finished. */
    if (atomic_fetch_sub_explicit(&pool->unfinished, finished, memory_order_seq_cst) == finished &&
        atomic_load_explicit(&pool->fence_sleeps, memory_order_seq_cst))
        futex_wake(&pool->unfinished, 1);
}

static void wake_workers(pool *pool, uint32_t count) {
    /* Pairs with the load in `sleep_until_woken`: a worker that missed the offer finds the word
     * changed. */
    atomic_fetch_add_explicit(&pool->alarm, 1, memory_order_seq_cst);
    futex_wake(&pool->alarm, count);
}

/* `wanted` is relaxed: it decides who helps, never what is computed. */
static void wake_more(pool *pool) {
    if (atomic_load_explicit(&pool->wanted, memory_order_relaxed) <= 0) return;
    const int wanted = atomic_fetch_sub_explicit(&pool->wanted, WAKE_FAN_OUT, memory_order_relaxed);
    if (wanted > 0) wake_workers(pool, wanted < WAKE_FAN_OUT ? (uint32_t)wanted : WAKE_FAN_OUT);
}

static void sleep_until_woken(const pool_thread *self) {
    pool *pool = self->pool;
    const uint32_t alarm = atomic_load_explicit(&pool->alarm, memory_order_seq_cst);
    atomic_fetch_add_explicit(&pool->sleepers, 1, memory_order_seq_cst);
    if (!should_wake(self)) futex_wait(&pool->alarm, alarm);
    atomic_fetch_sub_explicit(&pool->sleepers, 1, memory_order_seq_cst);
    if (should_wake(self)) wake_more(pool);
}

static void *serve(void *argument) {
    pool_thread self = *(pool_thread *)argument;
    pool *pool = self.pool;
    float_mode_reset(); /* a thread starts in the mode of the one that made it */
    sleep_until_woken(&self);
    /* Relaxed: should_wake has the ordering, and joining publishes the rest. */
    while (!atomic_load_explicit(&pool->closing, memory_order_relaxed)) {
        /* Acquire: pairs with the count in pool_offer, which follows the shares. */
        self.seen = atomic_load_explicit(&pool->offers, memory_order_acquire);
        work(pool, self.number);
        if (!spin_until(&self, should_wake)) sleep_until_woken(&self);
    }
    return NULL;
}

void pool_offer(pool *pool, pool_job *job, void *user, uint32_t batches, uint32_t helpers,
                bool in_order) {
    pool->job = job;
    pool->user = user;
    pool->offer_count++;
    if (helpers > pool->worker_count) helpers = pool->worker_count;
    const uint32_t count = in_order ? 1 : helpers + 1;
    /* Relaxed: the stores of the tickets publish them. */
    atomic_store_explicit(&pool->unfinished, batches, memory_order_relaxed);
    atomic_store_explicit(&pool->share_count, count, memory_order_relaxed);
    for (uint64_t i = 0; i < count; i++)
        atomic_store_explicit(&pool->shares[i].tickets,
                              batches * (i + 1) / count << 32 | batches * i / count,
                              memory_order_release);
    atomic_fetch_add_explicit(&pool->offers, 1, memory_order_seq_cst);
    const uint32_t awake =
        pool->worker_count - atomic_load_explicit(&pool->sleepers, memory_order_seq_cst);
    atomic_store_explicit(&pool->wanted, (int)helpers - (int)awake, memory_order_relaxed);
    wake_more(pool);
}

static void wait_at_fence(pool *pool) {
    if (spin_until(&(pool_thread){.pool = pool}, is_finished)) return;
    atomic_store_explicit(&pool->fence_sleeps, true, memory_order_seq_cst);
    for (uint32_t left; (left = atomic_load_explicit(&pool->unfinished, memory_order_seq_cst));)
        futex_wait(&pool->unfinished, left);
    /* Relaxed: a stale true costs one needless wake. */
    atomic_store_explicit(&pool->fence_sleeps, false, memory_order_relaxed);
}

void pool_finish(pool *pool) {
    const uint64_t start = pool->timed ? clock_now() : 0;
    work(pool, 0);
    wait_at_fence(pool);
    pool->job = NULL;
    if (pool->timed) pool->fence_nanoseconds += clock_now() - start;
}

static int start_workers(pool *pool, uint32_t count) {
    int status = 0;
    while (!status && pool->worker_count < count) {
        pool_thread *next = &pool->workers[pool->worker_count];
        *next = (pool_thread){.pool = pool, .number = pool->worker_count + 1};
        status = os_thread_start(&next->thread, serve, next);
        pool->worker_count += !status;
    }
    return status;
}

bool pool_start(pool *pool, memory *memory, uint32_t threads, neap_error *error) {
    pool->spins = threads <= cpu_cores();
    pool->workers = memory_alloc(memory, sizeof(pool_thread) * threads);
    pool->shares = memory_alloc(memory, sizeof(share) * threads);
    if (!pool->workers || !pool->shares) return FAIL_MEMORY(error);
    const int status = start_workers(pool, threads - 1);
    return !status || FAIL_LIMIT(error, "can't start thread %u of %u: %s; ask for fewer threads",
                                 pool->worker_count + 2, threads, strerror(status));
}

void pool_stop(pool *pool, memory *memory) {
    atomic_store_explicit(&pool->closing, true, memory_order_seq_cst);
    if (pool->worker_count) wake_workers(pool, pool->worker_count);
    for (uint32_t i = 0; i < pool->worker_count; i++) os_thread_join(pool->workers[i].thread);
    memory_free(memory, pool->workers);
    memory_free(memory, pool->shares);
}
