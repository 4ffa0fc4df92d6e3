#include "tick/sync_queue.h"

#include <stdlib.h>

/* Observers ran before the phase did, so theirs come first. */
static int compare_systems(const void *left, const void *right) {
    const struct system *a = *(struct system *const *)left;
    const struct system *b = *(struct system *const *)right;
    if (a->body.observes || b->body.observes) return a->sync_position < b->sync_position ? -1 : 1;
    return a->declaration.position < b->declaration.position ? -1 : 1;
}

void sync_queue_sort(sync_queue *queue) {
    VECTOR_SORT(&queue->systems, compare_systems);
}

static void visit(const structure *structure, const command_buffer *buffer, const command *command,
                  const command_visitor *visitor) {
    const bundle *bundle =
        command->kind == COMMAND_DESPAWN ? NULL : structure->bundles.items[command->bundle];
    if (visitor->command)
        visitor->command(visitor->user, command, bundle,
                         command_has_target(command) ? command_target(&buffer->changes, command)
                                                     : 0);
    if (!bundle || command->kind == COMMAND_REMOVE) return;
    for (uint32_t i = 0; i < bundle->member_count; i++)
        visitor->values(visitor->user, bundle->members[i].field,
                        command_values(buffer, &buffer->changes, command, bundle, i),
                        command->kind == COMMAND_SPAWN ? command->entity : 1);
}

void sync_queue_visit(const sync_queue *queue, const structure *structure,
                      const command_visitor *visitor) {
    VECTOR_EACH (system, &queue->systems) {
        if (run_failed_row(&(*system)->run) != NO_FAILURE) continue;
        VECTOR_EACH (range, &(*system)->run.commands.ranges)
            for (size_t at = range->changes.begin; at < range->changes.end; at++)
                visit(structure, range->buffer, &range->buffer->changes.commands.items[at],
                      visitor);
    }
}
