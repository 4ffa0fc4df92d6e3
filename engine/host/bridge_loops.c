#include "host/bridge_loops.h"

#include "host/bridge_entities.h"
#include "host/vm.h"
#include "storage/value.h"
#include "tick/batch.h"
#include "tick/order_prefetch.h"

static loop *open_loop(lua_vm *vm, neap_cursor *cursor) {
    if (vm->depth == LOOP_DEPTH_LIMIT) {
        (void)FAIL_LIMIT(&vm_store(vm)->error, "loops can nest at most %d deep", LOOP_DEPTH_LIMIT);
        return NULL;
    }
    loop *opened = &vm->loops[vm->depth];
    *opened = (loop){.cursor = cursor,
                     .listed = opened->listed,
                     .sparse = opened->sparse,
                     .mask = opened->mask,
                     .picks = opened->picks};
    opened->sparse.count = 0;
    for (uint32_t i = 0; vm_store(vm)->sparse.count && i < cursor->term_count; i++) {
        schema *schema = vm_schema(vm, cursor->terms[i].schema);
        if (schema->sparse && !VECTOR_PUSH(&vm_store(vm)->memory, &opened->sparse, schema))
            return FAIL_MEMORY_NULL(vm->error);
    }
    return opened;
}

static bool start_loop(lua_vm *vm, loop *loop, const span_list *spans, uint32_t rows) {
    if (spans)
        loop->walk = (walk){.span = spans->items,
                            .end = rows,
                            .longest = CHUNK_ROWS,
                            .sparse = loop->sparse.count ? &loop->sparse : NULL};
    vm->depth++;
    if (!vm->is_worker_lua) vm->bridge.world->busy++;
    return true;
}

bool neap_bridge_loop_own(neap_bridge *bridge, neap_cursor *cursor) {
    lua_vm *vm = vm_of(bridge);
    loop *loop = open_loop(vm, cursor);
    if (!loop) return false;
    loop->own = true;
    guard_follow_counter(&vm_context(vm)->guard, &cursor->row);
    /* A worker Lua state is handed one slice, as a kernel is, and asks for more. */
    const span *slice = &vm_context(vm)->slice;
    if (vm->running->rows.cells.grid)
        vm_open_own_cells(vm, loop);
    else if (vm->is_worker_lua)
        loop->walk = (walk){.span = slice,
                            .row = slice->first,
                            .end = slice->first + slice->count,
                            .longest = slice->count};
    else if (!vm->running->body.observes)
        loop->walk = batch_walk(vm->running, 0);
    return start_loop(vm, loop, NULL, 0);
}

/* Whether the run, or an open loop, writes one of the index's keys. */
static bool may_have_written(lua_vm *vm, const search_index *index) {
    for (uint32_t part = 0; part < index->part_count; part++) {
        const schema *key = index->fields[part]->schema;
        if (vm->running && declaration_uses(&vm->running->declaration, key) & USES_WRITING)
            return true;
        for (uint32_t i = 0; i < vm->depth; i++) {
            const neap_cursor *outer = vm->loops[i].cursor;
            for (uint32_t t = 0; t < outer->term_count; t++)
                if (outer->terms[t].writes && vm_schema(vm, outer->terms[t].schema) == key)
                    return true;
        }
    }
    return false;
}

bool neap_bridge_loop_query(neap_bridge *bridge, neap_cursor *cursor, void *handle,
                            const char *order) {
    lua_vm *vm = vm_of(bridge);
    store *store = vm_store(vm);
    query *query = handle;
    ordering ordering;
    loop *loop = open_loop(vm, cursor);
    if (!loop || !ordering_parse(store, order, &ordering) || !query_refresh(store, query))
        return false;
    static const early_rows none;
    const early_rows *early = vm->running ? &vm->running->run.early : &none;
    uint32_t rows = 0;
    if (!ordering_is_set(&ordering) && !early_count(early, query))
        return start_loop(vm, loop, &query->spans, query->rows);
    if (!ordering_is_set(&ordering))
        return early_join(early, query, &loop->listed, &rows)
                   ? start_loop(vm, loop, &loop->listed, rows)
                   : FAIL_MEMORY(&store->error);
    ordering.keys_written = ordering.index && may_have_written(vm, ordering.index);
    const uint64_t key = ordering.shuffled ? (uint64_t)(neap_bridge_random(bridge) * 0x1p53) : 0;
    return ordering_list_early(store, &ordering, query, early, key, &loop->listed) &&
           start_loop(vm, loop, &loop->listed, (uint32_t)loop->listed.count);
}

bool neap_bridge_loop_spawned(neap_bridge *bridge, neap_cursor *cursor) {
    lua_vm *vm = vm_of(bridge);
    const table *table = vm->spawned_table;
    loop *loop = open_loop(vm, cursor);
    if (!loop) return false;
    loop->listed.count = 0;
    for (uint32_t done = 0; done < vm->spawned_count;) {
        const place first = table_place(table, table->rows - vm->spawned_count + done);
        const span rows = {first.chunk, first.row, first.chunk->count - first.row, done};
        if (!VECTOR_PUSH(&vm_store(vm)->memory, &loop->listed, rows))
            return FAIL_MEMORY(&vm_store(vm)->error);
        done += rows.count;
    }
    return start_loop(vm, loop, &loop->listed, vm->spawned_count);
}

