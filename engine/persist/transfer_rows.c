/* transfer.h: moving ids, chunks and links to the new world without copying them.
 */
#include "persist/capture.h"
#include "persist/transfer.h"

typedef struct extent {
    uint32_t rows;
    size_t chunks;
} extent;

/* Swaps the ids and the counts of rows and links with the given ones. A second call undoes it. */
static void swap_extents(structure *structure, entities *ids, extent *next) {
    store *store = &structure->store;
    SWAP(store->entities, *ids);
    VECTOR_EACH (table, &store->tables) {
        SWAP((*table)->rows, next->rows);
        SWAP((*table)->chunks.count, next->chunks);
        next++;
    }
    VECTOR_EACH (members, &store->sparse) {
        SWAP((*members)->rows, next->rows);
        SWAP((*members)->chunks.count, next->chunks);
        next++;
    }
    VECTOR_EACH (relation, &structure->relations) {
        SWAP((*relation)->count, next->rows);
        next++;
    }
    store->rows_version++;
}

bool transfer_capture_rest(neap_world *world, arena *arena, bytes *body) {
    structure *structure = &world->structure;
    const size_t count =
        structure->store.tables.count + structure->store.sparse.count + structure->relations.count;
    extent *extents = arena_alloc(arena, sizeof *extents * count);
    if (!extents) return FAIL_MEMORY(&structure->store.error);
    entities ids = structure->store.entities;
    ids.slots.count = 1;
    ids.first_free = ids.free_count = 0;
    swap_extents(structure, &ids, extents);
    const bool captured = capture_whole(world, arena->memory, body);
    swap_extents(structure, &ids, extents);
    return captured;
}

static bool is_stored_alike(const schema *was, const schema *now) {
    return schema_is_compatible(was, now) && was->watched == now->watched &&
           !was->sparse == !now->sparse;
}

static table *target_of(neap_world *new_world, const table *from, arena *arena) {
    part *parts = arena_alloc(arena, sizeof *parts * (from->part_count + 1));
    for (uint32_t i = 0; parts && i < from->part_count; i++) {
        const schema *was = from->parts[i].schema;
        parts[i] = (part){schema_in(new_world, was), from->parts[i].shared};
        if (!is_stored_alike(was, parts[i].schema)) return NULL;
    }
    table *to = parts ? table_find(world_store(new_world), parts, from->part_count) : NULL;
    return to && rules_final_table(&new_world->structure, to) == to ? to : NULL;
}

static bool links_can_move(neap_world *new_world, const relation *from) {
    const schema *now = schema_in(new_world, from->schema);
    return !from->count || (schema_is_compatible(from->schema, now) &&
                            from->symmetric == now->relation->symmetric &&
                            (from->exclusive || !now->relation->exclusive));
}

table **transfer_targets(state_transfer *transfer, arena *arena) {
    const store *store = world_store(transfer->old);
    VECTOR_EACH (relation, &transfer->old->structure.relations)
        if (!links_can_move(transfer->new_world, *relation)) return NULL;
    if (transfer->new_world->structure.rules.has_sparse) return NULL;
    VECTOR_EACH (members, &store->sparse) {
        const schema *was = sparse_schema(*members);
        if ((*members)->rows && !is_stored_alike(was, schema_in(transfer->new_world, was)))
            return NULL;
    }
    table **targets = arena_alloc(arena, sizeof(table *) * (store->tables.count + 1));
    for (size_t i = 0; targets && i < store->tables.count; i++) {
        if (!store->tables.items[i]->rows) continue;
        targets[i] = target_of(transfer->new_world, store->tables.items[i], arena);
        if (!targets[i]) return NULL;
    }
    return targets;
}

static void move_table(table *from, table *to) {
    SWAP(from->chunks, to->chunks);
    SWAP(from->rows, to->rows);
    SWAP(from->members, to->members);
    to->version++;
    VECTOR_EACH (chunk, &to->chunks) {
        (*chunk)->table = to;
        chunk_point_at_shared(*chunk);
    }
}

static void move_links(relation *from, relation *to) {
    const relation declared = *to;
    SWAP(*from, *to);
    from->schema = to->schema;
    to->schema = declared.schema;
    to->exclusive = declared.exclusive;
    to->cascade = declared.cascade;
    to->version = declared.version + 1;
}

/* A slot names its chunk by number, so the lists of chunks change places too. */
void transfer_move_rows(state_transfer *transfer, table **targets) {
    store *from = world_store(transfer->old);
    store *to = world_store(transfer->new_world);
    VECTOR_EACH (table, &to->tables) table_trim(to, *table, 0);
    for (size_t i = 0; i < from->tables.count; i++) {
        if (targets[i])
            move_table(from->tables.items[i], targets[i]);
        else
            table_trim(from, from->tables.items[i], 0);
    }
    VECTOR_EACH (members, &to->sparse) table_trim(to, *members, 0);
    VECTOR_EACH (members, &from->sparse) {
        if ((*members)->rows)
            move_table(*members, schema_in(transfer->new_world, sparse_schema(*members))->sparse);
        else
            table_trim(from, *members, 0);
    }
    SWAP(from->entities, to->entities);
    SWAP(from->chunks, to->chunks);
    SWAP(from->free_chunks, to->free_chunks);
    from->rows_version++;
    to->rows_version++;
    VECTOR_EACH (relation, &transfer->old->structure.relations)
        if ((*relation)->count)
            move_links(*relation, schema_in(transfer->new_world, (*relation)->schema)->relation);
    SWAP(transfer->old->structure.link_count, transfer->new_world->structure.link_count);
}
