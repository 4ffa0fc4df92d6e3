#include "tools/dump_text.h"

#include "storage/list_fields.h"

#include <stdarg.h>
#include <stdio.h>

void dump_add(dump *dump, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dump->failed |= !bytes_append(&dump->store->memory, dump->facts, text, strlen(text));
}

void dump_end(dump *dump) {
    dump->failed |= !bytes_append(&dump->store->memory, dump->facts, NULL, 1);
}

static void append_text(dump *dump, neap_string handle) {
    size_t length;
    const unsigned char *text = (const void *)strings_text(&dump->store->strings, handle, &length);
    dump_add(dump, "\"");
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] == '"' || text[i] == '\\')
            dump_add(dump, "\\%03d", text[i]);
        else
            dump_add(dump, "%c", text[i]);
    dump_add(dump, "\"");
}

/* With the fewest digits that give the same value back. */
static void append_number(dump *dump, neap_type type, double number) {
    char text[40];
    for (int digits = type == NEAP_F32 ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if ((type == NEAP_F32 ? strtof(text, NULL) : strtod(text, NULL)) == number) break;
    }
    dump_add(dump, "%s", text);
}

void dump_values(dump *dump, const field *field, const uint8_t *values, size_t count) {
    for (size_t i = 0; i < count * field->count; i++) {
        const double number = value_load(field->type, values + i * type_size(field->type));
        if (i) dump_add(dump, ", ");
        if (field->element) {
            const list *list = field_list(field, values + i * field->size);
            dump_add(dump, list->count ? "{ " : "{");
            dump_values(dump, field->element, list->items, list->count);
            dump_add(dump, list->count ? " }" : "}");
        } else if (field->type == NEAP_STRING)
            append_text(dump, (neap_string)number);
        else if (field->type == NEAP_ENUM && number < field->value_count)
            dump_add(dump, "\"%s\"", field->values[(size_t)number]);
        else if (field->type == NEAP_BOOL)
            dump_add(dump, "%s", number != 0 ? "true" : "false");
        else if (field->type == NEAP_ENTITY && number == 0)
            dump_add(dump, "nil");
        else
            append_number(dump, field->type, number);
    }
}

static const uint8_t *cell_of(holder from, const field *f) {
    return from.record ? from.record + f->offset : place_field(from.place, f);
}

/* Past the fields of the group whose name is the first `length` bytes of this one's. */
static const field *group_end(const field *first, size_t length) {
    const field *f = first + 1;
    while (f < first->schema->fields + first->schema->field_count &&
           strncmp(f->name, first->name, length + 1) == 0)
        f++;
    return f;
}

static void append_element(dump *dump, const field *f, const list *list, size_t index) {
    _Alignas(8) uint8_t initial[8];
    value_store(f->kind.type, initial, f->kind.initial);
    dump_values(dump, f->element, index < list->count ? list->items + index * list->size : initial,
                1);
}

static const field *append_member(dump *dump, holder from, const field *f, size_t length,
                                  size_t index);

static void append_group(dump *dump, holder from, const field *first, size_t length, size_t index) {
    const char *joint = "{ ";
    for (const field *f = first, *end = group_end(first, length); f < end; joint = ", ") {
        const size_t own = strcspn(f->name + length + 1, ".");
        dump_add(dump, "%s%.*s = ", joint, (int)own, f->name + length + 1);
        f = append_member(dump, from, f, length + 1 + own, index);
    }
    dump_add(dump, " }");
}

/* The field, group or list of records whose name is the first `length` bytes of that of `f`. Within
 * such a list, it is the one of the record at `index`. Returns the next field. */
static const field *append_member(dump *dump, holder from, const field *f, size_t length,
                                  size_t index) {
    const field *end = f->name[length] ? group_end(f, length) : f + 1;
    if (f->name[length] && f->records && strlen(f->records) == length) {
        size_t count = 0;
        for (const field *member = f; member < end; member++) {
            const size_t own =
                member->element ? field_list(member, cell_of(from, member))->count : 0;
            if (own > count) count = own;
        }
        for (size_t i = 0; i < count; i++) {
            dump_add(dump, i ? ", " : "{ ");
            append_group(dump, from, f, length, i);
        }
        dump_add(dump, count ? " }" : "{}");
    } else if (f->name[length]) {
        append_group(dump, from, f, length, index);
    } else if (!dump_shows(f)) {
        dump_add(dump, "an object");
    } else if (f->records) {
        append_element(dump, f, field_list(f, cell_of(from, f)), index);
    } else {
        dump_values(dump, f, cell_of(from, f), 1);
    }
    return end;
}

void dump_record(dump *dump, const schema *schema, const uint8_t *record) {
    const char *separator = "";
    dump_add(dump, "{");
    for (const field *f = schema->fields; f < schema->fields + schema->field_count;) {
        const size_t length = strcspn(f->name, ".");
        if (schema->transient || (!f->name[length] && !dump_shows(f))) {
            f++;
            continue;
        }
        dump_add(dump, "%s %.*s = ", separator, (int)length, f->name);
        separator = ",";
        f = append_member(dump, (holder){.record = record}, f, length, 0);
    }
    dump_value(dump, " }");
}

void dump_field(dump *dump, const char *key, holder from, const field *f) {
    const char *name = f->records ? f->records : f->name;
    if (!dump_shows(f) || (f->index && f[-1].records && strcmp(f[-1].records, name) == 0)) return;
    dump_key(dump, "%s%s", key, name);
    append_member(dump, from, f, strlen(name), 0);
    dump_end(dump);
}

void dump_objects(dump *dump, const char *key, const field *field, const uint8_t *values,
                  size_t count) {
    if (field->type != NEAP_OBJECT || field->schema->transient) return;
    for (size_t i = 0; i < count * field->count; i++) {
        uint32_t handle;
        memcpy(&handle, values + i * sizeof handle, sizeof handle);
        dump_add(dump, "%s%s", key, field->name);
        if (field->is_array || count > 1) dump_add(dump, "[%zu]", i + 1);
        dump_end(dump);
        if (handle)
            dump_value(dump, DUMP_OBJECT "%u", handle);
        else
            dump_value(dump, "nil");
    }
}

void dump_record_objects(dump *dump, const char *key, const schema *schema, const uint8_t *record) {
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        dump_objects(dump, key, f, record + f->offset, 1);
}
