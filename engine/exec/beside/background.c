#include "exec/beside/background.h"
#include "exec/batch.h"
#include "pack/host.h"

#include "base/platform.h"
#include "exec/beside/beside.h"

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
static _Thread_local const background *stepping;

static void deliver_messages(const neap_batch *batch) {
    context *context = host_context(batch);
    const background *self = stepping;
    size_t at = 0;
    size_t size;
    for (const uint8_t *message; run_failed_row(context->run) == NO_FAILURE &&
                                 (message = background_message(&self->sending, &at, &size));) {
        post_progress(&context->post);
        self->calls.on_message(batch, self->fields, message, size);
    }
}

static void step(context *context, errand *errand) {
    static const neap_entity nobody;
    background *self = (background *)errand;
    const uint64_t start = clock_now();
    context->batch.count = 1;
    context->batch.entities = &nobody;
    context->batch.columns = self->columns;
    stepping = self;
    if (self->calls.on_message) batch_invoke(context, deliver_messages);
    if (self->charter.code && (!self->charter.kernel || self->sending.count))
        errand_call_script(context, errand);
    if (self->charter.kernel) errand_call_kernel(context, errand);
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
    return self->ledger.posted - self->ledger.sent < MESSAGE_LIMIT ||
           FAIL_LIMIT(&store->error,
                      "%d messages already wait for \"%s\"; let it step, or use collect for bulk",
                      MESSAGE_LIMIT, name);
}

uint64_t background_post(neap_world *world, background *self, const void *message, size_t size) {
    store *store = world_store(world);
    if (!check_post(store, self, size)) return 0;
    const uint64_t header = size;
    uint8_t *room = bytes_append(&store->memory, &self->ledger.inbox, NULL,
                                 sizeof header + round_up(size, sizeof header));
    /* With room for a loss, a failure needs no memory. */
    if (!room || !VECTOR_RESERVE(&store->memory, &self->ledger.losses, 1)) {
        if (room) self->ledger.inbox.count = (size_t)(room - self->ledger.inbox.items);
        (void)FAIL_MEMORY(&store->error);
        return 0;
    }
    memcpy(room, &header, sizeof header);
    if (size) memcpy(room + sizeof header, message, size);
    return ++self->ledger.posted;
}

bool background_has_handled(const background *self, uint64_t number) {
    VECTOR_EACH (loss, &self->ledger.losses)
        if (number >= loss->first && number <= loss->last) return false;
    return number >= 1 && number <= self->ledger.handled;
}

void background_settle(background *self) {
    desk_await(self->desk, &self->step.job, INFINITY);
    if (self->step.failed) background_reset_state(self);
}

/* Numbers are never used again, so that a lost message can't pass for a later one. */
static void lose_messages(ledger *ledger) {
    if (ledger->handled < ledger->posted)
        ledger->losses.items[ledger->losses.count++] = (loss){ledger->handled + 1, ledger->posted};
    ledger->handled = ledger->sent = ledger->posted;
    ledger->inbox.count = 0;
}

static void start_afresh(background *self) {
    lose_messages(&self->ledger);
    self->ledger.unapplied = false;
    background_reset_state(self);
}

bool background_begin_run(neap_world *world, background *self) {
    background_settle(self);
    const bool failed = self->step.failed;
    if (failed) {
        run_break(&self->system->run, 0, 0, errand_kind(&self->step), errand_message(&self->step));
        start_afresh(self);
    }
    errand_clear(world, &self->step);
    self->wanted = false;
    return !failed;
}

bool background_take(background *self) {
    const bool unapplied = self->ledger.unapplied;
    self->ledger.unapplied = false;
    self->ledger.handled = self->ledger.sent;
    return unapplied;
}

void background_end_run(neap_world *world, background *self) {
    const run *run = &self->system->run;
    ledger *ledger = &self->ledger;
    const bool failed = run_failed_row(run) != NO_FAILURE;
    ledger->failed = failed && world->on_error == NEAP_DISABLE;
    if (ledger->failed) start_afresh(self);
    if (failed || !self->wanted) return;
    /* A patch or a load may have left some that nothing will take. */
    if (!self->takes_messages) lose_messages(ledger);
    const bytes spare = self->sending;
    self->sending = ledger->inbox;
    ledger->inbox = spare;
    ledger->inbox.count = 0;
    ledger->sent = ledger->posted;
    ledger->unapplied = true;
    errand_ready(&self->step, &self->charter, step, run->tick, run->seed, run->dt);
    desk_queue(self->desk, &self->step.job);
}

void background_check_pace(neap_world *world, background *self) {
    if (self->warned || !job_is_done(&self->step.job) || !self->nanoseconds) return;
    const double took = (double)self->nanoseconds * 1e-9;
    const double covers = world->dt * self->system->every;
    self->nanoseconds = 0;
    self->slow_steps = took > covers ? self->slow_steps + 1 : 0;
    self->warned = self->slow_steps == SLOW_STEPS;
    if (self->warned)
        fprintf(stderr,
                "neap: background system \"%s\" can't keep up with real time: a step takes %.3g ms "
                "and covers %.3g ms; make it cheaper, or give it a larger `every`\n",
                self->system->def.name, took * 1e3, covers * 1e3);
}

void background_enable(neap_world *world, background *self) {
    if (!self->ledger.failed) return;
    struct system *system = self->system;
    self->ledger.failed = self->warned = false;
    self->nanoseconds = self->slow_steps = 0;
    system->runs = system->total_nanoseconds = 0;
    /* The hand is idle, and the next job's lock publishes these. */
    hand *hand = self->desk->hands;
    if (hand->context.realm) world->beside->scripts->close(&hand->context);
    pthread_mutex_lock(&self->desk->lock);
    hand->jobs = hand->nanoseconds = 0;
    self->desk->opened = clock_now();
    pthread_mutex_unlock(&self->desk->lock);
}
