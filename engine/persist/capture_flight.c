/* capture.h: work in flight, once it has been waited for. */
#include "exec/beside/flight.h"
#include "persist/capture.h"

static void put_failure(writer *writer, flight_failure failure) {
    writer_number(writer, failure.message ? 1U + failure.kind : 0);
    if (failure.message) writer_name(writer, failure.message);
}

static void put_step(void *user, const flight_step *step) {
    writer *writer = user;
    const ledger *ledger = &step->ledger;
    const uint64_t numbers[] = {ledger->unapplied, ledger->failed,  ledger->posted,
                                ledger->sent,      ledger->handled, ledger->inbox.count};
    writer_begin(writer, "STEP");
    writer_name(writer, step->system);
    writer_bytes(writer, numbers, sizeof numbers);
    writer_bytes(writer, ledger->inbox.items, ledger->inbox.count);
    writer_number(writer, ledger->losses.count);
    writer_bytes(writer, ledger->losses.items, sizeof(loss) * ledger->losses.count);
    put_failure(writer, step->failure);
    writer_end(writer);
}

static void put_result(void *user, const flight_result *result) {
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

void capture_flight(writer *writer) {
    writer->failed |=
        !flight_visit(writer->world, true, &(flight_visitor){writer, put_step, put_result});
}
