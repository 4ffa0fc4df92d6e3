#include "host/bridge_import.h"

#include "host/vm.h"
#include "structure/direct.h"
#include "structure/spawn.h"

void neap_bridge_bundle_defaults(neap_bridge *bridge, int32_t id, double *numbers) {
    const bundle *bundle = vm_of(bridge)->bundles.items[id];
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
        numbers = vm_numbers(m->field, bundle->defaults + m->offset, numbers);
}

int32_t neap_bridge_spawn_rows(neap_bridge *bridge, int32_t id, const double *numbers,
                               int32_t stride, int32_t count, double *ids) {
    lua_vm *vm = vm_of(bridge);
    bundle *bundle = vm->bundles.items[id];
    for (int32_t i = 0; i < count; i++, numbers += stride) {
        const uint8_t *values = vm_values(vm, bundle, numbers);
        const table *table =
            values ? direct_spawn(&bridge->world->structure, bundle, values, 1) : NULL;
        if (!table) return i;
        ids[i] = (double)place_entity(table_place(table, table->rows - 1));
    }
    return count;
}

int32_t neap_bridge_relate_rows(neap_bridge *bridge, int32_t id, const double *numbers,
                                int32_t stride, int32_t count, const double *ends) {
    lua_vm *vm = vm_of(bridge);
    const bundle *bundle = vm->bundles.items[id];
    for (int32_t i = 0; i < count; i++, numbers += stride, ends += 2) {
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

void neap_bridge_unspawn_last(neap_bridge *bridge, double number, double slots) {
    store *store = vm_store(vm_of(bridge));
    const neap_entity entity = vm_entity(number);
    VECTOR_EACH (each, &bridge->world->structure.observed) {
        observer_queue *queue = *each;
        if (queue->log.count && queue->log.items[queue->log.count - 1].entity == entity)
            queue->log.count--;
    }
    spawn_undo(store, store_locate(store, entity).chunk->table, 1, (size_t)slots);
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
