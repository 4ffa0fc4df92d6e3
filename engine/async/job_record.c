#include "async/job_record.h"

#include "storage/list_fields.h"

#include <string.h>

#define OWN_TEXT (1U << 31)

static uint32_t size_at(const uint8_t *text) {
    uint32_t size;
    memcpy(&size, text, sizeof size);
    return size;
}

static bool append(job_record record, const void *bytes, size_t size) {
    return !size || (record.texts->count + size < OWN_TEXT &&
                     bytes_append(&record.schema->store->memory, record.texts, bytes, size));
}

static bool append_text(job_record record, const char *text, uint32_t size) {
    return append(record, &size, sizeof size) && append(record, text, size);
}

static bool set_text(job_record record, uint32_t *cell, const char *text, uint32_t size) {
    const size_t at = record.texts->count;
    if (!append_text(record, text, size)) return false;
    *cell = OWN_TEXT | (uint32_t)at;
    return true;
}

static bool add_element(job_record record, const field *list, double number, const char *text,
                        uint32_t size) {
    if (!(list->kind.type == NEAP_STRING ? append_text(record, text, size)
                                         : append(record, &number, sizeof number)))
        return false;
    const uint32_t at = *(const uint32_t *)(record.values + list->offset) & ~OWN_TEXT;
    const uint32_t total = (uint32_t)(record.texts->count - at - sizeof total);
    memcpy(record.texts->items + at, &total, sizeof total);
    return true;
}

bool job_record_set(job_record record, const field *field, uint32_t element, double number,
                    const char *text, uint32_t size) {
    if (field->element && element) return add_element(record, field, number, text, size);
    uint8_t *cell = record.values + field->offset + (size_t)element * type_size(field->type);
    if (text) return set_text(record, (uint32_t *)cell, text, size);
    value_store(field->type, cell, number);
    return true;
}

static bool copy_list(job_record record, const field *field, uint32_t *cell) {
    const list *list = field_list(field, cell);
    bool copied = set_text(record, cell, NULL, 0);
    for (size_t i = 0; copied && i < list->count; i++) {
        const double number = value_load(list->type, list->items + i * list->size);
        size_t length = 0;
        const char *text = list->type == NEAP_STRING ? strings_text(&record.schema->store->strings,
                                                                    (neap_string)number, &length)
                                                     : NULL;
        copied = add_element(record, field, number, text, (uint32_t)length);
    }
    return copied;
}

bool job_record_copy(job_record record, const uint8_t *from) {
    const schema *schema = record.schema;
    memcpy(record.values, from, schema->size);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        uint32_t *cells = (void *)(record.values + f->offset);
        if (f->type == NEAP_OBJECT) memcpy(cells, schema->defaults + f->offset, f->size);
        if (f->element && !copy_list(record, f, cells)) return false;
        for (uint32_t i = 0; f->type == NEAP_STRING && i < f->count; i++) {
            size_t length;
            const char *text = strings_text(&schema->store->strings, cells[i], &length);
            if (!set_text(record, &cells[i], text, (uint32_t)length)) return false;
        }
    }
    return true;
}

static bool intern(store *store, const uint8_t *text, neap_string *cell, neap_error *error) {
    return strings_intern(&store->memory, &store->strings, (const char *)text + sizeof(uint32_t),
                          size_at(text), cell) ||
           FAIL_MEMORY(error);
}

static bool make_list(const field *field, const uint8_t *text, neap_list *cell, neap_error *error) {
    const uint8_t *at = text + sizeof(uint32_t);
    const uint8_t *end = at + size_at(text);
    const bool has_strings = field->kind.type == NEAP_STRING;
    *cell = 0;
    for (uint32_t i = 0; at < end; i++) {
        void *to = field_splice(field, cell, (list_edit){i, 0, 1}, error);
        double number;
        if (!to || (has_strings && !intern(field->schema->store, at, to, error))) return false;
        if (!has_strings) value_store(field->kind.type, to, *(double *)memcpy(&number, at, 8));
        at += has_strings ? sizeof(uint32_t) + size_at(at) : sizeof number;
    }
    field_freeze(field, cell, 1);
    return true;
}

const uint8_t *job_record_read(job_record record, bytes *room, neap_error *error) {
    const schema *schema = record.schema;
    if (!record.texts->count) return record.values;
    room->count = 0;
    uint8_t *values = bytes_append(&schema->store->memory, room, record.values, schema->size);
    if (!values) return FAIL_MEMORY_NULL(error);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        for (uint32_t i = 0; (f->type == NEAP_STRING || f->element) && i < f->count; i++) {
            uint32_t *cell = (uint32_t *)(values + f->offset) + i;
            if (!(*cell & OWN_TEXT)) continue;
            const uint8_t *text = record.texts->items + (*cell & ~OWN_TEXT);
            if (!(f->element ? make_list(f, text, cell, error)
                             : intern(schema->store, text, cell, error)))
                return NULL;
        }
    return values;
}
