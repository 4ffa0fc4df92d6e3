#include "persist/writer.h"

#include "base/hash.h"
#include "storage/list_fields.h"

enum {
    DEFERRED_BYTES = 1 << 11, /* a shorter copy is sooner made than noted */
    COPY_GRAIN = 1 << 18
};

static void *check(writer *writer, void *allocated) {
    if (!allocated && !writer->failed)
        writer->failed = !FAIL_MEMORY(&world_store(writer->world)->error);
    return allocated;
}

void *writer_scratch(writer *writer, size_t size) {
    return writer->failed ? NULL : check(writer, memory_alloc(writer->memory, size));
}

void *writer_room(writer *writer, size_t size) {
    bytes *body = writer->body;
    const size_t padded = round_up(size, WORD);
    if (writer->failed || !VECTOR_RESERVE(writer->memory, body, padded + 1))
        return check(writer, NULL);
    uint8_t *room = body->items + body->count;
    if (padded > size) memset(room + padded - WORD, 0, WORD);
    body->count += padded;
    return room;
}

void writer_bytes(writer *writer, const void *from, size_t size) {
    uint8_t *room = writer_room(writer, size);
    if (!room || !size) return;
    if (size < DEFERRED_BYTES || !writer->defers) {
        memcpy(room, from, size);
        return;
    }
    const deferred_copy copy = {(size_t)(room - writer->body->items), from, size};
    if (!VECTOR_PUSH(writer->memory, &writer->copies, copy)) check(writer, NULL);
}

void writer_defer_copies(writer *writer) {
    writer->defers = !writer->drain && world_store(writer->world)->pool.worker_count;
}

static void make_copies(void *user, uint32_t part, size_t begin, size_t end) {
    const writer *writer = user;
    const deferred_copy *copies = writer->copies.items;
    (void)part;
    for (size_t i = begin; i < end; i++)
        memcpy(writer->body->items + copies[i].offset, copies[i].from, copies[i].size);
}

void writer_finish_copies(writer *writer) {
    pool *pool = &world_store(writer->world)->pool;
    size_t size = 0;
    VECTOR_EACH (copy, &writer->copies) size += copy->size;
    parallel_for(pool, writer->copies.count, parallel_parts(pool, size, COPY_GRAIN), make_copies,
                 writer);
    VECTOR_FREE(writer->memory, &writer->copies);
    writer->defers = false;
}

void writer_number(writer *writer, uint64_t number) {
    writer_bytes(writer, &number, sizeof number);
}

void writer_text(writer *writer, const char *text, size_t length) {
    writer_number(writer, length);
    writer_bytes(writer, text, length + 1);
}

void writer_name(writer *writer, const char *name) {
    writer_text(writer, name, strlen(name));
}

void writer_schema(writer *writer, const schema *schema) {
    if (!writer->failed) writer_number(writer, writer->schema_numbers[schema->id]);
}

size_t writer_counter(writer *writer) {
    writer_number(writer, 0);
    return writer->body->count - WORD;
}

void writer_count(writer *writer, size_t counter) {
    if (!writer->failed) ++*(uint64_t *)(writer->body->items + counter);
}

void writer_begin(writer *writer, const char *tag) {
    section_header header = {.flags = SECTION_ESSENTIAL};
    memcpy(header.tag, tag, sizeof header.tag);
    writer->section = writer->body->count;
    writer_bytes(writer, &header, sizeof header);
}

void writer_end(writer *writer) {
    bytes *body = writer->body;
    writer->subject = SUBJECT_NONE;
    if (writer->failed) return;
    section_header *header = (section_header *)(body->items + writer->section);
    header->size = body->count - writer->section - sizeof *header;
    if (!writer->drain || body->count < DRAIN_BYTES) return;
    writer->failed = !writer->drain(writer->user, body);
    body->count = 0;
}

stretch *writer_mark(writer *writer, size_t start, uint64_t name) {
    outline *outline = writer->outline;
    if (!outline || !writer->subject || writer->failed || start == writer->body->count) return NULL;
    const stretch made = {.offset = start,
                          .size = writer->body->count - start,
                          .name = name,
                          .key = neap_mix(name) + writer->place,
                          .subject = (uint8_t)writer->subject,
                          .shifts = writer->shifts,
                          .is_source = true,
                          .is_target = true};
    if (!VECTOR_PUSH(writer->memory, &outline->stretches, made)) return check(writer, NULL);
    return &outline->stretches.items[outline->stretches.count - 1];
}

void writer_fact(writer *writer, subject subject, uint64_t fact) {
    if (writer->outline)
        writer->outline->facts[subject] = neap_mix(writer->outline->facts[subject] + 1) ^ fact;
}

/* A stamp is only ever compared with what watches have seen: see changes.h. */
void writer_stamps(writer *writer, const schema *schema, const uint32_t *stamps, size_t count) {
    if (!writer->levels_stamps) {
        writer_bytes(writer, stamps, sizeof *stamps * count);
        return;
    }
    uint32_t *room = writer_room(writer, sizeof *stamps * count);
    if (!room) return;
    for (size_t i = 0; i < count; i++) room[i] = 1;
    VECTOR_EACH (watch, &schema->watches) {
        const uint32_t least = (*watch)->seen + 1;
        for (size_t i = 0; i < count; i++)
            room[i] = stamps[i] >= least && room[i] < least ? least : room[i];
    }
}

