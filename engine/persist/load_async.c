/* loader.h: the pending state of background systems and tasks. A body holds their results. */
#include "async/tasks.h"
#include "persist/loader.h"
#include "storage/list_fields.h"

#include <math.h>
#include <string.h>

enum {
    /* Besides its task job and its record, a result needs a booking, and a place in two maps. */
    PENDING_TASK_BYTES = 256
};

static pending_failure take_failure(loader *loader) {
    const uint64_t kind = take_up_to(loader, 1 + FAILURE_THREAD);
    return kind ? (pending_failure){take_name(loader), (failure_kind)(kind - 1)}
                : (pending_failure){0};
}

/* The mailbox borrows from the body, and is only read. */
void read_step(loader *loader) {
    pending_step step = {.system = take_system_name(loader)};
    mailbox *mailbox = &step.mailbox;
    mailbox->unapplied = take_up_to(loader, 1);
    mailbox->failed = take_up_to(loader, 1);
    mailbox->posted = take_number(loader);
    mailbox->sent = take_number(loader);
    mailbox->handled = take_number(loader);
    mailbox->inbox.count = take_number(loader);
    mailbox->inbox.items = (uint8_t *)take_array(loader, mailbox->inbox.count, 1);
    mailbox->losses.count = take_count(loader);
    mailbox->losses.items = (loss *)take_array(loader, mailbox->losses.count, sizeof(loss));
    step.failure = take_failure(loader);
    if (loader->failed ||
        !loader_expect(loader, mailbox_is_valid(mailbox), "messages don't add up"))
        return;
    const load_listener *listener = loader->source.listener;
    if (listener) listener->step(listener->user, &step);
    loader->async_bytes += 2 * (mailbox->inbox.count + sizeof(loss) * mailbox->losses.count);
    loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->steps, step));
}

/* How many results of a task have been read, this one included; 0 if memory ran out. */
static size_t count_result(loader *loader, const char *task) {
    size_t *count = map_get_text(&loader->result_counts, task);
    if (count) return ++*count;
    count = loader_alloc(loader, 1, sizeof *count);
    if (!count) return 0;
    loader_has_room(loader,
                    map_put_text(&loader->store->memory, &loader->result_counts, task, count));
    return *count = 1;
}

/* At least as many as a job's record takes for the strings and lists among some values. */
static size_t text_bytes(const field *field, const uint8_t *values, size_t count) {
    size_t size = 0, length;
    for (size_t i = 0; field->type == NEAP_STRING && i < count;
         i++, size += length + sizeof(uint32_t))
        strings_text(&field->schema->store->strings, ((const neap_string *)values)[i], &length);
    if (!field->element) return size;
    const list *list = field_list(field, values);
    return sizeof(double) * (list->count + 1) +
           text_bytes(field->element, list->items, list->count);
}

/* `record` may be NULL. */
static size_t record_bytes(const schema *schema, const uint8_t *record) {
    size_t size = schema->size;
    for (const field *f = schema->fields; record && f < schema->fields + schema->field_count; f++)
        size += 2 * text_bytes(f, record + f->offset, f->count);
    return size;
}

static void keep_result(loader *loader, const pending_result *result, size_t count) {
    const task *task = map_get_text(&loader->world->structure.task_names, result->task);
    if (count > task->queue && !loader->failed)
        loader_check(loader, FAIL_LIMIT(&loader->store->error,
                                        "task \"%s\" has more requests pending than its %u; raise "
                                        "its `queue`",
                                        result->task, task->queue));
    loader->async_bytes +=
        sizeof(task_job) + PENDING_TASK_BYTES + record_bytes(result->schema, result->record);
    loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->results, *result));
}

void read_result(loader *loader) {
    pending_result result = {.task = take_name(loader)};
    result.handle = take_number(loader);
    result.entity = take_number(loader);
    result.due = take_number(loader);
    result.failure = take_failure(loader);
    const saved_schema *saved = take_schema(loader, KIND_COMPONENT | KIND_EVENT);
    const bool has_record = take_up_to(loader, 1);
    if (!saved || !loader_expect(loader, result.entity || saved->kind == KIND_EVENT,
                                 "a result has no entity to go to"))
        return;
    const uint8_t **columns = has_record ? take_columns(loader, saved, 1) : NULL;
    result.schema = saved->now;
    uint8_t *record = columns && saved->now ? loader_alloc(loader, 1, saved->now->size) : NULL;
    if (record) convert_records(loader, saved, columns, 0, record, 1);
    result.record = record;
    const load_listener *listener = loader->source.listener;
    if (listener) listener->result(listener->user, &result, loader->tick);
    const size_t count = count_result(loader, result.task);
    if (saved->now && pending_state_task_result(loader->world, result.task) == saved->now)
        keep_result(loader, &result, count);
    else if (count == 1)
        loader_note(loader,
                    "dropped: the results of task \"%s\", as nothing declares it to give %s",
                    result.task, saved->name);
}

void read_step_event(loader *loader) {
    pending_event event = {.system = take_system_name(loader),
                           .number = loader->step_events_read++};
    const uint64_t delay = take_number(loader);
    memcpy(&event.after, &delay, sizeof delay);
    saved_schema *saved = take_schema(loader, KIND_EVENT);
    const uint8_t **columns = saved ? take_columns(loader, saved, 1) : NULL;
    if (loader->failed || !columns ||
        !loader_expect(loader, event.after >= 0 && isfinite(event.after), "a delay is no time"))
        return;
    event.schema = saved->now;
    uint8_t *record = saved->now ? loader_alloc(loader, 1, saved->now->size + 1) : NULL;
    if (record) convert_records(loader, saved, columns, 0, record, 1);
    event.record = record;
    const load_listener *listener = loader->source.listener;
    if (listener && record) listener->event(listener->user, &event);
    if (record && pending_state_emits(loader->world, event.system, event.schema)) {
        loader->async_bytes += 2 * (sizeof event + record_bytes(event.schema, record));
        loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->step_events, event));
    } else if (!saved->lost_step_events) {
        saved->lost_step_events = true;
        loader_note(loader, "dropped: %s from the step of \"%s\", which is not declared to emit it",
                    saved->name, event.system);
    }
}

void check_async_room(loader *loader) {
    loader_has_room(loader, memory_allows(&loader->store->memory, loader->async_bytes));
}

bool place_async(loader *loader) {
    bool placed = true;
    VECTOR_EACH (step, &loader->steps) placed &= pending_state_restore_step(loader->world, step);
    VECTOR_EACH (result, &loader->results)
        placed &= pending_state_restore_result(loader->world, result);
    VECTOR_EACH (event, &loader->step_events)
        placed &= pending_state_restore_event(loader->world, event);
    return placed;
}
