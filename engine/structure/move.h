/* Changing an entity that exists. Each call either succeeds whole, or changes nothing and returns
 * false with the store's error set. */
#pragma once

#include "structure/shape.h"

/* Moves the entity at `*place` to another table, and updates `*place`. Components that it gains
 * start at their defaults. */
bool move_entity(structure *structure, neap_entity entity, place *place, table *to);

/* Gives rows that have just gained a component its defaults, and its stamps. */
void move_start_part(const schema *schema, span rows);

/* Writes a bundle's fields to a row. Components that the row lacks are skipped, as are shared
 * ones, which only a move can change. */
void move_write(place place, const bundle *bundle, const uint8_t *values);

/* The first of the bundle's components that the table lacks, or NULL. */
const schema *move_missing(const table *table, const bundle *bundle);
