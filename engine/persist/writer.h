/* Writing the body of a save or a snapshot: a list of sections, as docs/formats.md describes.
 * After the first failure every call does nothing, so `failed` needs checking only at the end. */
#pragma once

#include "persist/format.h"
#include "persist/outline.h"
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

/* A column that still has handles in place of numbers. */
typedef struct late_column {
    size_t offset, count;
    const field *field;
} late_column;

/* The caller sets the members down to `whole`, and zeroes the rest. */
typedef struct writer {
    neap_world *world;
    memory *memory; /* of the body and the vectors below */
    bytes *body;
    /* Optional. Called with the bytes so far whenever they have grown long, after which `body` is
     * emptied. Returns false with the store's error set. */
    bool (*drain)(void *user, const bytes *body);
    void *user;
    outline *outline;   /* optional, but not with `drain`; it must be empty */
    bool whole;         /* keeps transient data and object handles, see capture_whole */
    bool levels_stamps; /* each is lowered as far as no watch can tell, so that they pack well */

    bool failed;
    bool defers; /* between writer_defer_copies and writer_finish_copies */
    VECTOR(deferred_copy) copies;
    size_t section;                    /* where the open section starts */
    uint32_t *schema_numbers;          /* by schema id: its number in the body */
    VECTOR(uint32_t) string_numbers;   /* by handle: its number in the body, or 0 */
    VECTOR(neap_string) strings;       /* in the order first written */
    VECTOR(const struct list *) lists; /* in the order written */
    object_uses objects;               /* in the order written */
    size_t lists_written;
    subject subject; /* of what is being written, if it is state */
    bool shifts;
    uint64_t place; /* tells a section's columns from others of the same fields */
    VECTOR(late_column) late;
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

/* Until the section ends, or the next such call, each column is of this part of the state: see
 * outline.h. State must be written in an order that doesn't depend on the order of declarations. */
static inline void writer_state(writer *writer, subject subject, bool shifts) {
    writer->subject = subject;
    writer->shifts = shifts;
}

/* If that is state, marks all from `start` to the body's end as one stretch, and returns it. */
stretch *writer_mark(writer *writer, size_t start, uint64_t name);

/* Adds a number to what is compared of the state. */
void writer_fact(writer *writer, subject subject, uint64_t fact);

/* With an outline, the strings, lists and objects of columns that are not state get their numbers
 * only now, so that they move none of the state's. */
void writer_number_late(writer *writer);

/* Writes a watched component's stamps. */
void writer_stamps(writer *writer, const schema *schema, const uint32_t *stamps, size_t count);

/* Between these two calls, long copies may be put off, and the second then makes them all in
 * parallel. Whatever is written meanwhile must stay where it is until then. */
void writer_defer_copies(writer *writer);
void writer_finish_copies(writer *writer);

/* Zeroed working memory for the caller to free, or NULL. */
void *writer_scratch(writer *writer, size_t size);

/* Adds bytes for the caller to fill, or gives NULL. They move at the next call. */
void *writer_room(writer *writer, size_t size);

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

/* Writes the lists that columns have numbered since the last call. */
void writer_lists(writer *writer);

/* Writes records as a column for each field that is kept. */
void writer_records(writer *writer, const schema *schema, const uint8_t *records, size_t count);
