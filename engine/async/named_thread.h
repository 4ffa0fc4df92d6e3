/* Systems on named threads. To the plan they are main-thread systems. The stepping thread hands its
 * own part to the named thread and waits, so their runs are just what they would be in place, while
 * the pool goes on with the stage's kernels. A tail is the exception: see tail.h. */
#pragma once

#include "async/executor.h"

/* Finds the thread, or else starts it. NULL with the store's error set. */
executor *named_thread_find(neap_world *world, const char *name, bool joined);

/* Checks a new system's `thread` and `tail`, and attaches it. False with the store's error set. */
bool named_thread_admit(neap_world *world, struct system *system);

/* The thread that the tick waits for while the system runs; NULL for a tail or an ordinary system.
 */
executor *named_thread_of(const struct system *system);
