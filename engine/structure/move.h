/* Changing an entity that exists. Each call either succeeds whole, or changes nothing and returns
 * false with the store's error set. */
#pragma once

#include "structure/shape.h"

/* Moves the entity at `*place` to another table, and updates `*place`. Components that it gains
 * start at their defaults. */
bool move_entity(structure *structure, neap_entity entity, place *place, table *to);

/* Completes rows that were copied from another table: the components that they have gained get
 * their defaults and their change stamps. Any thread. */
void move_finish(const store *store, const table *from, span rows);

/* Writes a bundle's fields to a row. Components that the row lacks are skipped, as are shared
 * ones, which only a move can change. */
void move_write(place place, const bundle *bundle, const uint8_t *values);

/* Tells the indexes that the bundle's fields have been written, which move_write does not, so that
 * any thread can call it. */
static inline void move_count_writes(const bundle *bundle) {
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
        m->field->schema->writes += !m->field->schema->shared;
}

/* The first of the bundle's components that the table lacks, or NULL. */
const schema *move_missing(const table *table, const bundle *bundle);
