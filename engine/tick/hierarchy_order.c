#include "tick/hierarchy_order.h"

#include <string.h>

/* The places of the numbers in a note. */
enum {
    PASS,
    DEPTH,
    NEAREST
};

static size_t note_size(const hierarchy_order *hierarchy) {
    return NEAREST + hierarchy->components.count;
}

static uint32_t *note_of(const hierarchy_order *hierarchy, neap_entity entity) {
    return &hierarchy->notes.items[entity_slot(entity) * note_size(hierarchy)];
}

static bool begin_pass(store *store, hierarchy_order *hierarchy) {
    const size_t size = store->entities.slots.count * note_size(hierarchy);
    if (++hierarchy->pass == 0) {
        hierarchy->pass = 1;
        hierarchy->notes.count = 0;
    }
    if (size <= hierarchy->notes.count) return true;
    const size_t more = size - hierarchy->notes.count;
    if (!VECTOR_RESERVE(&store->memory, &hierarchy->notes, more)) return false;
    memset(hierarchy->notes.items + hierarchy->notes.count, 0, sizeof(uint32_t) * more);
    hierarchy->notes.count = size;
    return true;
}

static void note_child(const store *store, hierarchy_order *hierarchy, neap_entity child,
                       neap_entity parent) {
    uint32_t *note = note_of(hierarchy, child);
    memset(note, 0, sizeof *note * note_size(hierarchy));
    note[PASS] = hierarchy->pass;
    if (!parent) return;
    const uint32_t *above = note_of(hierarchy, parent);
    const place row = store_locate(store, parent);
    note[DEPTH] = above[DEPTH] + 1;
    for (size_t i = 0; i < hierarchy->components.count; i++)
        note[NEAREST + i] = place_for(row, hierarchy->components.items[i]).chunk
                                ? entity_slot(parent)
                                : above[NEAREST + i];
}

/* Climbs to the first ancestor that has a note, then notes the way back down. */
static bool note_entity(structure *structure, hierarchy_order *hierarchy, neap_entity entity) {
    hierarchy->path.count = 0;
    for (; entity && note_of(hierarchy, entity)[PASS] != hierarchy->pass;
         entity = relation_target(structure->child_of, entity))
        if (!VECTOR_PUSH(&structure->store.memory, &hierarchy->path, entity)) return false;
    while (hierarchy->path.count) {
        const neap_entity child = hierarchy->path.items[--hierarchy->path.count];
        note_child(&structure->store, hierarchy, child, entity);
        entity = child;
    }
    return true;
}

/* Leaves the end of each level in `levels`. */
static bool count_levels(structure *structure, hierarchy_order *hierarchy, const query *query) {
    hierarchy->levels.count = 0;
    VECTOR_EACH (source, &query->spans)
        for (uint32_t row = source->begin; row < source->begin + source->count; row++) {
            const neap_entity entity = chunk_entities(source->chunk)[row];
            if (!note_entity(structure, hierarchy, entity)) return false;
            const uint32_t depth = note_of(hierarchy, entity)[DEPTH];
            while (hierarchy->levels.count <= depth + 1)
                if (!VECTOR_PUSH(&structure->store.memory, &hierarchy->levels, 0)) return false;
            hierarchy->levels.items[depth]++;
        }
    for (size_t i = 1; i < hierarchy->levels.count; i++)
        hierarchy->levels.items[i] += hierarchy->levels.items[i - 1];
    return true;
}

static void place_row(const store *store, hierarchy_order *hierarchy, place from, span *rows) {
    const uint32_t *note = note_of(hierarchy, place_entity(from));
    const uint32_t at = --hierarchy->levels.items[note[DEPTH]];
    rows[at] = (span){from.chunk, from.row, 1, at};
    for (size_t i = 0; i < hierarchy->components.count; i++) {
        const slot *slot = &store->entities.slots.items[note[NEAREST + i]];
        hierarchy->ancestors.items[at * hierarchy->components.count + i] =
            note[NEAREST + i] ? place_for((place){store->chunks.items[slot->chunk], slot_row(slot)},
                                          hierarchy->components.items[i])
                              : (place){0};
    }
}

static void join_neighbours(const hierarchy_order *hierarchy, span_list *rows, uint32_t count) {
    const uint32_t *level = hierarchy->levels.items;
    for (uint32_t i = 0; i < count; i++) {
        const span next = rows->items[i];
        while (level[1] <= i) level++;
        span *last = i > level[0] ? &rows->items[rows->count - 1] : NULL;
        if (last && last->chunk == next.chunk && last->begin + last->count == next.begin)
            last->count++;
        else
            rows->items[rows->count++] = next;
    }
}

bool hierarchy_list(structure *structure, hierarchy_order *hierarchy, const query *query,
                    span_list *rows) {
    store *store = &structure->store;
    /* Relaxed: offering the batches publishes it. */
    atomic_store_explicit(&hierarchy->finished, 0, memory_order_relaxed);
    if (hierarchy->rows_version == store->rows_version &&
        hierarchy->links_version == structure->child_of->version)
        return true;
    hierarchy->rows_version = rows->count = hierarchy->ancestors.count = 0;
    if (!begin_pass(store, hierarchy) || !count_levels(structure, hierarchy, query) ||
        !VECTOR_RESERVE(&store->memory, rows, query->rows) ||
        !VECTOR_RESERVE(&store->memory, &hierarchy->ancestors,
                        query->rows * hierarchy->components.count))
        return FAIL_MEMORY(&store->error);
    for (size_t i = query->spans.count; i--;)
        for (uint32_t row = query->spans.items[i].count; row--;)
            place_row(store, hierarchy,
                      (place){query->spans.items[i].chunk, query->spans.items[i].begin + row},
                      rows->items);
    join_neighbours(hierarchy, rows, query->rows);
    hierarchy->rows_version = store->rows_version;
    hierarchy->links_version = structure->child_of->version;
    return true;
}

const uint32_t *hierarchy_level(const hierarchy_order *hierarchy, uint32_t row) {
    size_t low = 0;
    for (size_t high = hierarchy->levels.count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        if (hierarchy->levels.items[middle] <= row)
            low = middle;
        else
            high = middle;
    }
    return &hierarchy->levels.items[low];
}

void hierarchy_free(memory *memory, hierarchy_order *hierarchy) {
    VECTOR_FREE(memory, &hierarchy->components);
    VECTOR_FREE(memory, &hierarchy->ancestors);
    VECTOR_FREE(memory, &hierarchy->levels);
    VECTOR_FREE(memory, &hierarchy->notes);
    VECTOR_FREE(memory, &hierarchy->path);
}
