#include "host/bridge_packs.h"

#include "host/vm.h"
#include "kernel/standard.h"
#include "tick/pack_reload.h"
#include "tools/kernel_tester/tester.h"

bool neap_bridge_start_sandbox(neap_bridge *bridge, double heap_bytes) {
    lua_vm *vm = vm_of(bridge);
    hang_limit_heap(&vm->hang, (size_t)heap_bytes);
    atomic_store_explicit(&vm->worker_luas.heap_limit, (size_t)heap_bytes / 4,
                          memory_order_relaxed);
    return supervisor_arm(&bridge->world->supervisor);
}

double neap_bridge_deadline(neap_bridge *bridge) {
    return supervisor_job_deadline(&bridge->world->supervisor);
}

void *neap_bridge_pack_open(neap_bridge *bridge, const char *path) {
    return pack_open(world_store(bridge->world), path);
}

void *neap_bridge_pack_standard(neap_bridge *bridge, const char *name, bool avx2) {
    store *store = world_store(bridge->world);
    for (const standard_pack *pack = standard_packs; pack->baseline; pack++)
        if (strcmp(pack->baseline->name, name) == 0)
            return pack_make(store, avx2 ? pack->avx2 : pack->baseline);
    return FAIL_NULL(&store->error, "\"%s\" is not a standard pack", name);
}

const char *neap_bridge_pack_name(void *opened) {
    return ((pack *)opened)->name;
}

const neap_kernel *neap_bridge_pack_kernels(void *opened) {
    return ((pack *)opened)->kernels;
}

void neap_bridge_pack_close(void *opened) {
    pack_free(opened);
}

bool neap_bridge_pack_register(neap_bridge *bridge, void *opened) {
    return registry_insert(world_store(bridge->world), &bridge->world->registry, opened);
}

const char *neap_bridge_standard_name(uint32_t index) {
    return standard_packs[index].baseline ? standard_packs[index].baseline->name : NULL;
}

const char *neap_bridge_pack_system(neap_bridge *bridge, const char *name, size_t *before) {
    const system_list *systems = &bridge->world->systems.all;
    if (*before > systems->count) *before = systems->count;
    while (*before) {
        const struct system *system = systems->items[--*before];
        if (reload_owns(system, name)) return system->declaration.name;
    }
    return NULL;
}

const char *neap_bridge_resolve_system(neap_bridge *bridge, const char *name, const char *pack) {
    neap_world *world = bridge->world;
    const meaning meant =
        names_resolve(&world->systems.names, name, pack, NULL, &world_store(world)->error);
    return meant.system ? meant.system->name : meant.is_ambiguous ? NULL : "";
}

double neap_bridge_system_seconds(neap_bridge *bridge, const char *name) {
    return (double)systems_find(bridge->world, name)->stats.total_nanoseconds * 1e-9;
}

bool neap_bridge_system_is_on(neap_bridge *bridge, const char *name) {
    return systems_find(bridge->world, name)->state.enabled;
}

bool neap_bridge_system_has_failed(neap_bridge *bridge, const char *name) {
    return systems_find(bridge->world, name)->state.switched_by == SWITCHED_BY_FAILURE;
}

bool neap_bridge_retry_system(neap_bridge *bridge, const char *name) {
    struct system *system = systems_find(bridge->world, name);
    return system_enable(&bridge->world->structure, system, true,
                         system->state.is_declared_off ? SWITCHED_BY_RUN : SWITCHED_BY_CODE);
}

void neap_bridge_end_steps_at_failures(neap_bridge *bridge) {
    bridge->world->failures.ends_steps = true;
}

bool neap_bridge_test_kernel(const neap_kernel *baseline, const neap_kernel *avx2, double seconds,
                             neap_error *verdict) {
    return tester_test_kernel(baseline, avx2, seconds, verdict);
}
