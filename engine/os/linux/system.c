#include "os/posix/system.h"

#include "os/file.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

int32_t os_thread_id(void) {
    return (int32_t)syscall(SYS_gettid);
}

void os_thread_lower_priority(void) {
    setpriority(PRIO_PROCESS, (id_t)os_thread_id(),
                getpriority(PRIO_PROCESS, 0) + LOW_PRIORITY_NICENESS);
}

void futex_wait(atomic_uint *word, uint32_t expected) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, NULL, NULL, 0);
}

void futex_wake(atomic_uint *word, uint32_t count) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
}

uint64_t os_file_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

bool os_program_path(char *real) {
    return os_real_path("/proc/self/exe", real);
}

stopped_code system_stopped_code(const void *context) {
    const mcontext_t *registers = &((const ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    return (stopped_code){(uintptr_t)registers->gregs[REG_RIP], registers->gregs[REG_RAX]};
#elif defined(__aarch64__)
    return (stopped_code){registers->pc, (intptr_t)registers->regs[0]};
#else
    (void)registers;
    return (stopped_code){0};
#endif
}

bool system_set_stepping(void *context, bool on) {
#if defined(__x86_64__)
    const greg_t trap_flag = 0x100;
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = on ? *flags | trap_flag : *flags & ~trap_flag;
    return true;
#else
    (void)context, (void)on;
    return false;
#endif
}

/* As pthread_sigqueue, which musl lacks. Linux makes a thread's clock from its id. */
void system_send_signal(os_thread thread, int number, void *value) {
    clockid_t clock;
    if (pthread_getcpuclockid((pthread_t)thread.opaque, &clock) != 0) return;
    siginfo_t info = {.si_signo = number, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = value;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), ~clock / 8, number, &info);
}

/* Widens an empty range to the segment that it lies in. */
static int widen_to_segment(struct dl_phdr_info *object, size_t size, void *user) {
    (void)size;
    code_range *range = user;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && range->start - start < segment->p_memsz)
            *range = (code_range){start, segment->p_memsz};
    }
    return range->size != 0;
}

code_range system_code_of(const char *function) {
    code_range range = {(uintptr_t)dlsym(RTLD_DEFAULT, function), 0};
    dl_iterate_phdr(widen_to_segment, &range);
    return range;
}

/* For the main thread, musl gives only as much of the stack as has been used. The stack may grow
 * to its limit below the program's name, which Linux puts at the top. */
static uintptr_t lowest_to_grow_to(uintptr_t lowest) {
#ifndef __GLIBC__
    struct rlimit limit;
    const uintptr_t top = getauxval(AT_EXECFN);
    if (os_thread_id() == getpid() && getrlimit(RLIMIT_STACK, &limit) == 0)
        return limit.rlim_cur < top ? top - limit.rlim_cur : 1;
#endif
    return lowest;
}

uintptr_t system_stack_end(void) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
    void *lowest;
    size_t size;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return lowest_to_grow_to((uintptr_t)lowest);
}

int system_memory_file(const char *label) {
    return memfd_create(label, MFD_CLOEXEC);
}

void system_die_with_parent(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}
