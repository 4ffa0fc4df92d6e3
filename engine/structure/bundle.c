#include "structure/bundle.h"

#include "base/critical_section.h"
#include "storage/value.h"
#include "structure/structure.h"

static bool add_item(neap_error *error, bundle *bundle, item item) {
    if (bundle->schema_count &&
        (item.schema->kind != bundle->kind ||
         (bundle->kind != KIND_COMPONENT && item.schema != *bundle->schemas)))
        return FAIL(error, "a bundle holds components, one event or one relation; split %s from %s",
                    item.schema->name, bundle->schemas[0]->name);
    bundle->kind = item.schema->kind;
    uint32_t at = 0;
    while (at < bundle->schema_count && bundle->schemas[at] != item.schema) at++;
    if (at == bundle->schema_count) bundle->schemas[bundle->schema_count++] = item.schema;

    bundle->has_sparse |= item.schema->sparse != NULL;
    const field *field = item.field;
    if (!field) return true;
    for (uint32_t i = 0; i < bundle->member_count; i++)
        if (bundle->members[i].field == field)
            return FAIL(error, "a bundle lists %s.%s twice", item.schema->name, field->name);
    const uint32_t offset = (uint32_t)round_up(bundle->size, type_size(field->type));
    if (offset > INT32_MAX)
        return FAIL_LIMIT(error, "a bundle's values are over 2 GiB; give fewer fields");
    bundle->members[bundle->member_count++] = (member){field, offset, field->size};
    bundle->size = offset + field->size;
    bundle->types |= 1U << field->type | (field->element ? 1U << field->kind.type : 0);
    bundle->is_uneven |= field->size != 4;
    bundle->gives_shared |= item.schema->shared;
    return true;
}

void bundle_take_defaults(bundle *bundle) {
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
        memcpy(bundle->defaults + m->offset,
               prefab_record(bundle->prefab, m->field->schema) + m->field->offset, m->field->size);
}

static bool build(structure *structure, bundle *bundle, const item *items, uint32_t count,
                  neap_error *error) {
    store *store = &structure->store;
    bundle->schemas = arena_alloc(&bundle->arena, sizeof(schema *) * count);
    bundle->members = arena_alloc(&bundle->arena, sizeof(member) * count);
    if (!bundle->schemas || !bundle->members) return FAIL_MEMORY(error);
    for (uint32_t i = 0; i < count; i++)
        if (!add_item(error, bundle, items[i])) return false;
    if (bundle->prefab && bundle->kind != KIND_COMPONENT)
        return FAIL(error, "only a bundle of components can have a prefab");

    void *key = arena_alloc(&bundle->arena, structure->bundle_key.count);
    bundle->defaults = arena_alloc(&bundle->arena, bundle->size);
    if (!key || !bundle->defaults || !VECTOR_RESERVE(&store->memory, &structure->bundles, 1) ||
        !map_put(&store->memory, &structure->bundle_keys,
                 memcpy(key, structure->bundle_key.items, structure->bundle_key.count),
                 structure->bundle_key.count, bundle))
        return FAIL_MEMORY(error);
    bundle_take_defaults(bundle);
    bundle->key = key;
    bundle->key_size = structure->bundle_key.count;
    bundle->id = (uint32_t)structure->bundles.count;
    structure->bundles.items[structure->bundles.count++] = bundle;
    return true;
}

static bundle *find_or_make(structure *structure, const item *items, uint32_t count,
                            const prefab *prefab, neap_error *error) {
    memory *memory = &structure->store.memory;
    bytes *key = &structure->bundle_key;
    arena arena = {.memory = memory};
    bundle *made = NULL;
    key->count = 0;
    if (bytes_append(memory, key, &prefab, sizeof(void *)) &&
        bytes_append(memory, key, items, sizeof *items * count)) {
        bundle *found = map_get(&structure->bundle_keys, key->items, key->count);
        if (found) return found;
        made = arena_alloc(&arena, sizeof *made);
    }
    if (!made) return FAIL_MEMORY_NULL(error);
    *made = (bundle){.arena = arena, .kind = KIND_COMPONENT, .prefab = prefab};
    if (build(structure, made, items, count, error)) return made;
    bundle_free(made);
    return NULL;
}

bundle *bundle_find(structure *structure, const item *items, uint32_t count, const prefab *prefab,
                    neap_error *error) {
    critical_section_enter();
    os_mutex_lock(&structure->bundle_lock);
    bundle *found = find_or_make(structure, items, count, prefab, error);
    os_mutex_unlock(&structure->bundle_lock);
    critical_section_leave();
    return found;
}

void bundle_to_record(const bundle *bundle, const uint8_t *values, const schema *schema,
                      uint8_t *record) {
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
        if (m->field->schema == schema)
            value_copy(record + m->field->offset, values + m->offset, m->field->size);
}

void bundle_from_record(const bundle *bundle, uint8_t *values, const uint8_t *record) {
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
        value_copy(values + m->offset, record + m->field->offset, m->field->size);
}

bundle *bundle_of_schema(structure *structure, schema *schema, neap_error *error) {
    item items[FIELD_LIMIT + 1];
    items[0] = (item){schema, NULL};
    for (uint32_t i = 0; i < schema->field_count; i++)
        items[i + 1] = (item){schema, &schema->fields[i]};
    return bundle_find(structure, items, schema->field_count + 1, NULL, error);
}

void bundle_free(bundle *bundle) {
    arena arena = bundle->arena;
    VECTOR_FREE(arena.memory, &bundle->sources);
    VECTOR_FREE(arena.memory, &bundle->sparse);
    arena_free(&arena);
}
