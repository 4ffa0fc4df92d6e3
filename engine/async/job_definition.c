#include "async/job_definition.h"

#include "async/async.h"
#include "tick/system_make.h"

#include <string.h>

bool job_definition_init(neap_world *world, job_definition *definition, const char *noun,
                         const neap_system_def *def) {
    store *store = world_store(world);
    struct system *system = &definition->system;
    const neap_system_def kept = {.name = def->name,
                                  .kernel = def->kernel,
                                  .params = def->params,
                                  .pack = def->pack,
                                  .source = def->source,
                                  .deadline = def->deadline};
    definition->world = world;
    definition->noun = noun;
    definition->user = def->user;
    system->arena.memory = &store->memory;
    system->traits.unlisted = true;
    if (!definition_copy(&system->arena, &kept, &system->def)) return FAIL_MEMORY(&store->error);
    system->declaration.name = system->def.name;
    system->declaration.source = system->def.source;
    system->traits.pack_name = system->def.pack;
    if (!supervisor_admit_job(&world->supervisor, &system->def.deadline)) return false;
    system->guarded = (guarded_body){system->def.name, system->def.deadline, NULL};
    return true;
}

static bool check_lists(store *store, const neap_kernel *kernel, bool may_emit) {
    if (!kernel->run) return FAIL(&store->error, "its kernel needs a .run");
    const bool reaches =
        (kernel->resources && kernel->resources->name) ||
        (kernel->lookups && kernel->lookups->name) ||
        (!may_emit && kernel->bundles && (kernel->bundles->fields || kernel->bundles->prefab));
    return !reaches || FAIL(&store->error, "its kernel lists resources, lookups or bundles, but "
                                           "runs while the world goes on; use only columns");
}

static bool bind_next(neap_world *world, job_definition *definition, const neap_kernel *kernel) {
    binding binding;
    if (!check_lists(world_store(world), kernel, definition->may_emit) ||
        !binding_make(&world->structure, &definition->system.arena,
                      &(neap_kernel){.params = kernel->params}, definition->system.def.params, NULL,
                      &binding))
        return false;
    definition->next.kernel = kernel;
    definition->next.params = binding.params;
    return true;
}

void job_definition_swap(job_definition *definition) {
    definition->bound = definition->next.kernel;
    definition->kernel = definition->bound->run;
    definition->params = definition->next.params;
}

const neap_kernel *job_definition_bind(neap_world *world, job_definition *definition,
                                       const neap_system_def *def) {
    store *store = world_store(world);
    struct system *system = &definition->system;
    const neap_kernel *kernel = def->body;
    const pack *pack = NULL;
    if (!def->kernel == !def->body)
        return FAIL_NULL(&store->error, "it needs one body: a kernel's name, or a kernel");
    if ((def->kernel && !registry_find(store, &world->registry, def->kernel, &pack, &kernel)) ||
        !bind_next(world, definition, kernel))
        return NULL;
    if (pack && !arena_text(&system->arena, pack->name, &system->traits.pack_name))
        return FAIL_MEMORY_NULL(&store->error);
    job_definition_swap(definition);
    if (world->debug.kernel_wrapper && pack && !pack->standard) {
        system->traits.wrapped.kernel = kernel;
        definition->kernel = world->debug.kernel_wrapper;
    }
    return kernel;
}

bool job_definition_runs_pack(const job_definition *definition, const char *pack) {
    return definition->system.def.kernel && strcmp(definition->system.traits.pack_name, pack) == 0;
}

static bool same_columns(const neap_column *a, const neap_column *b) {
    for (; a && b && a->name && b->name; a++, b++)
        if (strcmp(a->name, b->name) != 0 || a->type != b->type || a->access != b->access)
            return false;
    return !(a && a->name) && !(b && b->name);
}

static bool same_bundles(const neap_bundle *a, const neap_bundle *b) {
    for (; a && b && a->fields && b->fields; a++, b++)
        if (!same_columns(a->fields, b->fields)) return false;
    return !(a && a->fields) && !(b && b->fields);
}

bool job_definition_find_next(neap_world *world, job_definition *definition) {
    store *store = world_store(world);
    const neap_system_def *def = &definition->system.def;
    const neap_kernel *kernel;
    const pack *pack;
    if (registry_find(store, &world->registry, def->kernel, &pack, &kernel) &&
        (same_columns(kernel->columns, definition->bound->columns) ||
         FAIL(&store->error,
              "its kernel has other columns now; remove it, reload, and declare it again")) &&
        (!definition->may_emit || same_bundles(kernel->bundles, definition->bound->bundles) ||
         FAIL(&store->error,
              "its kernel has other bundles now; remove it, reload, and declare it again")) &&
        bind_next(world, definition, kernel))
        return true;
    error_prefix(&store->error, "%s \"%s\": ", definition->noun, def->name);
    return false;
}

void closure_release(memory *memory, serialized_closure **held) {
    if (*held && !--(*held)->holders) memory_free(memory, *held);
    *held = NULL;
}

bool job_definition_set_closure(neap_world *world, serialized_closure **slot, const char *text,
                                size_t size) {
    serialized_closure *made = memory_alloc(&world_store(world)->memory, sizeof *made + size);
    if (!made) return FAIL_MEMORY(&world_store(world)->error);
    *made = (serialized_closure){1, ++async_of(world)->versions, size};
    memcpy(made->text, text, size);
    closure_release(&world_store(world)->memory, slot);
    *slot = made;
    return true;
}

void job_definition_use_script(neap_world *world, job_definition *definition, int32_t number) {
    definition->system.body = (system_body){
        .number = -number, .scripted = true, .abandon = async_of(world)->scripts->abandon};
}

void job_definition_free(neap_world *world, job_definition *definition) {
    /* Waits for the watchdog, which may still be reading the definition through its last job. */
    watchdog_unfollow(&world->supervisor.watchdog, NULL);
    closure_release(&world_store(world)->memory, &definition->code);
    closure_release(&world_store(world)->memory, &definition->upvalues);
    arena_free(&definition->system.arena);
}