/* Handles depend on timing, so a string is numbered by when it is first met. */
static void number_strings(writer *writer, neap_string *values, size_t count) {
    const uint32_t limit = strings_limit(&world_store(writer->world)->strings);
    if (!VECTOR_EXTEND(writer->memory, &writer->string_numbers, limit)) {
        check(writer, NULL);
        return;
    }
    for (neap_string *value = values; value < values + count; value++) {
        if (*value >= limit) *value = 0;
        if (!*value) continue;
        uint32_t *number = &writer->string_numbers.items[*value];
        if (!*number && !VECTOR_PUSH(writer->memory, &writer->strings, *value)) check(writer, NULL);
        if (!*number) *number = (uint32_t)writer->strings.count;
        *value = *number;
    }
}

/* A world with no scripting host has the keys that it loaded in place of handles. */
static void number_objects(writer *writer, uint32_t *values, size_t count) {
    for (uint32_t *value = values; value < values + count; value++) {
        if (!*value) continue;
        const object_use use = {(double)writer->objects.count + 1, *value};
        if (!VECTOR_PUSH(writer->memory, &writer->objects, use)) check(writer, NULL);
        *value = (uint32_t)writer->objects.count;
    }
}

/* Each use has a number of its own, so the bytes don't depend on which lists are shared. */
static void number_lists(writer *writer, const field *field, neap_list *values, size_t count) {
    for (neap_list *value = values; value < values + count; value++) {
        const list *list = field_list(field, value);
        if (list->count && !VECTOR_PUSH(writer->memory, &writer->lists, list)) check(writer, NULL);
        *value = list->count ? (uint32_t)writer->lists.count : 0;
    }
}

static bool is_numbered(const field *field) {
    return field->type == NEAP_STRING || field->type == NEAP_OBJECT || field->element;
}

static void number_column(writer *writer, late_column column) {
    const field *field = column.field;
    uint32_t *values = (uint32_t *)(writer->body->items + column.offset);
    if (field->element) number_lists(writer, field, values, column.count);
    if (field->type == NEAP_STRING) number_strings(writer, values, column.count * field->count);
    if (field->type == NEAP_OBJECT && !writer->whole && writer->world->script.hooks)
        number_objects(writer, values, column.count * field->count);
}

void writer_number_late(writer *writer) {
    VECTOR_EACH (column, &writer->late)
        if (!writer->failed) number_column(writer, *column);
    VECTOR_FREE(writer->memory, &writer->late);
}

static void put_list(writer *writer, const list *list) {
    const size_t size = (size_t)list->count * list->size;
    uint64_t *room = writer_room(writer, WORD + size);
    if (!room) return;
    *room++ = (uint64_t)list->type << 32 | list->count;
    memcpy(room, list->items, size);
    if (list->type == NEAP_STRING)
        number_strings(writer, (neap_string *)room, list->count);
    else if (writer->outline)
        values_canonicalise(list->type, room, list->count);
}

/* There are several sections, so that a file is written without holding all of them. */
void writer_lists(writer *writer) {
    const subject subject = writer->subject;
    uint64_t sections = 0;
    do {
        writer_begin(writer, "LIST");
        const size_t counter = writer_counter(writer), start = writer->body->count;
        while (!writer->failed && writer->lists_written < writer->lists.count &&
               writer->body->count - start < DRAIN_BYTES) {
            writer_count(writer, counter);
            put_list(writer, writer->lists.items[writer->lists_written++]);
        }
        writer_state(writer, subject, true);
        writer_mark(writer, start, hash_text("LIST") + sections++);
        writer_end(writer);
    } while (!writer->failed && writer->lists_written < writer->lists.count);
}

static void copy_column(writer *writer, const field *field, const uint8_t *from, size_t stride,
                        size_t count) {
    if (stride == field->size && !is_numbered(field)) {
        writer_bytes(writer, from, stride * count);
        return;
    }
    uint8_t *room = writer_room(writer, field->size * count);
    if (!room || !count) return;
    if (stride == field->size)
        memcpy(room, from, stride * count);
    else
        for (size_t i = 0; i < count; i++)
            value_copy(room + i * field->size, from + i * stride, field->size);
}

/* Which objects have numbers depends on those that can't be saved, so their columns are no source.
 */
static void mark_column(writer *writer, const field *field, size_t start) {
    stretch *made = writer_mark(writer, start,
                                neap_mix(hash_text(field->schema->name)) + hash_text(field->name));
    if (!made) return;
    made->type = (uint8_t)field->type;
    made->is_source = field->type != NEAP_OBJECT;
    made->numbered = (uint32_t)(field->type == NEAP_STRING ? writer->strings.count
                                : field->element           ? writer->lists.count
                                                           : writer->objects.count);
}

void writer_column(writer *writer, const field *field, const uint8_t *from, size_t stride,
                   size_t count) {
    const late_column column = {writer->body->count, count, field};
    copy_column(writer, field, from, stride, count);
    if (writer->outline && writer->subject) mark_column(writer, field, column.offset);
    if (writer->failed || !is_numbered(field)) return;
    if (!writer->outline || writer->subject)
        number_column(writer, column);
    else if (!VECTOR_PUSH(writer->memory, &writer->late, column))
        check(writer, NULL);
}

void writer_records(writer *writer, const schema *schema, const uint8_t *records, size_t count) {
    for (const field *f = schema->fields; count && f < schema->fields + schema->field_count; f++)
        if (writer_keeps(writer, f))
            writer_column(writer, f, records + f->offset, schema->size, count);
}
