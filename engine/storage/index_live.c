/* index.h: keeping an index's live buckets up to date as single entities change. */
#include "storage/index_build.h"
#include "storage/index_linked.h"
#include "storage/index_tree.h"

#include <string.h>

enum {
    SPARE_CHAIN = 64 /* chained entries that even an empty index may have before it is rebuilt */
};

static bool is_overgrown(const index_buckets *live) {
    return live->count - live->built > live->built + SPARE_CHAIN;
}

static bool is_at(const index_buckets *live, uint32_t number, table_row now) {
    return !live->placed || (live->places.items[number].table == now.table &&
                             live->places.items[number].row == now.row);
}

/* Word by word: a library call would read the values in wider pieces than they have just been
 * stored in, which stalls. */
static inline bool same_bits(const double *a, const double *b, uint32_t count) {
    uint64_t differences = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t left, right;
        memcpy(&left, a + i, sizeof left);
        memcpy(&right, b + i, sizeof right);
        differences |= left ^ right;
    }
    return !differences;
}

void index_drop(index_buckets *live, uint32_t number) {
    buckets_entry(live, number)->entity = 0;
    if (buckets_have_kd(live)) kd_remove(&live->kd, number);
}

static inline void update_kd(memory *memory, index_buckets *live, uint32_t number) {
    if (buckets_have_kd(live) && !kd_update(memory, &live->kd, live, number))
        buckets_forget_kd(live);
}

/* Early rows follow all others, in the order of their spawns. Between ticks, `places` decides. */
static uint32_t row_of_new(const search_index *index, neap_entity entity, const uint32_t *number) {
    if (entity_is_id(entity)) return UINT32_MAX;
    return index->query->rows + (uint32_t)(number - index->live.by_early.items);
}

/* Gives a row a new entry, in place of any that `number` links to. It is inlined with the usual
 * numbers of parts and fields as constants. */
static inline __attribute__((always_inline)) bool chain_fields(store *store, search_index *index,
                                                               neap_entity entity, place place,
                                                               uint32_t *number, uint32_t parts,
                                                               uint32_t fields) {
    memory *memory = &store->memory;
    index_buckets *live = &index->live;
    double values[KEY_PART_LIMIT + CARRY_LIMIT];
    for (uint32_t i = 0; i < fields; i++)
        index_read_field(index->fields[i], (span){place.chunk, place.row, 1, 0}, values + i, 1);
    const uint32_t bucket = index_bucket(index, live, values, parts);
    entry *old = *number ? buckets_entry(live, *number - 1) : NULL;
    const table_row now = live->placed ? table_row_of(place) : (table_row){0};
    if (old && old->entity == entity && same_bits(old->values, values, fields) &&
        is_at(live, *number - 1, now))
        return true;
    live->fingerprint = 0;
    /* Most moves are short, and keep to the same cell. */
    if (old && old->entity == entity && index->spatial &&
        index_bucket(index, live, old->values, parts) == bucket) {
        for (uint32_t i = 0; i < fields; i++) old->values[i] = values[i];
        update_kd(memory, live, *number - 1);
        return true;
    }
    if (!VECTOR_RESERVE(memory, &live->entries, live->stride) ||
        !VECTOR_RESERVE(memory, &live->links, 1) || !VECTOR_RESERVE(memory, &live->rows, 1) ||
        (tree_exists(live) && !tree_reserve(memory, live)) ||
        (live->placed && !VECTOR_PUSH(memory, &live->places, now)))
        return false;

    if (*number) index_drop(live, *number - 1);
    if (!index->spatial)
        live->rows.items[live->rows.count++] =
            *number ? live->rows.items[*number - 1] : row_of_new(index, entity, number);
    live->entries.count += live->stride;
    entry *moved = buckets_entry(live, live->count);
    moved->entity = entity;
    for (uint32_t i = 0; i < fields; i++) moved->values[i] = values[i];
    *number = ++live->count;
    live->links.items[live->links.count++] = bucket == NOWHERE ? 0 : live->heads.items[bucket];
    if (bucket != NOWHERE) live->heads.items[bucket] = *number;
    if (tree_exists(live)) tree_insert(store, index, live, *number - 1);
    update_kd(memory, live, *number - 1);
    return true;
}

static bool chain(store *store, search_index *index, neap_entity entity, place place,
                  uint32_t *number) {
    const uint32_t parts = index->part_count, fields = index->field_count;
    return fields == 1 ? chain_fields(store, index, entity, place, number, 1, 1)
           : fields == 2 && parts == 2
               ? chain_fields(store, index, entity, place, number, 2, 2)
               : chain_fields(store, index, entity, place, number, parts, fields);
}

static bool cover_early(memory *memory, index_buckets *live, const early_rows *early) {
    while (live->by_early.count < early->rows.count)
        if (!VECTOR_PUSH(memory, &live->by_early, 0)) return false;
    return true;
}

