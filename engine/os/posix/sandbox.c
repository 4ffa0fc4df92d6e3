#include "os/sandbox.h"

#include "base/memory.h"
#include "os/posix/system.h"
#include "os/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

/* Set only in the child. */
static void (*crashed)(fault, uintptr_t);
static struct itimerval time_limit;

static void on_fault(int number, siginfo_t *info, void *unused) {
    (void)unused;
    crashed(number == SIGABRT                       ? FAULT_ABORT
            : number == SIGFPE                      ? FAULT_DIVISION
            : number == SIGILL || number == SIGTRAP ? FAULT_INSTRUCTION
                                                    : FAULT_BAD_POINTER,
            (uintptr_t)info->si_addr);
}

void sandbox_progress(void) {
    setitimer(ITIMER_REAL, &time_limit, NULL);
}

void sandbox_leave(void) {
    _exit(0);
}

static _Noreturn void run_child(const sandbox *sandbox) {
    crashed = sandbox->crashed;
    faults_ready_thread();
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigaction(faults[i], &action, NULL);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    const int64_t micros = (int64_t)(sandbox->seconds * 1e6) + 1;
    time_limit.it_value = (struct timeval){micros / 1000000, micros % 1000000};
    sandbox_progress();
    sandbox->body(sandbox);
    sandbox_leave();
}

bool sandbox_run(sandbox sandbox, sandbox_exit *exit) {
    void *const report = sandbox.report;
    sandbox.report =
        mmap(NULL, sandbox.report_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (sandbox.report == MAP_FAILED) return false;
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) run_child(&sandbox);
    const int cause = errno;
    process_exit ended = {0};
    if (child > 0) process_wait(child, true, &ended);
    *exit = (sandbox_exit){ended.signal == SIGALRM, ended.signal};
    memcpy(report, sandbox.report, sandbox.report_size);
    munmap(sandbox.report, sandbox.report_size);
    errno = cause;
    return child > 0;
}

bool fenced_pages_map(fenced_pages *pages, size_t size, size_t fence_size, bool writable) {
    const size_t page = (size_t)getpagesize();
    pages->size = size = round_up(size, page);
    pages->fence_size = fence_size = round_up(fence_size, page);
    const int file = system_memory_file("neap fenced pages");
    if (file < 0) return false;
    uint8_t *all = mmap(NULL, size + 2 * fence_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const bool reserved = all != MAP_FAILED && ftruncate(file, (off_t)size) == 0;
    if (reserved) {
        pages->shown = mmap(all + fence_size, size, PROT_READ | (writable ? PROT_WRITE : 0),
                            MAP_SHARED | MAP_FIXED, file, 0);
        pages->open = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    close(file);
    return reserved && pages->shown != MAP_FAILED && pages->open != MAP_FAILED;
}
