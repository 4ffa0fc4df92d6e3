#include "storage/entities.h"

#include "base/error.h"

bool entities_init(memory *memory, entities *entities, uint32_t limit) {
    entities->limit = limit;
    return VECTOR_PUSH(memory, &entities->slots, (slot){.chunk = SLOT_VACANT});
}

static size_t fresh_slots(const entities *entities, size_t count) {
    return count > entities->free_count ? count - entities->free_count : 0;
}

bool entities_allow(const entities *entities, size_t count, neap_error *error) {
    return fresh_slots(entities, count) <= entities->limit - (entities->slots.count - 1) ||
           FAIL_LIMIT(
               error,
               "out of ids: this world has room for %u entities; spawn fewer, or despawn some",
               entities->limit);
}

bool entities_reserve(memory *memory, entities *entities, size_t count, neap_error *error) {
    return entities_allow(entities, count, error) &&
           (VECTOR_RESERVE(memory, &entities->slots, fresh_slots(entities, count)) ||
            FAIL_MEMORY(error));
}

void entities_take(entities *entities, neap_entity *taken, size_t count) {
    slot *slots = entities->slots.items;
    size_t i = 0;
    for (; i < count && entities->first_free; i++) {
        const uint32_t at = entities->first_free;
        entities->first_free = slots[at].chunk & ~SLOT_VACANT;
        taken[i] = (neap_entity)(slots[at].state >> ROW_BITS) << SLOT_BITS | at;
    }
    entities->free_count -= (uint32_t)i;
    size_t next = entities->slots.count;
    for (; i < count; i++, next++) {
        slots[next] = (slot){.chunk = SLOT_VACANT};
        taken[i] = next;
    }
    entities->slots.count = next;
}

static void push_free(entities *entities, uint32_t at, uint32_t generation) {
    entities->slots.items[at] = (slot){SLOT_VACANT | entities->first_free, generation << ROW_BITS};
    entities->first_free = at;
    entities->free_count++;
}

void entities_release(entities *entities, neap_entity entity) {
    const uint32_t generation = (uint32_t)(entity >> SLOT_BITS) + 1;
    if (generation < 1U << GENERATION_BITS)
        push_free(entities, entity_slot(entity), generation);
    else
        entities->slots.items[entity_slot(entity)] = (slot){.chunk = SLOT_VACANT};
}

void entities_put_back(entities *entities, neap_entity entity, size_t slots_before) {
    if (entity_slot(entity) >= slots_before)
        entities->slots.count--;
    else
        push_free(entities, entity_slot(entity), (uint32_t)(entity >> SLOT_BITS));
}
