#include "tick/hierarchy_order.h"

#include <string.h>

/* What is known of an entity in one pass. */
typedef struct note {
    uint32_t pass, depth;
    uint32_t parent;   /* its slot, or 0 */
    uint32_t top;      /* the number, by trees, of the highest listed row from it to its root */
    ancestor handed[]; /* for each component, its own or else its nearest ancestor's */
} note;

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
    span_list *rows;
    bool by_trees;
    uint32_t count; /* of the rows that are listed by trees so far */
} listing;

static size_t note_size(const hierarchy_order *hierarchy) {
    return (sizeof(note) + sizeof(ancestor) * hierarchy->components.count) / sizeof(uint32_t);
}

static note *note_of(const hierarchy_order *hierarchy, neap_entity entity) {
    return (note *)&hierarchy->notes.items[entity_slot(entity) * note_size(hierarchy)];
}

static bool begin_pass(store *store, hierarchy_order *hierarchy) {
    const size_t size = store->entities.slots.count * note_size(hierarchy);
    if (++hierarchy->pass == 0) {
        hierarchy->pass = 1;
        hierarchy->notes.count = 0;
    }
    if (!VECTOR_EXTEND(&store->memory, &hierarchy->notes, size)) return false;
    /* Slot 0 stands for the parent of each root, whose depth then wraps round to 0. */
    *note_of(hierarchy, 0) = (note){hierarchy->pass, UINT32_MAX, 0, NO_TOP};
    return true;
}

static inline ancestor ancestor_at(place row, const schema *schema) {
    const place at = place_for(row, schema);
    if (!at.chunk) return (ancestor){0};
    return (ancestor){at.chunk->id, (uint16_t)table_column(at.chunk->table, schema),
                      schema->shared ? 0 : (uint16_t)at.row};
}

static inline void list_ancestors(const hierarchy_order *hierarchy, const note *above,
                                  uint32_t row) {
    for (size_t i = 0; i < hierarchy->components.count; i++)
        hierarchy->ancestors.items[i * hierarchy->rows + row] = above->handed[i];
}

/* Adds a row, to the last span if it may and that ends just before it. */
static inline void append_row(span_list *rows, place row, uint32_t number, bool may_join) {
    span *last = may_join ? &rows->items[rows->count - 1] : NULL;
    if (last && last->chunk == row.chunk && last->begin + last->count == row.row)
        last->count++;
    else
        rows->items[rows->count++] = (span){row.chunk, row.row, 1, number};
}

/* A level may start at a root, unless a later row turns out to have an ancestor before that. */
static inline void list_by_trees(listing *listing, place row, note *own, const note *above) {
    hierarchy_order *hierarchy = listing->hierarchy;
    const uint32_t number = listing->count++, *levels = hierarchy->levels.items;
    if (own->top == NO_TOP) own->top = number;
    while (levels[hierarchy->levels.count - 1] > own->top) hierarchy->levels.count--;
    if (own->top == number && number - levels[hierarchy->levels.count - 1] >= FEWEST_ROWS)
        hierarchy->levels.items[hierarchy->levels.count++] = number;
    list_ancestors(hierarchy, above, number);
    append_row(listing->rows, row, number, number > 0);
}

static inline __attribute__((always_inline)) void note_child(listing *listing, place row,
                                                             neap_entity parent, bool is_listed) {
    const hierarchy_order *hierarchy = listing->hierarchy;
    note *own = note_of(hierarchy, place_entity(row));
    const note *above = note_of(hierarchy, parent);
    own->pass = above->pass;
    own->depth = above->depth + 1;
    own->parent = entity_slot(parent);
    own->top = above->top;
    for (size_t i = 0; i < hierarchy->components.count; i++) {
        const ancestor found = ancestor_at(row, hierarchy->components.items[i]);
        own->handed[i] = found.column ? found : above->handed[i];
    }
    if (listing->by_trees && is_listed) list_by_trees(listing, row, own, above);
}

/* Climbs to the first ancestor that has a note, then notes the way back down. */
static bool note_entity(listing *listing, neap_entity entity) {
    structure *structure = listing->structure;
    hierarchy_order *hierarchy = listing->hierarchy;
    hierarchy->path.count = 0;
    for (; note_of(hierarchy, entity)->pass != hierarchy->pass;
         entity = relation_target(structure->child_of, entity))
        if (!VECTOR_PUSH(&structure->store.memory, &hierarchy->path, entity)) return false;
    while (hierarchy->path.count) {
        const neap_entity child = hierarchy->path.items[--hierarchy->path.count];
        const place row = store_locate(&structure->store, child);
        note_child(listing, row, entity, listing->by_trees && query_holds(listing->query, row));
        entity = child;
    }
    return true;
}

