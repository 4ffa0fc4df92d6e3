/* The worker pool on its own. */
#include "support.h"

#include "base/platform.h"
#include "exec/pool.h"

#include <sched.h>
#include <signal.h>
#include <time.h>

enum {
    MOST_BATCHES = 100
};

/* Only `arrived` is atomic (relaxed: a tally), so TSan checks that the pool orders the rest. */
typedef struct crew {
    pool pool;
    memory memory;
    uint32_t threads;
    uint32_t runs[MOST_BATCHES];
    uint32_t run_by[MOST_BATCHES];
    bool deaf[MOST_BATCHES];
    atomic_uint arrived;
} crew;

static void note(void *user, uint32_t thread, uint32_t batch) {
    crew *crew = user;
    crew->runs[batch]++;
    crew->run_by[batch] = thread;
    if (batch % 32 == 5) sched_yield();
}

/* Holds its thread until every thread has a batch, or for 20 seconds. */
static void meet(void *user, uint32_t thread, uint32_t batch) {
    crew *crew = user;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    crew->deaf[thread] = sigismember(&mask, SIGINT);
    crew->run_by[batch] = thread;
    atomic_fetch_add_explicit(&crew->arrived, 1, memory_order_relaxed);
    for (const uint64_t until = clock_now() + 20000000000U;
         atomic_load_explicit(&crew->arrived, memory_order_relaxed) < crew->threads &&
         clock_now() < until;)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

static void start(crew *crew, uint32_t threads, pool_task *task) {
    neap_error error;
    *crew = (struct crew){.threads = threads};
    memory_init(&crew->memory, (neap_allocator){0}, 0);
    assert_true(pool_start(&crew->pool, &crew->memory, threads, task, crew, &error));
}

static void stop(crew *crew) {
    pool_stop(&crew->pool, &crew->memory);
    assert_int_equal(memory_used(&crew->memory), 0);
}

static void offer_and_check(crew *crew, uint32_t batches, uint32_t helpers) {
    memset(crew->runs, 0, sizeof crew->runs);
    pool_offer(&crew->pool, batches, helpers, batches % 3 == 0);
    pool_finish(&crew->pool);
    for (uint32_t i = 0; i < MOST_BATCHES; i++) {
        assert_int_equal(crew->runs[i], i < batches);
        assert_true(crew->run_by[i] < crew->threads);
    }
}

static void each_batch_runs_exactly_once_on_1_to_16_threads(void **state) {
    (void)state;
    for (uint32_t threads = 1; threads <= 16; threads++) {
        crew crew;
        start(&crew, threads, note);
        for (uint64_t turn = 0; turn < 200; turn++) {
            const uint64_t bits = neap_mix(turn * 17 + threads);
            offer_and_check(&crew, bits % (turn % 4 ? 5 : MOST_BATCHES), (bits >> 32) % 20);
        }
        stop(&crew);
    }
}

static void a_pool_stops_at_once_or_just_after_work(void **state) {
    (void)state;
    for (uint32_t turn = 0; turn < 200; turn++) {
        crew crew;
        start(&crew, 1 + turn % 5, note);
        if (turn % 2) offer_and_check(&crew, 4, 4);
        stop(&crew);
    }
}

static void wait_until_asleep(crew *crew) {
    for (int i = 0; i < 20000 && atomic_load_explicit(&crew->pool.sleepers, memory_order_relaxed) <
                                     crew->pool.worker_count;
         i++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void all_sleeping_workers_wake_when_wanted_and_leave_signals_alone(void **state) {
    (void)state;
    crew crew;
    start(&crew, 16, meet);
    wait_until_asleep(&crew);
    pool_offer(&crew.pool, 16, 15, false);
    pool_finish(&crew.pool);
    stop(&crew);
    uint32_t seen = 0;
    for (uint32_t i = 0; i < 16; i++) seen |= 1U << crew.run_by[i];
    assert_int_equal(seen, 0xffff);
    for (uint32_t i = 0; i < 16; i++) assert_int_equal(crew.deaf[i], i > 0);
}

static double worker_seconds(const crew *crew) {
    double sum = 0;
    for (uint32_t i = 0; i < crew->pool.worker_count; i++) {
        clockid_t clock;
        struct timespec used;
        assert_int_equal(pthread_getcpuclockid(crew->pool.workers[i].thread, &clock), 0);
        assert_int_equal(clock_gettime(clock, &used), 0);
        sum += (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
    }
    return sum;
}

/* Workers spin before they sleep only where each has a core, so try both. */
static void idle_workers_use_no_processor_time(void **state) {
    (void)state;
    for (uint32_t threads = 2; threads <= 8; threads += 6) {
        crew crew;
        start(&crew, threads, note);
        offer_and_check(&crew, MOST_BATCHES, threads);
        wait_until_asleep(&crew);
        const double before = worker_seconds(&crew);
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
        const double used = worker_seconds(&crew) - before;
        stop(&crew);
        assert_true(used < 0.005);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_batch_runs_exactly_once_on_1_to_16_threads),
        cmocka_unit_test(a_pool_stops_at_once_or_just_after_work),
        cmocka_unit_test(all_sleeping_workers_wake_when_wanted_and_leave_signals_alone),
        cmocka_unit_test(idle_workers_use_no_processor_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
