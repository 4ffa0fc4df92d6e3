#include "persist/purge.h"

#include "os/machine.h"
#include "persist/capture.h"
#include "persist/load.h"
#include "structure/direct.h"

#include <stdlib.h>
#include <string.h>

typedef VECTOR(neap_entity) entity_list;

static bool drop(neap_world *world, const purge_list *purged) {
    memory memory = store_memory_apart(world_store(world));
    bytes body = {0};
    const bool done = capture_whole(world, &memory, &body) && load_whole(world, &body, purged);
    VECTOR_FREE(&memory, &body);
    return done;
}

bool purge_all(neap_world *world) {
    return drop(world, &(purge_list){.has_all = true});
}

static bool list_members(memory *memory, const schema *schema, entity_list *members) {
    VECTOR_EACH (table, &schema->tables)
        for (uint32_t row = 0; row < (*table)->rows; row++)
            if (!VECTOR_PUSH(memory, members, place_entity(table_place(*table, row)))) return false;
    return true;
}

/* What a rule gives to any entity is not worth keeping one for. */
static bool is_empty(const store *store, neap_entity entity) {
    const table *table = store_locate(store, entity).chunk->table;
    for (uint32_t i = 0; i < table->part_count; i++)
        if (!table->parts[i].schema->derived) return false;
    VECTOR_EACH (members, &store->sparse)
        if (sparse_has(*members, entity) && !sparse_schema(*members)->derived) return false;
    return true;
}

static bool cascades_to_survivor(const structure *structure, neap_entity entity,
                                 const bytes *doomed) {
    VECTOR_EACH (each, &structure->relations) {
        const relation *relation = *each;
        for (uint32_t link = relation->cascade ? relation_first(relation, TARGET, entity) : 0; link;
             link = relation_next(relation, TARGET, link))
            if (!bits_has(doomed, entity_slot(relation_at(relation, link)->ends[SOURCE])))
                return true;
    }
    return false;
}

/* Spares an entity, and all whose despawning would cascade to it. `stack` has room for them. */
static void spare(const structure *structure, neap_entity entity, bytes *doomed,
                  neap_entity *stack) {
    size_t count = 0;
    bits_put(doomed, entity_slot(entity), false);
    for (stack[count++] = entity; count;) {
        const neap_entity source = stack[--count];
        VECTOR_EACH (each, &structure->relations) {
            const relation *relation = *each;
            for (uint32_t link = relation->cascade ? relation_first(relation, SOURCE, source) : 0;
                 link; link = relation_next(relation, SOURCE, link)) {
                const neap_entity target = relation_at(relation, link)->ends[TARGET];
                if (!bits_has(doomed, entity_slot(target))) continue;
                bits_put(doomed, entity_slot(target), false);
                stack[count++] = target;
            }
        }
    }
}

static int compare_ids(const void *left, const void *right) {
    const neap_entity a = *(const neap_entity *)left, b = *(const neap_entity *)right;
    return (a > b) - (a < b);
}

/* They go in the order of their ids, since that of a schema's tables depends on history. */
static bool despawn_empty(structure *structure, entity_list *losers, bytes *doomed) {
    store *store = &structure->store;
    VECTOR_SORT(losers, compare_ids);
    VECTOR_EACH (entity, losers) bits_put(doomed, entity_slot(*entity), is_empty(store, *entity));
    VECTOR_EACH (entity, losers)
        if (bits_has(doomed, entity_slot(*entity)) &&
            cascades_to_survivor(structure, *entity, doomed))
            spare(structure, *entity, doomed, losers->items + losers->count);
    VECTOR_EACH (entity, losers)
        if (bits_has(doomed, entity_slot(*entity)) && store_locate(store, *entity).chunk &&
            !direct_despawn(structure, *entity))
            return false;
    return true;
}

bool purge_named(neap_world *world, const char *names, uint32_t *despawned) {
    store *store = world_store(world);
    memory memory = store_memory_apart(store);
    purge_list purged = {0};
    entity_list losers = {0};
    bytes doomed = {0};
    bool done = true;
    for (; done && *names; names += strlen(names) + 1) {
        const schema *schema = map_get_text(&store->names, names);
        done = map_put_text(&memory, &purged.names, names, &purged) &&
               (!schema || !schema->carried || schema->owner ||
                list_members(&memory, schema, &losers));
    }
    const uint32_t before = store_entity_count(store);
    done = ((done && VECTOR_RESERVE(&memory, &losers, losers.count + 1) &&
             bits_reserve(&memory, &doomed, store->entities.slots.count)) ||
            FAIL_MEMORY(&store->error)) &&
           drop(world, &purged) && despawn_empty(&world->structure, &losers, &doomed);
    *despawned = before - store_entity_count(store);
    VECTOR_FREE(&memory, &doomed);
    VECTOR_FREE(&memory, &losers);
    map_free(&memory, &purged.names);
    return done;
}
