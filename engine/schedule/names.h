/* The names of a world's systems. One that a pack declares has the full name `pack/name`, and
 * `name` is its bare name. Any other has only one name. Systems with the same bare name are
 * namesakes. */
#pragma once

#include "base/map.h"
#include "schedule/declaration.h"

/* One of the packs' systems that have a bare name. */
typedef struct namesake {
    struct namesake *next; /* the one declared before it */
    size_t pack_length;
    char name[]; /* in full */
} namesake;

typedef struct system_names {
    map full; /* to its declaration */
    map bare; /* to the newest namesake */
} system_names;

/* What a user's name was found to mean. */
typedef struct meaning {
    declaration *system; /* NULL if none, or several */
    bool is_ambiguous;
} meaning;

const char *names_bare(const declaration *system);

/* Offers its bare name, or its full one if that is the kind that is wanted. */
void names_offer(nearest *nearest, const declaration *system);

/* The full name must be new. False if memory ran out. */
bool names_add(memory *memory, system_names *names, declaration *system);
void names_remove(memory *memory, system_names *names, const declaration *system);

/* Every system must have been removed. */
void names_free(memory *memory, system_names *names);

/* The system with exactly this full name, or NULL. */
declaration *names_get(const system_names *names, const char *name);

/* A list of the packs' systems with this bare name. */
const namesake *names_namesakes(const system_names *names, const char *bare);

/* What a name means to `pack`, or with NULL to the game. That is the first there is of: the pack's
 * own system; the one with that full name, which may follow a `/`; the only one with that bare
 * name. A `?` at its end is ignored, and so is the system `except`. Sets the error if it is
 * ambiguous. */
meaning names_resolve(const system_names *names, const char *name, const char *pack,
                      const declaration *except, neap_error *error);
