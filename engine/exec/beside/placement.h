/* Systems on named threads. To the plan they are main-thread systems. The stepping thread hands its
 * own part to the named thread and waits, so their runs are just what they would be in place, while
 * the workers go on with the stage's kernels. A tail is the exception: see tail.h. */
#pragma once

#include "exec/beside/crew.h"

/* Finds the thread, or else starts it. NULL with the store's error set. */
desk *placement_thread(neap_world *world, const char *name, bool joined);

/* Checks a new system's `thread` and `tail`. False with the store's error set. */
bool placement_admit(neap_world *world, struct system *system);

/* Readies a placed system's next run, while no batch is running. */
void placement_prepare(neap_world *world, struct system *system);

/* Runs the first of these placed systems, and in the same hand-over those after it that are on its
 * thread, each if it is due. Returns how many that makes. */
size_t placement_run(neap_world *world, declaration *const *systems, size_t count, uint64_t tick);

/* Prepares and runs one that is outside the stages. */
void placement_run_one(neap_world *world, struct system *system, uint64_t tick);

/* How long a host's thread may let this system's work lie. */
double placement_patience(const neap_world *world, const struct system *system);

/* Fails a begun run, whose thread is gone. */
void placement_fail(struct system *system);
neap_error placement_word_gone(const struct system *system);
