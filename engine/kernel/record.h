/* Recording a command in a few instructions, where there is nothing to check or to grow. Each
 * returns false, having done nothing, if the command needs context_command or context_spawn
 * instead. */
#pragma once

#include "kernel/context.h"

#define RECORDS static inline __attribute__((always_inline))

/* The slice's first command is never one of these, since it has to mark the slice as used. */
RECORDS bool record_is_in_order(const context *context, uint32_t row) {
    return context->used && row >= context->last_row && row < context->slice.count;
}

RECORDS bool record_command(context *context, uint32_t row, command_kind kind, neap_entity entity,
                            const bundle *bundle, const uint8_t *values) {
    stream *stream = kind == COMMAND_EMIT ? &context->buffer.events : &context->buffer.changes;
    const size_t size = values ? bundle->size : 0;
    if (!record_is_in_order(context, row) || is_placeholder(entity) ||
        (values && bundle->types & CHECKED_TYPES) || !stream_has_room(stream, values, size) ||
        (kind == COMMAND_DESPAWN && context->run->edits))
        return false;
    context->last_row = row;
    stream_put(stream,
               (command){context->slice.first + row, kind, bundle ? bundle->id : 0, entity, 0},
               values, size);
    return true;
}

RECORDS bool record_spawn(context *context, uint32_t row, const bundle *bundle,
                          const uint8_t *values, neap_entity *placeholder) {
    command_buffer *buffer = &context->buffer;
    const command_queue *commands = &context->run->commands;
    staging *staged =
        bundle->id < buffer->stagings.count ? buffer->stagings.items[bundle->id] : NULL;
    if (!staged || !staged->rows || staged->rows == staged->capacity || !context->spawns ||
        !record_is_in_order(context, row) || bundle->types & CHECKED_TYPES ||
        !stream_has_room(&buffer->changes, NULL, 0) ||
        context->range->spawns >= context->most_spawns ||
        context->spawns[row] >> commands->call_bits)
        return false;
    const uint32_t run_row = context->slice.first + row;
    const size_t at = staged->rows;
    uint64_t *calls = &context->spawns[row];
    const uint64_t call = *calls;
    *placeholder = command_queue_placeholder(commands, run_row, call);
    context->range->spawns++;
    stream_put(&buffer->changes, (command){run_row, COMMAND_SPAWN, bundle->id, 1, at}, NULL, 0);
    context->last_row = row;
    staged->rows = at + 1;
    *calls = call + 1;
    staging_put(staged, at, bundle, values);
    return true;
}
