/* The kernel tester's lists, which are real ones. */
#include "tools/kernel_tester/state.h"

#include "storage/value.h"

const void *mock_list_items(const neap_batch *batch, neap_list handle, uint32_t *count) {
    const list *found = list_of_any_type(&tester_of(batch)->lists.table, handle);
    if (count) *count = found->count;
    return found->items;
}

neap_list mock_list_copy(const neap_batch *batch, neap_list handle) {
    list_freeze(&tester_of(batch)->lists, handle);
    return handle;
}

void *mock_list_splice(const neap_batch *batch, neap_list *place, neap_type type, uint32_t at,
                       uint32_t removed, uint32_t added) {
    tester *tester = tester_of(batch);
    const list *now = list_of_any_type(&tester->lists.table, *place);
    if (at == NEAP_LIST_END) at = now->count;
    if (!type_is_element(type) || (now->count && now->type != type))
        tester_conclude(tester, false, "it writes %s to a list of another type", type_name(type));
    if (at > now->count || removed > now->count - at)
        tester_conclude(tester, false, "it replaces %u elements from %u, in a list of %u", removed,
                        at, now->count);
    neap_error error;
    void *items = list_splice(&tester->memory, &tester->lists, &(list_kind){"a list", type, 0},
                              place, (list_edit){at, removed, added}, &error);
    if (!items) tester_conclude(tester, false, "%s", error.message);
    return items;
}

uint32_t tester_digest_list(tester *tester, const neap_column *field, neap_list handle) {
    const list *found = list_of_any_type(&tester->lists.table, handle);
    if (found->count && found->type != field->type)
        tester_conclude(tester, false, "it puts a list of %s in %s", type_name(found->type),
                        field->name);
    uint64_t digest = found->count;
    for (size_t i = 0; i < found->count; i++) {
        uint64_t bits = 0;
        tester_normalise(field->type, memcpy(&bits, found->items + i * found->size, found->size),
                         1);
        digest = neap_mix(digest ^ bits);
    }
    return (uint32_t)digest;
}
