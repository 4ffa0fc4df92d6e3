#include "os/faults.h"

#include "base/critical_section.h"
#include "os/posix/system.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Ignored by default and passed on by debuggers, so one that comes late does no harm. */
    INTERRUPT = SIGURG,
    /* The host's handlers run on it too. */
    HANDLER_STACK_BYTES = 256 << 10,
    /* Interrupts in a row that find a thread at one instruction, before it is taken to be blocked.
     */
    REPEATS_WHEN_BLOCKED = 16,
    /* The watchdog's patience can run out while a loaded machine keeps the thread from running. */
    STEPS_GRANTED = 4096,
    NULL_PAGES = 64 << 10,
    /* How far past the stack's end a frame may reach and still be called an overflow. */
    LARGEST_FRAME = 1 << 20
};

_Static_assert(sizeof(sigset_t) <= sizeof(signal_mask), "the opaque type must hold the system's");

struct recovery_point {
    sigjmp_buf buffer;
};

static const int CAUGHT[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, INTERRUPT};
#define CAUGHT_END (CAUGHT + sizeof CAUGHT / sizeof *CAUGHT)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned users;
static const fault_handlers *handlers;
static struct sigaction earlier[NSIG]; /* each written only while on_signal is not installed */

/* An interrupt carries the address of one of these: the first if it is patient. */
static char senders[2];

/* The code of the library that has malloc. Written only before the first handler is installed. */
static code_range allocator;

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t stack_key;

/* While one of the handlers runs: the signal mask of the code that was stopped. */
static HANDLER_LOCAL const sigset_t *stopped_mask;
static HANDLER_LOCAL uintptr_t stack_end;
static HANDLER_LOCAL uintptr_t last_address;
static HANDLER_LOCAL bool stepping;
static HANDLER_LOCAL unsigned steps; /* since it began to */

/* The signal that was last passed on, and from which frame. */
static HANDLER_LOCAL const siginfo_t *passed_info;
static HANDLER_LOCAL uintptr_t passed_frame;

bool recovery_call(recovery_point **point, void (*function)(void *), void *argument) {
    recovery_point here, *const outer = *point;
    *point = &here;
    if (sigsetjmp(here.buffer, 0)) {
        *point = outer;
        return false;
    }
    function(argument);
    *point = outer;
    return true;
}

void recovery_jump(recovery_point *point) {
    const sigset_t *mask = stopped_mask;
    stopped_mask = NULL;
    if (mask) pthread_sigmask(SIG_SETMASK, mask, NULL);
    siglongjmp(point->buffer, 1);
}

uintptr_t faults_last_address(void) {
    return last_address;
}

void faults_say(const char *text) {
    (void)!write(STDERR_FILENO, text, strlen(text));
}

void faults_exit(const char *text) {
    if (ftrylockfile(stdout) == 0) fflush(stdout);
    faults_say(text);
    _exit(EXIT_FAILURE);
}

static void take_default_action(int number) {
    if (number == INTERRUPT) return;
    const char *system = handlers->running();
    if (system) {
        faults_say("neap: a fatal signal came while system \"");
        faults_say(system);
        faults_say("\" was running, where it can't be recovered from\n");
    }
    signal(number, SIG_DFL);
    raise(number);
}

/* Does what the kernel would have done without Neap. */
static void pass_on(int number, siginfo_t *info, ucontext_t *interrupted) {
    const struct sigaction action = earlier[number];
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    /* A handler that was installed over ours, and then under it, passes the signal back. */
    const bool came_back = info == passed_info && frame < passed_frame;
    if (action.sa_handler == SIG_IGN && info->si_code <= 0) return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || came_back) {
        take_default_action(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND) earlier[number].sa_handler = SIG_DFL;
    sigset_t mask;
    sigorset(&mask, &interrupted->uc_sigmask, &action.sa_mask);
    if (!(action.sa_flags & SA_NODEFER)) sigaddset(&mask, number);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    passed_info = info;
    passed_frame = frame;
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, interrupted);
    else
        action.sa_handler(number);
    passed_info = NULL;
}

/* A jump out of the C library may leave malloc or a stream locked, and the next thread to want it
 * frozen. A thread that is blocked there has to be taken out all the same. */
static bool is_busy_in_library(const ucontext_t *interrupted) {
    static HANDLER_LOCAL uintptr_t last_place;
    static HANDLER_LOCAL unsigned repeats;
    const stopped_code stopped = system_stopped_code(interrupted);
    repeats = stopped.place == last_place ? repeats + 1 : 0;
    last_place = stopped.place;
    return stopped.place - allocator.start < allocator.size && stopped.result != -EINTR &&
           repeats < REPEATS_WHEN_BLOCKED;
}

/* A trap after each instruction catches a thread just as it leaves the library. With no such trap,
 * that is left to the luck of the next interrupts. */
static void set_stepping(ucontext_t *interrupted, bool on) {
    if (on || stepping) stepping = system_set_stepping(interrupted, on) && on;
}

