#include "tick/hierarchy_order.h"

#include <string.h>

/* The places of the numbers in a note. */
enum {
    PASS,
    DEPTH,
    TOP, /* the number, by trees, of the highest listed row among it and its ancestors */
    NEAREST
};

#define NO_TOP UINT32_MAX

enum {
    FEWEST_ROWS = 256,  /* in a level of whole trees */
    SMALL_LEVEL = 4096, /* rows that no other thread need help with */
    USEFUL_SPAN = 4     /* rows on average, below which it is quicker to gather by depth */
};

/* One call of hierarchy_list. */
typedef struct listing {
    structure *structure;
    hierarchy_order *hierarchy;
    const query *query;
    span *rows; /* a span for each row, until they are joined */
    bool by_trees;
    uint32_t count; /* that are listed by trees so far */
} listing;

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

static void note_child(listing *listing, neap_entity child, neap_entity parent) {
    const store *store = &listing->structure->store;
    hierarchy_order *hierarchy = listing->hierarchy;
    uint32_t *note = note_of(hierarchy, child);
    const uint32_t *above = parent ? note_of(hierarchy, parent) : NULL;
    note[PASS] = hierarchy->pass;
    note[DEPTH] = above ? above[DEPTH] + 1 : 0;
    note[TOP] = above ? above[TOP] : NO_TOP;
    const place row = store_locate(store, parent);
    for (size_t i = 0; i < hierarchy->components.count; i++)
        note[NEAREST + i] = !above ? 0
                            : place_for(row, hierarchy->components.items[i]).chunk
                                ? entity_slot(parent)
                                : above[NEAREST + i];
    if (!listing->by_trees) return;
    const place own = store_locate(store, child);
    if (!query_holds(listing->query, own)) return;
    if (note[TOP] == NO_TOP) note[TOP] = listing->count;
    listing->rows[listing->count] = (span){own.chunk, own.row, 1, listing->count};
    listing->count++;
}

/* Climbs to the first ancestor that has a note, then notes the way back down. */
static bool note_entity(listing *listing, neap_entity entity) {
    structure *structure = listing->structure;
    hierarchy_order *hierarchy = listing->hierarchy;
    hierarchy->path.count = 0;
    for (; entity && note_of(hierarchy, entity)[PASS] != hierarchy->pass;
         entity = relation_target(structure->child_of, entity))
        if (!VECTOR_PUSH(&structure->store.memory, &hierarchy->path, entity)) return false;
    while (hierarchy->path.count) {
        const neap_entity child = hierarchy->path.items[--hierarchy->path.count];
        note_child(listing, child, entity);
        entity = child;
    }
    return true;
}

static bool note_rows(listing *listing) {
    VECTOR_EACH (source, &listing->query->spans)
        for (uint32_t row = source->begin; row < source->begin + source->count; row++)
            if (!note_entity(listing, chunk_entities(source->chunk)[row])) return false;
    return true;
}

static ancestor ancestor_at(place row, const schema *schema) {
    const place at = place_for(row, schema);
    if (!at.chunk) return (ancestor){0};
    return (ancestor){at.chunk->id, (uint16_t)table_column(at.chunk->table, schema),
                      schema->shared ? 0 : (uint16_t)at.row};
}

static void list_ancestors(const listing *listing, const uint32_t *note, uint32_t row) {
    const store *store = &listing->structure->store;
    const hierarchy_order *hierarchy = listing->hierarchy;
    for (size_t i = 0; i < hierarchy->components.count; i++) {
        const slot *slot = &store->entities.slots.items[note[NEAREST + i]];
        hierarchy->ancestors.items[i * hierarchy->rows + row] =
            note[NEAREST + i]
                ? ancestor_at((place){store->chunks.items[slot->chunk], slot_row(slot)},
                              hierarchy->components.items[i])
                : (ancestor){0};
    }
}

static bool are_adjacent(const span *first, const span *next) {
    return first->chunk == next->chunk && first->begin + first->count == next->begin;
}

/* Ends a level wherever no later row has an ancestor before it. Clears `by_trees` if the rows lie
 * too far apart, or the threads could not share the levels. */
static bool cut_between_trees(listing *listing) {
    store *store = &listing->structure->store;
    hierarchy_order *hierarchy = listing->hierarchy;
    const uint32_t count = listing->count;
    uint32_t top = count, end = count, longest = 0, spans = 0;
    hierarchy->levels.count = 0;
    if (!VECTOR_RESERVE(&store->memory, &hierarchy->levels, count / FEWEST_ROWS + 2)) return false;
    uint32_t *levels = hierarchy->levels.items, cuts = 0;
    levels[cuts++] = count;
    for (uint32_t at = count; at--;) {
        const span *row = &listing->rows[at];
        const uint32_t *note = note_of(hierarchy, chunk_entities(row->chunk)[row->begin]);
        list_ancestors(listing, note, at);
        spans += at && !are_adjacent(row - 1, row);
        if (note[TOP] < top) top = note[TOP];
        if (at && (top < at || end - at < FEWEST_ROWS)) continue;
        if (end - at > longest) longest = end - at;
        levels[cuts++] = end = at;
    }
    for (uint32_t i = 0; i < cuts / 2; i++) SWAP(levels[i], levels[cuts - 1 - i]);
    hierarchy->levels.count = cuts;
    listing->by_trees =
        spans <= count / USEFUL_SPAN &&
        (longest <= SMALL_LEVEL || longest <= count / (store->pool.worker_count + 1));
    return true;
}

