#include "host/bridge_mods.h"

#include "host/vm.h"
#include "persist/purge.h"
#include "persist/reshape.h"
#include "tick/system_registry.h"

neap_snapshot *neap_bridge_reshape_begin(neap_bridge *bridge, int32_t schema) {
    return reshape_begin(bridge->world, vm_schema(vm_of(bridge), schema));
}

bool neap_bridge_reshape(neap_bridge *bridge, int32_t schema, const neap_data_def *def) {
    return reshape_schema(bridge->world, vm_schema(vm_of(bridge), schema), def->fields);
}

bool neap_bridge_reshape_finish(neap_bridge *bridge, const neap_snapshot *state) {
    return reshape_finish(state, bridge->world);
}

bool neap_bridge_overdraw(neap_bridge *bridge, bool allows) {
    return world_overdraw(bridge->world, allows);
}

const char *neap_bridge_schema_name(neap_bridge *bridge, int32_t schema) {
    return vm_schema(vm_of(bridge), schema)->name;
}

bool neap_bridge_system_uses(neap_bridge *bridge, const char *name, int32_t schema) {
    const struct system *system = systems_find(bridge->world, name);
    return system && declaration_uses(&system->declaration, vm_schema(vm_of(bridge), schema));
}

double neap_bridge_purge_named(neap_bridge *bridge, const char *names) {
    uint32_t despawned;
    return purge_named(bridge->world, names, &despawned) ? despawned : -1.0;
}
