/* background.h: declaring, patching and removing background systems. */
#include "async/async.h"
#include "kernel/host.h"

#include <stdio.h>
#include <string.h>

static const double DEFAULT_DEADLINE = 2;

static void run_c_callbacks(const neap_batch *batch) {
    background *self = system_of_run(host_context(batch)->run)->attachment;
    if (background_take(self, host_context(batch)) && self->calls.apply)
        self->calls.apply(batch, self->fields);
    self->wanted = !self->calls.collect || self->calls.collect(batch, self->fields);
}

static bool make_state(neap_world *world, background *self, const neap_background_def *def,
                       const background *old) {
    store *store = world_store(world);
    char name[NAME_LIMIT + 8];
    snprintf(name, sizeof name, "%.*s:state", NAME_LIMIT, def->system.name);
    const declaration named = {.name = def->system.name, .pack = def->system.pack};
    const size_t prefix = (size_t)(names_bare(&named) - named.name);
    if (prefix && prefix <= NAME_LIMIT) name[prefix - 1] = ':';
    for (char *at = name; *at; at++)
        if (!schema_allows_byte((unsigned char)*at)) *at = '_';
    size_t count = 0;
    for (const neap_field_def *f = def->state; f && f->name; f++, count++)
        if (f->type == NEAP_LIST)
            return FAIL(&store->error,
                        "state.%s is a list, which a step can't hold; use an array and a count",
                        f->name);
        else if (f->type == NEAP_STRING || f->type == NEAP_OBJECT)
            return FAIL(&store->error,
                        "state.%s is a string or an object, which a step can't hold; use an enum "
                        "or an array of u8",
                        f->name);
    const schema *rival = map_get_text(&store->names, name);
    bool taken = rival && !rival->hidden && !rival->carried;
    VECTOR_EACH (other, &async_of(world)->backgrounds)
        taken |= *other != old && (*other)->state == rival;
    if (taken) return FAIL(&store->error, "its state would be \"%s\", which is taken", name);
    const neap_data_def data = {.name = name, .fields = def->state, .source = def->system.source};
    if (!rules_reserve(&world->structure)) return false;
    self->state = schema_declare(store, KIND_RESOURCE, &data);
    if (!self->state) return false;
    self->state->hidden = true;
    self->fields = arena_alloc(&self->definition.system.arena, sizeof(void *) * (count + 1));
    if (!self->fields) return FAIL_MEMORY(&store->error);
    for (size_t i = 0; i < count; i++)
        self->fields[i] =
            self->state->value + schema_field(store, self->state, def->state[i].name)->offset;
    return true;
}

static bool bind_events(neap_world *world, background *self, const neap_bundle *defs) {
    store *store = world_store(world);
    size_t count = 0;
    while (defs && (defs[count].fields || defs[count].prefab)) count++;
    self->bundles = arena_alloc(&self->definition.system.arena, sizeof(bundle *) * (count + 1));
    if (!self->bundles) return FAIL_MEMORY(&store->error);
    for (size_t i = 0; i < count; i++) {
        const bundle *found = bundle_resolve(&world->structure, &defs[i], NULL);
        if (!found) return false;
        if (found->kind != KIND_EVENT || defs[i].fields->access == NEAP_READ)
            return FAIL(&store->error,
                        "its kernel runs while the world goes on, so bundles[%zu] "
                        "can only be an event to emit, listed as NEAP_WRITE",
                        i);
        if (found->types & (1U << NEAP_STRING | 1U << NEAP_LIST | 1U << NEAP_OBJECT))
            return FAIL(&store->error,
                        "bundles[%zu] has a string, a list or an object, which a "
                        "step's kernel can't make; leave that field out",
                        i);
        self->bundles[self->bundle_count++] = found;
    }
    return true;
}

static bool bind_step(neap_world *world, background *self, const neap_system_def *def) {
    store *store = world_store(world);
    const neap_kernel *kernel = job_definition_bind(world, &self->definition, def);
    if (!kernel) return false;
    size_t count = 0;
    while (kernel->columns && kernel->columns[count].name) count++;
    self->columns = arena_alloc(&self->definition.system.arena, sizeof(void *) * (count + 1));
    if (!self->columns) return FAIL_MEMORY(&store->error);
    for (size_t i = 0; i < count; i++) {
        const field *field = item_field(store, self->state, &kernel->columns[i]);
        if (!field) return false;
        self->columns[i] = self->state->value + field->offset;
    }
    return bind_events(world, self, kernel->bundles);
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
    self->definition.may_emit = true;
    background_init_host(self);
    self->takes_messages = def->on_message || body.listens;
    if (!job_definition_init(world, &self->definition, "background system", &step) ||
        !check_def(store, &def->system) || !make_state(world, self, def, old) ||
        (!body.steps && !bind_step(world, self, &step)))
        return false;
    if (body.system.number) job_definition_use_script(world, &self->definition, body.system.number);
    if (old) return true;
    if (!VECTOR_RESERVE(&store->memory, &async_of(world)->backgrounds, 1) ||
        !VECTOR_RESERVE(&store->memory, &self->mailbox.losses, 1))
        return FAIL_MEMORY(&store->error);
    self->executor = executor_open(world, def->system.name, EXECUTOR_BACKGROUND, 1);
    return self->executor != NULL;
}

