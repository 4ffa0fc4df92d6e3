/* Replacing placeholders with ids. A spawn in a system returns a placeholder, and gets its id at
 * the sync point.
 *
 * Every command queue of a sync point takes its ids before any is applied, so that placeholders in
 * fields can be resolved while the rows are still where their systems left them. */
#pragma once

#include "structure/commands.h"

/* Takes the ids for the queue's spawns. False with the store's error set, and then it has none. */
bool placeholders_take_ids(structure *structure, command_queue *commands);

/* Builds the lookup table that the first placeholder would otherwise build. After this, any thread
 * may make the next four calls. */
void placeholders_prepare(structure *structure, const command_queue *commands);

/* As the next, but quicker if the spawn is shortly before this one among the new ids. */
neap_entity placeholder_resolve_near(structure *structure, const command_queue *commands,
                                     neap_entity entity, size_t next_id);

/* The id for one of this queue's placeholders, or 0 if it has none. Any other value is returned as
 * it is. */
static inline neap_entity placeholder_resolve(structure *structure, const command_queue *commands,
                                              neap_entity entity) {
    return placeholder_resolve_near(structure, commands, entity, 0);
}

/* The same once the commands have been applied, until the next sync point, for a queue that was
 * prepared. A value that names none of its spawns is returned as it is. */
neap_entity placeholder_landed(structure *structure, const command_queue *commands,
                               neap_entity entity);

/* As placeholder_resolve, in place, for `count` values. */
void placeholders_resolve(structure *structure, const command_queue *commands,
                          neap_entity *entities, size_t count);

/* The same for a command's entity fields; for a spawn, in `count` staged rows from its first. */
void placeholders_resolve_command(structure *structure, const command_queue *commands,
                                  const command_buffer *buffer, const command *command,
                                  size_t count);

/* The same for the entity fields of `count` records of a schema, of a component in a table or in
 * one row, and of a grid. All work in parallel if there are many. */
void placeholders_resolve_records(structure *structure, const command_queue *commands,
                                  const schema *schema, uint8_t *records, size_t count);
void placeholders_resolve_table(structure *structure, const command_queue *commands,
                                const schema *schema, const table *table);
void placeholders_resolve_row(structure *structure, const command_queue *commands,
                              const schema *schema, place at);
void placeholders_resolve_grid(structure *structure, const command_queue *commands,
                               const schema *schema);
