/* A system's `when`: tests of resource fields, all of which must pass. */
#pragma once

#include "storage/store.h"

typedef struct condition {
    const field *field;
    unsigned passes; /* a bit for each outcome of comparing the field with `value` */
    double value;
} condition;

typedef struct conditions {
    condition *items;
    uint32_t count;
    const char *text; /* all of them as one, for the plan; NULL if there are none */
} conditions;

/* Reads `when` and `when_all`: "Game.running", "not Game.paused", "Game.mode == night",
 * "Game.lives > 0". The memory comes from `arena`. */
bool conditions_parse(store *store, arena *arena, const neap_system_def *def,
                      conditions *conditions);
bool conditions_hold(const conditions *conditions);