static __attribute__((noinline)) bool build_again(store *store, search_index *index,
                                                  const early_rows *early) {
    index_buckets *live = &index->live;
    if (!early->rows.count) return index_build(store, index, live, index->query, false);
    query all = {0};
    live->by_early.count = 0;
    const bool built = cover_early(&store->memory, live, early) &&
                       early_join(early, index->query, &all.spans, &all.rows) &&
                       index_build(store, index, live, &all, false);
    VECTOR_FREE(&store->memory, &all.spans);
    if (!built) return live->usable = false;
    for (uint32_t i = 0; i < live->count; i++) {
        const neap_entity entity = buckets_entry(live, i)->entity;
        if (!entity_is_id(entity))
            live->by_early.items[early_find(early, entity) - early->rows.items] = i + 1;
    }
    return true;
}

/* Out of line, so that following a real row pays nothing for it. */
static __attribute__((noinline)) bool follow_early(store *store, search_index *index,
                                                   const early_rows *early, neap_entity entity) {
    index_buckets *live = &index->live;
    const early_row *row = early_find(early, entity);
    if (!row || !early_matches(index->query, row->place.chunk)) return true;
    if (live->is_linked || is_overgrown(live)) return build_again(store, index, early);
    if (!cover_early(&store->memory, live, early)) return false;
    uint32_t *number = &live->by_early.items[row - early->rows.items];
    if (!row->is_gone) return chain(store, index, entity, row->place, number);
    if (*number) index_drop(live, *number - 1);
    return true;
}

/* As linked_move. It is inlined as chain_fields is. */
static inline __attribute__((always_inline)) bool
relink(search_index *index, place place, uint32_t link, uint32_t parts, uint32_t fields) {
    index_buckets *live = &index->live;
    double values[KEY_PART_LIMIT + CARRY_LIMIT], *old = buckets_entry(live, link - 1)->values;
    for (uint32_t i = 0; i < fields; i++)
        index_read_field(index->fields[i], (span){place.chunk, place.row, 1, 0}, values + i, 1);
    if (same_bits(old, values, fields)) return true;
    /* Volatile, for the same reason as same_bits goes word by word. */
    for (uint32_t i = 0; i < fields; i++) ((volatile double *)old)[i] = values[i];
    live->fingerprint = 0;
    return linked_move(live, link, keys_bucket(live, old, parts));
}

bool index_follow(store *store, search_index *index, const early_rows *early, neap_entity entity) {
    index_buckets *live = &index->live;
    const place place = store_locate(store, entity);
    if (!place.chunk) return follow_early(store, index, early, entity);
    if (!query_holds(index->query, place)) return true;
    uint32_t *number = &live->by_slot.items[entity_slot(entity)];
    if (!live->is_linked)
        return is_overgrown(live) ? build_again(store, index, early)
                                  : chain(store, index, entity, place, number);
    const uint32_t parts = index->part_count, fields = index->field_count;
    const bool moved = fields == 2 && parts == 2 ? relink(index, place, *number, 2, 2)
                                                 : relink(index, place, *number, parts, fields);
    return moved || build_again(store, index, early);
}

void index_forget_early(search_index *index) {
    if (index->live.by_early.count) index->live.fingerprint = index->live.by_early.count = 0;
}

void index_prefetch(const store *store, const search_index *index, neap_entity soon,
                    neap_entity later) {
    const index_buckets *live = &index->live;
    if (!live->usable) return;
    if (entity_slot(later) < live->by_slot.count)
        __builtin_prefetch(&live->by_slot.items[entity_slot(later)]);
    const place place = store_locate(store, soon);
    if (!query_holds(index->query, place)) return;
    const uint32_t number = live->by_slot.items[entity_slot(soon)] - 1;
    __builtin_prefetch(buckets_entry(live, number));
    if (!index->spatial) __builtin_prefetch(&live->rows.items[number]);
    if (live->is_linked) __builtin_prefetch(&live->heads.items[linked_after(live, number + 1)]);
}

bool index_admit(store *store, search_index *index, neap_entity entity) {
    index_buckets *live = &index->live;
    const place place = store_locate(store, entity);
    if (!live->usable) return false;
    if (!query_holds(index->query, place)) {
        const size_t slot = entity_slot(entity);
        const uint32_t number = slot < live->by_slot.count ? live->by_slot.items[slot] : 0;
        if (number && buckets_entry(live, number - 1)->entity == entity)
            index_drop(live, number - 1);
        return true;
    }
    if (is_overgrown(live)) return false;
    while (live->by_slot.count <= entity_slot(entity))
        if (!VECTOR_PUSH(&store->memory, &live->by_slot, 0)) return false;
    return chain(store, index, entity, place, &live->by_slot.items[entity_slot(entity)]);
}
