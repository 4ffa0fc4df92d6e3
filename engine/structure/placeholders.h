/* Giving a command queue's spawns their ids, and putting those in place of its placeholders.
 *
 * Every command queue of a sync point claims its ids before any is applied, so that placeholders in
 * fields can be resolved while the rows are still where their systems left them. */
#pragma once

#include "structure/commands.h"

/* Takes the ids for its spawns. False with the store's error set, and then it has none. */
bool placeholders_take_ids(structure *structure, command_queue *commands);

/* The id for one of this command queue's placeholders, or 0 if it has none. Anything else is left
 * alone.
 */
neap_entity placeholder_resolve(structure *structure, const command_queue *commands,
                                neap_entity entity);

/* The same in place, for `count` values. */
void placeholders_resolve(structure *structure, const command_queue *commands,
                          neap_entity *entities, size_t count);

/* The same for a command's entity fields; for a spawn, in `count` staged rows from its first. */
void placeholders_resolve_command(structure *structure, const command_queue *commands,
                                  const command_buffer *buffer, const command *command,
                                  size_t count);
