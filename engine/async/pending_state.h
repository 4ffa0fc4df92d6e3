/* Unfinished asynchronous work as plain data, for hashing, saving and loading. Only between ticks.
 *
 * To read it: settle, and then visit. Once settled, a background system's state is an ordinary
 * resource, "NAME:state", in the store's list and its map of names.
 *
 * To restore it: clear, before any resource is written, and then restore each item. */
#pragma once

#include "async/background.h"
#include "tick/world.h"

/* Why a step or a task failed, which the tick that takes it will report. */
typedef struct pending_failure {
    const char *message; /* NULL if it did not */
    failure_kind kind;
} pending_failure;

/* The state of a background system; or, with an empty mailbox, of a tail whose last run failed. */
typedef struct pending_step {
    const char *system;
    mailbox mailbox;
    pending_failure failure;
} pending_step;

/* A finished task whose result has not been applied yet. */
typedef struct pending_result {
    const char *task;
    uint64_t handle;
    neap_entity entity;
    uint64_t due; /* the tick at whose start it is applied; 0 for the next */
    const schema *schema;
    const uint8_t *record; /* NULL if it has none. Its strings last until the next tick. */
    pending_failure failure;
} pending_result;

/* An event that a step has emitted, and that its system has yet to. */
typedef struct pending_event {
    const char *system;
    schema *schema;
    const uint8_t *record; /* its strings last until the next tick */
    double after;
    size_t number; /* among its step's, from 0 */
} pending_event;

/* Each argument lasts until its call returns. Results and events come in the order that they will
 * be applied.
 */
typedef struct pending_state_visitor {
    void *user;
    void (*step)(void *user, const pending_step *step);
    void (*result)(void *user, const pending_result *result);
    void (*event)(void *user, const pending_event *event);
    bool whole; /* transient events are visited too */
} pending_state_visitor;

/* Waits for every step, and for the tasks that have a landing tick; with `all`, for the others and
 * for tails too. Deadlines bound the wait. */
void pending_state_settle(neap_world *world, bool all);

/* False with the store's error set. `all` is as it was for settling. */
bool pending_state_visit(neap_world *world, bool all, const pending_state_visitor *visitor);

/* Waits for what is running, and forgets all steps, messages and tasks. */
void pending_state_clear(neap_world *world);

/* The result schema of a task, or NULL if there is no such task. */
const schema *pending_state_task_result(const neap_world *world, const char *task);

/* Whether the world has a background system of that name which emits the event. */
bool pending_state_emits(const neap_world *world, const char *system, const schema *event);

/* Whether a mailbox's messages and counts add up. */
bool mailbox_is_valid(const mailbox *mailbox);

/* Each copies what it is given, and ignores a name that the world lacks. A record is of the task's
 * present result. False with the store's error set, also for data that is not well formed. */
bool pending_state_restore_step(neap_world *world, const pending_step *step);
bool pending_state_restore_result(neap_world *world, const pending_result *result);

/* The same, for an event that pending_state_emits. */
bool pending_state_restore_event(neap_world *world, const pending_event *event);
