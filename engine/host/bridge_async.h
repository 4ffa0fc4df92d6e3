/* The bridge, for background systems, tasks and named threads; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* ---- Declaring ---- */

/* Call this before the rest. The paths are where worker Lua states find their modules. */
bool neap_bridge_start_async(neap_bridge *bridge, const char *path, const char *cpath);

/* These declare a Lua body, as neap_bridge_system does. The main dispatcher knows it by `number`;
 * worker Lua states, and a task's prepare, are given -`number`. The first returns the id of the
 * schema of the background system's state. */
int32_t neap_bridge_background(neap_bridge *bridge, const neap_background_def *def, int32_t number,
                               bool steps, bool listens, bool patch);
bool neap_bridge_task(neap_bridge *bridge, const neap_task_def *def, int32_t number,
                      const neap_field_def *input);
bool neap_bridge_named_thread_system(neap_bridge *bridge, neap_system_def *def, int32_t number,
                                     bool once, bool observes, bool patch);

/* Gives the jobs of a task, background system or tail their code, or new upvalues. */
bool neap_bridge_set_closure(neap_bridge *bridge, const char *name, bool is_task, bool is_upvalues,
                             const char *text, size_t size);

/* ---- On the main thread ---- */

/* Posts a message to a background system, and returns the message's number. The second tells
 * whether that message has taken effect: 1 or 0, or -1 if there is no such system. */
double neap_bridge_send(neap_bridge *bridge, const char *system, const char *text, size_t size);
int32_t neap_bridge_handled(neap_bridge *bridge, const char *system, double number);

/* Whether all the tasks' requests are done within that time, so that a save needn't wait for any.
 */
bool neap_bridge_await_tasks(neap_bridge *bridge, double seconds);

/* In a background system's run: whether there is a step to apply, and asking for the next. */
bool neap_bridge_take_step(neap_bridge *bridge);
void neap_bridge_want_step(neap_bridge *bridge);

/* ---- In a run ---- */

/* Looks up a task. Returns -1 if there is none, 0 if its input is any plain value, or else a number
 * that changes when the task is declared again. The second lists its input's fields, one a call. */
double neap_bridge_find_task(neap_bridge *bridge, const char *name);
bool neap_bridge_task_input(neap_bridge *bridge, const char *name, uint32_t index,
                            neap_field_def *field);

/* Takes `text` if that is not NULL, or else the fields' numbers. Returns the handle. */
double neap_bridge_submit(neap_bridge *bridge, const char *name, const char *text, size_t size,
                          const double *numbers, double entity, uint32_t ticks);
bool neap_bridge_cancel(neap_bridge *bridge, double handle);

/* ---- In a job ---- */

typedef struct neap_job {
    const char *code, *upvalues;
    size_t code_size, upvalues_size;
    double upvalues_version;
    double tick, dt;
} neap_job;

void neap_bridge_job(neap_bridge *bridge, neap_job *job);

/* For a background step: its state, and its next message or NULL. */
uint8_t *neap_bridge_step_state(neap_bridge *bridge);
const char *neap_bridge_next_message(neap_bridge *bridge, size_t *size);

/* A step's event, which its system emits, is drafted, filled in as a result is, and sent. */
bool neap_bridge_draft_event(neap_bridge *bridge, int32_t schema);
bool neap_bridge_send_event(neap_bridge *bridge, double after);

/* A task's input, as text or else, with NULL, as numbers. */
const char *neap_bridge_input(neap_bridge *bridge, size_t *size, double *numbers);

/* Sets one element of its result: to `text` if that is not NULL. With no field, only says that
 * there is a result. For a list, an empty text as element 0 starts it, and each later one adds. */
bool neap_bridge_result(neap_bridge *bridge, int32_t field, uint32_t element, double number,
                        const char *text, uint32_t size);

/* A tail's copy of a resource, and of its next slice of rows. */
uint8_t *neap_bridge_copied_resource(neap_bridge *bridge, int32_t schema);
bool neap_bridge_next_copy(neap_bridge *bridge, neap_cursor *cursor);

#pragma GCC visibility pop
