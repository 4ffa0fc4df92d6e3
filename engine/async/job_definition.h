/* Job definitions: what the jobs of one background system, task or tail share. It doesn't change
 * while any is in flight, but for `upvalues`, of which each holds its own. */
#pragma once

#include "tick/system.h"

/* Bytes from a script that never change, so a hand can read them while newer ones are made. Only
 * the stepping thread counts holders. */
typedef struct serialized_closure {
    size_t holders;
    double version;
    size_t size;
    char text[];
} serialized_closure;

typedef struct job_definition {
    struct system system; /* not listed: what the guard and messages know it by */
    neap_world *world;
    const char *noun;
    void (*kernel)(const neap_batch *); /* NULL for a script's body */
    double *params;
    const neap_kernel *bound; /* which has that function */
    struct {
        const neap_kernel *kernel;
        double *params;
    } next; /* while its pack is being reloaded */
    void *user;
    serialized_closure *code;     /* a script's functions */
    serialized_closure *upvalues; /* and the variables that they capture */
} job_definition;

/* Takes the name, source, deadline, `user` and pack. These three return false or NULL with the
 * store's error set; a job definition can be freed even then. */
bool job_definition_init(neap_world *world, job_definition *definition, const char *noun,
                         const neap_system_def *def);

/* Finds the definition's kernel, which may have only columns and params, and takes its params. */
const neap_kernel *job_definition_bind(neap_world *world, job_definition *definition,
                                       const neap_system_def *def);

bool job_definition_runs_pack(const job_definition *definition, const char *pack);

/* Finds its kernel anew, which must have the same columns. Nothing changes until the swap, which no
 * job may be in flight for. */
bool job_definition_find_next(neap_world *world, job_definition *definition);
void job_definition_swap(job_definition *definition);

bool job_definition_set_closure(neap_world *world, serialized_closure **slot, const char *text,
                                size_t size);

/* The jobs of a script's body are known to it by this number. */
void job_definition_use_script(neap_world *world, job_definition *definition, int32_t number);
void job_definition_free(neap_world *world, job_definition *definition);

/* Lets go of a brief, if there is one. */
void closure_release(neap_world *world, serialized_closure **held);
