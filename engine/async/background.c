#include "async/background.h"

#include "async/async.h"
#include "kernel/host.h"
#include "os/machine.h"
#include "tick/batch.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    /* The first step may only be warming up. */
    SLOW_STEPS = 2
};

const uint8_t *background_message(const bytes *messages, size_t *at, size_t *size) {
    if (*at >= messages->count) return NULL;
    const uint8_t *message = messages->items + *at + sizeof(uint64_t);
    *size = ((const uint64_t *)message)[-1];
    *at += sizeof(uint64_t) + round_up(*size, sizeof(uint64_t));
    return message;
}

/* The system whose step this thread is running. */
static _Thread_local background *stepping;

static void deliver_messages(const neap_batch *batch) {
    context *context = host_context(batch);
    const background *self = stepping;
    size_t at = 0;
    size_t size;
    for (const uint8_t *message; run_failed_row(context->run) == NO_FAILURE &&
                                 (message = background_message(&self->sending, &at, &size));) {
        guard_note_progress(&context->guard);
        self->calls.on_message(batch, self->fields, message, size);
    }
}

static void emit_after(const neap_batch *batch, uint32_t row, uint32_t index, const void *values,
                       double seconds) {
    context *context = host_context(batch);
    outbox *outbox = &stepping->outbox;
    (void)row;
    guard_enter_engine(&context->guard);
    if (host_in_list(context, 0, "bundles", index, stepping->bundle_count)) {
        const bundle *bundle = stepping->bundles[index];
        const bool drafted = outbox_check_room(outbox, &context->error) &&
                             outbox_draft(outbox, bundle->schemas[0], &context->error);
        if (drafted && values)
            bundle_to_record(bundle, values, bundle->schemas[0],
                             outbox_record(outbox, &outbox->draft).values);
        host_check(context, 0, drafted && outbox_send(outbox, seconds, &context->error));
    }
    guard_leave_engine(&context->guard);
}

static void emit(const neap_batch *batch, uint32_t row, uint32_t index, const void *values) {
    emit_after(batch, row, index, values, 0);
}

void background_init_host(background *self) {
    self->host = worldless_host_table;
    self->host.emit = emit;
    self->host.emit_after = emit_after;
}

static void step(context *context, async_job *job) {
    static const neap_entity nobody;
    background *self = (background *)job;
    const uint64_t start = clock_now();
    context->batch.count = 1;
    context->batch.entities = &nobody;
    context->batch.columns = self->columns;
    context->batch.host = &self->host;
    stepping = self;
    if (self->calls.on_message) batch_invoke(context, deliver_messages);
    if (self->definition.code && (!self->definition.kernel || self->sending.count))
        async_job_call_script(context, job);
    if (self->definition.kernel) async_job_call_kernel(context, job);
    self->nanoseconds = clock_now() - start;
}

void background_reset_state(const background *self) {
    memcpy(self->state->value, self->state->defaults, self->state->size);
}

static bool check_post(store *store, const background *self, size_t size) {
    const char *name = self->system->def.name;
    if (!self->takes_messages)
        return FAIL(&store->error, "background system \"%s\" has no on_message; give it one", name);
    if (size > INPUT_LIMIT)
        return FAIL_LIMIT(&store->error, "a message is at most %d bytes; split it", INPUT_LIMIT);
    return self->mailbox.posted - self->mailbox.sent < MESSAGE_LIMIT ||
           FAIL_LIMIT(&store->error,
                      "%d messages already wait for \"%s\"; let it step, or use collect for bulk",
                      MESSAGE_LIMIT, name);
}

uint64_t background_post(store *store, background *self, const void *message, size_t size) {
    if (!check_post(store, self, size)) return 0;
    const uint64_t header = size;
    uint8_t *room = bytes_append(&store->memory, &self->mailbox.inbox, NULL,
                                 sizeof header + round_up(size, sizeof header));
    /* Reserving a lost range now means that a failure needs no memory later. */
    if (!room || !VECTOR_RESERVE(&store->memory, &self->mailbox.losses, 1)) {
        if (room) self->mailbox.inbox.count = (size_t)(room - self->mailbox.inbox.items);
        (void)FAIL_MEMORY(&store->error);
        return 0;
    }
    memcpy(room, &header, sizeof header);
    if (size) memcpy(room + sizeof header, message, size);
    return ++self->mailbox.posted;
}

