#include "storage/store.h"

#include "os/machine.h"
#include "storage/grid.h"
#include "storage/index.h"
#include "storage/list_fields.h"

bool store_init(store *store, uint32_t max_entities) {
    store->rows_version = store->layout_version = 1;
    strings_init(&store->strings);
    lists_init(&store->lists);
    return entities_init(&store->memory, &store->entities, max_entities) ||
           FAIL_MEMORY(&store->error);
}

void store_free(store *store) {
    memory *memory = &store->memory;
    VECTOR_EACH (query, &store->queries) query_free(store, *query);
    VECTOR_EACH (table, &store->tables) table_free(store, *table);
    VECTOR_EACH (schema, &store->schemas) {
        if ((*schema)->index) index_free(memory, (*schema)->index);
        if ((*schema)->grid) grid_free((*schema)->grid);
        schema_free(store, *schema);
    }
    VECTOR_FREE(memory, &store->queries);
    VECTOR_FREE(memory, &store->removed_sets);
    VECTOR_FREE(memory, &store->tables);
    VECTOR_FREE(memory, &store->sparse);
    VECTOR_FREE(memory, &store->row_bits);
    VECTOR_FREE(memory, &store->chunk_bits);
    VECTOR_FREE(memory, &store->schemas);
    VECTOR_FREE(memory, &store->chunks);
    VECTOR_FREE(memory, &store->free_chunks);
    VECTOR_FREE(memory, &store->key);
    VECTOR_FREE(memory, &store->scratch);
    VECTOR_FREE(memory, &store->entities.slots);
    VECTOR_FREE(memory, &store->entities.block_tops);
    map_free(memory, &store->names);
    map_free(memory, &store->table_keys);
    map_free(memory, &store->query_keys);
    strings_free(memory, &store->strings);
    lists_free(memory, &store->lists);
}

void *store_scratch(store *store, size_t size) {
    bytes *scratch = &store->scratch;
    if (size < scratch->capacity) return scratch->items;
    if (!VECTOR_RESERVE(&store->memory, scratch, size + 1)) return NULL;
    machine_prefer_huge_pages(scratch->items, scratch->capacity);
    return scratch->items;
}

memory store_memory_apart(const store *store) {
    return (memory){.allocator = store->memory.allocator, .limit = machine_memory()};
}

uint32_t store_entity_count(const store *store) {
    uint32_t count = 0;
    VECTOR_EACH (table, &store->tables) count += (*table)->rows;
    return count;
}

void store_read_record(place place, const schema *schema, uint8_t *record) {
    const uint32_t column = table_column(place.chunk->table, schema);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        value_copy(record + f->offset, chunk_cell(place.chunk, column + f->index, place.row),
                   f->size);
    record_freeze(schema, record);
}
