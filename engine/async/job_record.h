/* The records that jobs make: a task's result, or an event of a background step.
 *
 * A job can't intern strings or make lists. So until the record lands, one of those in it is either
 * a default's handle, or an offset into `texts` with the top bit set. At that offset are a uint32_t
 * size and the bytes. */
#pragma once

#include "storage/store.h"

typedef struct job_record {
    const schema *schema;
    uint8_t *values;
    bytes *texts; /* which several records may share */
} job_record;

/* Sets an element of a field: to `text` if that is not NULL. A list starts as an empty text for
 * element 0, and each later element is added to it before any other text is set. These two return
 * false if memory ran out. */
bool job_record_set(job_record record, const field *field, uint32_t element, double number,
                    const char *text, uint32_t size);

/* Copies an ordinary record in. Its objects become the defaults: a job can give no others, and
 * nothing would keep them from being collected. */
bool job_record_copy(job_record record, const uint8_t *from);

/* It as an ordinary record, which may lie in `room`. NULL with the error set. */
const uint8_t *job_record_read(job_record record, bytes *room, neap_error *error);
