/* A store, with all that it takes to change which entities and components it holds. */
#pragma once

#include "structure/commands.h"
#include "structure/events.h"
#include "structure/observer_queue.h"
#include "structure/prefab.h"
#include "structure/relations.h"
#include "structure/rules.h"
#include "structure/shape.h"

/* An entity on the path of a depth-first walk, with the next link to follow from it. */
typedef struct cascade_step {
    neap_entity entity;
    uint32_t next_relation;
    uint32_t link;
} cascade_step;

struct structure {
    store store;

    /* Lua states on any thread add bundles, so during a stage these three are used under the lock.
     */
    os_mutex bundle_lock;
    bytes bundle_key;
    VECTOR(bundle *) bundles; /* by id */
    map bundle_keys;
    VECTOR(prefab *) prefabs;
    map prefab_names;
    VECTOR(struct task_signature *) tasks; /* exec's, here so that any context can find them */
    map task_names;
    rules rules;
    VECTOR(observer_queue *) observed;
    VECTOR(event_queue *) queues;

    VECTOR(relation *) relations;
    relation *child_of;
    size_t link_count;           /* in all of them */
    VECTOR(neap_entity) cascade; /* by the cascade in progress */
    bytes cascade_slots;
    VECTOR(struct cascade_step) cascade_path; /* the path of a walk over those */

    shape shape;
    edge edges[EDGE_CACHE];
    bytes values; /* room for one bundle's */

    /* During a sync point: the ids of its spawns, and the row that asked for each. */
    VECTOR(neap_entity) new_ids;
    VECTOR(uint32_t) new_rows;
    bool met_stale; /* a placeholder with a run's stamp named none of its spawns */
    uint64_t dropped;
};

/* As store_init. */
bool structure_init(structure *structure, uint32_t max_entities);
void structure_free(structure *structure);

/* Gives back memory that a busy spell has left spare. */
void structure_trim(structure *structure);
