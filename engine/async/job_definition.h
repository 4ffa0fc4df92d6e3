/* Job definitions: the code and params that the jobs of one background system, task or tail share.
 * Only `upvalues` may change while a job runs, as each job holds its own reference to those. */
#pragma once

#include "tick/system.h"

/* A script's functions or upvalues, serialized. It is immutable and reference-counted, so a worker
 * can read it while a newer one is made. Only the stepping thread touches `holders`. */
typedef struct serialized_closure {
    size_t holders;
    double version;
    size_t size;
    char text[];
} serialized_closure;

typedef struct job_definition {
    struct system system; /* in no registry; it names the jobs in failures */
    neap_world *world;
    const char *noun;                   /* for messages: "task", for example */
    void (*kernel)(const neap_batch *); /* NULL for a script's body */
    double *params;
    const neap_kernel *bound; /* the kernel that `kernel` is from */
    struct {
        const neap_kernel *kernel;
        double *params;
    } next;        /* while its pack is being reloaded */
    bool may_emit; /* its kernel may list bundles */
    void *user;
    serialized_closure *code;     /* a script's functions */
    serialized_closure *upvalues; /* and the variables that they capture */
} job_definition;

/* Copies the name, source, deadline, `user` and pack. The calls that can fail set the store's
 * error, and the definition can be freed even then. */
bool job_definition_init(neap_world *world, job_definition *definition, const char *noun,
                         const neap_system_def *def);

/* Finds the definition's kernel, which may have only columns and params, and takes its params. */
const neap_kernel *job_definition_bind(neap_world *world, job_definition *definition,
                                       const neap_system_def *def);

bool job_definition_runs_pack(const job_definition *definition, const char *pack);

/* For reloading a pack: finds the kernel's new version, which must have the same columns. Nothing
 * changes until the swap, during which no job may be running. */
bool job_definition_find_next(neap_world *world, job_definition *definition);
void job_definition_swap(job_definition *definition);

/* Replaces `code` or `upvalues` with a copy of the text. */
bool job_definition_set_closure(neap_world *world, serialized_closure **slot, const char *text,
                                size_t size);

/* Makes the body a script, which worker Lua states know by -`number`. */
void job_definition_use_script(neap_world *world, job_definition *definition, int32_t number);
void job_definition_free(neap_world *world, job_definition *definition);

/* Drops the reference, if there is one, and sets it to NULL. */
void closure_release(memory *memory, serialized_closure **held);
