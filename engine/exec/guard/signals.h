/* The process's signal handlers, shared by all armed worlds. A signal that is not about a guarded
 * body goes to whatever had it before. */
#pragma once

#include "pack/post.h"

#include <signal.h>

/* The post that this thread is working at, or NULL. */
extern HANDLER_LOCAL post *volatile signals_post;

/* Counted: the last release puts the earlier handlers back. */
void signals_acquire(void);
void signals_release(void);

/* Gives the calling thread a stack for handlers, unless it has one, and returns the lowest address
 * of its own stack. */
uintptr_t signals_ready_thread(void);
bool signals_thread_is_ready(void);

/* Lets the guard's signals reach the calling thread, and returns whether any was blocked. `before`
 * may be NULL. */
bool signals_unblock(sigset_t *before);

/* Makes a thread look whether any of its posts is overdue. If `patient`, one that is busy in
 * the C library is left there. */
void signals_interrupt(pthread_t thread, bool patient);
