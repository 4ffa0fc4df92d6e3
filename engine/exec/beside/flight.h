/* Work in flight as plain data, for hashing, saving and loading. Only between ticks.
 *
 * To read it: settle, and then visit. Once settled, a background system's state is an ordinary
 * resource, "NAME:state", in the store's list and its map of names.
 *
 * To restore it: clear, before any resource is written, and then put back each item. */
#pragma once

#include "exec/beside/background.h"
#include "exec/world.h"

/* Why a step or a task failed, which the tick that takes it will report. */
typedef struct flight_failure {
    const char *message; /* NULL if it did not */
    failure_kind kind;
} flight_failure;

/* A background system's; or, with an empty ledger, that of a tail whose last run failed. */
typedef struct flight_step {
    const char *system;
    ledger ledger;
    flight_failure failure;
} flight_step;

typedef struct flight_result {
    const char *task;
    uint64_t handle;
    neap_entity entity;
    uint64_t due; /* the tick at whose start it lands; 0 for the next, having asked for none */
    const schema *schema;
    const uint8_t *record; /* NULL if it has none. Its strings last until the next tick. */
    flight_failure failure;
} flight_result;

/* What is handed over lasts until the call returns. Results come in the order that they land. */
typedef struct flight_visitor {
    void *user;
    void (*step)(void *user, const flight_step *step);
    void (*result)(void *user, const flight_result *result);
} flight_visitor;

/* Waits for every step, and for the tasks that have a landing tick; with `all`, for the others and
 * for tails too. Deadlines bound the wait. */
void flight_settle(neap_world *world, bool all);

/* False with the store's error set. `all` is as it was for settling. */
bool flight_visit(neap_world *world, bool all, const flight_visitor *visitor);

/* Waits for what is running, and forgets all steps, messages and tasks. */
void flight_clear(neap_world *world);

/* The result schema of a task, or NULL if there is no such task. */
const schema *flight_task_result(const neap_world *world, const char *task);

/* Whether a ledger's messages and counts add up. */
bool flight_is_sound(const ledger *ledger);

/* Each copies what it is given, and ignores a name that the world lacks. A record is of the task's
 * present result. False with the store's error set, also for data that is not well formed. */
bool flight_restore_step(neap_world *world, const flight_step *step);
bool flight_restore_result(neap_world *world, const flight_result *result);
