#include "tick/selection.h"

/* Without the memory for it, the columns are found for each slice instead. */
static void cache_columns(store *store, selection *self, const bound_list *columns) {
    column_cache *kept = &self->columns;
    kept->version = kept->arrays.count = kept->sizes.count = 0;
    if (!columns->count || selection_has_sparse(self)) return;
    for (const bound *b = columns->items; b < columns->items + columns->count; b++)
        if (b->schema->shared ||
            !VECTOR_PUSH(&store->memory, &kept->sizes, b->field ? b->field->size : 0))
            return;
    if (!VECTOR_RESERVE(&store->memory, &kept->arrays, self->spans->count * (columns->count + 1)))
        return;
    VECTOR_EACH (span, self->spans) {
        for (uint32_t i = 0; i < columns->count; i++)
            kept->arrays.items[kept->arrays.count++] =
                selection_array(&columns->items[i], span->chunk);
        kept->arrays.items[kept->arrays.count++] = chunk_entities(span->chunk);
    }
    kept->version = store->rows_version;
}

bool selection_list(structure *structure, selection *self, const bound_list *columns,
                    uint64_t seed) {
    store *store = &structure->store;
    query *query = self->query;
    if (!query_refresh(store, query)) return false;
    if (self->where.narrowed && !(query = selection_narrow(store, self))) return false;
    if (self->removed_count && !self->where.has_mask &&
        !removed_list_rows(store, self->removed, self->removed_count, &self->removed_rows))
        return false;
    self->count = query->rows;
    self->spans = &self->ordered;
    if (self->hierarchy.components.count)
        return hierarchy_list(structure, &self->hierarchy, self->query, query, &self->ordered);
    if (!ordering_is_set(&self->ordering)) {
        self->spans = &query->spans;
        if (self->columns.version != query->rows_version) cache_columns(store, self, columns);
        return true;
    }
    const bool listed = ordering_list(store, &self->ordering, query, seed, &self->ordered);
    self->count = (uint32_t)self->ordered.count;
    return listed;
}

void selection_catch_up(store *store, selection *self) {
    for (uint32_t i = 0; i < self->removed_count; i++) removed_clear(&self->removed[i]);
    for (uint32_t i = 0; i < self->watch_count; i++) watch_catch_up(store, &self->watches[i]);
    self->lookups.seen = self->lookups.now;
}

void selection_free(memory *memory, selection *self) {
    if (self->where.narrowed) VECTOR_FREE(memory, &self->where.narrowed->spans);
    VECTOR_FREE(memory, &self->where.mask);
    for (uint32_t i = 0; i < self->where.owed_count; i++) {
        VECTOR_FREE(memory, &self->where.owed[i].entries);
        VECTOR_FREE(memory, &self->where.owed[i].blocks);
    }
    VECTOR_FREE(memory, &self->sparse);
    VECTOR_FREE(memory, &self->ordered);
    VECTOR_FREE(memory, &self->columns.arrays);
    VECTOR_FREE(memory, &self->columns.sizes);
    VECTOR_FREE(memory, &self->removed_rows.starts);
    VECTOR_FREE(memory, &self->removed_rows.words);
    hierarchy_free(memory, &self->hierarchy);
    cells_release(&self->cells);
    VECTOR_FREE(memory, &self->cells.order);
}
