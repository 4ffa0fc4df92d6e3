#include "async/pending_state.h"

#include "async/async.h"
#include "async/tail.h"

#include <math.h>
#include <string.h>

static bool is_included(const pending_task *pending, bool all) {
    return (all || pending->due) && !task_job_is_cancelled(pending->job);
}

void pending_state_settle(neap_world *world, bool all) {
    if (!async_of(world)) return;
    tasks *tasks = &async_of(world)->tasks;
    VECTOR_EACH (next, &async_of(world)->backgrounds) background_await(*next);
    VECTOR_EACH (next, &async_of(world)->tails)
        if (all) tail_await(*next);
    for (size_t i = tasks->pending.count; i--;)
        if (is_included(&tasks->pending.items[i], all))
            job_queue_await(&tasks->executor->queue, &tasks->pending.items[i].job->base.item,
                            INFINITY);
}

static pending_failure failure_of(const async_job *job) {
    return (pending_failure){job->failed ? async_job_message(job) : NULL, async_job_kind(job)};
}

static bool visit_events(background *self, const pending_state_visitor *visitor) {
    outbox *outbox = &self->outbox;
    size_t number = 0;
    VECTOR_EACH (event, &outbox->events) {
        if (event->schema->transient && !visitor->whole) continue;
        const uint8_t *record = job_record_read(outbox_record(outbox, event), &outbox->room,
                                                &event->schema->store->error);
        if (!record) return false;
        visitor->event(visitor->user, &(pending_event){self->system->def.name, event->schema,
                                                       record, event->after, number++});
    }
    return true;
}

bool pending_state_visit(neap_world *world, bool all, const pending_state_visitor *visitor) {
    if (!async_of(world)) return true;
    VECTOR_EACH (next, &async_of(world)->backgrounds)
        visitor->step(visitor->user, &(pending_step){(*next)->system->def.name, (*next)->mailbox,
                                                     failure_of(&(*next)->step)});
    VECTOR_EACH (next, &async_of(world)->tails)
        if (all && (*next)->job.failed)
            visitor->step(visitor->user, &(pending_step){.system = (*next)->system->def.name,
                                                         .failure = failure_of(&(*next)->job)});
    VECTOR_EACH (next, &async_of(world)->backgrounds)
        if (!visit_events(*next, visitor)) return false;
    VECTOR_EACH (pending, &async_of(world)->tasks.pending) {
        if (!is_included(pending, all)) continue;
        const task_job *job = pending->job;
        const task *task = job->target.task;
        const bool is_dropped =
            task->result->kind == KIND_EVENT && task->result->transient && !visitor->whole;
        const bool has_record = job->has_result && !job->base.failed && !is_dropped;
        const uint8_t *record = has_record ? tasks_record(&async_of(world)->tasks, job) : NULL;
        if (has_record && !record) return false;
        visitor->result(visitor->user,
                        &(pending_result){task->signature.name, job->handle, job->target.entity,
                                          pending->due, task->result, record,
                                          failure_of(&job->base)});
    }
    return true;
}

void pending_state_clear(neap_world *world) {
    if (!async_of(world)) return;
    tasks_cancel_all(&async_of(world)->tasks, NULL);
    tasks_free_cancelled(&async_of(world)->tasks, NULL);
    VECTOR_EACH (next, &async_of(world)->tails) {
        tail_await(*next);
        async_job_clear(&world_store(world)->memory, &(*next)->job);
    }
    VECTOR_EACH (next, &async_of(world)->backgrounds) {
        mailbox *kept = &(*next)->mailbox;
        background_await(*next);
        async_job_clear(&world_store(world)->memory, &(*next)->step);
        background_reset_state(*next);
        outbox_clear(&(*next)->outbox);
        *kept = (mailbox){.inbox = kept->inbox, .losses = kept->losses};
        kept->inbox.count = kept->losses.count = 0;
    }
}

static task *task_named(const neap_world *world, const char *name) {
    return map_get_text(&world->structure.task_names, name);
}

const schema *pending_state_task_result(const neap_world *world, const char *name) {
    const task *task = task_named(world, name);
    return task ? task->result : NULL;
}

static bool restore_failure(store *store, async_job *job, pending_failure failure) {
    if ((unsigned)failure.kind > FAILURE_THREAD)
        return FAIL(&store->error, "a failure is of no known kind");
    if (failure.message) async_job_fail(&store->memory, job, failure.kind, failure.message);
    return true;
}

bool mailbox_is_valid(const mailbox *mailbox) {
    uint64_t count = 0;
    uint64_t size;
    size_t at = 0;
    for (; at + sizeof size <= mailbox->inbox.count; count++) {
        memcpy(&size, mailbox->inbox.items + at, sizeof size);
        if (size > INPUT_LIMIT) return false;
        at += sizeof size + round_up(size, sizeof size);
    }
    return at == mailbox->inbox.count && mailbox->handled <= mailbox->sent &&
           mailbox->sent <= mailbox->posted && mailbox->posted - mailbox->sent == count;
}

bool pending_state_restore_step(neap_world *world, const pending_step *step) {
    store *store = world_store(world);
    const struct system *system = systems_get(world, step->system);
    if (system && tail_of(system))
        return restore_failure(world_store(world), &tail_of(system)->job, step->failure);
    if (!system || !background_of(system)) return true;
    const mailbox *given = &step->mailbox;
    mailbox *kept = &background_of(system)->mailbox;
    if (!mailbox_is_valid(given))
        return FAIL(&store->error, "the messages of \"%s\" are damaged", step->system);
    kept->inbox.count = kept->losses.count = 0;
    if (!VECTOR_RESERVE(&store->memory, &kept->losses, given->losses.count + 1) ||
        (given->inbox.count &&
         !bytes_append(&store->memory, &kept->inbox, given->inbox.items, given->inbox.count)))
        return FAIL_MEMORY(&store->error);
    VECTOR_EACH (loss, &given->losses) kept->losses.items[kept->losses.count++] = *loss;
    *kept = (mailbox){given->unapplied, given->failed, given->posted, given->sent,
                      given->handled,   kept->inbox,   kept->losses};
    return restore_failure(world_store(world), &background_of(system)->step, step->failure);
}

bool pending_state_restore_result(neap_world *world, const pending_result *result) {
    task *task = task_named(world, result->task);
    if (!task) return true;
    const request made = {.handle = result->handle, .entity = result->entity};
    task_job *job = tasks_add_pending(&async_of(world)->tasks, task, &made, result->due);
    if (!job || !restore_failure(world_store(world), &job->base, result->failure)) return false;
    if (!result->record) return true;
    job->has_result = job_record_copy(task_job_result(job), result->record);
    return job->has_result || FAIL_MEMORY(&world_store(world)->error);
}

static background *background_named(const neap_world *world, const char *name) {
    const struct system *system = systems_get(world, name);
    return system ? background_of(system) : NULL;
}

bool pending_state_emits(const neap_world *world, const char *system, const schema *event) {
    const background *found = background_named(world, system);
    return found && declaration_uses(&found->system->declaration, event) & USE_EMIT;
}

bool pending_state_restore_event(neap_world *world, const pending_event *event) {
    neap_error *error = &world_store(world)->error;
    outbox *outbox = &background_named(world, event->system)->outbox;
    return outbox_draft(outbox, event->schema, error) &&
           (job_record_copy(outbox_record(outbox, &outbox->draft), event->record) ||
            FAIL_MEMORY(error)) &&
           outbox_send(outbox, event->after, error);
}
