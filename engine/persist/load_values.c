/* loader.h: converting saved values to the fields that the world has now. */
#include "persist/loader.h"
#include "storage/value.h"

#include <math.h>

void loader_add_texts(loader *loader, saved_field *field) {
    store *store = loader->store;
    if (field->first_text) return;
    field->first_text = (uint32_t)loader->strings.count;
    for (uint32_t i = 0; !loader->failed && i < field->value_count; i++) {
        neap_string text;
        loader_has_room(loader, strings_intern(&store->memory, &store->strings, field->values[i],
                                               strlen(field->values[i]), &text) &&
                                    VECTOR_PUSH(&store->memory, &loader->strings, text));
    }
}

static void renumber(loader *loader, saved_field *from) {
    const field *to = from->now;
    map numbers = {0};
    for (const char **value = to->values; value < to->values + to->value_count; value++)
        loader_has_room(loader,
                        map_put(&loader->store->memory, &numbers, *value, strlen(*value), value));
    from->renumber = loader_alloc(loader, from->value_count, sizeof(uint16_t) * 2);
    for (size_t i = 0; from->renumber && i < from->value_count; i++) {
        size_t length = from->type == NEAP_ENUM ? strlen(from->values[i]) : 0;
        const char *text =
            from->type == NEAP_ENUM
                ? from->values[i]
                : strings_text(&loader->store->strings, loader_string(loader, i), &length);
        const char **found = map_get(&numbers, text, length);
        from->renumber[i * 2] = found ? (uint16_t)(found - to->values) : 0;
        from->renumber[i * 2 + 1] = found != NULL;
    }
    map_free(&loader->store->memory, &numbers);
}

void loader_map_field(loader *loader, saved_field *from, const field *to) {
    from->now = to;
    if (from->type != NEAP_ENUM) return;
    bool same = from->value_count <= to->value_count;
    for (uint32_t i = 0; same && i < from->value_count; i++)
        same = strcmp(from->values[i], to->values[i]) == 0;
    if (to->type == NEAP_STRING)
        loader_add_texts(loader, from);
    else if (!same)
        renumber(loader, from);
}

void loader_map_texts(loader *loader, saved_field *from) {
    if (from->now->type != NEAP_ENUM) return;
    from->value_count = (uint32_t)loader->strings.count;
    renumber(loader, from);
}

static void put_defaults(const field *to, strided cells) {
    const uint8_t *value = to->schema->defaults + to->offset;
    if (cells.stride == to->size) {
        values_fill(cells.at, value, to->size, cells.count);
        return;
    }
    for (size_t i = 0; i < cells.count; i++)
        value_copy(cells.at + i * cells.stride, value, to->size);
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

/* Relaxed: the fence of parallel_for comes before the flag is used. The load keeps threads from
 * fighting over its cache line. */
static void mark_altered(saved_field *field) {
    if (!atomic_load_explicit(&field->altered, memory_order_relaxed))
        atomic_store_explicit(&field->altered, true, memory_order_relaxed);
}

/* `to` holds its default. */
static void convert_one(const loader *loader, saved_field *field, const uint8_t *from,
                        uint8_t *to) {
    const neap_type type = field->now->type;
    if (type == NEAP_STRING) {
        const size_t number = (size_t)value_load(field->type, from);
        if (field->type == NEAP_STRING || number < field->value_count)
            *(neap_string *)to = loader_string(loader, field->first_text + number);
    } else if (type == NEAP_OBJECT) {
        convert_object(loader, from, to);
    } else if (field->renumber) {
        const size_t number = (size_t)value_load(field->type, from);
        const bool known = number < field->value_count && field->renumber[number * 2 + 1];
        if (known) *(uint16_t *)to = field->renumber[number * 2];
        if (!known && (number || field->type == NEAP_ENUM)) mark_altered(field);
    } else if (type == field->type) {
        value_copy(to, from, type_size(type));
    } else {
        const double was = value_load(field->type, from);
        value_store(type, to, was);
        const double is = value_load(type, to);
        if (was != is && !(isnan(was) && isnan(is))) mark_altered(field);
    }
    values_canonicalise(type, to, 1);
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
    put_defaults(to, cells);
    convert_each(loader, from, column, to, cells);
}

static const uint8_t *column_for(const saved_schema *schema, const uint8_t *const *columns,
                                 const field *to, saved_field **from) {
    const uint8_t *merged = columns[schema->field_count + to->index];
    *from = merged ? schema->merged[to->index] : schema->sources[to->index];
    return merged || !*from ? merged : columns[*from - schema->fields];
}

void convert_field(const loader *loader, const saved_schema *schema, const uint8_t *const *columns,
                   size_t first, const field *to, strided cells) {
    saved_field *from;
    const uint8_t *column = column_for(schema, columns, to, &from);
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
