/* loader.h: failing, reporting, and taking words from a section. */
#include "persist/loader.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool loader_check(loader *loader, bool fine) {
    loader->failed |= !fine;
    return !loader->failed;
}

bool loader_expect(loader *loader, bool fine, const char *flaw) {
    if (!fine && !loader->failed)
        error_set(&loader->store->error, NEAP_FILE,
                  "it is damaged: %s (section %.4s); use another copy", flaw, loader->tag);
    return loader_check(loader, fine);
}

bool loader_has_room(loader *loader, bool fine) {
    return loader_check(loader, fine || loader->failed || FAIL_MEMORY(&loader->store->error));
}

bool loader_allows(loader *loader, uint64_t count, size_t size, const char *things) {
    const size_t most = loader->source.max_size;
    return loader_check(loader,
                        loader->failed || !most || count <= most / size ||
                            FAIL_LIMIT(&loader->store->error,
                                       "its %s are over the limit; if you trust it, raise max_size",
                                       things));
}

void *loader_alloc(loader *loader, size_t count, size_t size) {
    void *block = loader->failed ? NULL : arena_alloc(&loader->arena, count * size);
    loader_has_room(loader, block != NULL);
    return block;
}

void loader_note(loader *loader, const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t length = 0;
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ') line[length] = '?';
    line[length++] = '\n';
    loader_has_room(loader, bytes_append(&loader->store->memory, &loader->report, line, length));
}

const void *take_array(loader *loader, uint64_t count, size_t size) {
    const uint8_t *taken = loader->at;
    if (!loader_expect(loader, count <= (size_t)(loader->end - taken) / size,
                       "it claims more than it holds"))
        return NULL;
    loader->at += round_up(count * size, WORD);
    return taken;
}

uint64_t take_number(loader *loader) {
    const uint64_t *number = take_array(loader, 1, WORD);
    return number ? *number : 0;
}

uint64_t take_up_to(loader *loader, uint64_t most) {
    const uint64_t number = take_number(loader);
    return loader_expect(loader, number <= most, "a number is out of range") ? number : 0;
}

size_t take_count(loader *loader) {
    const uint64_t count = take_number(loader);
    const bool fits = count <= (size_t)(loader->end - loader->at) / WORD;
    return loader_expect(loader, fits, "it claims more than it holds") ? count : 0;
}

const char *take_text(loader *loader, size_t *length) {
    *length = take_up_to(loader, UINT64_MAX - 1);
    const char *text = take_array(loader, *length + 1, 1);
    return text && loader_expect(loader, !text[*length], "a text has no end") ? text : NULL;
}

const char *take_name(loader *loader) {
    size_t length;
    const char *name = take_text(loader, &length);
    return name && loader_expect(loader, strlen(name) == length, "a name has a 0 in it") ? name
                                                                                         : "";
}

saved_schema *take_schema(loader *loader, unsigned kinds) {
    const uint64_t number = take_number(loader);
    const bool known = number < loader->described && loader->schemas.items[number]->kind & kinds;
    if (!loader_expect(loader, known, "it refers to data that it doesn't describe")) return NULL;
    return loader->schemas.items[number];
}

saved_schema *take_schema_once(loader *loader, schema_kind kind) {
    saved_schema *saved = take_schema(loader, kind);
    if (!saved || !loader_expect(loader, !saved->is_read, "it is there twice")) return NULL;
    saved->is_read = true;
    return saved;
}

const uint8_t **take_columns(loader *loader, const saved_schema *schema, uint64_t count) {
    const size_t merged = schema->now ? schema->now->field_count : 0;
    const uint8_t **columns = loader_alloc(loader, schema->field_count + merged, sizeof *columns);
    for (uint32_t i = 0; columns && i < schema->field_count; i++)
        if (schema->fields[i].kept) columns[i] = take_array(loader, count, schema->fields[i].size);
    return loader->failed ? NULL : columns;
}

bool loader_purges(const loader *loader, const char *name) {
    const purge_list *purged = loader->source.purged;
    return purged && (purged->has_all || map_get_text(&purged->names, name));
}

bool loader_purges_value(loader *loader, const field *field, size_t number) {
    if (!loader->source.purged) return false;
    size_t length;
    const char *value =
        strings_text(&loader->store->strings, loader_string(loader, number), &length);
    bytes *name = &loader->store->key;
    const size_t most = 2 * NAME_LIMIT + 3 + length;
    name->count = 0;
    if (!loader_has_room(loader, VECTOR_RESERVE(&loader->store->memory, name, most))) return false;
    snprintf((char *)name->items, most, "%s.%s=%.*s", field->schema->name, field->name, (int)length,
             value);
    return loader_purges(loader, (const char *)name->items);
}

void candidates_offer(const loader *loader, candidates *candidates, const char *name,
                      size_t pack_length) {
    const bool is_known = map_get(&loader->bare_packs, name, pack_length) != NULL;
    if (is_known && !candidates->is_known) candidates->count = 0;
    if (is_known >= candidates->is_known)
        *candidates = (struct candidates){name, candidates->count + 1, is_known};
}
