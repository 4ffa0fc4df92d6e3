/* The crash guard and the watchdog, as a C host meets them. */
#include "support.h"

#include "tick/world.h"

#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const neap_column A[] = {{"A.n", NEAP_I32, NEAP_READ}, {0}};

/* A page that faults until the host's handler opens it. Its address is no null, which UBSan would
 * catch first. */
static volatile char *trap_page;
static volatile sig_atomic_t host_calls;

static void touch_trap(const neap_batch *batch) {
    (void)batch;
    *trap_page = 1;
}

static void quit(const neap_batch *batch) {
    (void)batch;
    abort();
}

/* Counts its calls in the atomic_int at `user`. Relaxed: a tally. */
static void doze(const neap_batch *batch) {
    atomic_fetch_add_explicit((atomic_int *)batch->user, 1, memory_order_relaxed);
    for (;;) usleep(1000000);
}

static void host_handler(int number) {
    host_calls++;
    if (number == SIGSEGV) mprotect((void *)trap_page, 1, PROT_READ | PROT_WRITE);
}

static void (*handler_of(int number))(int) {
    struct sigaction present;
    sigaction(number, NULL, &present);
    return present.sa_handler;
}

static void the_hosts_handlers_get_all_but_a_kernels_faults_and_come_back(void **state) {
    (void)state;
    const struct sigaction action = {.sa_handler = host_handler};
    trap_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGURG, &action, NULL);
    neap_world *plain = small_world((neap_world_def){.threads = 2, .deadline = INFINITY});
    assert_ptr_equal(handler_of(SIGSEGV), host_handler);
    neap_world *other = small_world((neap_world_def){.threads = 1, .deadline = 30});
    neap_world *world = small_world((neap_world_def){.threads = 1, .on_error = NEAP_DISABLE});
    neap_world_destroy(other, NULL);

    EXPECT(NEAP_FAILED, neap_world_each(world, KERNEL(.run = touch_trap), NULL), "a bad pointer");
    assert_int_equal(host_calls, 0);
    touch_trap(NULL);
    raise(SIGURG);
    assert_int_equal(host_calls, 2);

    neap_world_destroy(world, NULL);
    assert_ptr_equal(handler_of(SIGSEGV), host_handler);
    assert_ptr_equal(handler_of(SIGURG), host_handler);
    neap_world_destroy(plain, NULL);
    munmap((void *)trap_page, 1);
}

static void *aborting_resize(void *user, void *block, size_t size) {
    if (*(bool *)user) abort();
    if (size) return realloc(block, size);
    free(block);
    return NULL;
}

static void break_the_allocator(const neap_batch *batch) {
    *(bool *)batch->user = true;
    neap_scratch(batch, 1 << 20);
}

static void a_fault_inside_the_allocator_takes_the_default_action(void **state) {
    (void)state;
    const pid_t child = fork();
    if (!child) {
        bool broken = false;
        close(STDERR_FILENO);
        neap_world *world = small_world((neap_world_def){.threads = 1,
                                                         .on_error = NEAP_DISABLE,
                                                         .deadline = INFINITY,
                                                         .allocator = {aborting_resize, &broken}});
        neap_world_system(world, SYSTEM(.name = "bad", .user = &broken,
                                        .body = KERNEL(.run = break_the_allocator)));
        neap_world_step(world, 1);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static void a_thread_keeps_its_own_mask_and_alternate_stack(void **state) {
    (void)state;
    static char own[1 << 16];
    stack_t stack;
    sigset_t all;
    sigset_t mask;
    atomic_int calls = 0;
    sigaltstack(&(stack_t){.ss_sp = own, .ss_size = sizeof own}, &stack);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    neap_world *world = small_world((neap_world_def){.threads = 1, .deadline = 0.1});
    EXPECT(NEAP_FAILED, neap_world_each(world, KERNEL(.run = doze), &calls), "it hung");
    EXPECT(NEAP_FAILED, neap_world_each(world, KERNEL(.run = quit), NULL), "abort");
    neap_world_destroy(world, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, &all);
    stack_t kept;
    sigaltstack(&stack, &kept);
    assert_true(sigismember(&all, SIGURG) && sigismember(&all, SIGABRT));
    assert_ptr_equal(kept.ss_sp, own);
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
    void (*before)(int) = handler_of(SIGABRT);
    pthread_t threads[6];
    int survived[COUNT(threads)] = {0};
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_create(&threads[i], NULL, live_dangerously, &survived[i]);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT(threads); i++) assert_int_equal(survived[i], 4);
    assert_ptr_equal(handler_of(SIGABRT), before);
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
        cmocka_unit_test(a_fault_inside_the_allocator_takes_the_default_action),
        cmocka_unit_test(the_hosts_handlers_get_all_but_a_kernels_faults_and_come_back),
        cmocka_unit_test(a_thread_keeps_its_own_mask_and_alternate_stack),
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
