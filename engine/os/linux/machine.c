#include "os/machine.h"

#include "os/linux/cgroup.h"

#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

uint64_t clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

void clock_sleep(double seconds) {
    const time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

bool machine_random(void *block, size_t size) {
    return getentropy(block, size) == 0;
}

uint32_t cpu_cores(void) {
    /* One set holds 1,024 processors, and Linux refuses a mask too short for all that it could
     * have. */
    cpu_set_t allowed[8];
    const long usable = sched_getaffinity(0, sizeof allowed, allowed) == 0
                            ? CPU_COUNT_S(sizeof allowed, allowed)
                            : sysconf(_SC_NPROCESSORS_ONLN);
    const uint64_t cores = usable > 0 ? (uint64_t)usable : 1;
    const uint64_t quota = cgroup_own().cores;
    return (uint32_t)(quota < cores ? quota : cores);
}

size_t machine_memory(void) {
    const size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    const uint64_t limit = cgroup_own().bytes;
    return limit < physical ? (size_t)limit : physical;
}

/* For the pages that lie wholly in the block. */
static void advise(void *block, size_t size, size_t page, int advice) {
    const size_t before = -(uintptr_t)block % page;
    if (size >= before + page)
        madvise((uint8_t *)block + before, (size - before) / page * page, advice);
}

void machine_prefer_huge_pages(void *block, size_t size) {
    advise(block, size, 1 << 21, MADV_HUGEPAGE);
}

void machine_discard(void *block, size_t size) {
    advise(block, size, (size_t)sysconf(_SC_PAGESIZE), MADV_DONTNEED);
}

size_t cpu_cache_bytes(void) {
    const long smallest = 256 << 10;
#ifdef _SC_LEVEL2_CACHE_SIZE
    const long size = sysconf(_SC_LEVEL2_CACHE_SIZE);
#else
    const long size = 0;
#endif
    return (size_t)(size > smallest ? size : smallest);
}

bool cpu_has_avx2(void) {
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx2");
#else
    return false;
#endif
}
