/* Critical sections: code that a thread must not be made to jump out of, because it holds a lock,
 * is inside the allocator, or has a buffer half grown. Only the thread's own signal handlers read
 * the depth. */
#pragma once

#include <stdatomic.h>

/* A thread-local variable that a signal handler may use. The default model may allocate on first
 * use, which a handler can't. */
#define HANDLER_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

extern HANDLER_LOCAL volatile unsigned critical_section_depth;

static inline void critical_section_enter(void) {
    critical_section_depth++;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void critical_section_leave(void) {
    atomic_signal_fence(memory_order_seq_cst);
    critical_section_depth--;
}
