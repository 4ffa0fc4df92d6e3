/* Publishing the events that a run has emitted, when the run ends. */
#pragma once

#include "structure/commands.h"

/* Appends the events to their queues in (row, call) order: all of them, or none and false with the
 * store's error set. */
bool publish_events(structure *structure, const command_queue *commands);
