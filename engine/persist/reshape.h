/* Reshaping: giving a component, a resource or an event other fields while the world lives.
 *
 * The schema keeps its address and its id, so queries, rules, indexes and bundles stay good. The
 * state is captured, and loaded again once the fields have changed, which converts it as it would a
 * save. In between the world has no entities, and the caller must declare again each system and
 * task that uses the schema, and each prefab that has it. */
#pragma once

#include "tick/world.h"

/* Takes the state out of the world, as a snapshot that is only for reshape_finish and
 * snapshot_free. That is empty if the schema can change with the state in place. NULL with the
 * store's error set, and the world as it was. */
neap_snapshot *reshape_begin(neap_world *world, const schema *schema);

/* Its first step, which calls no observer. False with the store's error set, and then they stay. */
bool reshape_remove_entities(neap_world *world);

/* A field that keeps its name must keep its type and size. False with the store's error set, and
 * the schema as it was. */
bool reshape_schema(neap_world *world, schema *schema, const neap_field_def *fields);

/* Puts the state back, and calls no observer. After a failure it can be tried again. */
bool reshape_finish(const neap_snapshot *self, neap_world *world);
