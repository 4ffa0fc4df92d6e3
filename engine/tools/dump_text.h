/* For the dump*.c files: writing facts, with values as a script would spell them. */
#pragma once

#include "tools/dump.h"

enum {
    KEY_SIZE = 1024
};

/* A key or a value is all that is added up to the next dump_end. */
PRINTF_LIKE(2) void dump_add(dump *dump, const char *format, ...);
void dump_end(dump *dump);

#define dump_key(dump, ...) (dump_add(dump, __VA_ARGS__), dump_end(dump))
#define dump_value dump_key

/* Whether its values are written and compared as others are. */
static inline bool dump_shows(const field *field) {
    return field->type != NEAP_OBJECT && !field->schema->transient;
}

/* Adds `count` adjacent values. */
void dump_values(dump *dump, const field *field, const uint8_t *values, size_t count);

/* Adds a record as a table, and ends the value. */
void dump_record(dump *dump, const schema *schema, const uint8_t *record);

/* Where the fields of one value are: in a record, or else in a row. */
typedef struct holder {
    const uint8_t *record;
    place place;
} holder;

/* The fact for a field, named by `key` and the field. A list of records has one, with its first
 * member. */
void dump_field(dump *dump, const char *key, holder from, const field *f);

/* A fact for each object, named likewise and, if there are several, by its number. */
void dump_objects(dump *dump, const char *key, const field *field, const uint8_t *values,
                  size_t count);
void dump_record_objects(dump *dump, const char *key, const schema *schema, const uint8_t *record);
