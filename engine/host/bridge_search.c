#include "host/bridge_search.h"

#include "host/bridge_entities.h"
#include "host/vm.h"
#include "kernel/search.h"
#include "kernel/search_place.h"
#include "storage/index_idle.h"
#include "structure/direct.h"

#include <string.h>

static void note_row(lua_vm *vm, const neap_cursor *cursor, neap_entity entity) {
    const index_change before = indexes_before_change(vm_store(vm), (place){0});
    for (uint32_t i = 0; i < cursor->term_count; i++)
        vm_schema(vm, cursor->terms[i].schema)->writes += cursor->terms[i].writes;
    indexes_after_change(vm_store(vm), before, entity);
}

/* A loop writes in place without telling anyone, so a search inside it first goes over the rows
 * that it has passed, and the one that it is on. */
static void note_rows(lua_vm *vm, loop *loop) {
    const uint32_t present = (uint32_t)(loop->cursor->row + loop->cursor->offset - 1);
    const span *rows = loop->walk.span;
    for (uint32_t row = present + 1; row-- > loop->indexed_rows;) {
        if (row < rows->first) rows--;
        note_row(vm, loop->cursor, chunk_entities(rows->chunk)[rows->begin + row - rows->first]);
    }
    loop->indexed_rows = present;
}

/* NULL with the context's error set. */
static search_index *ready(lua_vm *vm, int32_t id, bool for_range) {
    search_index *index = vm_schema(vm, id)->index;
    if (vm->running) return index;
    for (uint32_t i = 0; i < vm->depth; i++)
        if (vm->loops[i].cursor->live && !vm->loops[i].cells.grid) note_rows(vm, &vm->loops[i]);
    if (index_ready(vm_store(vm), index, for_range)) return index;
    vm_context(vm)->error = vm_store(vm)->error;
    return NULL;
}

static int32_t count_found(lua_vm *vm, bool searched) {
    return vm_check(vm, searched) ? (int32_t)vm_context(vm)->found.count : -1;
}

int32_t neap_bridge_find(neap_bridge *bridge, int32_t id, const double *key) {
    lua_vm *vm = vm_of(bridge);
    search_index *index = ready(vm, id, false);
    return count_found(
        vm, index && search_find(vm_context(vm), index, key, index->part_count, FIRST_PAGE));
}

double neap_bridge_first(neap_bridge *bridge, int32_t id, const double *key) {
    lua_vm *vm = vm_of(bridge);
    search_index *index = ready(vm, id, false);
    neap_entity first = 0;
    const bool searched = index && search_first(vm_context(vm), index, key, &first);
    return vm_check(vm, searched) ? (double)first : -1;
}

static neap_entity asker(const lua_vm *vm) {
    const neap_cursor *cursor = vm->depth ? vm->loops[0].cursor : NULL;
    return cursor && cursor->live && cursor->entities ? cursor->entities[cursor->row] : 0;
}

double neap_bridge_pick(neap_bridge *bridge, int32_t id, const double *key) {
    lua_vm *vm = vm_of(bridge);
    search_index *index = ready(vm, id, false);
    neap_entity picked = 0;
    const bool searched = index && search_pick(vm_context(vm), index, key, asker(vm),
                                               neap_bridge_random(bridge), &picked);
    return vm_check(vm, searched) ? (double)picked : -1;
}

int32_t neap_bridge_range(neap_bridge *bridge, int32_t id, const double *low, uint32_t low_parts,
                          const double *high, uint32_t high_parts) {
    lua_vm *vm = vm_of(bridge);
    search_index *index = ready(vm, id, true);
    return count_found(vm, index && search_range(vm_context(vm), index, (key_bound){low, low_parts},
                                                 (key_bound){high, high_parts}, FIRST_PAGE));
}

int32_t neap_bridge_near(neap_bridge *bridge, int32_t id, double x, double y, double z,
                         double radius) {
    lua_vm *vm = vm_of(bridge);
    search_index *index = ready(vm, id, false);
    return count_found(vm, index && search_near(vm_context(vm), index, (const double[]){x, y, z},
                                                radius, FIRST_PAGE));
}

int32_t neap_bridge_search(neap_bridge *bridge, int32_t id, neap_search *search) {
    lua_vm *vm = vm_of(bridge);
    search_index *index = ready(vm, id, false);
    search->except = asker(vm);
    return count_found(vm, index && search_place(vm_context(vm), index, search));
}

void neap_bridge_take_first(neap_bridge *bridge, double *numbers) {
    const found *found = &vm_context(vm_of(bridge))->found;
    numbers[0] = (double)(int64_t)found->entities[0];
    for (uint32_t d = 0; d < 3; d++) numbers[d + 1] = found->offsets[d][0];
}

const char *neap_bridge_place_problem(int32_t problem) {
    return place_problem_text((place_problem)problem);
}

