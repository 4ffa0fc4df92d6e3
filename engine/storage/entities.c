#include "storage/entities.h"

#include "base/error.h"
#include "os/machine.h"

enum {
    BLOCKS_AT_ONCE = 8, /* walked in step, so that their cache misses overlap */
    BLOCK_GRAIN = 32,
    FRESH_GRAIN = 16384
};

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

bool entities_reserve_slots(memory *memory, entities *entities, size_t extra) {
    return VECTOR_RESERVE(memory, &entities->block_tops,
                          (entities->slots.count + extra) / FREE_BLOCK + 1) &&
           VECTOR_RESERVE(memory, &entities->slots, extra);
}

bool entities_reserve(memory *memory, entities *entities, size_t count, neap_error *error) {
    const size_t capacity = entities->slots.capacity;
    if (!entities_allow(entities, count, error)) return false;
    if (!entities_reserve_slots(memory, entities, fresh_slots(entities, count)))
        return FAIL_MEMORY(error);
    if (entities->slots.capacity > capacity)
        machine_prefer_huge_pages(entities->slots.items, sizeof(slot) * entities->slots.capacity);
    return true;
}

typedef struct take_job {
    const entities *entities;
    neap_entity *taken;
} take_job;

/* The next id of the free slot `*at`, which moves on to the slot below. */
static inline neap_entity follow(const slot *slots, uint32_t *at) {
    const neap_entity id = (neap_entity)(slots[*at].state >> ROW_BITS) << SLOT_BITS | *at;
    *at = slots[*at].chunk & ~SLOT_VACANT;
    return id;
}

static inline neap_entity *pop(entities *entities, neap_entity *taken, size_t count) {
    uint32_t at = entities->first_free;
    for (size_t i = 0; i < count; i++) taken[i] = follow(entities->slots.items, &at);
    entities->first_free = at;
    entities->free_count -= (uint32_t)count;
    return taken + count;
}

/* Blocks are numbered from the top of the list here. */
static void take_blocks(void *user, uint32_t part, size_t begin, size_t end) {
    const take_job *job = user;
    const entities *entities = job->entities;
    const uint32_t *top = entities->block_tops.items + entities->free_count / FREE_BLOCK - 1;
    (void)part;
    for (; begin < end; begin += BLOCKS_AT_ONCE) {
        const size_t count = end - begin < BLOCKS_AT_ONCE ? end - begin : BLOCKS_AT_ONCE;
        neap_entity *taken = job->taken + begin * FREE_BLOCK;
        uint32_t at[BLOCKS_AT_ONCE];
        for (size_t block = 0; block < count; block++) at[block] = *(top - begin - block);
        for (size_t i = 0; i < FREE_BLOCK; i++)
            for (size_t block = 0; block < count; block++)
                taken[block * FREE_BLOCK + i] = follow(entities->slots.items, &at[block]);
    }
}

static void take_fresh(void *user, uint32_t part, size_t begin, size_t end) {
    const take_job *job = user;
    slot *slots = job->entities->slots.items;
    (void)part;
    for (size_t i = begin, first = job->entities->slots.count; i < end; i++) {
        slots[first + i] = (slot){.chunk = SLOT_VACANT};
        job->taken[i] = first + i;
    }
}

/* Takes the partial block at the top, and then as many whole blocks as `count` allows. */
static neap_entity *pop_blocks(entities *entities, pool *pool, neap_entity *taken, size_t count) {
    const size_t partial = entities->free_count % FREE_BLOCK;
    const size_t blocks = (count - partial) / FREE_BLOCK;
    take_job job = {entities, pop(entities, taken, partial)};
    parallel_for(pool, blocks, parallel_parts(pool, blocks, BLOCK_GRAIN), take_blocks, &job);
    const uint32_t left = entities->free_count -= (uint32_t)blocks * FREE_BLOCK;
    entities->first_free = left ? entities->block_tops.items[left / FREE_BLOCK - 1] : 0;
    return job.taken + blocks * FREE_BLOCK;
}

void entities_take(entities *entities, pool *pool, neap_entity *taken, size_t count) {
    const size_t fresh = fresh_slots(entities, count), reused = count - fresh;
    neap_entity *next = reused < (size_t)FREE_BLOCK * BLOCKS_AT_ONCE
                            ? taken
                            : pop_blocks(entities, pool, taken, reused);
    take_job job = {entities, pop(entities, next, (size_t)(taken + reused - next))};
    if (fresh < FRESH_GRAIN)
        take_fresh(&job, 0, 0, fresh);
    else
        parallel_for(pool, fresh, parallel_parts(pool, fresh, FRESH_GRAIN), take_fresh, &job);
    entities->slots.count += fresh;
}

void entities_release_all(entities *all, const neap_entity *ids, size_t count) {
    entities copy = *all; /* which the compiler can keep in registers */
    for (size_t i = 0; i < count; i++) entities_release(&copy, ids[i]);
    all->first_free = copy.first_free;
    all->free_count = copy.free_count;
}

void entities_put_back(entities *entities, neap_entity entity, size_t slots_before) {
    if (entity_slot(entity) >= slots_before)
        entities->slots.count--;
    else
        entities_push_free(entities, entity_slot(entity), (uint32_t)(entity >> SLOT_BITS));
}
