#include "host/bridge_entities.h"

#include "base/random.h"
#include "host/vm.h"
#include "kernel/record.h"
#include "kernel/spawn_now.h"
#include "structure/direct.h"
#include "structure/spawn.h"

static bundle *bundle_of(neap_bridge *bridge, int32_t id) {
    return vm_of(bridge)->bundles.items[id];
}

/* Lua holds no handles of its own, so garbage can be collected after any call between ticks. */
void neap_bridge_collect_garbage(neap_bridge *bridge) {
    if (bridge->world->busy) return;
    tables_reclaim(world_store(bridge->world));
    world_collect_strings(bridge->world);
}

static double apply_now(lua_vm *vm, neap_bridge_action action, neap_entity entity, bundle *bundle,
                        const double *numbers) {
    structure *structure = &vm->bridge.world->structure;
    if (action == NEAP_BRIDGE_DESPAWN) return direct_despawn(structure, entity) ? 0 : -1;
    const uint8_t *values = vm_values(vm, bundle, numbers);
    if (!values) return -1;
    if (action == NEAP_BRIDGE_SPAWN) {
        const table *table = direct_spawn(structure, bundle, values, 1);
        return table ? (double)place_entity(table_place(table, table->rows - 1)) : -1;
    }
    if (action == NEAP_BRIDGE_EMIT) return events_append(structure, bundle, values) ? 0 : -1;
    const change change = action == NEAP_BRIDGE_ADD   ? CHANGE_ADD
                          : action == NEAP_BRIDGE_SET ? CHANGE_SET
                                                      : CHANGE_REMOVE;
    return direct_change(structure, entity, change, bundle, values) ? 0 : -1;
}

double neap_bridge_apply_now(neap_bridge *bridge, neap_bridge_action action, double entity,
                             int32_t id, const double *numbers) {
    bundle *bundle = action == NEAP_BRIDGE_DESPAWN ? NULL : bundle_of(bridge, id);
    const double result = apply_now(vm_of(bridge), action, vm_entity(entity), bundle, numbers);
    neap_bridge_collect_garbage(bridge);
    return result;
}

bool neap_bridge_spawn_many(neap_bridge *bridge, double count, int32_t id, const double *numbers) {
    lua_vm *vm = vm_of(bridge);
    bundle *bundle = bundle_of(bridge, id);
    const uint8_t *values = vm_values(vm, bundle, numbers);
    vm->slots_before_spawn = vm_store(vm)->entities.slots.count;
    vm->spawned_bundle = bundle;
    vm->spawned_table =
        values ? direct_spawn(&bridge->world->structure, bundle, values, (size_t)count) : NULL;
    vm->spawned_count = vm->spawned_table ? (uint32_t)count : 0;
    return vm->spawned_table != NULL;
}

const char *neap_bridge_spawned_component(neap_bridge *bridge, uint32_t index) {
    const table *table = vm_of(bridge)->spawned_table;
    const schema_list *sparse = &vm_of(bridge)->spawned_bundle->sparse;
    if (index < table->part_count) return table->parts[index].schema->name;
    return index - table->part_count < sparse->count
               ? sparse->items[index - table->part_count]->name
               : NULL;
}

void neap_bridge_unspawn(neap_bridge *bridge) {
    lua_vm *vm = vm_of(bridge);
    spawn_undo(&bridge->world->structure, vm->spawned_table, vm->spawned_count,
               vm->slots_before_spawn);
}

bool neap_bridge_alive(neap_bridge *bridge, double entity) {
    return context_locate(vm_context(vm_of(bridge)), vm_entity(entity)).chunk != NULL;
}

/* Out of line, so that a plain lookup needs no stack frame. */
static __attribute__((noinline)) void **columns_to_edit(lua_vm *vm, chunk *chunk, int32_t id) {
    const schema *schema = vm_schema(vm, id);
    if (!context_edit(vm_context(vm), chunk, schema)) context_fail(vm_context(vm), vm_row(vm));
    return (void **)chunk->columns + table_column(chunk->table, schema);
}

static __attribute__((noinline)) void **locate_sparse(lua_vm *vm, neap_entity entity, int32_t id,
                                                      bool writing) {
    const table *members = vm_schema(vm, id)->sparse;
    const place place = members ? sparse_locate(members, entity) : (struct place){0};
    if (!place.chunk) return NULL;
    vm->bridge.found_row = (int32_t)place.row;
    return writing ? columns_to_edit(vm, place.chunk, id)
                   : (void **)place.chunk->columns + SPARSE_FIELDS;
}

void **neap_bridge_locate(neap_bridge *bridge, double entity, int32_t id, bool writing) {
    lua_vm *vm = vm_of(bridge);
    const place place = context_locate(vm_context(vm), vm_entity(entity));
    const uint32_t column = place.chunk ? table_column_by_id(place.chunk->table, (uint32_t)id) : 0;
    if (!column) return place.chunk ? locate_sparse(vm, vm_entity(entity), id, writing) : NULL;
    bridge->found_row = (int32_t)place.row;
    if (writing && vm_store(vm)->watching) return columns_to_edit(vm, place.chunk, id);
    return (void **)place.chunk->columns + column;
}

