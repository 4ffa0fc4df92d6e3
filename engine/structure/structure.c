#include "structure/structure.h"

bool structure_init(structure *structure, uint32_t max_entities) {
    structure->scratch.memory = structure->shape.records.memory = &structure->store.memory;
    if (!store_init(&structure->store, max_entities)) return false;
    const neap_relation_def def = {.name = "ChildOf", .exclusive = true, .cascade = true};
    const schema *child_of = relation_declare(structure, &def);
    if (child_of) structure->child_of = child_of->relation;
    return child_of != NULL;
}

void structure_trim_rest(structure *structure) {
    store *store = &structure->store;
    VECTOR_EACH (members, &store->sparse) sparse_tidy(store, *members);
    VECTOR_EACH (observed, &structure->observed) {
        if ((*observed)->log.count) continue;
        VECTOR_FREE(&store->memory, &(*observed)->log);
        VECTOR_FREE(&store->memory, &(*observed)->kept);
    }
    timers_trim(structure);
    VECTOR_FREE(&store->memory, &structure->cascade);
    VECTOR_FREE(&store->memory, &structure->new_ids);
    VECTOR_FREE(&store->memory, &structure->new_rows);
    arena_free(&structure->scratch);
}

void structure_trim(structure *structure) {
    VECTOR_EACH (table, &structure->store.tables) table_tidy(&structure->store, *table);
    structure_trim_rest(structure);
}

void structure_free(structure *structure) {
    memory *memory = &structure->store.memory;
    events_free(structure);
    relations_free(structure);
    VECTOR_FREE(memory, &structure->cascade);
    VECTOR_FREE(memory, &structure->cascade_path);
    VECTOR_FREE(memory, &structure->cascade_slots);
    rules_free(memory, &structure->rules);
    VECTOR_EACH (bundle, &structure->bundles) bundle_free(*bundle);
    VECTOR_EACH (prefab, &structure->prefabs) prefab_free(*prefab);
    VECTOR_FREE(memory, &structure->bundles);
    VECTOR_FREE(memory, &structure->bundle_key);
    VECTOR_FREE(memory, &structure->prefabs);
    VECTOR_FREE(memory, &structure->observed);
    VECTOR_FREE(memory, &structure->shape.parts);
    VECTOR_FREE(memory, &structure->flips);
    VECTOR_FREE(memory, &structure->values);
    VECTOR_FREE(memory, &structure->new_ids);
    VECTOR_FREE(memory, &structure->new_rows);
    arena_free(&structure->shape.records);
    arena_free(&structure->scratch);
    map_free(memory, &structure->bundle_keys);
    map_free(memory, &structure->prefab_names);
    store_free(&structure->store);
}
