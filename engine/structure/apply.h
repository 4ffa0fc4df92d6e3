/* Applying a command queue's commands, with the result of making each call in turn. It must have
 * claimed its ids. */
#pragma once

#include "structure/placeholders.h"

/* A command that runs out of memory fails alone: the rest are applied, and false is returned with
 * the store's error set. */
bool apply_commands(structure *structure, const command_queue *commands);

/* Appends its events to their queues: all of them, or none and false. */
bool apply_events(structure *structure, const command_queue *commands);
