/* Stepping a world, and running manual systems between ticks. These return false with the store's
 * error set. */
#pragma once

#include "tick/world.h"

/* A tick that a failure halts is not counted, and the next step goes on with it: the systems that
 * have finished don't run again, and their commands still wait for the phase's sync point. */
bool tick_step(neap_world *world, uint64_t ticks);

/* Runs a manual system or a schedule, and a sync point. `target` is NULL, or the only entity to run
 * on. */
bool tick_run_manual(neap_world *world, struct system *system, const neap_entity *target);

/* Refuses a world whose tick a failure has left half done. */
bool tick_check_whole(neap_world *world);

/* After a hot reload has moved the data: lets the new world resume a half-done tick. */
void tick_pass_on(const neap_world *old, neap_world *new_world);
