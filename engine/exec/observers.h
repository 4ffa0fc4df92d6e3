/* Telling observers what they have sighted. Each is one run, with a row for each sighting. */
#pragma once

#include "exec/world.h"

/* After a sync point. A disabled observer keeps its exits for when it is enabled again. */
void observers_run(neap_world *world, uint64_t tick);

/* Calls `exit` for all that one has entered. False with the store's error set if that fails. */
bool observers_finish(neap_world *world, struct system *observer);

/* Tells one all that is logged, whatever fails, and discards its commands. */
void observers_tell_unheard(neap_world *world, struct system *observer);

/* Makes the next sighting the context's slice: an entry's own row, or for an exit no chunk. NULL
 * after the last. */
const sighting *observers_next(context *context, struct system *observer);

/* The body of an observer written in C. */
void observers_call(context *context, struct system *observer);
