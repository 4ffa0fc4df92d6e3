#include "os/machine.h"

#include "os/windows/win32.h"

#include <bcrypt.h>
#include <cpuid.h>

uint64_t clock_now(void) {
    const uint64_t nanoseconds = 1000000000;
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    const uint64_t ticks = (uint64_t)count.QuadPart, rate = (uint64_t)frequency.QuadPart;
    return ticks / rate * nanoseconds + ticks % rate * nanoseconds / rate;
}

/* A plain wait would last up to 16 ms too long. A timer counts in 100 ns, and below 0 from now. */
void clock_sleep(double seconds) {
    const DWORD high_resolution = 2;
    const HANDLE timer = CreateWaitableTimerExW(NULL, NULL, high_resolution, TIMER_ALL_ACCESS);
    const LARGE_INTEGER due = {.QuadPart = -(LONGLONG)(seconds * 1e7)};
    if (timer && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE))
        WaitForMultipleObjects(2, (HANDLE[]){timer, windows_signal_event()}, FALSE, INFINITE);
    if (timer) CloseHandle(timer);
}

bool machine_random(void *block, size_t size) {
    return BCryptGenRandom(NULL, block, (ULONG)size, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}

/* The mask is of one group of up to 64 processors, and empty if the process is in several. */
uint32_t cpu_cores(void) {
    DWORD_PTR allowed = 0, all;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    return allowed ? (uint32_t)__builtin_popcountll(allowed)
                   : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

size_t machine_memory(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    GlobalMemoryStatusEx(&status);
    return status.ullTotalPhys;
}

/* Windows has large pages only for a user with a privilege, and never after the allocation. */
void machine_prefer_huge_pages(void *block, size_t size) {
    (void)block, (void)size;
}

void machine_discard(void *block, size_t size) {
    (void)block, (void)size;
}

size_t cpu_cache_bytes(void) {
    /* Relaxed: every thread would find the same. Asking is slow in a virtual machine. */
    static _Atomic size_t known;
    size_t size = atomic_load_explicit(&known, memory_order_relaxed);
    if (size) return size;
    const unsigned cache_leaf = 0x80000006, smallest_kib = 256;
    unsigned unused, second_level = 0;
    __get_cpuid(cache_leaf, &unused, &unused, &second_level, &unused);
    const unsigned kib = second_level >> 16;
    size = (size_t)(kib > smallest_kib ? kib : smallest_kib) << 10;
    atomic_store_explicit(&known, size, memory_order_relaxed);
    return size;
}

bool cpu_has_avx2(void) {
    return __builtin_cpu_supports("avx2");
}
