/* Tails: systems that only read, and that the tick doesn't wait for. A run copies its rows, and the
 * named thread works on the copy while the world goes on. The next run waits for that work, and
 * reports any failure. */
#pragma once

#include "async/job.h"

/* A slice of copied rows. For each component, `columns` has an entry that is NULL if it is absent,
 * and then one for each field. */
typedef struct tail_slice {
    uint32_t count;
    const neap_entity *entities;
    void **columns;
} tail_slice;

/* A component or resource that is copied. */
typedef struct tail_part {
    const schema *schema;
    uint32_t column; /* a component's first entry in `columns` */
    uint8_t *record; /* a resource's copy */
} tail_part;

typedef struct tail {
    async_job job; /* first, so that a pointer to it can be cast to the tail */
    job_definition definition;
    struct system *system;
    executor *executor; /* NULL once that is closed */
    VECTOR(tail_part) parts;
    uint32_t column_count;
    void **columns; /* the kernel's */
    void **resources;

    arena copy;
    VECTOR(tail_slice) slices;
} tail;

/* Checking refuses a system that can't be a tail. Attaching makes it one, or sets the store's
 * error. */
bool tail_check(const struct system *system, neap_error *error);
bool tail_attach(neap_world *world, struct system *system, executor *executor);

/* NULL if the system is not a tail. */
tail *tail_of(const struct system *system);

/* Waits for the named thread to finish with the copy. If a host's thread is gone, the job fails. */
void tail_await(tail *tail);

/* Whether the next run could go on without waiting, now or by the time the clock reads `until`. */
bool tail_is_ready(tail *tail, uint64_t until);

/* Once its thread has ended: false, with the error set, if the last run failed. */
bool tail_finish(const tail *tail, neap_error *error);

/* The part for the schema of that id, or NULL if it is not copied. */
const tail_part *tail_part_of(const tail *tail, uint32_t schema);
