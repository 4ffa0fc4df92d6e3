#include "host/bridge_import.h"

#include "host/vm.h"
#include "storage/value.h"
#include "structure/direct.h"
#include "structure/spawn.h"

enum {
    LOOK_AHEAD = 24
};

void neap_bridge_bundle_defaults(neap_bridge *bridge, int32_t id, double *numbers) {
    const bundle *bundle = vm_of(bridge)->bundles.items[id];
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
        numbers = vm_numbers(m->field, bundle->defaults + m->offset, numbers);
}

/* Spawns them all with the first's values, and then writes each one's own, as a fill does. */
static bool spawn_together(lua_vm *vm, bundle *bundle, const double *numbers, size_t stride,
                           uint32_t count, double *ids) {
    const uint8_t *values = vm_values(vm, bundle, numbers);
    table *table =
        values ? direct_spawn(&vm->bridge.world->structure, bundle, values, count) : NULL;
    for (uint32_t done = 0; table && done < count;) {
        const span rows = table_span(table, table->rows - count + done, count - done);
        const double *from = numbers + done * stride;
        for (uint32_t i = 0; i < rows.count; i++)
            ids[done + i] = (double)chunk_entities(rows.chunk)[rows.begin + i];
        for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++) {
            const field *field = m->field;
            const size_t size = type_size(field->type);
            const uint32_t column = table_column(table, field->schema) + field->index;
            uint8_t *to = chunk_cell(rows.chunk, column, rows.begin);
            for (uint32_t i = 0; i < rows.count; i++)
                for (uint32_t element = 0; element < field->count; element++, to += size)
                    value_store(field->type, to, from[i * stride + element]);
            from += field->count;
        }
        done += rows.count;
    }
    return table != NULL;
}

int32_t neap_bridge_spawn_rows(neap_bridge *bridge, int32_t id, const double *numbers,
                               int32_t stride, int32_t count, double *ids) {
    lua_vm *vm = vm_of(bridge);
    bundle *bundle = vm->bundles.items[id];
    /* If that fails, going row by row finds the one to blame. */
    if (!bundle->gives_shared && !bundle->has_sparse &&
        spawn_together(vm, bundle, numbers, (size_t)stride, (uint32_t)count, ids))
        return count;
    for (int32_t i = 0; i < count; i++, numbers += stride) {
        const uint8_t *values = vm_values(vm, bundle, numbers);
        const table *table =
            values ? direct_spawn(&bridge->world->structure, bundle, values, 1) : NULL;
        if (!table) return i;
        ids[i] = (double)place_entity(table_place(table, table->rows - 1));
    }
    return count;
}

/* The ends are anywhere in memory, so each link would otherwise wait for several cache misses. */
static void prefetch_links(const store *store, const relation *relation, const double *ends,
                           int32_t left) {
    for (uint32_t depth = 0; depth < 3 && left > LOOK_AHEAD; depth++) {
        const double *later = ends + 2 * (ptrdiff_t)(LOOK_AHEAD >> depth);
        const neap_entity pair[] = {vm_entity(later[SOURCE]), vm_entity(later[TARGET])};
        relation_prefetch(relation, pair, depth);
        if (depth == 0 && entity_slot(pair[TARGET]) < store->entities.slots.count)
            __builtin_prefetch(&store->entities.slots.items[entity_slot(pair[TARGET])]);
    }
}

int32_t neap_bridge_relate_rows(neap_bridge *bridge, int32_t id, const double *numbers,
                                int32_t stride, int32_t count, const double *ends) {
    lua_vm *vm = vm_of(bridge);
    const bundle *bundle = vm->bundles.items[id];
    for (int32_t i = 0; i < count; i++, numbers += stride, ends += 2) {
        prefetch_links(vm_store(vm), bundle->schemas[0]->relation, ends, count - i);
        const uint8_t *values = vm_values(vm, bundle, numbers);
        if (!values || !direct_relate(&bridge->world->structure, vm_entity(ends[SOURCE]), bundle,
                                      vm_entity(ends[TARGET]), values))
            return i;
    }
    return count;
}

double neap_bridge_slot_count(neap_bridge *bridge) {
    return (double)vm_store(vm_of(bridge))->entities.slots.count;
}

void neap_bridge_unspawn_last(neap_bridge *bridge, double entity, double slots) {
    const place last = store_locate(world_store(bridge->world), vm_entity(entity));
    spawn_undo(&bridge->world->structure, last.chunk->table, 1, (size_t)slots);
}

void *neap_bridge_links_copy(neap_bridge *bridge, int32_t id) {
    lua_vm *vm = vm_of(bridge);
    relation *copy = relation_copy(&vm_store(vm)->memory, vm_schema(vm, id)->relation);
    return copy ? copy : FAIL_MEMORY_NULL(vm->error);
}

void neap_bridge_links_settle(neap_bridge *bridge, void *copy, bool go_back) {
    structure *structure = &bridge->world->structure;
    if (go_back) relation_go_back(structure, copy);
    relation_clear(&structure->store.memory, copy);
    memory_free(&structure->store.memory, copy);
}