int32_t neap_bridge_links(neap_bridge *bridge, int32_t id, double entity, bool from_source) {
    lua_vm *vm = vm_of(bridge);
    return count_found(vm,
                       search_links(vm_context(vm), vm_schema(vm, id)->relation,
                                    from_source ? SOURCE : TARGET, vm_entity(entity), FIRST_PAGE));
}

static inline void interleave(const found *found, double *restrict numbers, uint32_t offsets) {
    for (uint32_t i = 0; i < found->count; i++) {
        *numbers++ = (double)(int64_t)found->entities[i];
        for (uint32_t d = 0; d < offsets; d++) *numbers++ = found->offsets[d][i];
    }
}

static int32_t run_row(lua_vm *vm) {
    return (int32_t)(vm_context(vm)->slice.first + vm_row(vm));
}

static void keep_rest(neap_results *results, const search_rest *rest) {
    _Static_assert(sizeof results->rest >= sizeof *rest, "it must fit");
    memcpy(results->rest, rest, sizeof *rest);
    results->is_live = rest->buckets && rest->buckets == &rest->searched->index->live;
}

void neap_bridge_take_found(neap_bridge *bridge, neap_results *results, uint32_t offsets,
                            double serial) {
    const context *context = vm_context(vm_of(bridge));
    const found *found = &context->found;
    results->has_rest = found->next != 0;
    if (found->next) keep_rest(results, &context->rest);
    if (offsets == 2)
        interleave(found, results->numbers, 2);
    else
        interleave(found, results->numbers, offsets);
    results->at = results->driven = results->spent = 0;
    results->width = (int32_t)offsets + 1;
    results->stop = (int32_t)found->count * results->width;
    results->row = run_row(vm_of(bridge));
    results->serial = serial;
    results->loan++;
}

int32_t neap_bridge_more(neap_bridge *bridge, neap_results *results, bool whole) {
    lua_vm *vm = vm_of(bridge);
    search_rest *rest = memcpy(&vm_context(vm)->rest, results->rest, sizeof *rest);
    return count_found(vm, search_more(vm_context(vm), rest, whole));
}

void neap_bridge_take_more(neap_bridge *bridge, neap_results *results) {
    const context *context = vm_context(vm_of(bridge));
    interleave(&context->found, results->numbers + results->stop, (uint32_t)results->width - 1);
    results->stop += (int32_t)context->found.count * results->width;
    results->has_rest = context->found.next != 0;
    keep_rest(results, &context->rest);
}

bool neap_bridge_is_touched(neap_bridge *bridge) {
    return vm_context(vm_of(bridge))->touched.count != 0;
}

int32_t neap_bridge_row(neap_bridge *bridge) {
    return run_row(vm_of(bridge));
}

void neap_bridge_touch(neap_bridge *bridge, int32_t id, double entity) {
    lua_vm *vm = vm_of(bridge);
    if (search_follows(vm_context(vm), vm_schema(vm, id)) &&
        !search_touch(vm_context(vm), vm_entity(entity)))
        context_fail(vm_context(vm), vm_row(vm));
}

bool neap_bridge_relate(neap_bridge *bridge, double from, int32_t id, double to,
                        const double *numbers) {
    lua_vm *vm = vm_of(bridge);
    structure *structure = &bridge->world->structure;
    const bundle *bundle = vm->bundles.items[id];
    const neap_entity source = vm_entity(from);
    /* A target of 0 means all of them, so a number that is no id must not become that. */
    const neap_entity target = to != 0 && !vm_entity(to) ? NO_SUCH_ENTITY : vm_entity(to);
    const uint8_t *values = numbers ? vm_values(vm, bundle, numbers) : bundle->defaults;
    if (!values) return false;
    if (vm->running)
        return vm_check(vm, context_link(vm_context(vm), vm_row(vm),
                                         numbers ? COMMAND_RELATE : COMMAND_UNRELATE, source,
                                         bundle, target, values));
    return numbers ? direct_relate(structure, source, bundle, target, values)
                   : direct_unrelate(structure, source, bundle, target);
}

uint32_t neap_bridge_degree(neap_bridge *bridge, int32_t id, double entity) {
    lua_vm *vm = vm_of(bridge);
    return search_degree(vm_context(vm), vm_schema(vm, id)->relation, vm_entity(entity));
}

bool neap_bridge_related(neap_bridge *bridge, double source, int32_t id, double target,
                         double *numbers) {
    const schema *schema = vm_schema(vm_of(bridge), id);
    const uint32_t link = relation_find(schema->relation, vm_entity(source), vm_entity(target));
    if (link) vm_record_numbers(schema, relation_payload(schema->relation, link), numbers);
    return link != 0;
}

void **neap_bridge_up(neap_bridge *bridge, int32_t id) {
    lua_vm *vm = vm_of(bridge);
    const schema *schema = vm_schema(vm, id);
    const ancestor *above = hierarchy_ancestors(&vm->running->rows.hierarchy,
                                                (uint32_t)neap_bridge_row(bridge), schema);
    bridge->found_row = above->row;
    return above->column
               ? (void **)vm_store(vm)->chunks.items[above->chunk]->columns + above->column
               : NULL;
}
