/* loader.h: converting one saved element to the type that its field has now. */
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

uint32_t text_of(const saved_field *from, const uint8_t *value) {
    const uint16_t number = *(const uint16_t *)value;
    return number < from->value_count ? from->first_text + number : 0;
}

void put_element(const saved_field *from, const uint8_t *value, neap_type type, uint8_t *to) {
    if (from->type == type) {
        value_copy(to, value, type_size(type));
    } else if (from->type == NEAP_ENUM) {
        *(uint32_t *)to = text_of(from, value);
    } else {
        value_store(type, to, value_load(from->type, value));
    }
}

static bool is_numeric(neap_type type) {
    return type_is_number(type) || type == NEAP_BOOL;
}

bool may_narrow(neap_type from, neap_type to) {
    return type_is_number(from) && is_numeric(to) && to != from && to != NEAP_F64;
}

static double converted(double number, neap_type type) {
    double stored;
    value_store(type, &stored, number);
    return value_load(type, &stored);
}

static bool is_same_number(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

bool numbers_fit(neap_type from, const uint8_t *values, size_t count, neap_type to) {
    for (size_t i = 0; may_narrow(from, to) && i < count; i++) {
        const double number = value_load(from, values + i * type_size(from));
        if (!is_same_number(number, converted(number, to))) return false;
    }
    return true;
}

bool is_narrowed_from(neap_type type, const uint8_t *value, neap_type carried,
                      const uint8_t *kept) {
    return may_narrow(carried, type) &&
           is_same_number(value_load(type, value), converted(value_load(carried, kept), type));
}

static void renumber(loader *loader, saved_field *from) {
    const field *to = from->now;
    map numbers = {0};
    for (const char **value = to->values; value < to->values + to->value_count; value++)
        loader_has_room(loader, map_put_text(&loader->store->memory, &numbers, *value, value));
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
    if (from->type != NEAP_ENUM || to->element) return;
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

void convert_one(const loader *loader, saved_field *field, const uint8_t *from, uint8_t *to) {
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
        if (!is_same_number(was, value_load(type, to))) mark_altered(field);
    }
    values_canonicalise(type, to, 1);
}
