#include "host/bridge_grids.h"

#include "base/critical_section.h"
#include "host/bridge_entities.h"
#include "host/vm.h"
#include "storage/raycast.h"
#include "storage/value.h"
#include "tick/batch.h"

void **neap_bridge_grid_arrays(neap_bridge *bridge, int32_t schema) {
    return (void **)vm_schema(vm_of(bridge), schema)->grid->arrays;
}

/* `owner` is the system whose own rows these are, or NULL. */
static void point_at_grids(lua_vm *vm, neap_cursor *cursor, const struct system *owner) {
    uint32_t column = 0;
    for (uint32_t i = 0; i < cursor->term_count; i++) {
        const schema *schema = vm_schema(vm, cursor->terms[i].schema);
        grid *grid = schema->grid;
        const bool buffers = owner && system_buffers(owner, schema);
        cursor->columns[column++] = grid;
        for (uint32_t f = 0; f < schema->field_count; f++, column++) {
            const bool settled =
                buffers && cells_is_settled(&owner->rows.cells, &schema->fields[f]);
            cursor->columns[column] = (settled ? grid->spares : grid->arrays)[f];
            cursor->unclaimed[column] = (int16_t)(buffers && !settled);
        }
    }
}

/* A worker Lua state is handed a whole batch as its slice. */
void vm_open_own_cells(lua_vm *vm, loop *loop) {
    const cells *cells = &vm->running->rows.cells;
    const span batch = vm_context(vm)->slice;
    loop->cells = vm->is_worker_lua ? cell_walk_of(cells->grid, &cells->order, batch.first,
                                                   batch.first + batch.count)
                                    : batch_cell_walk(vm->running, 0);
    point_at_grids(vm, loop->cursor, vm->running);
}

bool vm_open_cells(lua_vm *vm, loop *loop, bool shuffled) {
    const grid *grid = vm_schema(vm, loop->cursor->terms[0].schema)->grid;
    const uint64_t key = shuffled ? (uint64_t)(neap_bridge_random(&vm->bridge) * 0x1p53) : 0;
    if (shuffled && !cells_shuffle(vm_store(vm), grid, key, &loop->order)) return false;
    loop->cells = cell_walk_of(grid, &loop->order, 0, grid->cells);
    point_at_grids(vm, loop->cursor, NULL);
    return true;
}

bool vm_next_cells(lua_vm *vm, loop *loop) {
    neap_cursor *cursor = loop->cursor;
    span slice = {0};
    if (loop->own ? !batch_enter_cells(vm_context(vm), vm->running, &loop->cells)
                  : !cell_walk_next(&loop->cells, &slice))
        return false;
    if (loop->own) slice = vm_context(vm)->slice;
    cursor->suspect = vm_may_hold_odd_nan(vm, cursor, slice);
    cursor->row = (int32_t)slice.begin;
    cursor->last = (int32_t)(slice.begin + slice.count - 1);
    cursor->line_start = (int32_t)(slice.begin - loop->cells.at[0]);
    cursor->y = (int32_t)loop->cells.at[1];
    cursor->z = (int32_t)loop->cells.at[2];
    cursor->live = true;
    return true;
}

bool neap_bridge_claim(neap_bridge *bridge, int32_t id, int32_t index, int32_t column) {
    lua_vm *vm = vm_of(bridge);
    const schema *schema = vm_schema(vm, id);
    os_mutex *lock = &vm->running->run.failure_lock;
    critical_section_enter();
    os_mutex_lock(lock);
    const bool claimed = cells_claim(&vm->running->rows.cells, &schema->fields[index]);
    os_mutex_unlock(lock);
    critical_section_leave();
    if (!claimed) return FAIL_MEMORY(vm->error);
    vm->loops[0].cursor->columns[column] = schema->grid->spares[index];
    vm->loops[0].cursor->unclaimed[column] = false;
    return true;
}

bool neap_bridge_raycast(neap_bridge *bridge, int32_t schema, int32_t field, const double *ends,
                         neap_hit *hit) {
    lua_vm *vm = vm_of(bridge);
    return raycast(&vm_schema(vm, schema)->fields[field], ends, ends + 3, hit, vm->error);
}
