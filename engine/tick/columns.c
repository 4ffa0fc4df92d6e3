#include "tick/columns.h"

#include "storage/value.h"

/* A kernel gets a value for each row, also of a field that the whole table shares. */
static void *spread(context *context, const field *field, const void *value, uint32_t count) {
    void *values = context_scratch(context, (size_t)field->size * count);
    if (values) values_fill(values, value, field->size, count);
    return values;
}

static inline void copy_above(uint8_t *to, const ancestor *above, uint32_t count,
                              chunk *const *chunks, const field *field, size_t size) {
    const uint8_t *fallback = field->schema->defaults + field->offset;
    const uint32_t index = field->index;
    for (const ancestor *end = above + count; above < end; above++, to += size)
        memcpy(to,
               above->column
                   ? chunks[above->chunk]->columns[above->column + index] + above->row * size
                   : fallback,
               size);
}

void *columns_above(context *context, const struct system *system, const bound *b) {
    const uint32_t count = context->slice.count;
    const ancestor *above =
        hierarchy_ancestors(&system->rows.hierarchy, context->slice.first, b->schema);
    if (system->body.any_order) return (void *)above;
    uint8_t *values = context_scratch(context, (size_t)(b->field ? b->field->size : 1) * count);
    if (values && b->field)
        FOR_SIZE(b->field->size, copy_above, values, above, count,
                 context->structure->store.chunks.items, b->field);
    for (uint32_t i = 0; values && !b->field && i < count; i++) values[i] = above[i].column != 0;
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
            pointers[i] = columns_above(context, system, b);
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
