#include "host/bridge_time.h"

#include "host/bridge_entities.h"
#include "host/vm.h"

bool neap_bridge_emit_after(neap_bridge *bridge, int32_t id, const double *numbers,
                            double seconds) {
    lua_vm *vm = vm_of(bridge);
    const bundle *bundle = vm->bundles.items[id];
    const uint8_t *values = vm_values(vm, bundle, numbers);
    if (!values) return false;
    if (vm->running)
        return vm_check(vm,
                        context_emit_after(vm_context(vm), vm_row(vm), bundle, values, seconds));
    const bool sent = world_emit_after(bridge->world, bundle, values, seconds);
    neap_bridge_collect_garbage(bridge);
    return sent;
}

static void sweep(neap_world *world, bool now) {
    if (!world->busy && !world->time.unfinished.phase) timers_sweep(&world->structure, now);
}

bool neap_bridge_cancel_events(neap_bridge *bridge, int32_t id, const double *numbers) {
    lua_vm *vm = vm_of(bridge);
    const bundle *bundle = vm->bundles.items[id];
    const uint8_t *values = vm_values(vm, bundle, numbers);
    if (!values) return false;
    if (vm->running)
        return vm_check(vm, context_cancel_events(vm_context(vm), vm_row(vm), bundle, values));
    const bool done = timers_cancel(&bridge->world->structure, bundle, values);
    sweep(bridge->world, false);
    neap_bridge_collect_garbage(bridge);
    return done;
}

void neap_bridge_sweep_timers(neap_bridge *bridge) {
    sweep(bridge->world, true);
}

double neap_bridge_waiting(neap_bridge *bridge, int32_t id, double *seconds) {
    neap_bridge_sweep_timers(bridge);
    const neap_world *world = bridge->world;
    const event_queue *queue = vm_schema(vm_of(bridge), id)->queue;
    if (!queue || !queue->waiting.timers.count) return 0;
    const moment first = queue->waiting.timers.items->at;
    *seconds = moment_ticks_between(moment_of_tick(world->time.tick), first) * world->options.dt;
    return (double)queue->waiting.timers.count;
}

void neap_bridge_handled_event(neap_bridge *bridge, double *numbers) {
    const struct system *system = vm_of(bridge)->running;
    vm_record_numbers(system->inbox.due.schema, system->run.compiled.event, numbers);
}
