/* Errands: jobs that run while the world goes on, so they may touch nothing of it. A background
 * step, a task and a tail are each one. They run under the guard, as a system's batches do. */
#pragma once

#include "exec/beside/charter.h"
#include "exec/beside/crew.h"

typedef struct mistake {
    failure_kind kind;
    char message[];
} mistake;

typedef struct errand {
    job job;
    charter *charter;
    void (*body)(context *context, struct errand *errand);
    brief *cells;
    uint64_t tick;
    uint64_t seed;
    double dt;
    bool failed;
    mistake *mistake; /* why, unless memory ran out */
} errand;

/* Readies an errand that is not in flight, to be queued. */
void errand_ready(errand *errand, charter *charter, void (*body)(context *, struct errand *),
                  uint64_t tick, uint64_t seed, double dt);

/* Lets go of its cells and its failure. */
void errand_clear(neap_world *world, errand *errand);
void errand_fail(neap_world *world, errand *errand, failure_kind kind, const char *message);
failure_kind errand_kind(const errand *errand);
const char *errand_message(const errand *errand);

/* For a body: calls the charter's kernel, or the script, on the context's batch as it stands. */
void errand_call_kernel(context *context, const errand *errand);
void errand_call_script(context *context, const errand *errand);

/* Fills in a host table that has only scratch memory and failing. */
void errand_host_init(neap_host *host);
