/* loader.h: the merges of load_fields.c in which some field is a list.
 *
 * Where a list doesn't fit its new field, as many of its elements as can go there do, and the whole
 * list is carried as well. A later load adds the rest back to what the field then holds. */
#include "persist/loader.h"
#include "storage/value.h"

#include <stdlib.h>

static const saved_field *elements_of(const saved_field *field) {
    return field->element ? field->element : field;
}

/* An enum's values are followed by a sorted copy of them. */
bool list_may_not_fit(const saved_field *from, const field *to) {
    if (!to->element) return true;
    if (to->element->type != NEAP_ENUM) return may_narrow(ELEMENT_TYPE(from), to->element->type);
    for (uint32_t i = 0; ELEMENT_TYPE(from) == NEAP_ENUM && i < from->value_count; i++)
        if (!bsearch(&from->values[i], to->values + to->value_count, to->value_count,
                     sizeof *to->values, compare_texts))
            return true;
    return ELEMENT_TYPE(from) == NEAP_STRING;
}

void shape_list(loader *loader, saved_field *shape, const saved_field *first) {
    saved_field *element = loader_alloc(loader, 1, sizeof *element);
    uint8_t *defaults = loader_alloc(loader, 2, WORD);
    if (loader->failed) return;
    put_element(elements_of(first), elements_of(first)->defaults, shape->type, defaults + WORD);
    *element = (saved_field){.type = shape->type,
                             .count = 1,
                             .size = type_size(shape->type),
                             .defaults = defaults + WORD};
    shape->type = NEAP_LIST;
    shape->is_array = false;
    shape->count = 1;
    shape->size = type_size(NEAP_LIST);
    shape->defaults = defaults;
    shape->element = element;
    shape->records = first->records;
}

static bool is_default(const saved_field *field, saved_list own, size_t i) {
    const size_t size = type_size(own.type);
    const uint8_t *initial = field->element ? field->element->defaults : field->defaults + i * size;
    return memcmp(own.items + i * size, initial, size) == 0;
}

/* Whether a number is there in place of a carried one that was narrowed, or an enum's default in
 * place of a name that the enum lacks. */
static bool stands_in(const loader *loader, const saved_field *field, saved_list own,
                      saved_list rest, size_t i) {
    if (own.type != NEAP_ENUM)
        return is_narrowed_from(own.type, own.items + i * type_size(own.type), rest.type,
                                rest.items + i * type_size(rest.type));
    const neap_string name = loader_string(loader, ((const uint32_t *)rest.items)[i]);
    if (!name || !is_default(field, own, i)) return false;
    for (uint32_t value = 0; value < field->value_count; value++)
        if (loader_string(loader, elements_of(field)->first_text + value) == name) return false;
    return true;
}

/* A list's elements may have moved, so it gets its values back only if it has not been written. */
static bool takes_back(const loader *loader, const saved_field *field, saved_list own,
                       saved_list rest) {
    const bool has_names = own.type == NEAP_ENUM && rest.type == NEAP_STRING;
    if (!has_names && !may_narrow(rest.type, own.type)) return false;
    if (!field->element) return true;
    bool is_same = own.count == rest.count;
    for (size_t i = 0; is_same && i < own.count; i++)
        is_same = (has_names && loader_string(loader, text_of(field->element,
                                                              own.items + i * sizeof(uint16_t))) ==
                                    loader_string(loader, ((const uint32_t *)rest.items)[i])) ||
                  stands_in(loader, field, own, rest, i);
    return is_same;
}

/* An array gives up the defaults that only filled it up after a shorter list. */
static uint32_t merged_count(const saved_field *field, saved_list own, const saved_field *carried,
                             saved_list rest) {
    if (field->element || !carried) return own.count;
    uint32_t count = own.count;
    while (carried->element && count > rest.count && is_default(field, own, count - 1)) count--;
    return count > rest.count ? count : rest.count;
}

uint32_t merge_lists(loader *loader, neap_type type, const saved_field *field, const uint8_t *value,
                     const saved_field *carried, const uint8_t *kept) {
    const saved_list own = loader_elements(loader, field, value);
    const saved_list rest = carried ? loader_elements(loader, carried, kept) : (saved_list){0};
    const uint32_t count = merged_count(field, own, carried, rest);
    uint8_t *items = count ? loader_alloc(loader, count, type_size(type)) : NULL;
    if (!items) return 0;
    const bool restores = takes_back(loader, field, own, rest);
    for (size_t i = 0; i < count; i++) {
        const bool is_carried =
            i < rest.count &&
            (i >= own.count || (restores && stands_in(loader, field, own, rest, i)));
        const saved_list *from = is_carried ? &rest : &own;
        put_element(elements_of(is_carried ? carried : field),
                    from->items + i * type_size(from->type), type, items + i * type_size(type));
    }
    loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->lists,
                                        (saved_list){items, count, type}));
    return loader->failed ? 0 : (uint32_t)loader->lists.count;
}

const uint8_t *list_leftovers(loader *loader, saved_field *shape, const uint8_t *column,
                              size_t rows) {
    const field *to = shape->now;
    const saved_field *element = loader_map_elements(loader, shape, to);
    for (size_t row = 0; element && row < rows; row++) {
        const saved_list list = loader_elements(loader, shape, column + row * shape->size);
        if (!to->element && list.count != to->count) return column;
        if (!numbers_fit(list.type, list.items, list.count, ELEMENT_TYPE(to))) return column;
        for (size_t i = 0; element->renumber && i < list.count; i++) {
            const size_t number = ((const uint32_t *)list.items)[i];
            if (number < element->value_count && !element->renumber[number * 2 + 1] &&
                !loader_purges_value(loader, to, number))
                return column;
        }
    }
    return NULL;
}
