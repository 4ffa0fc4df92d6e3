#include "host/bridge_saves.h"

#include "host/vm.h"
#include "persist/file.h"
#include "persist/snapshot.h"
#include "tools/dump.h"

#include <string.h>

static dump begin_dump(lua_vm *vm) {
    vm->values.count = 0;
    return (dump){.store = vm_store(vm), .facts = &vm->values};
}

static const char *end_dump(const dump *dump, size_t *size) {
    *size = dump->facts->count;
    if (!dump->failed) return *size ? (const char *)dump->facts->items : "";
    return FAIL_MEMORY_NULL(&dump->store->error);
}

const char *neap_bridge_dump_save(neap_bridge *bridge, const char *path, bool in_full,
                                  size_t *size) {
    dump dump = begin_dump(vm_of(bridge));
    neap_bridge_drop_script(bridge);
    const load_listener listener = dump_listener(&dump);
    if (!file_load(bridge->world, path, &listener)) return NULL;
    dump_world(&dump, bridge->world, in_full);
    return end_dump(&dump, size);
}

const char *neap_bridge_dump_snapshot(neap_bridge *bridge, const neap_snapshot *snapshot,
                                      bool in_full, size_t *size) {
    dump dump = begin_dump(vm_of(bridge));
    neap_bridge_drop_script(bridge);
    const load_listener listener = dump_listener(&dump);
    const load_source source = {.body = snapshot->body.items,
                                .size = snapshot->body.count,
                                .listener = &listener,
                                .max_size = snapshot->max_size};
    if (!load_body(bridge->world, source)) return NULL;
    dump_world(&dump, bridge->world, in_full);
    return end_dump(&dump, size);
}

const uint8_t *neap_bridge_dump_script(neap_bridge *bridge, size_t *size) {
    *size = bridge->world->script.carried.count;
    return bridge->world->script.carried.items;
}

void neap_bridge_drop_script(neap_bridge *bridge) {
    bridge->world->script.hooks = NULL;
}

bool neap_bridge_set_origin(neap_bridge *bridge, const char *origin, size_t size) {
    store *store = world_store(bridge->world);
    bytes *kept = &bridge->world->script.origin;
    if (size > ORIGIN_LIMIT)
        return FAIL_LIMIT(&store->error,
                          "the params are over the %d bytes that a save holds; name a file instead",
                          ORIGIN_LIMIT);
    kept->count = 0;
    return bytes_append(&bridge->world->script.origin_memory, kept, origin, size) ||
           FAIL_MEMORY(&store->error);
}

bool neap_bridge_unpack(neap_bridge *bridge, const char *data, size_t size, size_t most,
                        neap_snapshot **into) {
    *into = snapshot_new(world_store(bridge->world));
    return *into && snapshot_unpack(bridge->world, data, size, most, *into);
}

const uint8_t *neap_bridge_first_section(const neap_snapshot *snapshot, size_t *size) {
    const section_header *first = (const section_header *)snapshot->body.items;
    const size_t left = snapshot->body.count;
    *size =
        left >= sizeof *first && section_is_in_shape(first, left) ? sizeof *first + first->size : 0;
    return snapshot->body.items;
}

bool neap_bridge_declare_switch(neap_bridge *bridge, const char *name, bool on) {
    neap_world *world = bridge->world;
    return neap_world_enable(world, name, on) == NEAP_OK &&
           system_enable(&world->structure, systems_get(world, name), on, SWITCHED_BY_CODE);
}

const char *neap_bridge_dump_entity(neap_bridge *bridge, double entity, size_t *size) {
    dump dump = begin_dump(vm_of(bridge));
    dump_entity(&dump, vm_entity(entity));
    return end_dump(&dump, size);
}

const char *neap_bridge_dump_cells(neap_bridge *bridge, neap_bridge *other, size_t most,
                                   size_t *size) {
    dump dump = begin_dump(vm_of(bridge));
    dump_differing_cells(&dump, world_store(other->world), most);
    return end_dump(&dump, size);
}

double neap_bridge_differing(neap_bridge *a, neap_bridge *b, neap_entity *listed, size_t most) {
    return (double)dump_differing(world_store(a->world), world_store(b->world), listed, most);
}
