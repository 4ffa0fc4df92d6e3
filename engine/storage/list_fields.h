/* The lists of storage/lists.h as the values of fields.
 *
 * A list of records is one list field for each member. Lua keeps them the same length, but a kernel
 * or a load may not. So the list is as long as its longest member, and the elements that a shorter
 * one lacks count as that member's default. */
#pragma once

#include "storage/store.h"
#include "storage/value.h"

static inline list_pool *field_lists(const field *field) {
    return &field->schema->store->lists;
}

/* The list that a value of a list field stands for. Never NULL. */
static inline const list *field_list(const field *field, const void *value) {
    return list_find(&field_lists(field)->table, *(const neap_list *)value, field->kind.type);
}

static inline void *field_splice(const field *field, void *value, list_edit edit,
                                 neap_error *error) {
    return list_splice(&field->schema->store->memory, field_lists(field), &field->kind, value, edit,
                       error);
}

/* Call before `count` adjacent values of any field are copied. */
static inline void field_freeze(const field *field, const void *values, size_t count) {
    for (size_t i = 0; field->element && i < count; i++)
        list_freeze(field_lists(field), ((const neap_list *)values)[i]);
}

/* Whether two values of any field differ, counting all NaNs as one. */
static inline bool field_differs(const field *field, const void *a, const void *b) {
    if (!field->element) return values_differ(field->type, a, b, field->size);
    return lists_differ(field_lists(field), field->kind.type, *(const neap_list *)a,
                        *(const neap_list *)b);
}

/* Call before a record is copied. */
static inline void record_freeze(const schema *schema, const uint8_t *record) {
    for (uint32_t i = 0; schema_has_type(schema, NEAP_LIST) && i < schema->field_count; i++)
        field_freeze(&schema->fields[i], record + schema->fields[i].offset, 1);
}
