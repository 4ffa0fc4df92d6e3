/* Writing the sections of a body. The first failure sticks and makes the rest do nothing, so only
 * the end needs a check. */
#pragma once

#include "persist/format.h"
#include "tick/world.h"

typedef struct writer {
    neap_world *world;
    memory *memory; /* of all that is below */
    bytes *body;
    /* Unless NULL, takes the body whenever it has grown long. False with the store's error set. */
    bool (*drain)(void *user, const bytes *body);
    void *user;
    bool whole; /* with transient data, and objects by their handles, which only a state transfer
                 * can use
                 */
    bool failed;

    size_t section;                  /* where the open one starts */
    uint32_t *schema_numbers;        /* by id */
    VECTOR(uint32_t) string_numbers; /* by handle; 0 until it is met */
    VECTOR(neap_string) strings;     /* in the order met */
    object_uses objects;             /* likewise */
} writer;

static inline bool writer_keeps(const writer *writer, const field *field) {
    return writer->whole || format_keeps(field->type, format_flags(field->schema));
}

static inline bool writer_keeps_events(const writer *writer, const event_queue *queue) {
    return writer->whole || !queue->schema->transient;
}

void writer_begin(writer *writer, const char *tag);
void writer_end(writer *writer);

/* Zeroed working memory for the caller to free, or NULL. */
void *writer_scratch(writer *writer, size_t size);

void writer_bytes(writer *writer, const void *from, size_t size);
void writer_number(writer *writer, uint64_t number);
void writer_text(writer *writer, const char *text, size_t length);
void writer_name(writer *writer, const char *name);
void writer_schema(writer *writer, const schema *schema);

/* Writes a count of 0, which writer_count then raises by one each time. */
size_t writer_counter(writer *writer);
void writer_count(writer *writer, size_t counter);

/* `count` values that lie `stride` apart, as one column. */
void writer_column(writer *writer, const field *field, const uint8_t *from, size_t stride,
                   size_t count);

/* A column for each field that is kept. */
void writer_records(writer *writer, const schema *schema, const uint8_t *records, size_t count);
