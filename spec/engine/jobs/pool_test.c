/* The worker pool on its own. */
#include "support.h"

#include "jobs/parallel_for.h"
#include "os/machine.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>

enum {
    MOST_BATCHES = 100
};

/* Only `arrived` is atomic (relaxed: a tally), so TSan checks that the pool orders the rest. */
typedef struct fixture {
    pool pool;
    pool_job *job;
    memory memory;
    uint32_t threads;
    uint32_t runs[MOST_BATCHES];
    uint32_t run_by[MOST_BATCHES];
    atomic_uint arrived;
} fixture;

static void note(void *user, uint32_t thread, uint32_t batch) {
    fixture *fixture = user;
    fixture->runs[batch]++;
    fixture->run_by[batch] = thread;
    if (batch % 32 == 5) sched_yield();
}

/* Holds its thread until every thread has a batch, or for 20 seconds. */
static void meet(void *user, uint32_t thread, uint32_t batch) {
    fixture *fixture = user;
    fixture->run_by[batch] = thread;
    atomic_fetch_add_explicit(&fixture->arrived, 1, memory_order_relaxed);
    for (const uint64_t until = clock_now() + 20000000000U;
         atomic_load_explicit(&fixture->arrived, memory_order_relaxed) < fixture->threads &&
         clock_now() < until;)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

static void start(fixture *fixture, uint32_t threads, pool_job *task) {
    neap_error error;
    *fixture = (struct fixture){.threads = threads, .job = task};
    memory_init(&fixture->memory, (neap_allocator){0}, SIZE_MAX);
    assert_true(pool_start(&fixture->pool, &fixture->memory, threads, &error));
}

static void stop(fixture *fixture) {
    pool_stop(&fixture->pool, &fixture->memory);
    assert_int_equal(memory_used(&fixture->memory), 0);
}

static void offer_and_check(fixture *fixture, uint32_t batches, uint32_t helpers) {
    memset(fixture->runs, 0, sizeof fixture->runs);
    pool_offer(&fixture->pool, fixture->job, fixture, batches, helpers, batches % 3 == 0);
    pool_finish(&fixture->pool);
    for (uint32_t i = 0; i < MOST_BATCHES; i++) {
        assert_int_equal(fixture->runs[i], i < batches);
        assert_true(fixture->run_by[i] < fixture->threads);
    }
}

static void each_batch_runs_exactly_once_on_1_to_16_threads(void **state) {
    (void)state;
    for (uint32_t threads = 1; threads <= 16; threads++) {
        fixture fixture;
        start(&fixture, threads, note);
        for (uint64_t turn = 0; turn < 200; turn++) {
            const uint64_t bits = neap_mix(turn * 17 + threads);
            offer_and_check(&fixture, bits % (turn % 4 ? 5 : MOST_BATCHES), (bits >> 32) % 20);
        }
        stop(&fixture);
    }
}

static void a_pool_stops_at_once_or_just_after_work(void **state) {
    (void)state;
    for (uint32_t turn = 0; turn < 200; turn++) {
        fixture fixture;
        start(&fixture, 1 + turn % 5, note);
        if (turn % 2) offer_and_check(&fixture, 4, 4);
        stop(&fixture);
    }
}

typedef struct visits {
    pool *pool;
    uint8_t counts[1000];
    size_t begins[64], ends[64];
    bool nested_alone[64];
} visits;

static void visit(void *user, uint32_t part, size_t begin, size_t end) {
    visits *seen = user;
    seen->begins[part] = begin;
    seen->ends[part] = end;
    seen->nested_alone[part] = parallel_parts(seen->pool, 1000, 1) == 1;
    for (size_t i = begin; i < end; i++) seen->counts[i]++;
}

static void parallel_for_visits_each_item_once_in_ordered_parts(void **state) {
    (void)state;
    for (uint32_t threads = 1; threads <= 16; threads *= 2) {
        fixture fixture;
        start(&fixture, threads, note);
        for (size_t count = 0; count <= 1000; count += 37) {
            visits seen = {.pool = &fixture.pool};
            const uint32_t parts = parallel_parts(&fixture.pool, count, 20);
            assert_int_equal(parts > 1, threads > 1 && count >= 40);
            parallel_for(&fixture.pool, count, parts, visit, &seen);
            for (size_t i = 0; i < 1000; i++) assert_int_equal(seen.counts[i], i < count);
            for (uint32_t part = 0; part < parts; part++) {
                assert_int_equal(seen.begins[part], part ? seen.ends[part - 1] : 0);
                assert_true(parts == 1 || seen.nested_alone[part]);
            }
        }
        stop(&fixture);
    }
}

static void wait_until_asleep(fixture *fixture) {
    for (int i = 0;
         i < 20000 && atomic_load_explicit(&fixture->pool.sleepers, memory_order_relaxed) <
                          fixture->pool.worker_count;
         i++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void all_sleeping_workers_wake_when_wanted(void **state) {
    (void)state;
    fixture fixture;
    start(&fixture, 16, meet);
    wait_until_asleep(&fixture);
    pool_offer(&fixture.pool, meet, &fixture, 16, 15, false);
    pool_finish(&fixture.pool);
    stop(&fixture);
    uint32_t seen = 0;
    for (uint32_t i = 0; i < 16; i++) seen |= 1U << fixture.run_by[i];
    assert_int_equal(seen, 0xffff);
}

static double processor_seconds(void) {
    struct timespec used;
    assert_int_equal(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used), 0);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

/* Workers spin before they sleep only where each has a core, so try both. */
static void idle_workers_use_no_processor_time(void **state) {
    (void)state;
    for (uint32_t threads = 2; threads <= 8; threads += 6) {
        fixture fixture;
        start(&fixture, threads, note);
        offer_and_check(&fixture, MOST_BATCHES, threads);
        wait_until_asleep(&fixture);
        const double before = processor_seconds();
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
        const double used = processor_seconds() - before;
        stop(&fixture);
        assert_true(used < 0.02); /* Windows counts in steps of 16 ms */
    }
}

/* How many of 10,000 ticks are done alone, if they take these microseconds. */
static uint32_t ticks_alone(sharing_trial *trial, uint64_t shared, uint64_t alone) {
    uint32_t count = 0;
    for (int tick = 0; tick < 10000; tick++) {
        count += trial->alone;
        sharing_trial_note(trial, 1000 * (trial->alone ? alone : shared), 4);
    }
    return count;
}

static void short_jobs_are_shared_only_while_that_is_faster(void **state) {
    (void)state;
    sharing_trial trial = {0};
    assert_in_range(ticks_alone(&trial, 900, 600), 9700, 9990);
    assert_in_range(ticks_alone(&trial, 500, 1500), 1, 100);
    assert_in_range(ticks_alone(&trial, 100, 400), 1, 10);
    assert_in_range(ticks_alone(&trial, 500, 500), 1, 100);
    assert_int_equal(ticks_alone(&(sharing_trial){0}, 2000, 8000), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_batch_runs_exactly_once_on_1_to_16_threads),
        cmocka_unit_test(parallel_for_visits_each_item_once_in_ordered_parts),
        cmocka_unit_test(a_pool_stops_at_once_or_just_after_work),
        cmocka_unit_test(all_sleeping_workers_wake_when_wanted),
        cmocka_unit_test(idle_workers_use_no_processor_time),
        cmocka_unit_test(short_jobs_are_shared_only_while_that_is_faster),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
