/* A system's `when`: a test of one resource field. */
#pragma once

#include "storage/store.h"

typedef struct condition {
    const field *field; /* NULL for none */
    unsigned passes;    /* a bit for each outcome of comparing the field with `value` */
    double value;
} condition;

/* "Game.running", "not Game.paused", "Game.mode == night", "Game.lives > 0". */
bool condition_parse(store *store, const char *text, condition *condition);
bool condition_holds(const condition *condition);
