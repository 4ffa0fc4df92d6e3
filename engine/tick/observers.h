/* Telling observers what they have sighted. Each is one run, with a row for each notification. */
#pragma once

#include "tick/world.h"

/* After a sync point. A disabled observer keeps its exits for when it is enabled again. */
void observers_run(neap_world *world, uint64_t tick);

/* Calls `exit` for all that one has entered. False with the store's error set if that fails. */
bool observers_finish(neap_world *world, struct system *observer);

/* Tells one all that is logged, whatever fails, and discards its commands. */
void observers_tell_unheard(neap_world *world, struct system *observer);
