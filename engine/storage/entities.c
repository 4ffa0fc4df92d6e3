#include "storage/entities.h"

#include "base/error.h"
#include "os/machine.h"

bool entities_init(memory *memory, entities *entities, uint32_t limit) {
    entities->limit = limit;
    return VECTOR_PUSH(memory, &entities->slots, (slot){.chunk = SLOT_VACANT});
}

static size_t fresh_slots(const entities *entities, size_t count) {
    return count > entities->free_count ? count - entities->free_count : 0;
}

bool entities_allow(const entities *entities, size_t count, neap_error *error) {
    return count <= entities_left(entities) ||
           FAIL_LIMIT(
               error,
               "out of ids: this world has room for %u entities; spawn fewer, or despawn some",
               entities->limit);
}

bool entities_reserve(memory *memory, entities *entities, size_t count, neap_error *error) {
    const size_t capacity = entities->slots.capacity;
    if (!entities_allow(entities, count, error)) return false;
    if (!VECTOR_RESERVE(memory, &entities->slots, fresh_slots(entities, count)))
        return FAIL_MEMORY(error);
    if (entities->slots.capacity > capacity)
        machine_prefer_huge_pages(entities->slots.items, sizeof(slot) * entities->slots.capacity);
    return true;
}

void entities_take(entities *entities, neap_entity *taken, size_t count) {
    slot *slots = entities->slots.items;
    size_t i = 0;
    uint32_t at = entities->first_free;
    for (; i < count && at; i++, at = slots[at].chunk & ~SLOT_VACANT)
        taken[i] = (neap_entity)(slots[at].state >> ROW_BITS) << SLOT_BITS | at;
    entities->first_free = at;
    entities->free_count -= (uint32_t)i;
    size_t next = entities->slots.count;
    for (; i < count; i++, next++) {
        slots[next] = (slot){.chunk = SLOT_VACANT};
        taken[i] = next;
    }
    entities->slots.count = next;
}

void entities_put_back(entities *entities, neap_entity entity, size_t slots_before) {
    if (entity_slot(entity) >= slots_before)
        entities->slots.count--;
    else
        entities_push_free(entities, entity_slot(entity), (uint32_t)(entity >> SLOT_BITS));
}
