/* Systems that run on a named thread. The plan treats them as main-thread systems: the stepping
 * thread hands each run to the named thread and waits, while the pool goes on with the stage's
 * kernels. So the results are those of running in place. The tick doesn't wait for a tail: see
 * tail.h. */
#pragma once

#include "async/executor.h"

/* Finds the thread, or else starts it. If `joined`, the host supplies the thread. NULL with the
 * store's error set. */
executor *named_thread_find(neap_world *world, const char *name, bool joined);

/* Checks a new system's `thread` and `tail`, and attaches it. False with the store's error set. */
bool named_thread_admit(neap_world *world, struct system *system);

/* The thread that the tick waits for while the system runs; NULL for a tail or an ordinary system.
 */
executor *named_thread_of(const struct system *system);
