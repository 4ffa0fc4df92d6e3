/* neap.h: reading and changing entities, resources, events and strings between ticks. */
#include "api/api.h"

#include "storage/list_fields.h"
#include "structure/direct.h"
#include "tick/where.h"

#include <string.h>

bundle *api_bundle(neap_world *world, uint32_t number, schema_kind kind) {
    if (!api_is_idle(world)) return NULL;
    const structure *structure = &world->structure;
    if (number < structure->bundles.count && structure->bundles.items[number]->kind == kind)
        return structure->bundles.items[number];
    return FAIL_NULL(&world_store(world)->error,
                     "%u is not a bundle of %s fields; get one from neap_world_bundle", number,
                     schema_kind_name(kind));
}

bundle *api_values(neap_world *world, uint32_t number, schema_kind kind, const void **values) {
    bundle *bundle = api_bundle(world, number, kind);
    if (bundle && !*values) *values = bundle->defaults;
    return bundle && direct_check_values(world_store(world), bundle, *values) ? bundle : NULL;
}

neap_status neap_world_bundle(neap_world *world, const neap_bundle *def, uint32_t *number) {
    if (!api_is_idle(world) || !api_given(world, def, "def") || !api_given(world, number, "bundle"))
        return NEAP_INVALID;
    const bundle *found = bundle_resolve(&world->structure, def, NULL);
    if (found) *number = found->id;
    return api_status(world, found != NULL);
}

neap_status neap_world_spawn_many(neap_world *world, uint32_t number, const void *values,
                                  uint32_t count, neap_entity *entities) {
    bundle *bundle = api_bundle(world, number, KIND_COMPONENT);
    const table *table =
        bundle ? direct_spawn(&world->structure, bundle, values ? values : bundle->defaults, count)
               : NULL;
    for (uint32_t i = 0; table && entities && i < count; i++)
        entities[i] = place_entity(table_place(table, table->rows - count + i));
    return api_status(world, table != NULL);
}

neap_status neap_world_spawn(neap_world *world, uint32_t number, const void *values,
                             neap_entity *entity) {
    return neap_world_spawn_many(world, number, values, 1, entity);
}

neap_status neap_world_despawn(neap_world *world, neap_entity entity) {
    return api_status(world, api_is_idle(world) && direct_despawn(&world->structure, entity));
}

static neap_status change_entity(neap_world *world, neap_entity entity, change change,
                                 uint32_t number, const void *values) {
    const bundle *bundle = api_bundle(world, number, KIND_COMPONENT);
    return api_status(world, bundle && direct_change(&world->structure, entity, change, bundle,
                                                     values ? values : bundle->defaults));
}

neap_status neap_world_remove(neap_world *world, neap_entity entity, uint32_t number) {
    return change_entity(world, entity, CHANGE_REMOVE, number, NULL);
}

neap_status neap_world_add(neap_world *world, neap_entity entity, uint32_t number,
                           const void *values) {
    return change_entity(world, entity, CHANGE_ADD, number, values);
}

neap_status neap_world_set(neap_world *world, neap_entity entity, uint32_t number,
                           const void *values) {
    return change_entity(world, entity, CHANGE_SET, number, values);
}

neap_status neap_world_get(neap_world *world, neap_entity entity, uint32_t number, void *values) {
    const bundle *bundle = api_bundle(world, number, KIND_COMPONENT);
    return api_status(world, bundle && api_given(world, values, "values") &&
                                 direct_get(world_store(world), entity, bundle, values));
}

neap_status neap_world_emit(neap_world *world, uint32_t number, const void *values) {
    const bundle *bundle = api_values(world, number, KIND_EVENT, &values);
    return api_status(world, bundle && events_append(&world->structure, bundle, values));
}

bool neap_world_step_event(neap_world *world, uint32_t number, size_t index, void *values) {
    const bundle *bundle = api_bundle(world, number, KIND_EVENT);
    const uint8_t *record = bundle ? events_shown(bundle->schemas[0]->queue, false, index) : NULL;
    if (record && values) bundle_from_record(bundle, values, record);
    return record != NULL;
}

neap_status neap_world_check_events(neap_world *world, uint32_t number) {
    const bundle *bundle = api_bundle(world, number, KIND_EVENT);
    return api_status(world, bundle && events_check_shown(bundle->schemas[0]->queue, false,
                                                          &world_store(world)->error));
}

