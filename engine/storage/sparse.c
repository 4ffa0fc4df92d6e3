#include "storage/sparse.h"
#include "storage/store.h"
#include <string.h>

bool sparse_start(store *store, schema *schema) {
    if (!VECTOR_RESERVE(&store->memory, &store->sparse, 1)) return false;
    schema->sparse = table_make_sparse(store, schema);
    if (schema->sparse) store->sparse.items[store->sparse.count++] = schema->sparse;
    return schema->sparse != NULL;
}

bool sparse_restart(store *store, schema *schema) {
    table *old = schema->sparse, *made = table_make_sparse(store, schema);
    if (!made) return false;
    /* So that no sum of versions comes out as it has before. */
    made->version = old->version + 1;
    VECTOR_EACH (members, &store->sparse)
        if (*members == old) *members = made;
    VECTOR_REMOVE(&schema->tables, old);
    sparse_free(store, old);
    schema->sparse = made;
    return true;
}

void sparse_free(store *store, table *members) {
    VECTOR_REMOVE(&store->sparse, members);
    for (size_t i = 0; i < members->members.page_count; i++)
        memory_free(&store->memory, members->members.pages[i]);
    memory_free(&store->memory, members->members.pages);
    table_free(store, members);
}

bool sparse_reserve_page(store *store, table *members, neap_entity entity) {
    sparse_map *map = &members->members;
    const size_t page = entity_slot(entity) / SPARSE_PAGE, had = map->page_count;
    if (page >= had) {
        if (!vector_grow(&store->memory, &map->pages, &map->page_count, page + 1,
                         sizeof *map->pages))
            return FAIL_MEMORY(&store->error);
        memset(map->pages + had, 0, sizeof *map->pages * (map->page_count - had));
    }
    if (!map->pages[page])
        map->pages[page] = memory_alloc(&store->memory, sizeof(uint32_t) * SPARSE_PAGE);
    return map->pages[page] || FAIL_MEMORY(&store->error);
}

span sparse_append(store *store, table *members, const neap_entity *entities, uint32_t count) {
    const span rows = table_append(store, members, count);
    memcpy(chunk_entities(rows.chunk) + rows.begin, entities, sizeof *entities * rows.count);
    for (uint32_t i = 0; i < rows.count; i++)
        sparse_point(entities[i], (place){rows.chunk, rows.begin + i});
    return rows;
}

void sparse_remove(store *store, table *members, neap_entity entity) {
    uint32_t *entry = sparse_map_entry(&members->members, entity);
    if (!entry || !*entry) return;
    table_remove(store, table_place(members, *entry - 1));
    *entry = 0;
}

void sparse_forget(store *store, const neap_entity *entities, size_t count) {
    VECTOR_EACH (members, &store->sparse)
        for (size_t i = 0; i < count && (*members)->rows; i++)
            sparse_remove(store, *members, entities[i]);
}

void sparse_clear(store *store, table *members) {
    uint32_t *const *pages = members->members.pages;
    VECTOR_EACH (chunk, &members->chunks)
        for (const neap_entity *id = chunk_entities(*chunk), *end = id + (*chunk)->count; id < end;
             id++)
            pages[entity_slot(*id) / SPARSE_PAGE][*id % SPARSE_PAGE] = 0;
    if (members->rows) table_resize(store, members, 0);
}

void sparse_tidy(store *store, table *members) {
    static const uint32_t empty[SPARSE_PAGE];
    table_tidy(store, members);
    /* With this many members, the pages take less memory than their ids. */
    if (members->rows >= members->members.page_count * SPARSE_PAGE / 2) return;
    for (uint32_t **page = members->members.pages, **end = page + members->members.page_count;
         page < end; page++) {
        if (!*page || memcmp(*page, empty, sizeof empty) != 0) continue;
        memory_free(&store->memory, *page);
        *page = NULL;
    }
}

uint32_t sparse_count_adjacent(const table *members, const neap_entity *entities, uint32_t most) {
    if (!members->rows) return most;
    const sparse_map map = members->members;
    const uint32_t first = sparse_map_find(&map, *entities), step = first != 0;
    if (first) most = table_span(members, first - 1, most).count;
    uint32_t count = 1;
    while (count < most && sparse_map_find(&map, entities[count]) == first + count * step) count++;
    return count;
}
