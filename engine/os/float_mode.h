/* A thread's floating-point mode: its rounding, and whether it flushes tiny numbers to zero.
 * Results are the same everywhere only in the default mode. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef union float_mode {
    uint64_t opaque;
    uint64_t room[4]; /* for a fenv_t */
} float_mode;

/* Leaves out the exception flags, which change no result. */
static inline bool float_mode_is_default(void) {
#if defined(__x86_64__)
    return (__builtin_ia32_stmxcsr() & ~0x3fU) == 0x1f80;
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
}

/* Sets the default mode, and returns the mode that there was. */
float_mode float_mode_reset(void);
void float_mode_restore(float_mode mode);
