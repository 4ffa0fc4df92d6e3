/* The sync point at the end of a phase, where the commands that systems recorded are applied. */
#pragma once

#include "tick/world.h"

/* Applies the queued commands, and settles the rules. A failed run's commands are dropped. */
void sync_land(neap_world *world);

/* The same for the runs in the queue from `first` on, if any, which changed only transient
 * components. Other runs' commands go on waiting. */
void sync_land_transient(neap_world *world, size_t first);

/* Forgets the queued commands. */
void sync_discard(neap_world *world);

/* When a failure halts a phase: drops the commands of the runs that will be repeated, and keeps the
 * rest for the phase's sync point. */
void sync_suspend(neap_world *world);

/* Before that phase goes on. If the listed order has changed, what was kept lands now. */
void sync_resume(neap_world *world);

/* Whether sync_land would do anything. */
static inline bool sync_has_work(const neap_world *world) {
    return world->sync_queue.systems.count || world->structure.rules.unsettled.count ||
           world->script.has_templates;
}
