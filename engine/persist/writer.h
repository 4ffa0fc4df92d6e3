/* Writing the body of a save or a snapshot: a list of sections, as docs/save-format.md describes.
 * After the first failure every call does nothing, so `failed` needs checking only at the end. */
#pragma once

#include "persist/format.h"
#include "tick/world.h"

enum {
    DRAIN_BYTES = 1 << 19 /* a body is drained at the end of the section that makes it this long */
};

/* Bytes that have room in the body, but have not been copied there yet. */
typedef struct deferred_copy {
    size_t offset;
    const void *from;
    size_t size;
} deferred_copy;

/* The caller sets the members down to `whole`, and zeroes the rest. */
typedef struct writer {
    neap_world *world;
    memory *memory; /* of the body and the vectors below */
    bytes *body;
    /* Optional. Called with the bytes so far whenever they have grown long, after which `body` is
     * emptied. Returns false with the store's error set. */
    bool (*drain)(void *user, const bytes *body);
    void *user;
    bool whole; /* keeps transient data and object handles, see capture_whole */

    bool failed;
    bool defers; /* between writer_defer_copies and writer_finish_copies */
    VECTOR(deferred_copy) copies;
    size_t section;                    /* where the open section starts */
    uint32_t *schema_numbers;          /* by schema id: its number in the body */
    VECTOR(uint32_t) string_numbers;   /* by handle: its number in the body, or 0 */
    VECTOR(neap_string) strings;       /* in the order first written */
    VECTOR(const struct list *) lists; /* in the order written */
    object_uses objects;               /* in the order written */
} writer;

static inline bool writer_keeps(const writer *writer, const field *field) {
    return writer->whole || format_keeps(field->type, format_flags(field->schema));
}

static inline bool writer_keeps_events(const writer *writer, const event_queue *queue) {
    return writer->whole || !queue->schema->transient;
}

/* Open and close a section. */
void writer_begin(writer *writer, const char *tag);
void writer_end(writer *writer);

/* Between these two calls, long copies may be put off, and the second then makes them all in
 * parallel. Whatever is written meanwhile must stay where it is until then. */
void writer_defer_copies(writer *writer);
void writer_finish_copies(writer *writer);

/* Zeroed working memory for the caller to free, or NULL. */
void *writer_scratch(writer *writer, size_t size);

void writer_bytes(writer *writer, const void *from, size_t size);
void writer_number(writer *writer, uint64_t number);
void writer_text(writer *writer, const char *text, size_t length);
void writer_name(writer *writer, const char *name);
void writer_schema(writer *writer, const schema *schema);

/* For a list of unknown length: writer_counter writes a count of 0 and returns its place, and each
 * writer_count adds one to it. */
size_t writer_counter(writer *writer);
void writer_count(writer *writer, size_t counter);

/* Writes `count` values that lie `stride` apart as one column. */
void writer_column(writer *writer, const field *field, const uint8_t *from, size_t stride,
                   size_t count);

/* Writes the lists that the columns so far have numbered. */
void writer_lists(writer *writer);

/* Writes records as a column for each field that is kept. */
void writer_records(writer *writer, const schema *schema, const uint8_t *records, size_t count);
