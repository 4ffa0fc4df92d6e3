/* Marks the stretches that a thread must never be made to jump out of: it holds a lock, is inside
 * the allocator, or has a buffer half grown. Only the thread's own signal handlers look. */
#pragma once

#include <stdatomic.h>

/* The default model may allocate on first use, which a signal handler can't. */
#define HANDLER_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

extern HANDLER_LOCAL volatile unsigned shelter_depth;

static inline void shelter_enter(void) {
    shelter_depth++;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void shelter_leave(void) {
    atomic_signal_fence(memory_order_seq_cst);
    shelter_depth--;
}
