/* The crash guard and the watchdog, as a C host meets them. */
#include "support.h"

#include "tick/world.h"

#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const neap_column A[] = {{"A.n", NEAP_I32, NEAP_READ}, {0}};

static void quit(const neap_batch *batch) {
    (void)batch;
    abort();
}

/* Counts its calls in the atomic_int at `user`. Relaxed: a tally. */
static void doze(const neap_batch *batch) {
    atomic_fetch_add_explicit((atomic_int *)batch->user, 1, memory_order_relaxed);
    for (;;) usleep(50000);
}

static void an_observer_that_crashes_is_named_with_its_entity(void **state) {
    (void)state;
    neap_world *world = small_world((neap_world_def){.threads = 1, .on_error = NEAP_DISABLE});
    OK(neap_world_observe(world, SYSTEM(.name = "bad", .body = KERNEL(.columns = A)), NULL, quit));
    neap_entity entities[3];
    spawn_numbered(world, 3, entities);
    OK(neap_world_step(world, 1));
    OK(neap_world_despawn(world, entities[1]));
    OK(neap_world_step(world, 2));
    assert_string_equal(neap_world_failure(world, 0)->kind, "crash");
    assert_non_null(strstr(neap_world_failure(world, 0)->message, "\"bad\", tick 2, entity "));
    neap_error error;
    assert_int_equal(neap_world_destroy(world, &error), NEAP_FAILED);
    assert_non_null(strstr(error.message, "abort"));
}

static void after_a_hang_no_thread_starts_another_batch(void **state) {
    (void)state;
    for (uint32_t threads = 2; threads <= 8; threads += 6) {
        atomic_int calls = 0;
        neap_world *world =
            small_world((neap_world_def){.threads = threads, .on_error = NEAP_DISABLE});
        spawn_numbered(world, 20000, NULL);
        OK(neap_world_system(world, SYSTEM(.name = "bad", .user = &calls, .deadline = 0.05,
                                           .body = KERNEL(.run = doze, .columns = A))));
        OK(neap_world_step(world, 3));
        assert_true(systems_find(world, "bad")->run.commands.ranges.count > threads);
        assert_in_range(calls, 1, threads);
        assert_string_equal(neap_world_failure(world, 0)->kind, "hang");
        OK(neap_world_destroy(world, NULL));
    }
}

static void drive_into_a_crash(neap_world *world, struct system *system) {
    (void)world;
    (void)system;
    abort();
}

static void note_abandoned(context *context) {
    const neap_world *world = context->world;
    ((int *)world->host)[context - world->contexts]++;
}

static void a_driver_off_the_main_thread_is_left_and_told(void **state) {
    (void)state;
    int abandoned[2] = {0};
    neap_world *world = small_world((neap_world_def){.threads = 2, .on_error = NEAP_DISABLE});
    const system_body body = {.drive = drive_into_a_crash, .abandon = note_abandoned};
    world->host = abandoned;
    systems_add(world, SYSTEM(.name = "bad"), body)->declaration.main_thread = false;
    OK(neap_world_step(world, 2));
    assert_string_equal(neap_world_failure(world, 0)->kind, "crash");
    assert_int_equal(abandoned[0] + abandoned[1], 1);
    OK(neap_world_destroy(world, NULL));
}

/* Counts how many of its worlds listed a crash and a hang, and finished their ticks. */
static void *live_dangerously(void *survived) {
    for (int round = 0; round < 4; round++) {
        atomic_int calls = 0;
        neap_world *world =
            neap_world_create(&(neap_world_def){.threads = 2, .on_error = NEAP_DISABLE}, NULL);
        neap_world_system(world, SYSTEM(.name = "quit", .body = KERNEL(.run = quit)));
        neap_world_system(world, SYSTEM(.name = "doze", .body = KERNEL(.run = doze), .user = &calls,
                                        .deadline = 0.02));
        *(int *)survived += neap_world_step(world, 3) == NEAP_OK && neap_world_failure(world, 1);
        neap_world_destroy(world, NULL);
    }
    return NULL;
}

static void many_threads_guard_their_own_worlds_at_once(void **state) {
    (void)state;
    void (*before)(int) = signal(SIGABRT, SIG_IGN);
    pthread_t threads[6];
    int survived[COUNT(threads)] = {0};
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_create(&threads[i], NULL, live_dangerously, &survived[i]);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT(threads); i++) assert_int_equal(survived[i], 4);
    assert_ptr_equal(signal(SIGABRT, before), SIG_IGN);
}

static bool is_resting(watchdog *watchdog) {
    os_mutex_lock(&watchdog->lock);
    const bool resting = watchdog->resting;
    os_mutex_unlock(&watchdog->lock);
    return resting;
}

static void the_watchdog_of_an_idle_world_stops_waking(void **state) {
    (void)state;
    neap_world *world = small_world((neap_world_def){.threads = 1, .deadline = 0.01});
    OK(neap_world_step(world, 1));
    for (int i = 0; i < 5000 && !is_resting(&world->supervisor.watchdog); i++) usleep(1000);
    assert_true(is_resting(&world->supervisor.watchdog));
    OK(neap_world_destroy(world, NULL));
}

static void count_odd_modes(const neap_batch *batch) {
    /* Relaxed: a tally. */
    atomic_fetch_add_explicit((atomic_int *)batch->user, fegetround() != FE_TONEAREST,
                              memory_order_relaxed);
    fesetround(FE_UPWARD);
}

static void every_batch_starts_in_the_default_mode_and_the_host_keeps_its_own(void **state) {
    (void)state;
    atomic_int odd = 0;
    fesetround(FE_DOWNWARD);
    neap_world *world = small_world((neap_world_def){.threads = 8});
    spawn_numbered(world, 1000, NULL);
    OK(neap_world_system(world, SYSTEM(.name = "look", .user = &odd,
                                       .body = KERNEL(.run = count_odd_modes, .columns = A))));
    OK(neap_world_step(world, 5));
    const int mode = fegetround();
    fesetround(FE_TONEAREST);
    assert_int_equal(mode, FE_DOWNWARD);
    assert_int_equal(odd, 0);
    OK(neap_world_destroy(world, NULL));
}

static void a_deadline_below_zero_or_nan_is_refused(void **state) {
    neap_world *world = *state;
    assert_null(neap_world_create(&(neap_world_def){.deadline = NAN}, NULL));
    REFUSED(neap_world_system(world,
                              SYSTEM(.name = "bad", .body = KERNEL(.run = quit), .deadline = -1)),
            "deadline must be a positive number");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_observer_that_crashes_is_named_with_its_entity),
        cmocka_unit_test(after_a_hang_no_thread_starts_another_batch),
        cmocka_unit_test(a_driver_off_the_main_thread_is_left_and_told),
        cmocka_unit_test(many_threads_guard_their_own_worlds_at_once),
        cmocka_unit_test(the_watchdog_of_an_idle_world_stops_waking),
        cmocka_unit_test(every_batch_starts_in_the_default_mode_and_the_host_keeps_its_own),
        WORLD_TEST(a_deadline_below_zero_or_nan_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
