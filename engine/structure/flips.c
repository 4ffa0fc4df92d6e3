#include "structure/flips.h"
#include "structure/prefab.h"

bool flips_aim(store *store, schema_list *flips, neap_entity entity, schema *schema, bool has) {
    if (!schema->sparse) return true;
    VECTOR_REMOVE(flips, schema);
    return sparse_has(schema->sparse, entity) == has ||
           VECTOR_PUSH(&store->memory, flips, schema) || FAIL_MEMORY(&store->error);
}

bool flips_list(store *store, schema_list *flips, neap_entity entity, change change,
                const bundle *bundle) {
    flips->count = 0;
    for (uint32_t i = 0; !entity && bundle->prefab && i < bundle->prefab->part_count; i++)
        if (!flips_aim(store, flips, 0, bundle->prefab->parts[i].schema, true)) return false;
    for (uint32_t i = 0; bundle->has_sparse && i < bundle->schema_count; i++) {
        schema *schema = bundle->schemas[i];
        /* Only its rules take a derived component away. */
        if (change == CHANGE_REMOVE && schema->derived) continue;
        if (!flips_aim(store, flips, entity, schema, change != CHANGE_REMOVE)) return false;
    }
    return true;
}
