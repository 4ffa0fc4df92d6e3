/* Applying a run's commands, with the result of making each call in turn. Changes to a fresh
 * spawn are first folded into it (fold.h). Many commands of the
 * usual kinds are applied in parallel (parallel.h), like ones a column at a time (bulk.h), and the
 * rest singly. */
#pragma once

#include "structure/placeholders.h"

/* The queue must have taken its ids. A command that runs out of memory fails alone: the rest are
 * applied, and false is returned with the store's error set. */
bool apply_commands(structure *structure, const command_queue *commands);
