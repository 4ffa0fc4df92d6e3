#include "tick/columns.h"

#include "storage/value.h"

/* A kernel gets a value for each row, also of a field that the whole table shares. */
static void *spread(context *context, const field *field, const void *value, uint32_t count) {
    void *values = context_scratch(context, (size_t)field->size * count);
    if (values) values_fill(values, value, field->size, count);
    return values;
}

static void *gather_above(context *context, const hierarchy_order *hierarchy, const bound *b,
                          span slice) {
    const uint32_t size = b->field ? b->field->size : 1;
    uint8_t *values = context_scratch(context, (size_t)size * slice.count);
    for (uint32_t i = 0; values && i < slice.count; i++) {
        const place above = hierarchy_ancestor(hierarchy, slice.first + i, b->schema);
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

bool columns_find(context *context, const struct system *system) {
    const span *slice = &context->slice;
    const bound_list *columns = &system->run.binding.columns;
    void **pointers = context->columns.items;
    context->batch.columns = pointers;
    for (uint32_t i = 0; i < columns->count; i++) {
        const bound *b = &columns->items[i];
        const span rows = b->schema->sparse ? span_for(*slice, b->schema) : *slice;
        uint8_t *array = rows.chunk ? selection_array(b, rows.chunk) : NULL;
        if (b->access == NEAP_UP) {
            pointers[i] = gather_above(context, &system->rows.hierarchy, b, *slice);
        } else if (!array || !b->field) {
            pointers[i] = array;
            continue;
        } else if (b->schema->shared) {
            pointers[i] = spread(context, b->field, array, slice->count);
        } else {
            pointers[i] = array + (size_t)rows.begin * b->field->size;
        }
        if (!pointers[i]) return false;
    }
    return true;
}
