#include "structure/rewind.h"

#include "storage/grid.h"

#include <string.h>

static void drop_bundles(structure *structure, size_t kept) {
    while (structure->bundles.count > kept) {
        bundle *bundle = structure->bundles.items[--structure->bundles.count];
        map_remove(&structure->bundle_keys, bundle->key, bundle->key_size);
        bundle_free(bundle);
    }
}

/* A queue is made when first needed, so they are not in their schemas' order. */
static void drop_queues(structure *structure, size_t first_id) {
    size_t kept = 0;
    VECTOR_EACH (queue, &structure->queues) {
        if ((*queue)->schema->id < first_id)
            structure->queues.items[kept++] = *queue;
        else
            events_free_queue(&structure->store.memory, *queue);
    }
    structure->queues.count = kept;
}

/* It is also the last of the governed components, or of the relations, if it is one. */
static void drop_newest_schema(structure *structure) {
    store *store = &structure->store;
    schema *schema = store->schemas.items[--store->schemas.count];
    if (map_get_text(&store->names, schema->name) == schema)
        map_remove_text(&store->names, schema->name);
    if (schema->within) structure->rules.governed.count--;
    if (schema->relation)
        memory_free(&store->memory, structure->relations.items[--structure->relations.count]);
    if (schema->grid) grid_free(schema->grid);
    schema_free(store, schema);
}

void rewind_to(structure *structure, rewind_point point) {
    store *store = &structure->store;
    if (store->schemas.count == point.schemas) return;
    drop_bundles(structure, point.bundles);
    drop_queues(structure, point.schemas);
    tables_drop_from(store, (uint32_t)point.schemas);
    while (store->schemas.count > point.schemas) drop_newest_schema(structure);
}
