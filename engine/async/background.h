/* Background systems. Each is a main-thread system that runs once, with a step of its own in flight
 * between its runs. The step owns the state from the end of one run to the start of the next.
 *
 * The state is the resource "NAME:state", which no lookup by name finds. */
#pragma once

#include "async/job.h"

enum {
    MESSAGE_LIMIT = 65536 /* waiting for one system's next step */
};

/* Messages `first` to `last`, which went with a step that failed. */
typedef struct loss {
    uint64_t first, last;
} loss;

/* With the state, all that a system's next run depends on. */
typedef struct mailbox {
    bool unapplied;   /* a step has been started since the last was applied */
    bool failed;      /* so enabling the system starts it afresh */
    uint64_t posted;  /* messages are numbered from 1 */
    uint64_t sent;    /* with a step */
    uint64_t handled; /* by a step that has been applied, unless lost */
    bytes inbox;      /* those not sent: each a uint64_t size, and its bytes padded to 8 */
    VECTOR(loss) losses;
} mailbox;

typedef struct background {
    async_job step; /* first, so that the job is the background too */
    job_definition definition;
    struct system *system;
    executor *executor;
    schema *state;
    void **fields;  /* of the state, in the order that its definition lists them */
    void **columns; /* the kernel's */
    neap_background_def calls;
    neap_kernel own; /* the system's kernel, for a C host */
    bool takes_messages;

    mailbox mailbox;
    bytes sending; /* the messages of the step in flight */
    bool wanted;   /* the present run has asked for a step */
    uint64_t nanoseconds;
    uint32_t slow_steps; /* in a row */
    bool warned;
} background;

/* What a definition leaves unsaid. */
typedef struct background_body {
    system_body system; /* with a driver, that stands for `collect` and `apply` */
    bool steps;         /* a script has the step */
    bool listens;       /* or an `on_message` */
} background_body;

/* These return NULL, 0 or false with the store's error set. A patch takes over the state, thread,
 * messages and last step of the system of its name. */
background *background_declare(neap_world *world, const neap_background_def *def,
                               background_body body);
background *background_patch(neap_world *world, const neap_background_def *def,
                             background_body body);
background *background_find(neap_world *world, const char *name);
uint64_t background_post(neap_world *world, background *background, const void *message,
                         size_t size);
bool background_has_handled(const background *background, uint64_t number);

/* The message at `*at` of some that are laid out as an inbox, moving past it; NULL at the end. */
const uint8_t *background_message(const bytes *messages, size_t *at, size_t *size);

/* No step may be in flight. */
void background_reset_state(const background *background);

/* Waits for the step. If it failed, the state is then the default. */
void background_await(background *background);

/* Before a run: waits, and fails the run if the step failed. */
bool background_begin_run(neap_world *world, struct system *system);

/* In a run: whether there is a step to apply, which then counts as applied. */
bool background_take(background *background);

/* After a run: starts the step that it asked for, unless it failed. */
void background_end_run(neap_world *world, struct system *system);

/* Says once, on stderr, that steps take longer than the time they cover. None may be in flight. */
void background_check_pace(neap_world *world, background *background);
/* When its system is enabled: after a failure, starts its thread's Lua state and figures afresh. */
void background_enable(struct system *system);

/* NULL if the system is not a background system. */
background *background_of(const struct system *system);
