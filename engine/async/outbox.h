/* An outbox: the events that a background step has emitted, in order. They wait there until its
 * system's next run emits them as its own. */
#pragma once

#include "async/job_record.h"
#include "tick/system.h"

enum {
    OUTBOX_LIMIT = 1 << 20 /* events */
};

typedef struct waiting_event {
    schema *schema;
    size_t at;    /* in `values` */
    double after; /* the seconds of its delay, from when it lands */
} waiting_event;

typedef struct outbox {
    VECTOR(waiting_event) events;
    waiting_event draft; /* the one that is being filled in */
    bytes values, texts;
    bytes room; /* for job_record_read */
} outbox;

/* Those that return false have set the error. */

/* Whether a step may emit one more. */
bool outbox_check_room(const outbox *outbox, neap_error *error);

/* Starts a draft, with the event's defaults. It replaces one that was not sent. */
bool outbox_draft(outbox *outbox, schema *event, neap_error *error);
bool outbox_send(outbox *outbox, double after, neap_error *error);

static inline job_record outbox_record(outbox *outbox, const waiting_event *event) {
    return (job_record){event->schema, outbox->values.items + event->at, &outbox->texts};
}

/* Emits them from the context's run, and keeps them, as that may yet fail. */
bool outbox_land(outbox *outbox, context *context);

/* Drops those that the system doesn't declare that it emits. */
void outbox_keep_declared(outbox *outbox, const struct system *system);

void outbox_clear(outbox *outbox);
void outbox_free(memory *memory, outbox *outbox);
