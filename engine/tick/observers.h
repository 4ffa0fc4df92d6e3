/* Running observers. An observer's queued notifications make one run, with a row for each. */
#pragma once

#include "tick/world.h"

/* Runs each that has notifications, after a sync point. A disabled one keeps its exits for later.
 */
void observers_run(neap_world *world, uint64_t tick);

/* The same, only for those that match by a transient component, and have no commands waiting. */
void observers_run_transient(neap_world *world, uint64_t tick);

/* Calls `exit` for each entity that the observer has had `enter` for. False with the store's error
 * set. */
bool observers_finish(neap_world *world, struct system *observer);

/* Delivers all of an observer's notifications, whatever fails, and discards its commands. */
void observers_drain(neap_world *world, struct system *observer);

/* Whether anything that an observer's `change` follows is new to it. */
bool observers_have_changes(const struct system *observer);

/* Logs a change for each entered entity that has one, in row order. False with the store's error
 * set. */
bool observers_log_changes(store *store, struct system *observer);
