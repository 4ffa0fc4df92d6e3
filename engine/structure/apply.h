/* Applying an outbox's commands, with the result of making each call in turn.
 *
 * Every outbox of a sync point claims its ids before any is applied, so that placeholders in
 * fields can be resolved while the rows are still where their systems left them. */
#pragma once

#include "structure/commands.h"

/* Takes the ids for its spawns. False with the store's error set, and then it has none. */
bool apply_claim(structure *structure, outbox *outbox);

/* Replaces this outbox's placeholders among `count` values by their ids, or by 0 if it has none. */
void apply_resolve(const structure *structure, const outbox *outbox, neap_entity *entities,
                   size_t count);

/* A command that runs out of memory fails alone: the rest are applied, and false is returned with
 * the store's error set. */
bool apply_commands(structure *structure, const outbox *outbox);

/* Appends its events to their queues: all of them, or none and false. */
bool apply_events(structure *structure, const outbox *outbox);
