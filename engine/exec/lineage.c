#include "exec/lineage.h"

#include <string.h>

enum {
    LISTING,
    DEPTH,
    NEAREST
};

static size_t note_size(const lineage *lineage) {
    return NEAREST + lineage->components.count;
}

static uint32_t *note_of(const lineage *lineage, neap_entity entity) {
    return &lineage->notes.items[entity_slot(entity) * note_size(lineage)];
}

static bool begin_listing(store *store, lineage *lineage) {
    const size_t size = store->entities.slots.count * note_size(lineage);
    if (++lineage->listing == 0) {
        lineage->listing = 1;
        lineage->notes.count = 0;
    }
    if (size <= lineage->notes.count) return true;
    const size_t more = size - lineage->notes.count;
    if (!VECTOR_RESERVE(&store->memory, &lineage->notes, more)) return false;
    memset(lineage->notes.items + lineage->notes.count, 0, sizeof(uint32_t) * more);
    lineage->notes.count = size;
    return true;
}

static void note_child(const store *store, lineage *lineage, neap_entity child,
                       neap_entity parent) {
    uint32_t *note = note_of(lineage, child);
    memset(note, 0, sizeof *note * note_size(lineage));
    note[LISTING] = lineage->listing;
    if (!parent) return;
    const uint32_t *above = note_of(lineage, parent);
    const table *table = store_locate(store, parent).chunk->table;
    note[DEPTH] = above[DEPTH] + 1;
    for (size_t i = 0; i < lineage->components.count; i++)
        note[NEAREST + i] = table_column(table, lineage->components.items[i]) ? entity_slot(parent)
                                                                              : above[NEAREST + i];
}

/* Climbs to the first ancestor that has a note, then notes the way back down. */
static bool note_entity(structure *structure, lineage *lineage, neap_entity entity) {
    lineage->path.count = 0;
    for (; entity && note_of(lineage, entity)[LISTING] != lineage->listing;
         entity = relation_target(structure->child_of, entity))
        if (!VECTOR_PUSH(&structure->store.memory, &lineage->path, entity)) return false;
    while (lineage->path.count) {
        const neap_entity child = lineage->path.items[--lineage->path.count];
        note_child(&structure->store, lineage, child, entity);
        entity = child;
    }
    return true;
}

/* Leaves the end of each level in `levels`. */
static bool count_levels(structure *structure, lineage *lineage, const query *query) {
    lineage->levels.count = 0;
    VECTOR_EACH (source, &query->spans)
        for (uint32_t row = 0; row < source->count; row++) {
            const neap_entity entity = chunk_entities(source->chunk)[row];
            if (!note_entity(structure, lineage, entity)) return false;
            const uint32_t depth = note_of(lineage, entity)[DEPTH];
            while (lineage->levels.count <= depth + 1)
                if (!VECTOR_PUSH(&structure->store.memory, &lineage->levels, 0)) return false;
            lineage->levels.items[depth]++;
        }
    for (size_t i = 1; i < lineage->levels.count; i++)
        lineage->levels.items[i] += lineage->levels.items[i - 1];
    return true;
}

static void place_row(const store *store, lineage *lineage, place from, span *rows) {
    const uint32_t *note = note_of(lineage, place_entity(from));
    const uint32_t at = --lineage->levels.items[note[DEPTH]];
    rows[at] = (span){from.chunk, from.row, 1, at};
    for (size_t i = 0; i < lineage->components.count; i++) {
        const slot *slot = &store->entities.slots.items[note[NEAREST + i]];
        lineage->ancestors.items[at * lineage->components.count + i] =
            note[NEAREST + i] ? (place){store->chunks.items[slot->chunk], slot_row(slot)}
                              : (place){0};
    }
}

static void join_neighbours(const lineage *lineage, span_list *rows, uint32_t count) {
    const uint32_t *level = lineage->levels.items;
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

bool lineage_list(structure *structure, lineage *lineage, const query *query, span_list *rows) {
    store *store = &structure->store;
    /* Relaxed: offering the batches publishes it. */
    atomic_store_explicit(&lineage->finished, 0, memory_order_relaxed);
    if (lineage->rows_version == store->rows_version &&
        lineage->links_version == structure->child_of->version)
        return true;
    lineage->rows_version = rows->count = lineage->ancestors.count = 0;
    if (!begin_listing(store, lineage) || !count_levels(structure, lineage, query) ||
        !VECTOR_RESERVE(&store->memory, rows, query->rows) ||
        !VECTOR_RESERVE(&store->memory, &lineage->ancestors,
                        query->rows * lineage->components.count))
        return FAIL_MEMORY(&store->error);
    for (size_t i = query->spans.count; i--;)
        for (uint32_t row = query->spans.items[i].count; row--;)
            place_row(store, lineage, (place){query->spans.items[i].chunk, row}, rows->items);
    join_neighbours(lineage, rows, query->rows);
    lineage->rows_version = store->rows_version;
    lineage->links_version = structure->child_of->version;
    return true;
}

const uint32_t *lineage_level(const lineage *lineage, uint32_t row) {
    size_t low = 0;
    for (size_t high = lineage->levels.count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        if (lineage->levels.items[middle] <= row)
            low = middle;
        else
            high = middle;
    }
    return &lineage->levels.items[low];
}

void lineage_free(memory *memory, lineage *lineage) {
    VECTOR_FREE(memory, &lineage->components);
    VECTOR_FREE(memory, &lineage->ancestors);
    VECTOR_FREE(memory, &lineage->levels);
    VECTOR_FREE(memory, &lineage->notes);
    VECTOR_FREE(memory, &lineage->path);
}
