/* The bridge for entities, between ticks and in a run; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

typedef enum neap_bridge_action {
    NEAP_BRIDGE_SPAWN,
    NEAP_BRIDGE_DESPAWN,
    NEAP_BRIDGE_ADD,
    NEAP_BRIDGE_SET,
    NEAP_BRIDGE_REMOVE,
    NEAP_BRIDGE_EMIT
} neap_bridge_action;

/* ---- Between ticks ---- */

/* Frees unused strings and tables, if the world is idle and it is time. */
void neap_bridge_collect_garbage(neap_bridge *bridge);

/* Makes one change at once. Returns a spawn's id, or else 0. */
double neap_bridge_apply_now(neap_bridge *bridge, neap_bridge_action action, double entity,
                             int32_t bundle, const double *numbers);

/* Until the next call into the world, the new rows can be listed, looped over or taken back. */
bool neap_bridge_spawn_many(neap_bridge *bridge, double count, int32_t bundle,
                            const double *numbers);
const char *neap_bridge_spawned_component(neap_bridge *bridge, uint32_t index);
void neap_bridge_unspawn(neap_bridge *bridge);

/* ---- Between ticks or in a run ---- */

bool neap_bridge_alive(neap_bridge *bridge, double entity);

/* The columns of a component's fields, with the row in `found_row`; NULL if there is no such. */
void **neap_bridge_locate(neap_bridge *bridge, double entity, int32_t schema, bool writing);

/* Copies a component out, if the entity has it. */
bool neap_bridge_read(neap_bridge *bridge, double entity, int32_t schema, double *numbers);

/* From the world's stream, or in a run from its row's. */
double neap_bridge_random(neap_bridge *bridge);

/* A query lasts as long as the world. NULL on failure. */
void *neap_bridge_query(neap_bridge *bridge, const char *const *with, const char *const *without,
                        const char *const *any);
double neap_bridge_count(neap_bridge *bridge, void *query);

/* ---- In a run ---- */

/* Returns a spawn's placeholder. */
double neap_bridge_command(neap_bridge *bridge, neap_bridge_action action, double entity,
                           int32_t bundle, const double *numbers);
bool neap_bridge_event(neap_bridge *bridge, int32_t schema, double index, double *numbers);
void neap_bridge_reduce(neap_bridge *bridge, uint32_t reduction, double value);
bool neap_bridge_accumulate(neap_bridge *bridge, uint32_t number, double target, double value);
void neap_bridge_stop(neap_bridge *bridge);
void neap_bridge_fail(neap_bridge *bridge, const char *message);

/* Returns the placeholder, or -1. */
double neap_bridge_spawn_now(neap_bridge *bridge, int32_t bundle, const double *numbers);

#pragma GCC visibility pop