bool neap_bridge_loop_cells(neap_bridge *bridge, neap_cursor *cursor, bool shuffled) {
    lua_vm *vm = vm_of(bridge);
    loop *loop = open_loop(vm, cursor);
    return loop && vm_open_cells(vm, loop, shuffled) && start_loop(vm, loop, NULL, 0);
}

/* A chunk is copied whole, as a loop comes back to it for each slice, unless the run has a target.
 */
static bool track(lua_vm *vm, const neap_cursor *cursor, span rows, const schema *schema) {
    context *context = vm_context(vm);
    if (!vm->loops[0].own || vm->loops[0].cursor != cursor || !vm->running->rows.target ||
        vm->running->run.edits)
        return vm_check(vm, context_edit(context, rows.chunk, schema));
    return change_tracker_add_rows(context->scratch.memory, &context->tracker, rows.chunk,
                                   rows.begin, rows.count, schema) ||
           FAIL_MEMORY(vm->error);
}

/* Lua reads every column at the slice's own rows, so those of a sparse component are shifted.
 * The others stay as they are while the chunk is the same. */
static bool point_at_chunk(lua_vm *vm, neap_cursor *cursor, span slice, bool is_same) {
    void **next = cursor->columns;
    for (uint32_t i = 0; i < cursor->term_count; i++) {
        const schema *schema = vm_schema(vm, cursor->terms[i].schema);
        if (is_same && !schema->sparse) {
            next += 1 + schema->field_count;
            continue;
        }
        const span rows = span_for(slice, schema);
        chunk *chunk = rows.chunk;
        const uint32_t column = chunk ? table_column(chunk->table, schema) : 0;
        const uintptr_t shift = (uintptr_t)rows.begin - slice.begin;
        *next++ = chunk;
        for (uint32_t f = 0; f < schema->field_count; f++)
            *next++ = chunk ? (void *)((uintptr_t)chunk->columns[column + f] +
                                       shift * schema->fields[f].size)
                            : NULL;
        if (chunk && cursor->terms[i].writes && schema->watched &&
            (!vm->is_worker_lua || vm->running->body.drive) && !track(vm, cursor, rows, schema))
            return false;
    }
    cursor->entities = chunk_entities(slice.chunk);
    return true;
}

static bool point_at(lua_vm *vm, loop *loop, span slice) {
    neap_cursor *cursor = loop->cursor;
    const bool is_same = slice.chunk == loop->chunk;
    if ((!is_same || loop->sparse.count) && !point_at_chunk(vm, cursor, slice, is_same)) {
        loop->failed = true;
        return false;
    }
    loop->chunk = slice.chunk;
    cursor->suspect = vm_may_hold_odd_nan(vm, cursor, slice);
    cursor->row = (int32_t)slice.begin;
    cursor->last = (int32_t)(slice.begin + slice.count - 1);
    cursor->offset = (int32_t)slice.first - cursor->row + 1;
    cursor->live = true;
    return true;
}

static bool next_notification(lua_vm *vm, loop *loop) {
    neap_cursor *cursor = loop->cursor;
    const notification *notification = batch_next_notification(vm_context(vm), vm->running);
    if (!notification) return false;
    cursor->exiting = notification->kept != NOTIFY_ENTER;
    cursor->changing = notification->is_change;
    if (!cursor->exiting) return point_at(vm, loop, vm_context(vm)->slice);
    void **next = cursor->columns;
    for (uint32_t i = 0; i < cursor->term_count; i++) {
        const schema *schema = vm_schema(vm, cursor->terms[i].schema);
        uint8_t *record = notification_record(&vm->running->observed, notification, schema);
        *next++ = record;
        for (uint32_t f = 0; f < schema->field_count; f++)
            *next++ = record ? record + schema->fields[f].offset : NULL;
    }
    loop->chunk = NULL;
    cursor->suspect = true;
    cursor->entities = &notification->entity;
    cursor->row = cursor->last = 0;
    cursor->live = true;
    return true;
}

bool neap_bridge_next(neap_bridge *bridge) {
    lua_vm *vm = vm_of(bridge);
    loop *loop = &vm->loops[vm->depth - 1];
    if (loop->cells.grid) return vm_next_cells(vm, loop);
    if (loop->own && vm->running->body.observes) return next_notification(vm, loop);
    span slice;
    if (!walk_next(&loop->walk, &slice))
        return loop->own && vm->is_worker_lua && batch_next_slice(vm_context(vm), vm->running) &&
               point_at(vm, loop, vm_context(vm)->slice);
    if (loop->own && !vm->is_worker_lua) {
        batch_enter(vm_context(vm), slice);
        if (vm->running->run.live_indexes.count && ordering_is_set(&vm->running->rows.ordering))
            order_prefetch(vm_store(vm), vm->running, slice.first);
    }
    return point_at(vm, loop, slice);
}

bool neap_bridge_end_loop(neap_bridge *bridge) {
    lua_vm *vm = vm_of(bridge);
    loop *loop = &vm->loops[--vm->depth];
    loop->cursor->live = false;
    if (loop->order.items) VECTOR_FREE(&vm_store(vm)->memory, &loop->order);
    if (!vm->is_worker_lua) bridge->world->busy--;
    for (uint32_t i = 0; !vm->running && i < loop->cursor->term_count; i++)
        vm_schema(vm, loop->cursor->terms[i].schema)->writes += loop->cursor->terms[i].writes;
    if (!vm->running && !vm->depth) context_end_batch(vm_context(vm));
    return !loop->failed;
}
