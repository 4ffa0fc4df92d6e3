/* The phases of a tick, in order. */
#pragma once

#include "storage/store.h"

#define PHASE_MANUAL "manual"

enum {
    PHASE_LIMIT = 1024
};

typedef struct phase {
    const char *name;
    const char *after; /* the name of the phase that it was put after */
} phase;

typedef struct phases {
    arena names;
    VECTOR(phase) list;
} phases;

bool phases_init(store *store, phases *phases);
bool phases_declare(store *store, phases *phases, const char *name, const char *after,
                    const char *before);
bool phases_find(store *store, const phases *phases, const char *name, uint32_t *index);
void phases_free(memory *memory, phases *phases);
