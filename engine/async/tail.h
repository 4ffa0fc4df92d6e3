/* Tails: systems that only read. A run copies what its rows hold, and the named thread works on the
 * copy while the world goes on. The next run waits for that, and reports how it ended. */
#pragma once

#include "async/job.h"

/* For each copied component, `columns` has an entry that is NULL if it is absent, and then one for
 * each field. */
typedef struct tail_slice {
    uint32_t count;
    const neap_entity *entities;
    void **columns;
} tail_slice;

/* A component or resource that is copied. */
typedef struct tail_part {
    const schema *schema;
    uint32_t column; /* a component's first */
    uint8_t *record; /* a resource's copy */
} tail_part;

typedef struct tail {
    async_job job; /* first, so that the job is the tail too */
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

/* These two return false with the store's error set. */
bool tail_check(neap_world *world, const struct system *system);
bool tail_attach(neap_world *world, struct system *system, executor *executor);

/* NULL if the system is not a tail. */
tail *tail_of(const struct system *system);

/* Waits for the copy to be finished with, which fails if a host's thread is gone. */
void tail_await(neap_world *world, tail *tail);

/* Whether the next run could go on without waiting, now or by the time the clock reads `until`. */
bool tail_is_ready(tail *tail, uint64_t until);

/* Once its thread has ended: false, with the store's error set, if the last run failed. */
bool tail_finish(neap_world *world, const tail *tail);

/* The part for the schema of that id, or NULL if it is not copied. */
const tail_part *tail_part_of(const tail *tail, uint32_t schema);
