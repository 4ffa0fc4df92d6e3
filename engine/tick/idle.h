/* Passing over ticks in which nothing would happen, as between the events of a queueing model. */
#pragma once

#include "tick/world.h"

/* After a whole tick: counts up to `most` of those that follow as done, and returns how many. */
uint64_t idle_skip(neap_world *world, uint64_t most);
