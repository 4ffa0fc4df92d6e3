#include "host/bridge_lists.h"

#include "host/vm.h"
#include "storage/list_fields.h"

static const field *field_of(neap_bridge *bridge, int32_t schema, int32_t index) {
    return &vm_schema(vm_of(bridge), schema)->fields[index];
}

static double element(const field *field, const list *list, uint32_t index) {
    return index < list->count ? value_load(list->type, list->items + (size_t)index * list->size)
                               : field->kind.initial;
}

uint32_t neap_bridge_list_count(neap_bridge *bridge, int32_t schema, int32_t index,
                                uint32_t handle) {
    return field_list(field_of(bridge, schema, index), &handle)->count;
}

double neap_bridge_list_get(neap_bridge *bridge, int32_t schema, int32_t index, uint32_t handle,
                            uint32_t at) {
    const field *field = field_of(bridge, schema, index);
    return element(field, field_list(field, &handle), at);
}

void neap_bridge_list_read(neap_bridge *bridge, int32_t schema, int32_t index, uint32_t handle,
                           double *numbers, uint32_t count) {
    const field *field = field_of(bridge, schema, index);
    const list *list = field_list(field, &handle);
    for (uint32_t i = 0; i < count; i++) numbers[i] = element(field, list, i);
}

bool neap_bridge_list_set(neap_bridge *bridge, int32_t schema, int32_t index, uint32_t *place,
                          uint32_t at, double number) {
    const field *field = field_of(bridge, schema, index);
    void *to = list_write_in_place(field_list(field, place), at, field->element->size);
    if (!to) to = field_splice(field, place, (list_edit){at, 1, 1}, vm_of(bridge)->error);
    if (to) value_store(field->kind.type, to, number);
    return to != NULL;
}

bool neap_bridge_list_splice(neap_bridge *bridge, int32_t schema, int32_t index, uint32_t *place,
                             uint32_t at, uint32_t removed, uint32_t added, const double *numbers) {
    const field *field = field_of(bridge, schema, index);
    uint8_t *to = field_splice(field, place, (list_edit){at, removed, added}, vm_of(bridge)->error);
    for (size_t i = 0; to && i < added; i++)
        value_store(field->kind.type, to + i * field->element->size, numbers[i]);
    return to != NULL;
}

bool neap_bridge_list_prepare(neap_bridge *bridge, int32_t schema, int32_t index, uint32_t *place,
                              uint32_t at, uint32_t removed, uint32_t added) {
    store *store = vm_store(vm_of(bridge));
    return list_prepare(&store->memory, &store->lists, &field_of(bridge, schema, index)->kind,
                        place, (list_edit){at, removed, added}, vm_of(bridge)->error);
}

double neap_bridge_list_make(neap_bridge *bridge, int32_t schema, int32_t index,
                             const double *numbers, uint32_t count) {
    neap_list made = 0;
    if (!neap_bridge_list_splice(bridge, schema, index, &made, 0, 0, count, numbers)) return -1;
    return neap_bridge_list_copy(bridge, made);
}

uint32_t neap_bridge_list_copy(neap_bridge *bridge, uint32_t handle) {
    list_freeze(&vm_store(vm_of(bridge))->lists, handle);
    return handle;
}
