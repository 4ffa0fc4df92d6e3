/* Errands: jobs that run while the world goes on, so they may touch nothing of it. A background
 * step, a task and a tail are each one. They run under the guard, as a system's batches do. */
#pragma once

#include "exec/beside/crew.h"

/* Bytes from a script that never change, so a hand can read them while newer ones are made. Only
 * the stepping thread counts holders. */
typedef struct brief {
    size_t holders;
    double version;
    size_t size;
    char text[];
} brief;

/* What the errands of one background system, task or tail share. It doesn't change while any is in
 * flight, but for `cells`, of which each holds its own. */
typedef struct charter {
    struct system system; /* not listed: what the guard and messages know it by */
    const char *noun;
    void (*kernel)(const neap_batch *); /* NULL for a script's body */
    double *params;
    const neap_kernel *bound; /* which has that function */
    struct {
        const neap_kernel *kernel;
        double *params;
    } next; /* while its pack is being reloaded */
    void *user;
    brief *code;  /* a script's functions */
    brief *cells; /* and the variables that they capture */
} charter;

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

/* Takes the name, source, deadline, `user` and pack. These three return false or NULL with the
 * store's error set; a charter can be freed even then. */
bool charter_init(neap_world *world, charter *charter, const char *noun,
                  const neap_system_def *def);

/* Finds the definition's kernel, which may have only columns and params, and takes its params. */
const neap_kernel *charter_bind(neap_world *world, charter *charter, const neap_system_def *def);

bool charter_runs_pack(const charter *charter, const char *pack);

/* Finds its kernel anew, which must have the same columns. Nothing changes until the swap, which no
 * errand may be in flight for. */
bool charter_find_next(neap_world *world, charter *charter);
void charter_swap(charter *charter);

bool charter_brief(neap_world *world, brief **slot, const char *text, size_t size);

/* The errands of a script's body are known to it by this number. */
void charter_script(neap_world *world, charter *charter, int32_t number);
void charter_free(neap_world *world, charter *charter);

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
