/* The host table's calls for lists. */
#include "kernel/host.h"

#include "storage/list_fields.h"

static store *store_of(const neap_batch *batch) {
    return &host_context(batch)->structure->store;
}

const void *host_list_items(const neap_batch *batch, neap_list handle, uint32_t *count) {
    const list *found = list_of_any_type(&store_of(batch)->lists.table, handle);
    if (count) *count = found->count;
    return found->items;
}

neap_list host_list_copy(const neap_batch *batch, neap_list handle) {
    list_freeze(&store_of(batch)->lists, handle);
    return handle;
}

/* The kernel's column or resource that a place lies in, or NULL. */
static const bound *holder_of(const context *context, const neap_list *place) {
    const binding *binding = &context->run->binding;
    for (uint32_t i = 0; i < binding->columns.count; i++)
        if ((uintptr_t)place - (uintptr_t)context->batch.columns[i] <
            sizeof *place * context->batch.count)
            return binding->columns.items[i].field ? &binding->columns.items[i] : NULL;
    for (uint32_t i = 0; i < binding->resources.count; i++)
        if (binding->resource_values[i] == place) return &binding->resources.items[i];
    return NULL;
}

/* Mistakes are looked for when the list is frozen or of another type, as the rest is the fast path.
 */
static bool check_place(context *context, const neap_list *place, neap_type type) {
    const list *now = list_of_any_type(&context->structure->store.lists.table, *place);
    if (now->type == type && list_guarded(now) != LIST_FROZEN) return true;
    const bound *holder = holder_of(context, place);
    if (!type_is_element(type) || (now->count && now->type != type) ||
        (holder && holder->field->kind.type != type))
        return FAIL(&context->error, "the kernel writes %s to a list of another type",
                    type_name(type));
    return !holder || holder->access == NEAP_WRITE ||
           FAIL(&context->error, "the kernel writes %s; list that as NEAP_WRITE",
                holder->field->kind.name);
}

static bool check_range(context *context, const list *list, list_edit edit) {
    return (edit.at <= list->count && edit.removed <= list->count - edit.at) ||
           FAIL(&context->error, "the kernel replaces %u elements from %u, in a list of %u",
                edit.removed, edit.at, list->count);
}

void *host_list_splice(const neap_batch *batch, neap_list *place, neap_type type, uint32_t at,
                       uint32_t removed, uint32_t added) {
    context *context = host_context(batch);
    store *store = store_of(batch);
    const list *now = list_find(&store->lists.table, *place, type);
    const list_edit edit = {at == NEAP_LIST_END ? now->count : at, removed, added};
    void *items = check_place(context, place, type) && check_range(context, now, edit)
                      ? list_splice(&store->memory, &store->lists, &(list_kind){"a list", type, 0},
                                    place, edit, &context->error)
                      : NULL;
    host_check(context, NO_ROW, items != NULL);
    return items;
}
