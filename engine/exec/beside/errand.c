#include "exec/beside/errand.h"

#include "exec/batch.h"
#include "exec/beside/beside.h"
#include "exec/trace.h"
#include "pack/host.h"
#include "pack/host_math.h"

#include <string.h>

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
    brief_release(world, &errand->cells);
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

/* Every refused call takes the batch first. It doesn't return, as no answer would be true. */
static void refuse(const neap_batch *batch) {
    context *context = host_context(batch);
    (void)FAIL(&context->error, "this kernel runs while the world goes on, so of kernel.h it can "
                                "call only neap_scratch, neap_progress, neap_fail, neap_random "
                                "and maths such as neap_sin");
    context_fail(context, NO_ROW);
    post_jump(&context->post, (mishap){.signal = SIGABRT}, NULL);
}

void errand_host_init(neap_host *host) {
    const neap_host allowed = {.scratch = guarded_host_table.scratch,
                               .fail = guarded_host_table.fail,
                               .progress = guarded_host_table.progress,
                               HOST_MATH_ENTRIES};
    void (*entries[sizeof *host / sizeof(void (*)(void))])(const neap_batch *);
    memcpy(entries, &allowed, sizeof entries);
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (!entries[i]) entries[i] = refuse;
    memcpy(host, entries, sizeof entries);
}
