/* The machine: its clock, cores, memory and SIMD level. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Monotonic nanoseconds. */
uint64_t clock_now(void);

/* A signal cuts it short. */
void clock_sleep(double seconds);

/* The cores and the bytes of memory that this process may use, within its cgroup's limits. */
uint32_t cpu_cores(void);
size_t machine_memory(void);

/* Fills a block of up to 256 bytes with bytes that no one can guess. */
bool machine_random(void *block, size_t size);

/* Asks for a block to be backed by huge pages. It is only advice, so it can't fail. */
void machine_prefer_huge_pages(void *block, size_t size);

/* Lets the system have the pages of a block whose bytes are no longer needed. An allocator would
 * keep those of a small block. */
void machine_discard(void *block, size_t size);

/* The size of a core's second-level cache; no less than the smallest in use today. */
size_t cpu_cache_bytes(void);
bool cpu_has_avx2(void);

static inline void cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Also takes the line from any other core that has it. The builtin only reads on plain x86-64. */
static inline void cpu_prefetch_to_write(uintptr_t address) {
#if defined(__x86_64__)
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch((const void *)address, 1);
#endif
}

/* Marks a function to be compiled for AVX2; call it only if cpu_has_avx2(). */
#if defined(__x86_64__)
#define FOR_AVX2 __attribute__((target("avx2")))
#else
#define FOR_AVX2
#endif
