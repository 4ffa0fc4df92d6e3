/* The sync point, where commands land. */
#pragma once

#include "exec/world.h"

/* Keeps a finished run's commands for the next sync point, in the listed order. */
void sync_queue(neap_world *world, struct system *system);

/* Applies the queued commands, and settles the rules. A failed run's commands are dropped. */
void sync_land(neap_world *world);

/* Forgets the queued commands. */
void sync_discard(neap_world *world);

/* When a failure halts a phase: drops the commands of the runs that will be repeated, and keeps the
 * rest for the phase's sync point. */
void sync_suspend(neap_world *world);

/* Before that phase goes on. If the listed order has changed, what was kept lands now. */
void sync_resume(neap_world *world);

/* sync_land, and then the observers. */
void sync_point(neap_world *world, uint64_t tick);
