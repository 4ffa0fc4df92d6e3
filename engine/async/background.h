/* Background systems, whose slow step runs on a thread of its own while the world goes on.
 *
 * To the tick, each is a main-thread system with no rows. Its run waits for the last step, applies
 * the result and starts the next step, which owns the system's state until the next run.
 *
 * That state is the resource "NAME:state", which no lookup by name finds. */
#pragma once

#include "async/job.h"
#include "async/outbox.h"

enum {
    MESSAGE_LIMIT = 65536 /* waiting for one system's next step */
};

/* Messages `first` to `last`, which were lost with a step that failed. */
typedef struct loss {
    uint64_t first, last;
} loss;

/* The messages posted to a background system, and how far its steps have got with them. With its
 * state and its outbox, this is all that a save needs. */
typedef struct mailbox {
    bool unapplied;   /* a step has been started since the last was applied */
    bool failed;      /* a failure disabled it, so enabling starts it afresh */
    uint64_t posted;  /* messages are numbered from 1 */
    uint64_t sent;    /* the last that was given to a step */
    uint64_t handled; /* the last whose step was applied, or that was lost */
    bytes inbox;      /* those not sent: each a uint64_t size, and its bytes padded to 8 */
    VECTOR(loss) losses;
} mailbox;

typedef struct background {
    async_job step; /* first, so that a pointer to it can be cast to the background */
    job_definition definition;
    struct system *system;
    executor *executor;
    schema *state;
    void **fields;  /* pointers into the state, in the order that its definition lists the fields */
    void **columns; /* the same, as the step's kernel lists them */
    const bundle **bundles; /* the events that the step's kernel lists */
    uint32_t bundle_count;
    neap_host host; /* what a step may call */
    neap_background_def calls;
    neap_kernel own; /* the system's kernel, for a C host */
    bool takes_messages;

    mailbox mailbox;
    outbox outbox;        /* the step's own while it is in flight */
    bytes sending;        /* the messages of the step in flight */
    bool wanted;          /* the present run has asked for a step */
    uint64_t nanoseconds; /* that the last step took */
    uint32_t slow_steps;  /* in a row */
    bool warned;          /* that it is too slow */
} background;

/* The parts of a background system that a script supplies. All zero for one defined in C. */
typedef struct background_body {
    system_body system; /* its driver replaces `collect` and `apply` */
    bool steps;         /* the step is a script */
    bool listens;       /* the script has an `on_message` */
} background_body;

/* These return NULL, 0 or false with the store's error set. A patch takes over the state, thread,
 * messages and last step of the system of its name. */
background *background_declare(neap_world *world, const neap_background_def *def,
                               background_body body);
background *background_patch(neap_world *world, const neap_background_def *def,
                             background_body body);
background *background_find(neap_world *world, const char *name);
uint64_t background_post(store *store, background *background, const void *message, size_t size);
bool background_has_handled(const background *background, uint64_t number);

/* Iterates over messages laid out as in `inbox`. Start `*at` at 0. NULL at the end. */
const uint8_t *background_message(const bytes *messages, size_t *at, size_t *size);

/* Sets the state to its defaults. No step may be running. */
void background_reset_state(const background *background);

/* Waits for the step. If it failed, the state is then the default, with no events. */
void background_await(background *background);

/* Before a run: waits for the step, and fails the run if that failed. */
bool background_begin_run(neap_world *world, struct system *system);

/* In a run: emits the step's events, and returns whether there is a step to apply, which then
 * counts as applied. If the events can't be emitted, the run fails. */
bool background_take(background *background, context *context);

/* Fills in `host`. */
void background_init_host(background *background);

/* After a run: starts the step that it asked for, unless it failed. */
void background_end_run(neap_world *world, struct system *system);

/* Says once, on stderr, that steps take longer than the time they cover. None may be in flight. */
void background_check_pace(background *background);

/* When its system is enabled: after a failure, starts its thread's Lua state and figures afresh. */
void background_enable(struct system *system);

/* NULL if the system is not a background system. */
background *background_of(const struct system *system);