bool neap_bridge_read(neap_bridge *bridge, double entity, int32_t id, double *numbers) {
    const schema *schema = vm_schema(vm_of(bridge), id);
    void *const *columns = neap_bridge_locate(bridge, entity, id, false);
    const size_t row = schema->shared ? 0 : (size_t)bridge->found_row;
    for (const field *f = schema->fields; columns && f < schema->fields + schema->field_count; f++)
        numbers = vm_numbers(f, (const uint8_t *)columns[f->index] + row * f->size, numbers);
    return columns != NULL;
}

double neap_bridge_random(neap_bridge *bridge) {
    lua_vm *vm = vm_of(bridge);
    if (!vm->running) return world_random(bridge->world);
    const context *context = vm_context(vm);
    /* An asynchronous job has a negative number. A task's own seed is only its handle. */
    if (vm->running->body.number < 0)
        return random_unit(neap_mix(bridge->world->options.seed) ^ context->batch.seed,
                           vm->draws++);
    const uint32_t row = vm_row(vm);
    if (vm->drawing_row != context->slice.first + row) vm->draws = 0;
    vm->drawing_row = context->slice.first + row;
    return neap_random(&context->batch, row, vm->draws++);
}

void *neap_bridge_query(neap_bridge *bridge, const char *const *with, const char *const *without,
                        const char *const *any) {
    return query_by_names(world_store(bridge->world), with, without, any);
}

double neap_bridge_count(neap_bridge *bridge, void *handle) {
    query *query = handle;
    uint32_t count;
    if (!query_count(world_store(bridge->world), query, &count)) return -1;
    return context_count(vm_context(vm_of(bridge)), query, count, &query->gone);
}

double neap_bridge_command(neap_bridge *bridge, neap_bridge_action action, double entity,
                           int32_t id, const double *numbers) {
    static const command_kind kinds[] = {[NEAP_BRIDGE_DESPAWN] = COMMAND_DESPAWN,
                                         [NEAP_BRIDGE_ADD] = COMMAND_ADD,
                                         [NEAP_BRIDGE_SET] = COMMAND_SET,
                                         [NEAP_BRIDGE_REMOVE] = COMMAND_REMOVE,
                                         [NEAP_BRIDGE_EMIT] = COMMAND_EMIT};
    lua_vm *vm = vm_of(bridge);
    context *context = vm_context(vm);
    const bundle *bundle = action == NEAP_BRIDGE_DESPAWN ? NULL : bundle_of(bridge, id);
    const bool has_values = bundle && action != NEAP_BRIDGE_REMOVE;
    const uint8_t *values = has_values ? vm_values(vm, bundle, numbers) : NULL;
    if (has_values && !values) return -1;
    neap_entity placeholder = 0;
    const uint32_t row = vm_row(vm);
    const neap_entity target = vm_entity(entity);
    const bool done =
        action == NEAP_BRIDGE_SPAWN
            ? record_spawn(context, row, bundle, values, &placeholder) ||
                  context_spawn(context, row, bundle, values, &placeholder)
            : record_command(context, row, kinds[action], target, bundle, values) ||
                  context_command(context, row, kinds[action], target, bundle, values);
    bridge->anyone_gone = context->gone_slots.count || context->run->early.gone;
    return vm_check(vm, done) ? (double)placeholder : -1;
}

double neap_bridge_spawn_now(neap_bridge *bridge, int32_t id, const double *numbers) {
    lua_vm *vm = vm_of(bridge);
    const bundle *bundle = bundle_of(bridge, id);
    const uint8_t *values = vm_values(vm, bundle, numbers);
    neap_entity placeholder = 0;
    if (!values ||
        !vm_check(vm, spawn_now(vm_context(vm), vm_row(vm), bundle, values, &placeholder)))
        return -1;
    return (double)placeholder;
}

bool neap_bridge_event(neap_bridge *bridge, int32_t id, double index, double *numbers) {
    lua_vm *vm = vm_of(bridge);
    const schema *event = vm_schema(vm, id);
    const reader *reader = run_reader(&vm->running->run, event);
    if ((size_t)index >= reader_count(reader)) return false;
    vm_record_numbers(event, reader_record(reader, (size_t)index), numbers);
    return true;
}

void neap_bridge_reduce(neap_bridge *bridge, uint32_t reduction, double value) {
    lua_vm *vm = vm_of(bridge);
    run_reduce(&vm->running->run, vm_context(vm)->slice.first + vm_row(vm), reduction, value);
}

/* Contributions have been lost if it fails, so the run fails even if the body catches the error. */
bool neap_bridge_accumulate(neap_bridge *bridge, uint32_t number, double target, double value) {
    lua_vm *vm = vm_of(bridge);
    context *context = vm_context(vm);
    if (accumulation_record(vm_store(vm), &context->run->accumulations.items[number],
                            context->thread, vm_entity(target), value))
        return true;
    (void)FAIL_MEMORY(&context->error);
    context_fail(context, 0);
    return vm_check(vm, false);
}

void neap_bridge_stop(neap_bridge *bridge) {
    neap_stop(&vm_context(vm_of(bridge))->batch);
}

void neap_bridge_fail(neap_bridge *bridge, const char *message) {
    neap_fail(&vm_context(vm_of(bridge))->batch, vm_row(vm_of(bridge)), message);
}