/* Where it can't act yet it does nothing, as the watchdog asks again. */
static void on_interrupt(ucontext_t *interrupted, bool patient) {
    steps = stepping ? steps + 1 : 0;
    const bool waits =
        (patient || (stepping && steps < STEPS_GRANTED)) && is_busy_in_library(interrupted);
    set_stepping(interrupted, false);
    const sigset_t *const outer = stopped_mask;
    stopped_mask = &interrupted->uc_sigmask;
    if (handlers->interrupted(!waits)) set_stepping(interrupted, true);
    stopped_mask = outer;
}

static fault classify(int number, const siginfo_t *info) {
    const uintptr_t address = (uintptr_t)info->si_addr;
    if (number == SIGABRT) return FAULT_ABORT;
    if (number == SIGFPE) return info->si_code == FPE_INTDIV ? FAULT_DIVISION : FAULT_ARITHMETIC;
    if (number == SIGILL || number == SIGTRAP) return FAULT_INSTRUCTION;
    if (address - (stack_end - LARGEST_FRAME) < LARGEST_FRAME + STACK_RESERVE)
        return FAULT_STACK_OVERFLOW;
    return info->si_code == SEGV_MAPERR && address < NULL_PAGES ? FAULT_NULL_POINTER
                                                                : FAULT_BAD_POINTER;
}

/* Rather than sent from outside, as by kill(1). */
static bool is_own_fault(int number, const siginfo_t *info) {
    return number != INTERRUPT &&
           (info->si_code > 0 || (info->si_code == SI_TKILL && info->si_pid == getpid()));
}

static void on_other_signal(int number, siginfo_t *info, ucontext_t *interrupted) {
    const sigset_t *const outer = stopped_mask;
    stopped_mask = &interrupted->uc_sigmask;
    last_address = (uintptr_t)info->si_addr;
    if (is_own_fault(number, info)) handlers->crashed(classify(number, info));
    stopped_mask = outer;
    pass_on(number, info, interrupted);
}

static void on_signal(int number, siginfo_t *info, void *machine) {
    ucontext_t *interrupted = machine;
    const int saved = errno;
    const void *sender =
        number == INTERRUPT && info->si_code == SI_QUEUE ? info->si_value.sival_ptr : NULL;
    if (sender == &senders[0] || sender == &senders[1])
        on_interrupt(interrupted, sender == &senders[0]);
    else if (number == SIGTRAP && info->si_code == TRAP_TRACE && stepping)
        on_interrupt(interrupted, true);
    else
        on_other_signal(number, info, interrupted);
    errno = saved;
}

void faults_interrupt(os_thread thread, bool patient) {
    system_send_signal(thread, INTERRUPT, &senders[!patient]);
}

static bool is_installed(int number) {
    struct sigaction present;
    sigaction(number, NULL, &present);
    return present.sa_sigaction == on_signal;
}

void faults_acquire(const fault_handlers *given) {
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, INTERRUPT);
    pthread_mutex_lock(&lock);
    users++;
    if (!handlers) handlers = given;
    if (!allocator.size) allocator = system_code_of("malloc");
    for (const int *number = CAUGHT; number < CAUGHT_END; number++) {
        if (is_installed(*number)) continue;
        sigaction(*number, NULL, &earlier[*number]);
        sigaction(*number, &action, NULL);
    }
    pthread_mutex_unlock(&lock);
}

/* A handler that the host has installed since is left in place. */
void faults_release(void) {
    pthread_mutex_lock(&lock);
    users--;
    for (const int *number = CAUGHT; !users && number < CAUGHT_END; number++)
        if (is_installed(*number)) sigaction(*number, &earlier[*number], NULL);
    pthread_mutex_unlock(&lock);
}

bool faults_unblock(signal_mask *before) {
    sigset_t ours, *was = (sigset_t *)before;
    sigemptyset(&ours);
    for (const int *number = CAUGHT; number < CAUGHT_END; number++) sigaddset(&ours, *number);
    pthread_sigmask(SIG_UNBLOCK, &ours, was);
    bool blocked = false;
    for (const int *number = CAUGHT; number < CAUGHT_END; number++)
        blocked |= sigismember(was, *number) == 1;
    return blocked;
}

void faults_restore_mask(const signal_mask *before) {
    pthread_sigmask(SIG_SETMASK, (const sigset_t *)before, NULL);
}

static void free_stack(void *stack) {
    stack_t present;
    sigaltstack(NULL, &present);
    if (present.ss_sp == stack) sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(stack, HANDLER_STACK_BYTES);
}

static void make_key(void) {
    pthread_key_create(&stack_key, free_stack);
}

/* Without memory for it the thread goes on, and only a stack overflow is fatal. */
static void give_stack(void) {
    pthread_once(&key_once, make_key);
    void *stack = pthread_getspecific(stack_key);
    if (!stack)
        stack = mmap(NULL, HANDLER_STACK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return;
    pthread_setspecific(stack_key, stack);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = HANDLER_STACK_BYTES}, NULL);
}

uintptr_t faults_ready_thread(void) {
    stack_t present;
    sigaltstack(NULL, &present);
    if (present.ss_flags & SS_DISABLE) give_stack();
    if (!stack_end) stack_end = system_stack_end();
    return stack_end;
}

bool faults_thread_is_ready(void) {
    return stack_end != 0;
}
