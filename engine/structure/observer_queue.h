/* Observer queues. Each observer has a log of the entities that have started or stopped matching
 * its query, which it is told of after the sync point.
 *
 * An entity counts as `entered` from when its `enter` call is due until its exit is logged. Only an
 * entered entity logs an exit, and an entry is skipped unless the entity still matches when the log
 * is read. So `enter` and `exit` calls come in pairs, however an entity comes and goes between
 * them. */
#pragma once

#include "storage/query.h"
#include "structure/bundle.h"

#define NOTIFY_ENTER SIZE_MAX

typedef struct notification {
    neap_entity entity;
    size_t kept;    /* an exit's place in `kept`, or NOTIFY_ENTER */
    bool is_change; /* with NOTIFY_ENTER: the entity has entered before, and has changed since */
} notification;

typedef struct observer_queue {
    query *query;
    schema_list keeps; /* the components whose last values an exit can read */
    size_t kept_size;
    VECTOR(notification) log;
    size_t told; /* how much of the log the present run has been told */
    bytes kept; /* for each exit and component: 8 bytes that say if it was there, then its record */
    bytes entered; /* by slot */
} observer_queue;

/* Logs all present matches as entering. The queue must stay at its address until stopped.
 */
bool observer_queue_start(structure *structure, observer_queue *observed);
void observer_queue_stop(structure *structure, observer_queue *observed);

/* Empties the log, so that the components which it keeps may have changed their sizes. */
void observer_queue_reset(observer_queue *observed);

/* Logs every present match as entering, or every entered entity as leaving. */
bool observer_queue_enter_all(structure *structure, observer_queue *observed);
bool observer_queue_leave_all(structure *structure, observer_queue *observed);

/* Forgets the entries that are logged, and keeps the exits and changes. */
void observer_queue_drop_entries(observer_queue *observed);

/* An entity moves between tables, where NULL is the side of a spawn or a despawn. The first call
 * makes room in every log, and the second logs the move. The row must still be in `from`, and a
 * move's flips still to be made. A spawn must have its sparse components already. */
bool observer_queue_reserve(structure *structure, const table *from, const table *to, size_t count);
void observer_queue_note(structure *structure, neap_entity entity, place from, const table *to);

/* Whether a logged entry still counts. If so, the entity is entered from now on. */
bool observer_queue_admit(const store *store, observer_queue *observed, neap_entity entity);

/* The last value of a component, or NULL if the entity lacked it. */
uint8_t *notification_record(const observer_queue *observed, const notification *exit,
                             const schema *schema);

/* Marks a component as one that the entity had, and gives its record to fill. NULL if it is not
 * among those kept. */
uint8_t *notification_keep(observer_queue *observed, const notification *exit,
                           const schema *schema);

/* After observer_queue_leave_all: whether memory ran out before every exit was told. */
bool observer_queue_owes_exits(const observer_queue *observed);

/* Whether any log may note a move between these tables. NULL is a spawn's or despawn's. */
bool observer_queue_notices(const structure *structure, const table *from, const table *to);