static bool note_rows(listing *listing) {
    const hierarchy_order *hierarchy = listing->hierarchy;
    const relation *child_of = listing->structure->child_of;
    const uint32_t pass = hierarchy->pass;
    VECTOR_EACH (source, &listing->query->spans)
        for (place row = {source->chunk, source->begin}; row.row < source->begin + source->count;
             row.row++) {
            if (note_of(hierarchy, place_entity(row))->pass == pass) continue;
            const neap_entity parent = relation_target(child_of, place_entity(row));
            if (note_of(hierarchy, parent)->pass != pass && !note_entity(listing, parent))
                return false;
            note_child(listing, row, parent, true);
        }
    return true;
}

/* Ends the last level. False if the rows lie too far apart, or threads could not share them. */
static bool finish_trees(const listing *listing) {
    hierarchy_order *hierarchy = listing->hierarchy;
    uint32_t *levels = hierarchy->levels.items, longest = 0;
    levels[hierarchy->levels.count++] = listing->count;
    for (size_t i = 1; i < hierarchy->levels.count; i++)
        if (levels[i] - levels[i - 1] > longest) longest = levels[i] - levels[i - 1];
    const uint32_t threads = listing->structure->store.pool.worker_count + 1;
    return listing->rows->count <= listing->count / USEFUL_SPAN + 1 &&
           (longest <= SMALL_LEVEL || longest <= listing->count / threads);
}

/* A counting sort, which leaves a span for each row. */
static bool sort_by_depth(const listing *listing) {
    hierarchy_order *hierarchy = listing->hierarchy;
    const span_list *spans = &listing->query->spans;
    hierarchy->levels.count = 0;
    VECTOR_EACH (source, spans)
        for (uint32_t row = source->begin; row < source->begin + source->count; row++) {
            const uint32_t depth = note_of(hierarchy, chunk_entities(source->chunk)[row])->depth;
            if (!VECTOR_EXTEND(&listing->structure->store.memory, &hierarchy->levels, depth + 2))
                return false;
            hierarchy->levels.items[depth]++;
        }
    for (size_t i = 1; i < hierarchy->levels.count; i++)
        hierarchy->levels.items[i] += hierarchy->levels.items[i - 1];
    for (size_t i = spans->count; i--;)
        for (uint32_t row = spans->items[i].begin + spans->items[i].count;
             row-- > spans->items[i].begin;) {
            chunk *chunk = spans->items[i].chunk;
            const note *own = note_of(hierarchy, chunk_entities(chunk)[row]);
            const uint32_t at = --hierarchy->levels.items[own->depth];
            listing->rows->items[at] = (span){chunk, row, 1, at};
            list_ancestors(hierarchy, note_of(hierarchy, own->parent), at);
        }
    return true;
}

/* No span crosses a level. */
static void join_neighbours(const hierarchy_order *hierarchy, span_list *rows) {
    const uint32_t *level = hierarchy->levels.items;
    rows->count = 0;
    for (uint32_t i = 0; i < hierarchy->rows; i++) {
        while (level[1] <= i) level++;
        append_row(rows, (place){rows->items[i].chunk, rows->items[i].begin}, i, i > level[0]);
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
    hierarchy->version = rows->count = hierarchy->ancestors.count = hierarchy->levels.count = 0;
    hierarchy->rows = narrowed->rows;
    if (!begin_pass(store, hierarchy) || !VECTOR_RESERVE(&store->memory, rows, narrowed->rows) ||
        !VECTOR_RESERVE(&store->memory, &hierarchy->levels, narrowed->rows / FEWEST_ROWS + 2) ||
        !VECTOR_RESERVE(&store->memory, &hierarchy->ancestors,
                        narrowed->rows * hierarchy->components.count))
        return FAIL_MEMORY(&store->error);
    hierarchy->levels.items[hierarchy->levels.count++] = 0;
    listing listing = {
        structure, hierarchy, narrowed, rows, hierarchy->any_order && narrowed == whole, 0};
    if (!note_rows(&listing)) return FAIL_MEMORY(&store->error);
    hierarchy->by_trees = listing.by_trees && finish_trees(&listing);
    if (!hierarchy->by_trees) {
        if (!sort_by_depth(&listing)) return FAIL_MEMORY(&store->error);
        join_neighbours(hierarchy, rows);
    }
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
