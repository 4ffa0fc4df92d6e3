#include "exec/beside/errand.h"

#include "exec/batch.h"
#include "exec/beside/beside.h"
#include "exec/definition.h"
#include "exec/trace.h"
#include "pack/host.h"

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

static void release(neap_world *world, brief **held) {
    if (*held && !--(*held)->holders) memory_free(&world_store(world)->memory, *held);
    *held = NULL;
}

bool charter_brief(neap_world *world, brief **slot, const char *text, size_t size) {
    brief *made = memory_alloc(&world_store(world)->memory, sizeof *made + size);
    if (!made) return FAIL_MEMORY(&world_store(world)->error);
    *made = (brief){1, ++world->beside->briefs, size};
    memcpy(made->text, text, size);
    release(world, slot);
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
    release(world, &charter->code);
    release(world, &charter->cells);
    pthread_mutex_destroy(&charter->system.run.failure_lock);
    arena_free(&charter->system.arena);
}

void errand_fail(neap_world *world, errand *errand, failure_kind kind, const char *message) {
    memory *memory = &world_store(world)->memory;
    const size_t size = strlen(message) + 1;
    memory_free(memory, errand->mistake);
    errand->failed = true;
    errand->mistake = memory_alloc(memory, sizeof(mistake) + size);
    if (!errand->mistake) return;
    errand->mistake->kind = kind;
    memcpy(errand->mistake->message, message, size);
}

failure_kind errand_kind(const errand *errand) {
    return errand->mistake ? errand->mistake->kind : FAILURE_ERROR;
}

const char *errand_message(const errand *errand) {
    return errand->mistake ? errand->mistake->message : OUT_OF_MEMORY;
}

void errand_clear(neap_world *world, errand *errand) {
    release(world, &errand->cells);
    memory_free(&world_store(world)->memory, errand->mistake);
    errand->mistake = NULL;
    errand->failed = false;
}

static void run_guarded(neap_world *world, context *context, errand *errand) {
    sigjmp_buf landing;
    context->post.landing = &landing;
    if (!sigsetjmp(landing, 0))
        errand->body(context, errand);
    else
        guard_recover(world, context, &errand->charter->system);
    context->post.landing = NULL;
}

/* It leaves the context's lane alone, which the stepping thread may be clearing. */
static void work(hand *hand, job *job) {
    errand *errand = (struct errand *)job;
    neap_world *world = hand->desk->world;
    context *context = &hand->context;
    atomic_store_explicit(&hand->run.failed_row, NO_FAILURE, memory_order_relaxed);
    atomic_store_explicit(&context->post.system, &errand->charter->system, memory_order_relaxed);
    hand->errand = job;
    context->run = &hand->run;
    context->slice = (span){.count = 1};
    context->batch = (neap_batch){.params = errand->charter->params,
                                  .dt = errand->dt,
                                  .tick = errand->tick,
                                  .seed = errand->seed,
                                  .user = errand->charter->user,
                                  .host = &world->beside->host};
    const uint64_t start = trace_begin(world);
    run_guarded(world, context, errand);
    trace_end(context, "beside", errand->charter->system.def.name, errand->tick, start);
    if (!float_mode_is_default()) fesetmode(FE_DFL_MODE);
    if (context->used) arena_reset(&context->scratch);
    context->used = false;
    context->run = NULL;
    if (run_failed_row(&hand->run) != NO_FAILURE)
        errand_fail(world, errand, hand->run.failed_kind, hand->run.failure);
}

void errand_ready(errand *errand, charter *charter, void (*body)(context *, struct errand *),
                  uint64_t tick, uint64_t seed, double dt) {
    errand->job.next = NULL;
    errand->job.work = work;
    errand->job.system = &charter->system;
    errand->charter = charter;
    errand->body = body;
    errand->cells = charter->cells;
    errand->tick = tick;
    errand->seed = seed;
    errand->dt = dt;
    if (errand->cells) errand->cells->holders++;
}

void errand_call_kernel(context *context, const errand *errand) {
    if (run_failed_row(context->run) == NO_FAILURE) batch_invoke(context, errand->charter->kernel);
}

void errand_call_script(context *context, const errand *errand) {
    post_begin_body(&context->post);
    context->post.world->beside->scripts->run(context, &errand->charter->system);
    post_end_body(&context->post);
}

/* Every call of the table takes the batch first. It doesn't return, as no answer would be true. */
static void refuse(const neap_batch *batch) {
    context *context = host_context(batch);
    (void)FAIL(&context->error, "this kernel runs while the world goes on, so of kernel.h it can "
                                "call only neap_scratch, neap_progress, neap_fail and neap_random");
    context_fail(context, NO_ROW);
    post_jump(&context->post, (mishap){.signal = SIGABRT}, NULL);
}

void errand_host_init(neap_host *host) {
    void (*entries[sizeof *host / sizeof(void (*)(void))])(const neap_batch *);
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) entries[i] = refuse;
    memcpy(host, entries, sizeof entries);
    host->scratch = guarded_host_table.scratch;
    host->fail = guarded_host_table.fail;
    host->progress = guarded_host_table.progress;
}
