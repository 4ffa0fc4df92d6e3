#include "exec/columns.h"

#include "storage/value.h"

/* A kernel gets a value for each row, also of a field that the whole table shares. */
static void *spread(context *context, const field *field, const void *value, uint32_t count) {
    void *values = context_scratch(context, (size_t)field->size * count);
    if (values) values_fill(values, value, field->size, count);
    return values;
}

static void *gather_above(context *context, const lineage *lineage, const bound *b, span slice) {
    const uint32_t size = b->field ? b->field->size : 1;
    uint8_t *values = context_scratch(context, (size_t)size * slice.count);
    for (uint32_t i = 0; values && i < slice.count; i++) {
        const place above = lineage_ancestor(lineage, slice.first + i, b->schema);
        if (!b->field) {
            values[i] = above.chunk != NULL;
            continue;
        }
        const uint32_t column =
            above.chunk ? table_column(above.chunk->table, b->schema) + b->field->index : 0;
        value_copy(values + (size_t)i * size,
                   above.chunk ? chunk_cell(above.chunk, column, above.row)
                               : b->schema->defaults + b->field->offset,
                   size);
    }
    return values;
}

static void *array_of(const bound *b, chunk *chunk) {
    const uint32_t column = table_column(chunk->table, b->schema);
    if (!column || b->access == NEAP_WITH) return NULL;
    /* For an optional tag, only not being NULL counts. */
    return b->field ? (void *)chunk->columns[column + b->field->index] : (void *)chunk;
}

bool columns_find(context *context, const struct system *system) {
    const span *slice = &context->slice;
    const bound_list *columns = &system->run.binding.columns;
    void **pointers = context->columns.items;
    context->batch.columns = pointers;
    for (uint32_t i = 0; i < columns->count; i++) {
        const bound *b = &columns->items[i];
        uint8_t *array = array_of(b, slice->chunk);
        if (b->access == NEAP_UP) {
            pointers[i] = gather_above(context, &system->lineage, b, *slice);
        } else if (!array || !b->field) {
            pointers[i] = array;
            continue;
        } else if (b->schema->shared) {
            pointers[i] = spread(context, b->field, array, slice->count);
        } else {
            pointers[i] = array + (size_t)slice->begin * b->field->size;
        }
        if (!pointers[i]) return false;
    }
    return true;
}

void columns_keep(store *store, struct system *system) {
    kept_columns *kept = &system->columns;
    const bound_list *columns = &system->run.binding.columns;
    kept->version = kept->arrays.count = kept->sizes.count = 0;
    if (!columns->count) return;
    for (const bound *b = columns->items; b < columns->items + columns->count; b++)
        if (b->schema->shared ||
            !VECTOR_PUSH(&store->memory, &kept->sizes, b->field ? b->field->size : 0))
            return;
    if (!VECTOR_RESERVE(&store->memory, &kept->arrays, system->spans->count * columns->count))
        return;
    VECTOR_EACH (span, system->spans)
        for (uint32_t i = 0; i < columns->count; i++)
            kept->arrays.items[kept->arrays.count++] = array_of(&columns->items[i], span->chunk);
    kept->version = store->rows_version;
}
