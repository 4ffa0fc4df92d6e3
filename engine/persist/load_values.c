/* loader.h: converting saved values to the fields that the world has now. */
#include "persist/loader.h"
#include "storage/value.h"

static void put_defaults(const field *to, strided cells) {
    const uint8_t *value = to->schema->defaults + to->offset;
    if (cells.stride == to->size) {
        values_fill(cells.at, value, to->size, cells.count);
        return;
    }
    for (size_t i = 0; i < cells.count; i++)
        value_copy(cells.at + i * cells.stride, value, to->size);
}

static void convert_each(const loader *loader, saved_field *from, const uint8_t *column,
                         const field *to, strided cells) {
    const size_t from_size = type_size(from->type);
    const size_t to_size = type_size(to->type);
    for (size_t row = 0; row < cells.count; row++)
        for (size_t i = 0; i < from->count && i < to->count; i++)
            convert_one(loader, from, column + row * from->size + i * from_size,
                        cells.at + row * cells.stride + i * to_size);
}

void convert_column(const loader *loader, saved_field *from, const uint8_t *column, size_t first,
                    const field *to, strided cells) {
    if (!from || !column) {
        put_defaults(to, cells);
        return;
    }
    if (from->element || to->element) {
        convert_lists((struct loader *)loader, from, column, first, to, cells);
        return;
    }
    column += first * from->size;
    if (from->type == to->type && from->count == to->count && to->type != NEAP_STRING &&
        to->type != NEAP_OBJECT && !from->renumber && cells.stride == to->size) {
        const size_t count = cells.count * to->count;
        memcpy(cells.at, column, cells.count * to->size);
        /* An odd NaN could forge a Lua value. */
        if (!loader->source.trusted &&
            values_hold_odd_nan(to->type, cells.at, count, loader->store->avx2))
            values_canonicalise(to->type, cells.at, count);
        return;
    }
    if (from->type == NEAP_STRING && to->type == NEAP_STRING && from->count == to->count &&
        cells.stride == to->size) {
        for (size_t i = 0; i < cells.count * to->count; i++)
            ((neap_string *)cells.at)[i] = loader_string(loader, ((const uint32_t *)column)[i]);
        return;
    }
    put_defaults(to, cells);
    convert_each(loader, from, column, to, cells);
}

void convert_field(const loader *loader, const saved_schema *schema, const uint8_t *const *columns,
                   size_t first, const field *to, strided cells) {
    saved_field *from;
    const uint8_t *column = column_for(schema, columns, to, &from);
    if (to->element || (from && from->element))
        convert_list_field((struct loader *)loader, schema, columns, first, to, cells);
    else
        convert_column(loader, from, column, first, to, cells);
}

void restore_objects(const loader *loader, const saved_schema *schema,
                     const uint8_t *const *columns, size_t first, const field *to, strided cells) {
    saved_field *from;
    const uint8_t *column = column_for(schema, columns, to, &from);
    if (column) convert_each(loader, from, column + first * from->size, to, cells);
}

void convert_records(const loader *loader, const saved_schema *schema,
                     const uint8_t *const *columns, size_t first, uint8_t *records, size_t count) {
    const struct schema *now = schema->now;
    memset(records, 0, now->size * count);
    for (const field *f = now->fields; f < now->fields + now->field_count; f++)
        convert_field(loader, schema, columns, first, f,
                      (strided){records + f->offset, now->size, count});
}
