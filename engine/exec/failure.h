/* What becomes of a failed run. */
#pragma once

#include "exec/world.h"

/* Appends the system, its kernel and pack, the tick, and the entity unless that is 0. */
void failure_name(const struct system *system, neap_entity entity, neap_error *text);

/* Words the failure, then disables the system or halts the step, as `on_error` says. */
void failure_report(neap_world *world, struct system *system);

/* Adds to the list of failures. False if memory ran out. */
bool failure_list(neap_world *world, const char *name, uint64_t tick, failure_kind kind,
                  const char *message);

/* Halts the step for a fault of no one system. */
void failure_halt(neap_world *world, const neap_error *error);

/* True if nothing has halted; otherwise moves the reason to the store's error, and clears it. */
bool failure_take(neap_world *world);
