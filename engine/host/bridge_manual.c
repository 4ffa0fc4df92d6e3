#include "host/bridge_manual.h"

#include "base/critical_section.h"
#include "host/vm.h"
#include "structure/placeholders.h"

bool neap_bridge_set_manual_result(neap_bridge *bridge, const char *text, size_t size) {
    lua_vm *vm = vm_of(bridge);
    critical_section_enter();
    const bool kept = bytes_append(&vm_store(vm)->memory, &vm->running->result, text, size) != NULL;
    critical_section_leave();
    return kept || FAIL_MEMORY(vm->error);
}

const char *neap_bridge_manual_result(neap_bridge *bridge, const char *name, size_t *size) {
    const struct system *system = systems_find(bridge->world, name);
    *size = system ? system->result.count : 0;
    return *size ? (const char *)system->result.items : NULL;
}

bool neap_bridge_has_spawned(neap_bridge *bridge, const char *name) {
    const struct system *system = systems_find(bridge->world, name);
    return system && system->run.commands.spawns;
}

double neap_bridge_real_id(neap_bridge *bridge, const char *name, double number) {
    const struct system *system = systems_find(bridge->world, name);
    if (!system || !system->run.commands.spawns || !vm_entity(number)) return number;
    return (double)placeholder_landed(&bridge->world->structure, &system->run.commands,
                                      vm_entity(number));
}
