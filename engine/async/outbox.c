#include "async/outbox.h"

#include <string.h>

bool outbox_check_room(const outbox *self, neap_error *error) {
    return self->events.count < OUTBOX_LIMIT ||
           FAIL_LIMIT(error, "a step can emit at most %d events; put bulk in its state",
                      OUTBOX_LIMIT);
}

bool outbox_draft(outbox *self, schema *event, neap_error *error) {
    const size_t at = self->values.count;
    if (!bytes_append(&event->store->memory, &self->values, event->defaults, event->size))
        return FAIL_MEMORY(error);
    self->draft = (waiting_event){event, at, 0};
    return true;
}

bool outbox_send(outbox *self, double after, neap_error *error) {
    self->draft.after = after > 0 ? after : 0;
    return moment_check_delay(after, error) &&
           (VECTOR_PUSH(&self->draft.schema->store->memory, &self->events, self->draft) ||
            FAIL_MEMORY(error));
}

bool outbox_land(outbox *self, context *context) {
    const bundle *bundle = NULL;
    uint8_t *values = NULL;
    VECTOR_EACH (event, &self->events) {
        if (!bundle || bundle->schemas[0] != event->schema) {
            bundle = bundle_of_schema(context->structure, event->schema, &context->error);
            values = bundle ? context_scratch(context, bundle->size + 1) : NULL;
        }
        const uint8_t *record =
            values ? job_record_read(outbox_record(self, event), &self->room, &context->error)
                   : NULL;
        if (!record) return false;
        bundle_from_record(bundle, values, record);
        if (!(event->after > 0 ? context_emit_after(context, 0, bundle, values, event->after)
                               : context_command(context, 0, COMMAND_EMIT, 0, bundle, values)))
            return false;
    }
    return true;
}

void outbox_keep_declared(outbox *self, const struct system *system) {
    size_t kept = 0;
    VECTOR_EACH (event, &self->events)
        if (declaration_uses(&system->declaration, event->schema) & USE_EMIT)
            self->events.items[kept++] = *event;
    self->events.count = kept;
}

void outbox_clear(outbox *self) {
    self->events.count = self->values.count = self->texts.count = 0;
}

void outbox_free(memory *memory, outbox *self) {
    VECTOR_FREE(memory, &self->events);
    VECTOR_FREE(memory, &self->values);
    VECTOR_FREE(memory, &self->texts);
    VECTOR_FREE(memory, &self->room);
}
