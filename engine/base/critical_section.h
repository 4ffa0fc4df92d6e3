/* Critical sections: code that a thread must not be made to jump out of, because it holds a lock,
 * is inside the allocator, or has a buffer half grown. Only the thread's own signal handlers read
 * the depth. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* A thread-local variable that a signal handler may use. In glibc the default model may allocate on
 * first use, which a handler can't. In musl it never does, and no other model can be loaded late.
 */
#ifdef __GLIBC__
#define HANDLER_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define HANDLER_LOCAL _Thread_local
#endif

extern HANDLER_LOCAL volatile unsigned critical_section_depth;

static inline void critical_section_enter(void) {
    critical_section_depth++;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void critical_section_leave(void) {
    atomic_signal_fence(memory_order_seq_cst);
    critical_section_depth--;
}
