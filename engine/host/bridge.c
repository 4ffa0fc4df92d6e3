/* The bridge: declaring, and values. */
#include "host/dispatch.h"

#include "base/hash.h"
#include "base/random.h"
#include "storage/value.h"
#include "structure/direct.h"

#include <stdio.h>

void neap_bridge_suggest(const char *wanted, const char *const *candidates, char *hint,
                         size_t size) {
    nearest nearest = {.wanted = wanted};
    for (; *candidates; candidates++) nearest_offer(&nearest, *candidates);
    snprintf(hint, size, "%s", nearest_hint(&nearest, ""));
}

const char *neap_bridge_error(neap_bridge *bridge) {
    return vm_of(bridge)->error->message;
}

bool neap_bridge_open(neap_bridge *bridge, const neap_world_def *def, neap_error *error) {
    lua_vm *vm = vm_of(bridge);
    bridge->world = neap_world_create(def, error);
    if (!bridge->world) return false;
    bridge->world->host = vm;
    bridge->world->script.hooks = &vm_script_hooks;
    bridge->world->stepper.refresh_ahead = dispatch_refresh_ahead;
    bridge->profiling = def->profile;
    vm->context = &bridge->world->contexts[0];
    vm->error = &vm_store(vm)->error;
    return true;
}

double neap_bridge_ticks(neap_bridge *bridge) {
    return (double)bridge->world->time.tick;
}

double neap_bridge_seed(neap_bridge *bridge) {
    return (double)(int64_t)bridge->world->options.seed;
}

double neap_bridge_stream_random(neap_bridge *bridge, const char *name, double draw) {
    return random_unit(neap_mix(bridge->world->options.seed) ^ hash_text(name), (uint64_t)draw);
}

int32_t neap_bridge_schema(neap_bridge *bridge, const char *name, uint32_t kinds) {
    lua_vm *vm = vm_of(bridge);
    const schema *found = schema_search(vm_store(vm), name, kinds, vm->error);
    return found ? (int32_t)found->id : -1;
}

uint32_t neap_bridge_offset(neap_bridge *bridge, int32_t schema, int32_t field) {
    return vm_schema(vm_of(bridge), schema)->fields[field].offset;
}

uint8_t *neap_bridge_resource(neap_bridge *bridge, int32_t schema) {
    return vm_schema(vm_of(bridge), schema)->value;
}

static bool remember(lua_vm *vm, bundle *found) {
    if (!VECTOR_EXTEND(&vm_store(vm)->memory, &vm->bundles, found->id + 1))
        return FAIL_MEMORY(vm->error);
    vm->bundles.items[found->id] = found;
    return true;
}

int32_t neap_bridge_bundle(neap_bridge *bridge, const int32_t *pairs, uint32_t count,
                           const char *prefab_name) {
    lua_vm *vm = vm_of(bridge);
    structure *structure = &bridge->world->structure;
    const prefab *prefab = prefab_name ? prefab_find(structure, prefab_name, vm->error) : NULL;
    if (prefab_name && !prefab) return -1;
    item *items = memory_alloc(&structure->store.memory, sizeof *items * count);
    if (!items) {
        (void)FAIL_MEMORY(vm->error);
        return -1;
    }
    for (uint32_t i = 0; i < count; i++, pairs += 2) {
        schema *schema = vm_schema(vm, pairs[0]);
        items[i] = (item){schema, pairs[1] < 0 ? NULL : &schema->fields[pairs[1]]};
    }
    bundle *found = bundle_find(structure, items, count, prefab, vm->error);
    memory_free(&structure->store.memory, items);
    return found && remember(vm, found) ? (int32_t)found->id : -1;
}

bool neap_bridge_prefab(neap_bridge *bridge, const char *name, int32_t id, const double *numbers,
                        bool patch) {
    const uint8_t *values = vm_values(vm_of(bridge), vm_of(bridge)->bundles.items[id], numbers);
    return values && (patch ? neap_world_patch_prefab : neap_world_prefab)(
                         bridge->world, name, (uint32_t)id, values) == NEAP_OK;
}

bool neap_bridge_system(neap_bridge *bridge, neap_system_def *def, int32_t number, bool once,
                        bool observes, bool patch) {
    system_body body = dispatch_body(number, once);
    body.observes = observes;
    if (patch) return systems_patch(bridge->world, def, body);
    return systems_add(bridge->world, def, body) != NULL;
}

double neap_bridge_load(neap_type type, const void *from) {
    return value_load(type, from);
}

double neap_bridge_intern(neap_bridge *bridge, const char *text, size_t length) {
    store *store = world_store(bridge->world);
    neap_string handle;
    if (strings_intern(&store->memory, &store->strings, text, length, &handle)) return handle;
    (void)FAIL_MEMORY(vm_of(bridge)->error);
    return -1;
}

bool neap_bridge_check_entity(neap_bridge *bridge, double entity) {
    lua_vm *vm = vm_of(bridge);
    if (!vm->running) return direct_check_entity(vm_store(vm), vm_entity(entity));
    return vm_check(vm, context_check_entity(vm_context(vm), vm_entity(entity)));
}

bool neap_bridge_check_lookup(neap_bridge *bridge, double entity) {
    lua_vm *vm = vm_of(bridge);
    if (!vm->running) return direct_check_entity(vm_store(vm), vm_entity(entity));
    return vm_check(vm, context_check_lookup(vm_context(vm), vm_entity(entity)));
}
