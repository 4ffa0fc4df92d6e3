#include "structure/prefab.h"

#include "structure/structure.h"

#include <string.h>

static bool add_part(prefab *prefab, schema *schema, const bundle *bundle, const uint8_t *values) {
    if (prefab_record(prefab, schema) != schema->defaults) return true;
    uint8_t *record = arena_alloc(&prefab->arena, schema->size);
    if (!record) return false;
    memcpy(record, prefab_record(bundle->prefab, schema), schema->size);
    bundle_to_record(bundle, values, schema, record);
    prefab->parts[prefab->part_count++] = (part){schema, record};
    return true;
}

static bool build(prefab *made, const char *name, const bundle *bundle, const uint8_t *values) {
    const uint32_t inherited = bundle->prefab ? bundle->prefab->part_count : 0;
    made->parts = arena_alloc(&made->arena, sizeof(part) * (inherited + bundle->schema_count));
    if (!made->parts || !arena_text(&made->arena, name, &made->name)) return false;
    for (uint32_t i = 0; i < inherited; i++)
        if (!add_part(made, bundle->prefab->parts[i].schema, bundle, values)) return false;
    for (uint32_t i = 0; i < bundle->schema_count; i++)
        if (!add_part(made, bundle->schemas[i], bundle, values)) return false;
    return true;
}

bool prefab_declare(structure *structure, const char *name, const bundle *bundle,
                    const uint8_t *values) {
    store *store = &structure->store;
    if (!schema_check_name(store, "prefab", name)) return false;
    if (map_get_text(&structure->prefab_names, name))
        return FAIL(&store->error, "there is already a prefab \"%s\"; pick another name", name);
    prefab *made = memory_alloc(&store->memory, sizeof *made);
    if (!made) return FAIL_MEMORY(&store->error);
    made->arena.memory = &store->memory;
    if (!build(made, name, bundle, values) ||
        !VECTOR_RESERVE(&store->memory, &structure->prefabs, 1) ||
        !map_put(&store->memory, &structure->prefab_names, made->name, strlen(name), made)) {
        prefab_free(made);
        return FAIL_MEMORY(&store->error);
    }
    structure->prefabs.items[structure->prefabs.count++] = made;
    return true;
}

bool prefab_replace(structure *structure, const char *name, const bundle *bundle,
                    const uint8_t *values) {
    store *store = &structure->store;
    prefab *old = prefab_find(structure, name, &store->error);
    if (!old) return false;
    prefab made = {.arena = {.memory = &store->memory}};
    if (!build(&made, name, bundle, values)) {
        arena_free(&made.arena);
        return FAIL_MEMORY(&store->error);
    }
    map_replace(&structure->prefab_names, made.name, strlen(name), old);
    arena_free(&old->arena);
    *old = made;
    VECTOR_EACH (other, &structure->bundles)
        if ((*other)->prefab == old) bundle_take_defaults(*other);
    store->layout_version++;
    return true;
}

prefab *prefab_find(const structure *structure, const char *name, neap_error *error) {
    prefab *found = map_get_text(&structure->prefab_names, name);
    if (found) return found;
    nearest nearest = {.wanted = name};
    VECTOR_EACH (other, &structure->prefabs) nearest_offer(&nearest, (*other)->name);
    return FAIL_NULL(error, "unknown prefab \"%s\"%s", name,
                     nearest_hint(&nearest, "; declare it first"));
}

void prefab_undeclare(structure *structure, prefab *prefab) {
    map_remove_text(&structure->prefab_names, prefab->name);
    prefab->name = "";
}

void prefab_free(prefab *prefab) {
    arena_free(&prefab->arena);
    memory_free(prefab->arena.memory, prefab);
}
