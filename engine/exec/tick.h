/* Ticks, and runs between them. Both return false with the store's error set. */
#pragma once

#include "exec/world.h"

/* A tick that a failure halts is not counted. The commands of its finished systems have landed. */
bool tick_step(neap_world *world, uint64_t ticks);
bool tick_run_manual(neap_world *world, struct system *system);