/* A counting sort. */
static bool sort_by_depth(const listing *listing) {
    hierarchy_order *hierarchy = listing->hierarchy;
    const span_list *spans = &listing->query->spans;
    hierarchy->levels.count = 0;
    VECTOR_EACH (source, spans)
        for (uint32_t row = source->begin; row < source->begin + source->count; row++) {
            const uint32_t depth = note_of(hierarchy, chunk_entities(source->chunk)[row])[DEPTH];
            while (hierarchy->levels.count <= depth + 1)
                if (!VECTOR_PUSH(&listing->structure->store.memory, &hierarchy->levels, 0))
                    return false;
            hierarchy->levels.items[depth]++;
        }
    for (size_t i = 1; i < hierarchy->levels.count; i++)
        hierarchy->levels.items[i] += hierarchy->levels.items[i - 1];
    for (size_t i = spans->count; i--;)
        for (uint32_t row = spans->items[i].begin + spans->items[i].count;
             row-- > spans->items[i].begin;) {
            chunk *chunk = spans->items[i].chunk;
            const uint32_t *note = note_of(hierarchy, chunk_entities(chunk)[row]);
            const uint32_t at = --hierarchy->levels.items[note[DEPTH]];
            listing->rows[at] = (span){chunk, row, 1, at};
            list_ancestors(listing, note, at);
        }
    return true;
}

/* By depth, no span crosses a level. */
static void join_neighbours(const hierarchy_order *hierarchy, span_list *rows) {
    const uint32_t *level = hierarchy->levels.items;
    for (uint32_t i = 0; i < hierarchy->rows; i++) {
        const span next = rows->items[i];
        while (!hierarchy->by_trees && level[1] <= i) level++;
        if (i > level[0] && are_adjacent(&rows->items[rows->count - 1], &next))
            rows->items[rows->count - 1].count++;
        else
            rows->items[rows->count++] = next;
    }
}

/* Versions only rise, so while no table is dropped, the sum stays the same just while each does. */
static uint64_t version_of(const structure *structure, const hierarchy_order *hierarchy,
                           const query *query) {
    const store *store = &structure->store;
    uint64_t sum = 1 + query->table_versions + (query->has_sparse ? store->rows_version : 0);
    VECTOR_EACH (component, &hierarchy->components)
        VECTOR_EACH (table, &(*component)->tables) sum += (*table)->version;
    return sum;
}

bool hierarchy_list(structure *structure, hierarchy_order *hierarchy, const query *whole,
                    const query *narrowed, span_list *rows) {
    store *store = &structure->store;
    /* Relaxed: offering the batches publishes it. */
    atomic_store_explicit(&hierarchy->finished, 0, memory_order_relaxed);
    const uint64_t version = version_of(structure, hierarchy, whole);
    if (hierarchy->version == version && hierarchy->layout_version == store->layout_version &&
        hierarchy->links_version == structure->child_of->version &&
        hierarchy->was_any_order == hierarchy->any_order)
        return true;
    hierarchy->version = rows->count = hierarchy->ancestors.count = 0;
    hierarchy->rows = narrowed->rows;
    if (!begin_pass(store, hierarchy) || !VECTOR_RESERVE(&store->memory, rows, narrowed->rows) ||
        !VECTOR_RESERVE(&store->memory, &hierarchy->ancestors,
                        narrowed->rows * hierarchy->components.count))
        return FAIL_MEMORY(&store->error);
    listing listing = {
        structure, hierarchy, narrowed, rows->items, hierarchy->any_order && narrowed == whole, 0};
    if (!note_rows(&listing) || (listing.by_trees && !cut_between_trees(&listing)) ||
        (!listing.by_trees && !sort_by_depth(&listing)))
        return FAIL_MEMORY(&store->error);
    hierarchy->by_trees = listing.by_trees;
    join_neighbours(hierarchy, rows);
    hierarchy->was_any_order = hierarchy->any_order;
    hierarchy->version = version;
    hierarchy->layout_version = store->layout_version;
    hierarchy->links_version = structure->child_of->version;
    return true;
}

bool hierarchy_list_one(structure *structure, hierarchy_order *hierarchy, neap_entity entity) {
    store *store = &structure->store;
    hierarchy->version = hierarchy->ancestors.count = hierarchy->levels.count = 0;
    hierarchy->rows = 1;
    hierarchy->by_trees = false;
    VECTOR_EACH (component, &hierarchy->components) {
        ancestor found = {0};
        for (neap_entity above = entity;
             !found.column && (above = relation_target(structure->child_of, above));)
            found = ancestor_at(store_locate(store, above), *component);
        if (!VECTOR_PUSH(&store->memory, &hierarchy->ancestors, found)) return false;
    }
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
