/* background.h: declaring, patching and removing background systems. */
#include "exec/beside/beside.h"
#include "pack/host.h"

#include <stdio.h>
#include <string.h>

static const double DEFAULT_DEADLINE = 2;

static void run_for_host(const neap_batch *batch) {
    background *self = system_of_run(host_context(batch)->run)->background;
    if (background_take(self) && self->calls.apply) self->calls.apply(batch, self->fields);
    self->wanted = !self->calls.collect || self->calls.collect(batch, self->fields);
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
    background_reset_state(self);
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

void background_free(neap_world *world, background *self) {
    memory *memory = &world_store(world)->memory;
    VECTOR_REMOVE(&world->beside->backgrounds, self);
    if (self->desk && !desk_close(self->desk)) return;
    if (self->state) background_reset_state(self);
    errand_clear(world, &self->step);
    charter_free(world, &self->charter);
    VECTOR_FREE(memory, &self->ledger.inbox);
    VECTOR_FREE(memory, &self->ledger.losses);
    VECTOR_FREE(memory, &self->sending);
    memory_free(memory, self);
}
