/* capture.h: the pending state of background systems and tasks, once their jobs have ended. */
#include "async/pending_state.h"
#include "persist/capture.h"

static void put_failure(writer *writer, pending_failure failure) {
    writer_number(writer, failure.message ? 1U + failure.kind : 0);
    if (failure.message) writer_name(writer, failure.message);
}

static void put_step(void *user, const pending_step *step) {
    writer *writer = user;
    const mailbox *mailbox = &step->mailbox;
    const uint64_t numbers[] = {mailbox->unapplied, mailbox->failed,  mailbox->posted,
                                mailbox->sent,      mailbox->handled, mailbox->inbox.count};
    writer_begin(writer, "STEP");
    writer_name(writer, step->system);
    writer_bytes(writer, numbers, sizeof numbers);
    writer_bytes(writer, mailbox->inbox.items, mailbox->inbox.count);
    writer_number(writer, mailbox->losses.count);
    writer_bytes(writer, mailbox->losses.items, sizeof(loss) * mailbox->losses.count);
    put_failure(writer, step->failure);
    writer_end(writer);
}

static void put_result(void *user, const pending_result *result) {
    writer *writer = user;
    writer_begin(writer, "TASK");
    writer_name(writer, result->task);
    writer_number(writer, result->handle);
    writer_number(writer, result->entity);
    writer_number(writer, result->due);
    put_failure(writer, result->failure);
    writer_schema(writer, result->schema);
    writer_number(writer, result->record != NULL);
    if (result->record) writer_records(writer, result->schema, result->record, 1);
    writer_end(writer);
}

static void put_event(void *user, const pending_event *event) {
    writer *writer = user;
    writer_begin(writer, "EMIT");
    writer_name(writer, event->system);
    writer_bytes(writer, &event->after, sizeof event->after);
    writer_schema(writer, event->schema);
    writer_records(writer, event->schema, event->record, 1);
    writer_end(writer);
}

void capture_async(writer *writer) {
    writer->failed |= !pending_state_visit(
        writer->world, true,
        &(pending_state_visitor){writer, put_step, put_result, put_event, writer->whole});
}