/* Adds the events that its kernel lists to its `emit`. */
static bool list_events(neap_world *world, background *self, neap_system_def *def) {
    size_t count = 0;
    while (def->emit && def->emit[count]) count++;
    const char **names = arena_alloc(&self->definition.system.arena,
                                     sizeof *names * (count + self->bundle_count + 1));
    if (!names) return FAIL_MEMORY(&world_store(world)->error);
    if (count) memcpy(names, def->emit, sizeof *names * count);
    for (uint32_t i = 0; i < self->bundle_count; i++)
        names[count + i] = self->bundles[i]->schemas[0]->name;
    def->emit = names;
    return true;
}

static bool add_system(neap_world *world, background *self, neap_system_def def, system_body body,
                       const background *old) {
    if (self->bundle_count && !list_events(world, self, &def)) return false;
    if (def.body) self->own = *def.body;
    self->own.run = run_c_callbacks;
    def.body = &self->own;
    def.main_thread = true;
    if (def.on)
        return FAIL(&world_store(world)->error,
                    "background system \"%s\" can't be `on` an event; use consume", def.name);
    self->system =
        old ? systems_remake(world, old->system, &def, body) : systems_add(world, &def, body);
    if (!self->system || !selection_has_rows(&self->system->rows)) return self->system != NULL;
    if (old)
        system_free(&world->structure, self->system);
    else
        systems_remove(world, self->system);
    return FAIL(&world_store(world)->error,
                "background system \"%s\" has no rows; reach components through lookups", def.name);
}

static void background_free(neap_world *world, background *self) {
    memory *memory = &world_store(world)->memory;
    VECTOR_REMOVE(&async_of(world)->backgrounds, self);
    if (self->executor && !executor_close(self->executor)) return;
    if (self->state) background_reset_state(self);
    async_job_clear(memory, &self->step);
    job_definition_free(world, &self->definition);
    VECTOR_FREE(memory, &self->mailbox.inbox);
    VECTOR_FREE(memory, &self->mailbox.losses);
    VECTOR_FREE(memory, &self->sending);
    outbox_free(memory, &self->outbox);
    memory_free(memory, self);
}

static void stop(struct system *system) {
    background *self = system->attachment;
    background_free(self->definition.world, self);
}

static bool runs_pack(const struct system *system, const char *pack) {
    return job_definition_runs_pack(&((const background *)system->attachment)->definition, pack);
}

static const system_hooks hooks = {.begin_run = background_begin_run,
                                   .end_run = background_end_run,
                                   .enable = background_enable,
                                   .stop = stop,
                                   .runs_pack = runs_pack,
                                   .unpatchable =
                                       "is a background system; use neap_world_patch_background"};

background *background_of(const struct system *system) {
    return system->hooks == &hooks ? system->attachment : NULL;
}

static background *make(neap_world *world, const neap_background_def *def, background_body body,
                        const background *old) {
    store *store = world_store(world);
    background *self = memory_alloc(&store->memory, sizeof *self);
    if (!self) return FAIL_MEMORY_NULL(&store->error);
    const bool built = build(world, self, def, body, old);
    if (!built) error_prefix(&store->error, "background system \"%s\": ", def->system.name);
    if (built && add_system(world, self, def->system, body.system, old)) {
        self->system->hooks = &hooks;
        self->system->attachment = self;
        return self;
    }
    self->state = NULL;
    background_free(world, self);
    return NULL;
}

background *background_declare(neap_world *world, const neap_background_def *def,
                               background_body body) {
    if (!systems_check_name(world, def->system.name) || !async_start(world)) return NULL;
    background *self = make(world, def, body, NULL);
    if (!self) return NULL;
    background_reset_state(self);
    async_of(world)->backgrounds.items[async_of(world)->backgrounds.count++] = self;
    return self;
}

background *background_patch(neap_world *world, const neap_background_def *def,
                             background_body body) {
    background *old = background_find(world, def->system.name ? def->system.name : "");
    if (!old) return NULL;
    background_await(old);
    background *self = make(world, def, body, old);
    if (!self) return NULL;
    self->executor = old->executor;
    self->mailbox = old->mailbox;
    SWAP(self->outbox, old->outbox);
    outbox_keep_declared(&self->outbox, self->system);
    self->step.failed = old->step.failed;
    self->step.failure = old->step.failure;
    old->executor = NULL;
    old->mailbox = (mailbox){0};
    old->step.failure = NULL;
    old->state = NULL;
    VECTOR_EACH (listed, &async_of(world)->backgrounds)
        if (*listed == old) *listed = self;
    systems_swap(world, old->system, self->system);
    return self;
}

background *background_find(neap_world *world, const char *name) {
    const struct system *system = systems_find(world, name);
    if (system && !background_of(system))
        (void)FAIL(&world_store(world)->error, "\"%s\" is not a background system", name);
    return system ? background_of(system) : NULL;
}
