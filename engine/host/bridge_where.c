#include "host/bridge_where.h"

#include "host/bridge_loops.h"
#include "host/vm.h"
#include "tick/where.h"

bool neap_bridge_check_where(neap_bridge *bridge, const char *const *texts, int32_t over) {
    lua_vm *vm = vm_of(bridge);
    arena arena = {.memory = &vm_store(vm)->memory};
    conditions where;
    const bool parsed = where_parse(vm_store(vm), &arena, texts,
                                    over < 0 ? NULL : vm_schema(vm, over)->grid, &where);
    arena_free(&arena);
    return parsed;
}

double neap_bridge_count_where(neap_bridge *bridge, void *query, const char *const *texts) {
    lua_vm *vm = vm_of(bridge);
    store *store = vm_store(vm);
    arena arena = {.memory = &store->memory};
    conditions where;
    const bool is_ready =
        where_parse(store, &arena, texts, NULL, &where) && query_refresh(store, query);
    const double count = is_ready ? where_count(&where, query, vm_context(vm)) : -1.0;
    arena_free(&arena);
    return count;
}

static bool mark(store *store, loop *loop, const query *query, const conditions *where) {
    if (loop->cells.grid)
        return where_mark_cells(store, where, loop->cells.grid, &loop->order, &loop->mask);
    const span_list *spans = loop->walk.span == query->spans.items ? &query->spans : &loop->listed;
    if (!where_skip_tables(&store->memory, where, spans, &loop->listed, &loop->walk.end))
        return FAIL_MEMORY(&store->error);
    loop->walk.span = loop->listed.items;
    return where_mark(store, where, &loop->listed, loop->walk.end, &loop->mask);
}

bool neap_bridge_filter_loop(neap_bridge *bridge, void *query, const char *const *texts) {
    lua_vm *vm = vm_of(bridge);
    store *store = vm_store(vm);
    loop *loop = &vm->loops[vm->depth - 1];
    arena arena = {.memory = &store->memory};
    conditions where;
    const bool marked = where_parse(store, &arena, texts, loop->cells.grid, &where) &&
                        mark(store, loop, query, &where);
    arena_free(&arena);
    return marked;
}

bool neap_bridge_next_picks(neap_bridge *bridge) {
    lua_vm *vm = vm_of(bridge);
    loop *loop = &vm->loops[vm->depth - 1];
    neap_cursor *cursor = loop->cursor;
    const uint8_t *mask = loop->own ? selection_mask(&vm->running->rows) : loop->mask.items;
    while (neap_bridge_next(bridge)) {
        const uint32_t begin = (uint32_t)cursor->row, count = (uint32_t)cursor->last + 1 - begin;
        const uint32_t first = loop->cells.grid ? loop->cells.row - count
                                                : (uint32_t)(cursor->row + cursor->offset - 1);
        if (!VECTOR_RESERVE(&vm_store(vm)->memory, &loop->picks, sizeof(uint32_t) * count)) {
            loop->failed = true;
            return FAIL_MEMORY(vm->error);
        }
        uint32_t *picks = (uint32_t *)loop->picks.items;
        for (uint32_t i = 0; !mask && i < count; i++) picks[i] = begin + i;
        cursor->picks = (const int32_t *)picks;
        cursor->last_pick =
            (int32_t)(mask ? mask_list(mask + first, count, begin, picks) : count) - 1;
        if (cursor->last_pick >= 0) return true;
    }
    return false;
}

void neap_bridge_scripted_change(const neap_batch *batch) {
    (void)batch;
}
