/* Changing an entity that exists. Each call either succeeds whole, or changes nothing and returns
 * false with the store's error set. */
#pragma once

#include "structure/flips.h"

/* Makes room for the structure's flips and for what observers log, as if for `count` such moves. */
bool move_reserve(structure *structure, neap_entity entity, const table *from, const table *to,
                  size_t count);

/* Moves the entity at `*place` to a table, makes the structure's flips, and updates `*place`.
 * Components that it gains start at their defaults. */
bool move_entity(structure *structure, neap_entity entity, place *place, table *to);

/* Gives rows that have gained a component its defaults and its change stamps. */
void move_start_part(const schema *schema, span rows);

/* Completes rows that were copied from another table: the components that they have gained get
 * their defaults and their change stamps. Any thread. */
void move_finish(const store *store, const table *from, span rows);

/* Writes a bundle's fields to a row. Components that the row lacks are skipped, as are shared
 * ones, which only a move can change. */
void move_write(place row, const bundle *bundle, const uint8_t *values);

/* Tells the indexes that the bundle's fields have been written, which move_write does not, so that
 * any thread can call it. */
static inline void move_count_writes(const bundle *bundle) {
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
        m->field->schema->writes += !m->field->schema->shared;
}

/* The first of the bundle's components that the table lacks, or NULL. */
const schema *move_missing(const table *table, const bundle *bundle);

/* The same for one entity, which counts its sparse components too. */
const schema *move_missing_at(place place, const bundle *bundle);
