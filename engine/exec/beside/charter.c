#include "exec/beside/charter.h"

#include "exec/beside/beside.h"
#include "exec/definition.h"

#include <string.h>

bool charter_init(neap_world *world, charter *charter, const char *noun,
                  const neap_system_def *def) {
    store *store = world_store(world);
    struct system *system = &charter->system;
    const neap_system_def kept = {.name = def->name,
                                  .kernel = def->kernel,
                                  .params = def->params,
                                  .pack = def->pack,
                                  .source = def->source,
                                  .deadline = def->deadline};
    charter->noun = noun;
    charter->user = def->user;
    system->arena.memory = &store->memory;
    system->unlisted = true;
    pthread_mutex_init(&system->run.failure_lock, NULL);
    if (!definition_copy(&system->arena, &kept, &system->def)) return FAIL_MEMORY(&store->error);
    system->declaration.name = system->def.name;
    system->declaration.source = system->def.source;
    system->pack_name = system->def.pack;
    return guard_admit_errand(world, &system->def.deadline);
}

static bool check_lists(store *store, const neap_kernel *kernel) {
    if (!kernel->run) return FAIL(&store->error, "its kernel needs a .run");
    const bool reaches = (kernel->resources && kernel->resources->name) ||
                         (kernel->lookups && kernel->lookups->name) ||
                         (kernel->bundles && (kernel->bundles->fields || kernel->bundles->prefab));
    return !reaches || FAIL(&store->error, "its kernel lists resources, lookups or bundles, but "
                                           "runs while the world goes on; use only columns");
}

static bool bind_next(neap_world *world, charter *charter, const neap_kernel *kernel) {
    binding binding;
    if (!check_lists(world_store(world), kernel) ||
        !binding_make(&world->structure, &charter->system.arena,
                      &(neap_kernel){.params = kernel->params}, charter->system.def.params, NULL,
                      &binding))
        return false;
    charter->next.kernel = kernel;
    charter->next.params = binding.params;
    return true;
}

void charter_swap(charter *charter) {
    charter->bound = charter->next.kernel;
    charter->kernel = charter->bound->run;
    charter->params = charter->next.params;
}

const neap_kernel *charter_bind(neap_world *world, charter *charter, const neap_system_def *def) {
    store *store = world_store(world);
    struct system *system = &charter->system;
    const neap_kernel *kernel = def->body;
    const pack *pack = NULL;
    if (!def->kernel == !def->body) {
        (void)FAIL(&store->error, "it needs one body: a kernel's name, or a kernel");
        return NULL;
    }
    if ((def->kernel && !registry_find(store, &world->registry, def->kernel, &pack, &kernel)) ||
        !bind_next(world, charter, kernel))
        return NULL;
    if (pack && !arena_text(&system->arena, pack->name, &system->pack_name)) {
        (void)FAIL_MEMORY(&store->error);
        return NULL;
    }
    charter_swap(charter);
    return kernel;
}

bool charter_runs_pack(const charter *charter, const char *pack) {
    return charter->system.def.kernel && strcmp(charter->system.pack_name, pack) == 0;
}

static bool same_columns(const neap_column *a, const neap_column *b) {
    for (; a && b && a->name && b->name; a++, b++)
        if (strcmp(a->name, b->name) != 0 || a->type != b->type || a->access != b->access)
            return false;
    return !(a && a->name) && !(b && b->name);
}

bool charter_find_next(neap_world *world, charter *charter) {
    store *store = world_store(world);
    const neap_system_def *def = &charter->system.def;
    const neap_kernel *kernel;
    const pack *pack;
    if (registry_find(store, &world->registry, def->kernel, &pack, &kernel) &&
        (same_columns(kernel->columns, charter->bound->columns) ||
         FAIL(&store->error,
              "its kernel has other columns now; remove it, reload, and declare it again")) &&
        bind_next(world, charter, kernel))
        return true;
    error_prefix(&store->error, "%s \"%s\": ", charter->noun, def->name);
    return false;
}

void brief_release(neap_world *world, brief **held) {
    if (*held && !--(*held)->holders) memory_free(&world_store(world)->memory, *held);
    *held = NULL;
}

bool charter_brief(neap_world *world, brief **slot, const char *text, size_t size) {
    brief *made = memory_alloc(&world_store(world)->memory, sizeof *made + size);
    if (!made) return FAIL_MEMORY(&world_store(world)->error);
    *made = (brief){1, ++world->beside->briefs, size};
    memcpy(made->text, text, size);
    brief_release(world, slot);
    *slot = made;
    return true;
}

void charter_script(neap_world *world, charter *charter, int32_t number) {
    charter->system.body = (system_body){
        .number = -number, .scripted = true, .abandon = world->beside->scripts->abandon};
}

void charter_free(neap_world *world, charter *charter) {
    /* The watchdog may still be looking at its last errand. */
    watchdog_unfollow(&world->guard.watchdog, NULL);
    brief_release(world, &charter->code);
    brief_release(world, &charter->cells);
    pthread_mutex_destroy(&charter->system.run.failure_lock);
    arena_free(&charter->system.arena);
}
