/* loader.h: converting saved values to the fields that the world has now. */
#include "persist/loader.h"
#include "storage/value.h"

#include <math.h>

static void put_defaults(const field *to, landing landing) {
    const uint8_t *value = to->schema->defaults + to->offset;
    if (landing.stride == to->size) {
        values_fill(landing.at, value, to->size, landing.count);
        return;
    }
    for (size_t i = 0; i < landing.count; i++)
        value_copy(landing.at + i * landing.stride, value, to->size);
}

/* What no save can hold stays where this one has nothing else: it may be a window or a texture. */
static void convert_object(const loader *loader, const uint8_t *from, uint8_t *to) {
    const script_hooks *hooks = loader->world->script.hooks;
    const uint32_t key = *(const uint32_t *)from;
    uint32_t *handle = (uint32_t *)to;
    if (loader->source.whole || !hooks)
        *handle = key;
    else if (key && key <= loader->objects.count && loader->objects.handles[key - 1])
        *handle = loader->objects.handles[key - 1];
    else if (!key && *handle && hooks->can_save(loader->world, *handle))
        *handle = 0;
}

/* `to` holds its default. */
static void convert_one(const loader *loader, saved_field *field, const uint8_t *from,
                        uint8_t *to) {
    const neap_type type = field->now->type;
    if (type == NEAP_STRING) {
        const uint32_t number = *(const uint32_t *)from;
        *(neap_string *)to = number < loader->string_count ? loader->strings[number] : 0;
    } else if (type == NEAP_OBJECT) {
        convert_object(loader, from, to);
    } else if (field->renumber) {
        const size_t number = *(const uint16_t *)from;
        const bool known = number < field->value_count && field->renumber[number * 2 + 1];
        if (known) *(uint16_t *)to = field->renumber[number * 2];
        field->altered |= !known;
    } else if (type == field->type) {
        value_copy(to, from, type_size(type));
    } else {
        const double was = value_load(field->type, from);
        value_store(type, to, was);
        const double is = value_load(type, to);
        field->altered |= was != is && !(isnan(was) && isnan(is));
    }
    values_canonicalise(type, to, 1);
}

static void convert_each(const loader *loader, saved_field *from, const uint8_t *column,
                         const field *to, landing landing) {
    const size_t from_size = type_size(from->type);
    const size_t to_size = type_size(to->type);
    for (size_t row = 0; row < landing.count; row++)
        for (size_t i = 0; i < from->count && i < to->count; i++)
            convert_one(loader, from, column + row * from->size + i * from_size,
                        landing.at + row * landing.stride + i * to_size);
}

void convert_column(const loader *loader, saved_field *from, const uint8_t *column, size_t first,
                    const field *to, landing landing) {
    if (!from || !column) {
        put_defaults(to, landing);
        return;
    }
    column += first * from->size;
    if (from->type == to->type && from->count == to->count && to->type != NEAP_STRING &&
        to->type != NEAP_OBJECT && !from->renumber && landing.stride == to->size) {
        const size_t count = landing.count * to->count;
        memcpy(landing.at, column, landing.count * to->size);
        /* An odd NaN could forge a Lua value. */
        if (!loader->source.trusted &&
            values_hold_odd_nan(to->type, landing.at, count, loader->store->avx2))
            values_canonicalise(to->type, landing.at, count);
        return;
    }
    put_defaults(to, landing);
    convert_each(loader, from, column, to, landing);
}

void convert_field(const loader *loader, const saved_schema *schema, const uint8_t *const *columns,
                   size_t first, const field *to, landing landing) {
    saved_field *from = schema->sources[to->index];
    convert_column(loader, from, from ? columns[from - schema->fields] : NULL, first, to, landing);
}

void restore_objects(const loader *loader, const saved_schema *schema,
                     const uint8_t *const *columns, size_t first, const field *to,
                     landing landing) {
    saved_field *from = schema->sources[to->index];
    const uint8_t *column = from ? columns[from - schema->fields] : NULL;
    if (column) convert_each(loader, from, column + first * from->size, to, landing);
}

void convert_records(const loader *loader, const saved_schema *schema,
                     const uint8_t *const *columns, size_t first, uint8_t *records, size_t count) {
    const struct schema *now = schema->now;
    memset(records, 0, now->size * count);
    for (const field *f = now->fields; f < now->fields + now->field_count; f++)
        convert_field(loader, schema, columns, first, f,
                      (landing){records + f->offset, now->size, count});
}
