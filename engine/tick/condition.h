/* Conditions: tests of fields, all of which must pass. A `when` tests resources, and a `where` the
 * components or the cell of each row. */
#pragma once

#include "storage/store.h"

/* Every comparison is a range, or all that lies outside one. NaN lies in no range. */
typedef struct condition {
    const field *field;
    const char *text; /* as it was given */
    double low, high; /* values of the field's type */
    const char *word; /* for a string, in place of the range */
    bool is_negated;
} condition;

typedef struct conditions {
    condition *items;
    uint32_t count;
    const char *text; /* all of them as one, for the plan; NULL if there are none */
} conditions;

/* Reads `when` and `when_all`: "Game.running", "not Game.paused", "Game.mode == night",
 * "Game.lives > 0". The memory comes from `arena`. False with the store's error set. */
bool conditions_parse(store *store, arena *arena, const neap_system_def *def,
                      conditions *conditions);

/* The same for a `where`. The list ends with NULL, and may be NULL. */
bool conditions_parse_where(store *store, arena *arena, const char *const *texts,
                            conditions *conditions);

/* Clears the byte in `passes` of each of the field's values that fails. Any thread. */
void condition_test(const condition *condition, const void *values, size_t count, uint8_t *passes);

/* Of a `when`. */
bool conditions_hold(const conditions *conditions);
