/* Reading the commands that wait, between ticks, for the next sync point: those of observers. */
#pragma once

#include "exec/world.h"

typedef struct pending_visitor {
    void *user;
    void (*command)(void *user, const command *command, const bundle *bundle,
                    neap_entity target); /* may be NULL */
    void (*values)(void *user, const field *field, const uint8_t *values, size_t count);
} pending_visitor;

/* Visits each command in order, and after it the values of each of its fields. */
void pending_visit(const neap_world *world, const pending_visitor *visitor);
