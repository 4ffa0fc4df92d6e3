/* Failed runs. A failure either halts the step, or is listed and disables its system. */
#pragma once

#include "tick/system.h"

typedef struct failures {
    neap_on_error on_error;
    bool ends_steps;    /* a step returns after a tick that lists one, so that its caller can act */
    uint32_t halted_at; /* the listed position of the failure that ends this step, or NO_FAILURE */
    uint32_t cut_at;    /* the same among fused systems, where it stops the later members */
    neap_error halt;    /* why the step ends */
    VECTOR(neap_failure *) list; /* those that did not halt the step */
    arena texts;
} failures;

static inline bool failure_has_halted(const failures *failures) {
    return failures->halted_at != NO_FAILURE;
}

/* Whether a step that began with `listed` failures must return before its next tick. */
static inline bool failure_ends_step(const failures *failures, size_t listed) {
    return failures->ends_steps && failures->list.count > listed;
}

/* Describes the run's failure, then disables the system or halts the step, as `on_error` says. */
void failure_report(failures *failures, structure *structure, struct system *system);

/* Adds to the list of failures. False if memory ran out. */
bool failure_list(failures *failures, const char *name, uint64_t tick, failure_kind kind,
                  const char *message);

/* Halts the step for a failure of no one system. */
void failure_halt(failures *failures, const neap_error *error);

/* True if nothing has halted. Otherwise moves the reason to `error`, so that the next step can run.
 */
bool failure_take(failures *failures, neap_error *error);
