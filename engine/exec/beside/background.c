#include "exec/beside/background.h"

#include "base/platform.h"
#include "exec/beside/beside.h"
#include "pack/host.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double DEFAULT_DEADLINE = 2;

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

static void step(context *context, errand *errand) {
    static const neap_entity nobody;
    background *self = (background *)errand;
    const uint64_t start = clock_now();
    context->batch.count = 1;
    context->batch.entities = &nobody;
    context->batch.columns = self->columns;
    size_t at = 0;
    size_t size;
    for (const uint8_t *message; self->calls.on_message &&
                                 run_failed_row(context->run) == NO_FAILURE &&
                                 (message = background_message(&self->sending, &at, &size));) {
        post_begin_body(&context->post);
        self->calls.on_message(&context->batch, self->fields, message, size);
        post_end_body(&context->post);
    }
    if (self->charter.code && (!self->charter.kernel || self->sending.count))
        errand_call_script(context, errand);
    if (self->charter.kernel) errand_call_kernel(context, errand);
    self->nanoseconds = clock_now() - start;
}

static void run_for_host(const neap_batch *batch) {
    background *self = system_of_run(host_context(batch)->run)->background;
    if (background_take(self) && self->calls.apply) self->calls.apply(batch, self->fields);
    self->wanted = !self->calls.collect || self->calls.collect(batch, self->fields);
}

static void reset_state(const background *self) {
    memcpy(self->state->value, self->state->defaults, self->state->size);
}

static bool make_state(neap_world *world, background *self, const neap_background_def *def,
                       const background *old) {
    store *store = world_store(world);
    char name[NAME_LIMIT + 8];
    snprintf(name, sizeof name, "%.*s:state", NAME_LIMIT, def->system.name);
    for (char *at = name; *at; at++)
        if (!schema_allows_byte((unsigned char)*at)) *at = '_';
    size_t count = 0;
    for (const neap_field_def *f = def->state; f && f->name; f++, count++)
        if (f->type == NEAP_STRING || f->type == NEAP_OBJECT)
            return FAIL(&store->error,
                        "state.%s is a string or an object, which a step can't hold; use an enum "
                        "or an array of u8",
                        f->name);
    const schema *rival = map_get(&store->names, name, strlen(name));
    bool taken = rival && !rival->hidden && !rival->carried;
    VECTOR_EACH (other, &world->beside->backgrounds)
        taken |= *other != old && (*other)->state == rival;
    if (taken) return FAIL(&store->error, "its state would be \"%s\", which is taken", name);
    const neap_data_def data = {.name = name, .fields = def->state, .source = def->system.source};
    if (!rules_reserve(&world->structure)) return false;
    self->state = schema_declare(store, KIND_RESOURCE, &data);
    if (!self->state) return false;
    self->state->hidden = true;
    self->fields = arena_alloc(&self->charter.system.arena, sizeof(void *) * (count + 1));
    if (!self->fields) return FAIL_MEMORY(&store->error);
    for (size_t i = 0; i < count; i++)
        self->fields[i] =
            self->state->value + schema_field(store, self->state, def->state[i].name)->offset;
    return true;
}

static bool bind_step(neap_world *world, background *self, const neap_system_def *def) {
    store *store = world_store(world);
    const neap_kernel *kernel = charter_bind(world, &self->charter, def);
    if (!kernel) return false;
    size_t count = 0;
    while (kernel->columns && kernel->columns[count].name) count++;
    self->columns = arena_alloc(&self->charter.system.arena, sizeof(void *) * (count + 1));
    if (!self->columns) return FAIL_MEMORY(&store->error);
    for (size_t i = 0; i < count; i++) {
        const field *field = item_field(store, self->state, &kernel->columns[i]);
        if (!field) return false;
        self->columns[i] = self->state->value + field->offset;
    }
    return true;
}

static bool check_def(store *store, const neap_system_def *def) {
    if (def->thread || def->tail)
        return FAIL(&store->error,
                    "its step has a thread of its own, so it takes no thread or tail");
    if (def->kernel) return FAIL(&store->error, "name the step's kernel as `kernel`");
    if (def->phase && strcmp(def->phase, PHASE_MANUAL) == 0)
        return FAIL(&store->error, "it steps once a tick, so it can't be manual");
    return true;
}

