/* The sets behind the `removed` filter. Each such filter of a system has the set of entities that
 * have lost its component since that system last ran. A set has an entry for each slot of the id
 * space, so it grows no larger however long the system waits, and any thread can add to it.
 *
 * An entity matches if it is in the set, is still alive, and still lacks the component. */
#pragma once

#include "storage/query.h"

enum {
    REMOVED_BLOCK = 256 /* slots */
};

/* In an entry: the rules have yet to judge this entity. If they take away a component that it
 * lacked before, then the command that gave it had no effect, and nothing was lost. */
#define REMOVED_UNSETTLED 0x80000000U

typedef struct removed_set {
    const schema *schema;     /* NULL in a set that any living entity matches */
    VECTOR(uint32_t) entries; /* by slot: 1 + the generation of the entity that lost it, or 0 */
    /* Whether a block has any entry. Relaxed: they are read after the fence. */
    VECTOR(atomic_bool) blocks;
} removed_set;

/* The set must stay at its address until stopped. Stopping frees it. */
bool removed_start(store *store, removed_set *set);
void removed_stop(store *store, removed_set *set);
void removed_clear(removed_set *set);

/* Makes room for the slots below `slots`. False with the store's error set. */
bool removed_reserve_slots(store *store, removed_set *set, size_t slots);

/* There must be room. Any thread. */
void removed_put(removed_set *set, neap_entity entity);

static inline bool removed_has(const removed_set *set, neap_entity entity) {
    return entity_slot(entity) < set->entries.count &&
           (set->entries.items[entity_slot(entity)] & ~REMOVED_UNSETTLED) ==
               (uint32_t)(entity >> SLOT_BITS) + 1;
}

static inline void removed_drop(removed_set *set, neap_entity entity) {
    if (removed_has(set, entity)) set->entries.items[entity_slot(entity)] = 0;
}

/* The entity after this one in the set, in the order of their slots, or 0. Start with 0. */
neap_entity removed_next(const removed_set *set, neap_entity after);

/* Where an entity of the set is, if it matches. Otherwise the place has no chunk. */
place removed_locate(const store *store, const removed_set *set, neap_entity entity);

/* ---- Telling the sets. Reserving returns false with the store's error set. ---- */

/* For entities that move between these tables, or that lose a sparse component. Noting needs that
 * room, and any thread can do it. */
bool removed_reserve_move(store *store, const table *from, const table *to);
bool removed_reserve(store *store, const schema *sparse);
void removed_note_move(const store *store, const table *from, span arrived);
void removed_note(const store *store, const schema *sparse, const neap_entity *entities,
                  size_t count);

/* Call before a command leaves an entity where the rules do not hold, and once they do again. */
bool removed_unsettle(store *store, neap_entity entity);
void removed_settle(const store *store, neap_entity entity);

/* ---- A run ---- */

/* The rows that match any of a system's sets, as a bit for each row of the chunks that have one. */
typedef struct removed_rows {
    VECTOR(size_t) starts; /* by chunk id: 1 + the place of its first word, or 0; may be short */
    VECTOR(uint64_t) words;
} removed_rows;

/* False with the store's error set. */
bool removed_list_rows(store *store, const removed_set *sets, uint32_t count, removed_rows *rows);

/* The same for one entity alone. False if memory ran out. */
bool removed_list_one(store *store, const removed_set *sets, uint32_t count, neap_entity entity,
                      removed_rows *rows);

/* The first row from `row` on that matches, or with `matching` false that doesn't; or else `end`.
 */
uint32_t removed_find_row(const removed_rows *rows, const chunk *chunk, uint32_t row, uint32_t end,
                          bool matching);