bool neap_world_alive(const neap_world *world, neap_entity entity) {
    return !stepper_shuts_out(&world->stepper) &&
           store_locate(&world->structure.store, entity).chunk;
}

bool neap_world_has(const neap_world *world, neap_entity entity, const char *component) {
    if (stepper_shuts_out(&world->stepper)) return false;
    const store *store = &world->structure.store;
    const place place = store_locate(store, entity);
    const schema *schema = component ? map_get_text(&store->names, component) : NULL;
    return schema && place_for(place, schema).chunk;
}

neap_status neap_world_count(neap_world *world, const char *const *with, const char *const *without,
                             uint32_t *count) {
    return neap_world_count_any(world, with, without, NULL, count);
}

neap_status neap_world_count_any(neap_world *world, const char *const *with,
                                 const char *const *without, const char *const *any,
                                 uint32_t *count) {
    if (!api_is_idle(world) || !api_given(world, count, "count")) return NEAP_INVALID;
    query *query = query_by_names(world_store(world), with, without, any);
    return api_status(world, query && query_count(world_store(world), query, count));
}

neap_status neap_world_count_where(neap_world *world, const char *const *with,
                                   const char *const *without, const char *const *any,
                                   const char *const *where, uint32_t *count) {
    if (!api_is_idle(world) || !api_given(world, count, "count")) return NEAP_INVALID;
    store *store = world_store(world);
    arena arena = {.memory = &store->memory};
    conditions tests;
    query_terms terms = {0};
    bool listed = where_parse(store, &arena, where, NULL, &tests) &&
                  query_terms_add(store, &terms, with, without, any);
    for (uint32_t i = 0; listed && i < tests.count; i++)
        listed = query_terms_require(store, &terms, tests.items[i].field->schema);
    query *query = query_find(store, &terms, listed);
    const bool counted = query && query_refresh(store, query);
    if (counted) *count = where_count(&tests, query, NULL);
    arena_free(&arena);
    return api_status(world, counted);
}

void *neap_world_resource_field(neap_world *world, const char *name, neap_type type) {
    item item;
    store *store = world_store(world);
    if (!api_is_idle(world) || !api_given(world, name, "name") ||
        !item_resolve(store, &(neap_column){name, type, NEAP_WRITE}, NULL, KIND_RESOURCE, &item) ||
        !(item.field || FAIL(&store->error, "name a field, as in \"%s.field\"", name)))
        return NULL;
    return item.schema->value + item.field->offset;
}

neap_status neap_world_intern(neap_world *world, const char *text, size_t length,
                              neap_string *string) {
    store *store = world_store(world);
    return api_status(world,
                      api_given(world, text, "bytes") && api_given(world, string, "string") &&
                          (strings_intern(&store->memory, &store->strings, text, length, string) ||
                           FAIL_MEMORY(&store->error)));
}

const char *neap_world_text(const neap_world *world, neap_string string, size_t *length) {
    if (stepper_shuts_out(&world->stepper)) string = 0;
    return strings_text(&world->structure.store.strings, string, length);
}

neap_status neap_world_list(neap_world *world, neap_type type, const void *items, uint32_t count,
                            neap_list *list) {
    store *store = world_store(world);
    if (!api_is_idle(world) || !api_given(world, list, "list") ||
        (count && !api_given(world, items, "items")) ||
        !(type_is_element(type) || FAIL(&store->error, "a list can't hold %s", type_name(type))))
        return NEAP_INVALID;
    neap_list made = 0;
    void *to = list_splice(&store->memory, &store->lists, &(list_kind){"a list", type, 0}, &made,
                           (list_edit){.added = count}, &store->error);
    if (!to) return api_status(world, false);
    if (count) memcpy(to, items, (size_t)count * type_size(type));
    list_freeze(&store->lists, made);
    *list = made;
    return NEAP_OK;
}

const void *neap_world_list_items(const neap_world *world, neap_list handle, uint32_t *count) {
    if (stepper_shuts_out(&world->stepper)) handle = 0;
    const list *found = list_of_any_type(&world->structure.store.lists.table, handle);
    if (count) *count = found->count;
    return found->items;
}
