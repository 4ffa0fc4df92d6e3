/* The structure: a store, and the state that it takes to spawn and despawn entities, change their
 * components, link them and queue events. */
#pragma once

#include "storage/removed.h"
#include "structure/commands.h"
#include "structure/events.h"
#include "structure/observer_queue.h"
#include "structure/prefab.h"
#include "structure/relations.h"
#include "structure/rules.h"
#include "structure/shape.h"
#include "structure/timers.h"

/* An entity on the path of a depth-first walk over a cascade, with the next link to follow from it.
 */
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
    VECTOR(struct task_signature *) tasks; /* the async layer's; here for contexts to find */
    map task_names;
    rules rules;
    VECTOR(observer_queue *) observed;
    VECTOR(event_queue *) queues;
    timekeeper time;

    VECTOR(relation *) relations;
    relation *child_of;
    size_t link_count;           /* in all relations */
    VECTOR(neap_entity) cascade; /* the entities that the present despawn takes with it */
    bytes cascade_slots;         /* a bit for each of them */
    VECTOR(struct cascade_step) cascade_path;

    shape shape;
    schema_list flips; /* of the change that is being made: see flips.h */
    edge edges[EDGE_CACHE];
    bytes values; /* room for one bundle's */

    /* During a sync point: the ids of its spawns, and the row that asked for each. */
    VECTOR(neap_entity) new_ids;
    VECTOR(uint32_t) new_rows;
    /* A placeholder with a run's tag named none of its spawns. Relaxed: read after the fence. */
    atomic_bool met_stale;
    uint64_t dropped; /* commands whose entity was dead, or lacked the component */
    arena scratch;    /* for applying commands and publishing events in parallel */
};

/* The structure must be zeroed, with its memory set up. It can be freed even if this fails. */
bool structure_init(structure *structure, uint32_t max_entities);
void structure_free(structure *structure);

/* Adds one event, at the present moment. False with the store's error set. */
static inline bool events_append(structure *structure, const bundle *bundle,
                                 const uint8_t *values) {
    return timers_send(structure, bundle, values, moment_of_tick(structure->time.tick));
}

/* Frees spare chunks and working memory. */
void structure_trim(structure *structure);

/* The same, but for what table_tidy does to the store's `tables`. */
void structure_trim_rest(structure *structure);

/* Ends a use of `scratch`. The memory is kept for the next use, unless the job has failed or the
 * world may need it for something else. */
static inline void structure_end_scratch(structure *structure, bool succeeded) {
    const memory *memory = &structure->store.memory;
    (succeeded && memory_allows(memory, memory_used(memory)) ? arena_reset
                                                             : arena_free)(&structure->scratch);
}
