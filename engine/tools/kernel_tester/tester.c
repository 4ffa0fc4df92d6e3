/* A trial's child process, and turning its faults into a verdict. */
#include "tools/kernel_tester/tester.h"

#include "os/machine.h"
#include "tools/kernel_tester/rig.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIGNAL_STACK_BYTES = 256 << 10
};

/* For the signal handler; set only in the child. */
static tester *running;

void tester_conclude(tester *tester, bool passed, const char *format, ...) {
    neap_error *verdict = &tester->report->verdict;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict->message, sizeof verdict->message, format, arguments);
    va_end(arguments);
    if (!passed) error_append(verdict, "%s", tester->sample.circumstance);
    tester->report->passed = passed;
    tester->report->concluded = true;
    _exit(0);
}

void tester_need(tester *tester, bool got) {
    if (!got) tester_conclude(tester, false, "it ran out of memory");
}

void *tester_alloc(tester *tester, size_t size) {
    void *block = memory_alloc(&tester->memory, size + 1);
    tester_need(tester, block != NULL);
    return block;
}

static void blame_array(tester *tester, const tester_array *array, bool has_rows,
                        uintptr_t address) {
    const guarded *memory = &array->memory;
    const uintptr_t start = (uintptr_t)memory->shown;
    if (!start || address < start - memory->guard ||
        address >= start + memory->size + memory->guard)
        return;
    const char *name = array->column.name;
    if (address >= start && address < start + memory->size)
        tester_conclude(tester, false, "it writes %s, which is read-only; %s", name,
                        array == &tester->entities || array == &tester->params
                            ? "copy it first"
                            : "list it as NEAP_WRITE");
    if (!has_rows) tester_conclude(tester, false, "it reads or writes outside %s", name);
    tester_conclude(tester, false, "it goes %s in %s, in a batch of %u",
                    address < start ? "before row 0" : "past count", name, tester->batch.count);
}

/* Formatting here is safe enough: the child has one thread, and ends at once. */
static void on_fault(int signal, siginfo_t *info, void *unused) {
    (void)unused;
    tester *tester = running;
    if (signal == SIGSEGV || signal == SIGBUS) {
        const uintptr_t address = (uintptr_t)info->si_addr;
        const tester_list *lists[] = {&tester->columns, &tester->resources, &tester->lookups};
        for (size_t list = 0; list < 3; list++)
            for (uint32_t i = 0; i < lists[list]->count; i++)
                blame_array(tester, &lists[list]->items[i], list == 0, address);
        blame_array(tester, &tester->entities, true, address);
        blame_array(tester, &tester->params, false, address);
    }
    tester_conclude(tester, false, "it crashed: %s",
                    signal == SIGABRT                       ? "it called abort"
                    : signal == SIGFPE                      ? "division by zero"
                    : signal == SIGILL || signal == SIGTRAP ? "an illegal instruction"
                                                            : "a bad pointer, or a stack overflow");
}

static void catch_faults(tester *tester, double seconds) {
    running = tester;
    const stack_t stack = {.ss_sp = tester_alloc(tester, SIGNAL_STACK_BYTES),
                           .ss_size = SIGNAL_STACK_BYTES};
    sigaltstack(&stack, NULL);
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigaction(faults[i], &action, NULL);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    const int64_t micros = (int64_t)(seconds * 1e6) + 1;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {micros / 1000000, micros % 1000000}},
              NULL);
}

static bool judge(const tester_report *report, int status, double seconds, neap_error *verdict) {
    if (report->concluded) {
        *verdict = report->verdict;
        return report->passed;
    }
    if (WIFEXITED(status)) return FAIL(verdict, "it ended the process; use neap_fail instead");
    if (WTERMSIG(status) == SIGALRM)
        return FAIL(verdict, "it hangs: its trial was not over after %g s", seconds);
    return FAIL(verdict, "it crashed: %s", strsignal(WTERMSIG(status)));
}

bool tester_test_kernel(const neap_kernel *baseline, const neap_kernel *avx2, double seconds,
                        neap_error *verdict) {
    tester_report *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED) return FAIL_MEMORY(verdict);
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        tester tester = {.kernel = baseline, .report = report, .sample.circumstance = ""};
        memory_init(&tester.memory, (neap_allocator){0}, machine_memory());
        tester_lay_out(&tester);
        tester_host_init(&tester);
        catch_faults(&tester, seconds);
        tester_run(&tester, avx2);
    }
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    const bool passed = child > 0 ? judge(report, status, seconds, verdict)
                                  : FAIL(verdict, "can't start its trial: %s", strerror(errno));
    munmap(report, sizeof *report);
    return passed;
}