static bool build(neap_world *world, background *self, const neap_background_def *def,
                  background_body body, const background *old) {
    store *store = world_store(world);
    neap_system_def step = def->system;
    step.kernel = def->kernel;
    step.body = def->step;
    step.params = def->params;
    step.deadline = def->deadline == 0 ? DEFAULT_DEADLINE : def->deadline;
    self->calls = (neap_background_def){
        .collect = def->collect, .apply = def->apply, .on_message = def->on_message};
    self->takes_messages = def->on_message || body.listens;
    if (!charter_init(world, &self->charter, "background system", &step) ||
        !check_def(store, &def->system) || !make_state(world, self, def, old) ||
        (!body.steps && !bind_step(world, self, &step)))
        return false;
    if (body.system.number) charter_script(world, &self->charter, body.system.number);
    if (old) return true;
    if (!VECTOR_RESERVE(&store->memory, &world->beside->backgrounds, 1) ||
        !VECTOR_RESERVE(&store->memory, &self->ledger.losses, 1))
        return FAIL_MEMORY(&store->error);
    self->desk = desk_open(world, def->system.name, DESK_BACKGROUND, 1);
    return self->desk != NULL;
}

static bool enlist(neap_world *world, background *self, neap_system_def def, system_body body,
                   const background *old) {
    if (def.body) self->own = *def.body;
    self->own.run = run_for_host;
    def.body = &self->own;
    def.main_thread = true;
    self->system = old ? world_remake_system(world, old->system, &def, body)
                       : world_add_system(world, &def, body);
    if (!self->system || !self->system->query) return self->system != NULL;
    if (old)
        system_free(world, self->system);
    else
        world_remove_system(world, self->system);
    return FAIL(&world_store(world)->error,
                "background system \"%s\" has no rows; reach components through lookups", def.name);
}

static background *make(neap_world *world, const neap_background_def *def, background_body body,
                        const background *old) {
    store *store = world_store(world);
    background *self = memory_alloc(&store->memory, sizeof *self);
    if (!self) {
        (void)FAIL_MEMORY(&store->error);
        return NULL;
    }
    const bool built = build(world, self, def, body, old);
    if (!built) error_prefix(&store->error, "background system \"%s\": ", def->system.name);
    if (built && enlist(world, self, def->system, body.system, old)) {
        self->system->background = self;
        return self;
    }
    self->state = NULL;
    background_free(world, self);
    return NULL;
}

background *background_declare(neap_world *world, const neap_background_def *def,
                               background_body body) {
    if (!world_check_name(world, def->system.name) || !beside_start(world)) return NULL;
    background *self = make(world, def, body, NULL);
    if (!self) return NULL;
    reset_state(self);
    world->beside->backgrounds.items[world->beside->backgrounds.count++] = self;
    return self;
}

background *background_patch(neap_world *world, const neap_background_def *def,
                             background_body body) {
    background *old = background_find(world, def->system.name ? def->system.name : "");
    if (!old) return NULL;
    background_settle(old);
    background *self = make(world, def, body, old);
    if (!self) return NULL;
    self->desk = old->desk;
    self->ledger = old->ledger;
    self->step.failed = old->step.failed;
    self->step.mistake = old->step.mistake;
    old->desk = NULL;
    old->ledger = (ledger){0};
    old->step.mistake = NULL;
    old->state = NULL;
    VECTOR_EACH (listed, &world->beside->backgrounds)
        if (*listed == old) *listed = self;
    world_swap_system(world, old->system, self->system);
    return self;
}

background *background_find(neap_world *world, const char *name) {
    const struct system *system = world_find_system(world, name);
    if (system && !system->background)
        (void)FAIL(&world_store(world)->error, "\"%s\" is not a background system", name);
    return system ? system->background : NULL;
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
    if (self->step.failed) reset_state(self);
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
    reset_state(self);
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

void background_free(neap_world *world, background *self) {
    memory *memory = &world_store(world)->memory;
    VECTOR_REMOVE(&world->beside->backgrounds, self);
    if (self->desk && !desk_close(self->desk)) return;
    if (self->state) reset_state(self);
    errand_clear(world, &self->step);
    charter_free(world, &self->charter);
    VECTOR_FREE(memory, &self->ledger.inbox);
    VECTOR_FREE(memory, &self->ledger.losses);
    VECTOR_FREE(memory, &self->sending);
    memory_free(memory, self);
}
