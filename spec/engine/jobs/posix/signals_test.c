/* The engine's signal handlers, among a C host's own. */
#include "support.h"

#include "os/thread.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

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

static void *read_mask(void *mask) {
    pthread_sigmask(SIG_BLOCK, NULL, mask);
    return NULL;
}

static void ctrl_c_never_goes_to_a_thread_of_the_engines(void **state) {
    (void)state;
    sigset_t mask;
    os_thread thread;
    assert_int_equal(os_thread_start(&thread, read_mask, &mask), 0);
    os_thread_join(thread);
    assert_true(sigismember(&mask, SIGINT));
    read_mask(&mask);
    assert_false(sigismember(&mask, SIGINT));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_inside_the_allocator_takes_the_default_action),
        cmocka_unit_test(the_hosts_handlers_get_all_but_a_kernels_faults_and_come_back),
        cmocka_unit_test(a_thread_keeps_its_own_mask_and_alternate_stack),
        cmocka_unit_test(ctrl_c_never_goes_to_a_thread_of_the_engines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