bool background_has_handled(const background *self, uint64_t number) {
    VECTOR_EACH (loss, &self->mailbox.losses)
        if (number >= loss->first && number <= loss->last) return false;
    return number >= 1 && number <= self->mailbox.handled;
}

void background_await(background *self) {
    job_queue_await(&self->executor->queue, &self->step.item, INFINITY);
    if (!self->step.failed) return;
    background_reset_state(self);
    outbox_clear(&self->outbox);
}

/* Numbers are never used again, so that a lost message can't pass for a later one. */
static void lose_messages(mailbox *mailbox) {
    if (mailbox->handled < mailbox->posted)
        mailbox->losses.items[mailbox->losses.count++] =
            (loss){mailbox->handled + 1, mailbox->posted};
    mailbox->handled = mailbox->sent = mailbox->posted;
    mailbox->inbox.count = 0;
}

static void start_afresh(background *self) {
    lose_messages(&self->mailbox);
    self->mailbox.unapplied = false;
    outbox_clear(&self->outbox);
    background_reset_state(self);
}

bool background_begin_run(neap_world *world, struct system *system) {
    background *self = system->attachment;
    background_await(self);
    const bool failed = self->step.failed;
    if (failed) {
        run_fail_as(&self->system->run, 0, 0, async_job_kind(&self->step),
                    async_job_message(&self->step));
        start_afresh(self);
    }
    async_job_clear(&world_store(world)->memory, &self->step);
    self->wanted = false;
    return !failed;
}

bool background_take(background *self, context *context) {
    guard_enter_engine(&context->guard);
    const bool landed = host_check(context, NO_ROW, outbox_land(&self->outbox, context));
    guard_leave_engine(&context->guard);
    if (!landed) return false;
    const bool unapplied = self->mailbox.unapplied;
    self->mailbox.unapplied = false;
    self->mailbox.handled = self->mailbox.sent;
    return unapplied;
}

void background_end_run(neap_world *world, struct system *system) {
    background *self = system->attachment;
    const run *run = &self->system->run;
    mailbox *mailbox = &self->mailbox;
    const bool failed = run_failed_row(run) != NO_FAILURE;
    mailbox->failed = failed && world->failures.on_error == NEAP_DISABLE;
    if (mailbox->failed) start_afresh(self);
    if (!failed) outbox_clear(&self->outbox);
    if (failed || !self->wanted) return;
    /* A patch or a load may have left messages for a system that has no handler now. */
    if (!self->takes_messages) lose_messages(mailbox);
    SWAP(self->sending, mailbox->inbox);
    mailbox->inbox.count = 0;
    mailbox->sent = mailbox->posted;
    mailbox->unapplied = true;
    async_job_ready(&self->step, &self->definition, step, run->tick, run->seed, run->dt);
    job_queue_push(&self->executor->queue, &self->step.item);
}

void background_check_pace(background *self) {
    if (self->warned || !job_is_done(&self->step.item) || !self->nanoseconds) return;
    const double took = (double)self->nanoseconds * 1e-9;
    const double covers = self->step.dt;
    self->nanoseconds = 0;
    self->slow_steps = took > covers ? self->slow_steps + 1 : 0;
    self->warned = self->slow_steps == SLOW_STEPS;
    if (self->warned)
        fprintf(stderr,
                "neap: background system \"%s\" can't keep up with real time: a step takes %.3g ms "
                "and covers %.3g ms; make it cheaper, or give it a larger `every`\n",
                self->system->def.name, took * 1e3, covers * 1e3);
}

void background_enable(struct system *system) {
    background *self = system->attachment;
    neap_world *world = self->definition.world;
    if (!self->mailbox.failed) return;
    self->mailbox.failed = self->warned = false;
    self->nanoseconds = self->slow_steps = 0;
    system->stats.runs = system->stats.total_nanoseconds = 0;
    /* The worker is idle, and the next job's lock publishes these. */
    worker *worker = self->executor->workers;
    if (worker->context.worker_lua) async_of(world)->scripts->close(&worker->context);
    os_mutex_lock(&self->executor->queue.lock);
    worker->thread.jobs_done = worker->thread.nanoseconds = 0;
    self->executor->opened = clock_now();
    os_mutex_unlock(&self->executor->queue.lock);
}
