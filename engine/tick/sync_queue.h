/* The finished runs whose commands wait for the next sync point. Between ticks, only observers' do.
 */
#pragma once

#include "tick/system.h"

typedef struct sync_queue {
    system_list systems; /* with room for every system, so that pushing can't fail */
    system_list retired; /* removed from the world while they waited, and freed afterwards */
} sync_queue;

static inline void sync_queue_push(sync_queue *queue, struct system *system) {
    system->sync_position = queue->systems.count;
    queue->systems.items[queue->systems.count++] = system;
}

/* Sorts them into the order in which their commands are applied. */
void sync_queue_sort(sync_queue *queue);

typedef struct command_visitor {
    void *user;
    void (*command)(void *user, const command *command, const bundle *bundle,
                    neap_entity target); /* may be NULL */
    void (*values)(void *user, const field *field, const uint8_t *values, size_t count);
} command_visitor;

/* Visits each command in order, and after it the values of each of its fields. */
void sync_queue_visit(const sync_queue *queue, const structure *structure,
                      const command_visitor *visitor);
