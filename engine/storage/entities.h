/* Ids, and where each entity's row is.
 *
 * An id has a slot's number in its low bits and a generation above them: 46 bits in all, so below
 * 10^14. Slot 0 is never used, so 0 is no entity. Freed slots are reused last in, first out, each
 * time with the next generation, and a slot whose generation runs out is retired. */
#pragma once

#include "base/vector.h"
#include "jobs/parallel_for.h"
#include "os/machine.h"

#include <neap/compiled.h>

enum {
    FREE_BLOCK = 32 /* slots in a block of the free list */
};

/* Slot 0 is never alive, so this is a dead id that is not 0. */
#define NO_SUCH_ENTITY ((neap_entity)1 << SLOT_BITS)

typedef struct entities {
    VECTOR(slot) slots;
    uint32_t first_free;
    uint32_t free_count;
    uint32_t limit;
    /* The free list is a stack, linked through the slots. Counting from its bottom, this has the
     * top slot of each full block, so that many blocks can be walked at once. Its count stays 0. */
    VECTOR(uint32_t) block_tops;
} entities;

/* NULL unless the entity is alive. Any bits at all may be passed. */
static inline const slot *entities_find(const entities *entities, neap_entity entity) {
    if (entity_slot(entity) >= entities->slots.count) return NULL;
    const slot *found = &entities->slots.items[entity_slot(entity)];
    return slot_holds(found, entity) ? found : NULL;
}

static inline void entities_prefetch(const entities *entities, neap_entity entity) {
    if (entity_slot(entity) < entities->slots.count)
        cpu_prefetch_to_write((uintptr_t)&entities->slots.items[entity_slot(entity)]);
}

static inline void entities_place(entities *entities, neap_entity entity, uint32_t chunk,
                                  uint32_t row) {
    entities->slots.items[entity_slot(entity)] =
        (slot){chunk, (uint32_t)(entity >> SLOT_BITS) << ROW_BITS | row};
}

/* Places an entity in each of the rows. */
static inline void entities_place_all(const entities *all, const neap_entity *ids, span rows) {
    entities copy = *all; /* which the compiler can keep in registers */
    for (uint32_t i = 0, chunk = rows.chunk->id; i < rows.count; i++)
        entities_place(&copy, ids[i], chunk, rows.begin + i);
}

bool entities_init(memory *memory, entities *entities, uint32_t limit);

static inline size_t entities_left(const entities *entities) {
    return entities->limit - (entities->slots.count - 1) + entities->free_count;
}

/* Whether that many more ids are within the limit. */
bool entities_allow(const entities *entities, size_t count, neap_error *error);

/* Makes room for `extra` more slots. False if memory ran out. */
bool entities_reserve_slots(memory *memory, entities *entities, size_t extra);

/* After this, `count` ids can be taken without failing. */
bool entities_reserve(memory *memory, entities *entities, size_t count, neap_error *error);

/* The ids are not alive until they are placed. */
void entities_take(entities *entities, pool *pool, neap_entity *taken, size_t count);

static inline void entities_push_free(entities *entities, uint32_t at, uint32_t generation) {
    entities->slots.items[at] = (slot){SLOT_VACANT | entities->first_free, generation << ROW_BITS};
    entities->first_free = at;
    entities->block_tops.items[entities->free_count++ / FREE_BLOCK] = at;
}

static inline bool entity_is_last_generation(neap_entity entity) {
    return entity >> SLOT_BITS == (1U << GENERATION_BITS) - 1;
}

/* Makes an id dead for good, and frees or retires its slot. */
static inline void entities_release(entities *entities, neap_entity entity) {
    if (!entity_is_last_generation(entity))
        entities_push_free(entities, entity_slot(entity), (uint32_t)(entity >> SLOT_BITS) + 1);
    else
        entities->slots.items[entity_slot(entity)] = (slot){.chunk = SLOT_VACANT};
}

/* As entities_release, for each in turn. */
void entities_release_all(entities *entities, const neap_entity *ids, size_t count);

/* As entities_release, for threads that each build a part of the free list: the slot goes on top of
 * `depth` others, of which `below` is the highest. The caller then sets `first_free` and
 * `free_count`. The id must not be of the last generation. */
static inline void entities_release_at(const entities *entities, neap_entity entity, uint32_t depth,
                                       uint32_t below) {
    entities->slots.items[entity_slot(entity)] =
        (slot){SLOT_VACANT | below, ((uint32_t)(entity >> SLOT_BITS) + 1) << ROW_BITS};
    if (depth % FREE_BLOCK == FREE_BLOCK - 1)
        entities->block_tops.items[depth / FREE_BLOCK] = entity_slot(entity);
}

/* Undoes the taking of the newest id, when there were `slots_before` slots ahead of the call that
 * took it. */
void entities_put_back(entities *entities, neap_entity entity, size_t slots_before);
