/* Charters: what the errands of one background system, task or tail share. It doesn't change while
 * any is in flight, but for `cells`, of which each holds its own. */
#pragma once

#include "exec/system.h"

/* Bytes from a script that never change, so a hand can read them while newer ones are made. Only
 * the stepping thread counts holders. */
typedef struct brief {
    size_t holders;
    double version;
    size_t size;
    char text[];
} brief;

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

/* Lets go of a brief, if there is one. */
void brief_release(neap_world *world, brief **held);
