#include "storage/removed.h"

#include <string.h>

enum {
    BITS = 64
};

bool removed_start(store *store, removed_set *set) {
    return VECTOR_PUSH(&store->memory, &store->removed_sets, set) || FAIL_MEMORY(&store->error);
}

void removed_stop(store *store, removed_set *set) {
    VECTOR_REMOVE(&store->removed_sets, set);
    VECTOR_FREE(&store->memory, &set->entries);
    VECTOR_FREE(&store->memory, &set->blocks);
}

static bool is_used(const removed_set *set, size_t block) {
    return atomic_load_explicit(&set->blocks.items[block], memory_order_relaxed);
}

void removed_clear(removed_set *set) {
    for (size_t block = 0; block < set->blocks.count; block++) {
        if (!is_used(set, block)) continue;
        atomic_store_explicit(&set->blocks.items[block], false, memory_order_relaxed);
        memset(set->entries.items + block * REMOVED_BLOCK, 0, sizeof(uint32_t) * REMOVED_BLOCK);
    }
}

bool removed_reserve_slots(store *store, removed_set *set, size_t slots) {
    const size_t length = round_up(slots, REMOVED_BLOCK);
    /* Entries must never lack a block, and a block with no entries is never marked. */
    return (VECTOR_EXTEND(&store->memory, &set->blocks, length / REMOVED_BLOCK) &&
            VECTOR_EXTEND(&store->memory, &set->entries, length)) ||
           FAIL_MEMORY(&store->error);
}

void removed_put(removed_set *set, neap_entity entity) {
    uint32_t *entry = &set->entries.items[entity_slot(entity)];
    const size_t block = entity_slot(entity) / REMOVED_BLOCK;
    if (*entry & REMOVED_UNSETTLED) return;
    *entry = (uint32_t)(entity >> SLOT_BITS) + 1;
    if (!is_used(set, block))
        atomic_store_explicit(&set->blocks.items[block], true, memory_order_relaxed);
}

neap_entity removed_next(const removed_set *set, neap_entity after) {
    for (size_t at = entity_slot(after) + 1; at < set->entries.count; at++) {
        if (!is_used(set, at / REMOVED_BLOCK)) {
            at |= REMOVED_BLOCK - 1;
            continue;
        }
        const uint32_t entry = set->entries.items[at] & ~REMOVED_UNSETTLED;
        if (entry) return (neap_entity)(entry - 1) << SLOT_BITS | at;
    }
    return 0;
}

place removed_locate(const store *store, const removed_set *set, neap_entity entity) {
    const place at = store_locate(store, entity);
    return set->schema && place_for(at, set->schema).chunk ? (place){0} : at;
}

static bool reserve(store *store, removed_set *set) {
    return removed_reserve_slots(store, set, store->entities.slots.count);
}

static bool is_lost(const removed_set *set, const table *from, const table *to) {
    return table_column(from, set->schema) && !table_column(to, set->schema);
}

bool removed_reserve_move(store *store, const table *from, const table *to) {
    VECTOR_EACH (set, &store->removed_sets)
        if (is_lost(*set, from, to) && !reserve(store, *set)) return false;
    return true;
}

bool removed_reserve(store *store, const schema *sparse) {
    VECTOR_EACH (set, &store->removed_sets)
        if ((*set)->schema == sparse && !reserve(store, *set)) return false;
    return true;
}

void removed_note_move(const store *store, const table *from, span arrived) {
    const neap_entity *entities = chunk_entities(arrived.chunk) + arrived.begin;
    VECTOR_EACH (set, &store->removed_sets)
        if (is_lost(*set, from, arrived.chunk->table))
            for (uint32_t i = 0; i < arrived.count; i++) removed_put(*set, entities[i]);
}

void removed_note(const store *store, const schema *sparse, const neap_entity *entities,
                  size_t count) {
    VECTOR_EACH (set, &store->removed_sets)
        for (size_t i = 0; (*set)->schema == sparse && i < count; i++)
            removed_put(*set, entities[i]);
}

bool removed_unsettle(store *store, neap_entity entity) {
    VECTOR_EACH (each, &store->removed_sets) {
        removed_set *set = *each;
        if (!(set->schema->derived || set->schema->within) ||
            !removed_locate(store, set, entity).chunk)
            continue;
        if (!reserve(store, set)) return false;
        set->entries.items[entity_slot(entity)] |= REMOVED_UNSETTLED;
    }
    return true;
}

void removed_settle(const store *store, neap_entity entity) {
    VECTOR_EACH (set, &store->removed_sets)
        if (entity_slot(entity) < (*set)->entries.count)
            (*set)->entries.items[entity_slot(entity)] &= ~REMOVED_UNSETTLED;
}

static bool list_row(memory *memory, removed_rows *rows, place at) {
    if (!VECTOR_EXTEND(memory, &rows->starts, at.chunk->id + 1)) return false;
    size_t *start = &rows->starts.items[at.chunk->id];
    if (!*start) {
        const size_t first = rows->words.count;
        if (!VECTOR_EXTEND(memory, &rows->words, first + at.chunk->count / BITS + 1)) return false;
        *start = 1 + first;
    }
    rows->words.items[*start - 1 + at.row / BITS] |= UINT64_C(1) << at.row % BITS;
    return true;
}

bool removed_list_rows(store *store, const removed_set *sets, uint32_t count, removed_rows *rows) {
    rows->starts.count = rows->words.count = 0;
    for (const removed_set *set = sets; set < sets + count; set++)
        for (neap_entity entity = 0; (entity = removed_next(set, entity));) {
            const place at = removed_locate(store, set, entity);
            if (at.chunk && !list_row(&store->memory, rows, at)) return FAIL_MEMORY(&store->error);
        }
    return true;
}

bool removed_list_one(store *store, const removed_set *sets, uint32_t count, neap_entity entity,
                      removed_rows *rows) {
    rows->starts.count = rows->words.count = 0;
    for (const removed_set *set = sets; set < sets + count; set++) {
        const place at = removed_locate(store, set, entity);
        if (removed_has(set, entity) && at.chunk) return list_row(&store->memory, rows, at);
    }
    return true;
}

uint32_t removed_find_row(const removed_rows *rows, const chunk *chunk, uint32_t row, uint32_t end,
                          bool matching) {
    const size_t start = chunk->id < rows->starts.count ? rows->starts.items[chunk->id] : 0;
    if (!start) return matching ? end : row;
    for (; row < end; row = (row | (BITS - 1)) + 1) {
        const uint64_t word = rows->words.items[start - 1 + row / BITS];
        const uint64_t ahead = (matching ? word : ~word) >> row % BITS;
        if (!ahead) continue;
        row += (uint32_t)__builtin_ctzll(ahead);
        break;
    }
    return row < end ? row : end;
}
