#include "kernel/context.h"

#include "structure/summary.h"

void context_init(context *context, structure *structure, const neap_host *host) {
    context->batch.host = host;
    context->structure = structure;
    context->scratch.memory = context->requests.inputs.memory = &structure->store.memory;
}

void context_free(context *context) {
    memory *memory = context->scratch.memory;
    arena_free(&context->scratch);
    arena_free(&context->requests.inputs);
    VECTOR_FREE(memory, &context->requests.list);
    command_buffer_free(memory, &context->buffer);
    change_tracker_free(memory, &context->tracker);
    VECTOR_FREE(memory, &context->gone);
    VECTOR_FREE(memory, &context->gone_slots);
    VECTOR_FREE(memory, &context->columns);
    VECTOR_FREE(memory, &context->carried);
    VECTOR_FREE(memory, &context->touched);
    VECTOR_FREE(memory, &context->hits);
    kd_free(memory, &context->pruned.tree);
    memory_free(memory, context->found.block);
}

void context_close_slice(context *context) {
    command_buffer *buffer = &context->buffer;
    command_range *range = context->range;
    if (context->disordered &&
        !(stream_sort(&context->scratch, &buffer->changes, range->changes.end, context->slice) &&
          stream_sort(&context->scratch, &buffer->events, range->events.end, context->slice))) {
        (void)FAIL_MEMORY(&context->error);
        context_fail(context, 0);
    }
    /* Only a run of several batches is applied in parallel. An async job has no chunk, and must not
     * read the version. */
    const store *store = &context->structure->store;
    if (store->pool.worker_count && context->run->commands.ranges.count != 1)
        summary_add_slice(range, context->slice, context->slice.chunk ? store->rows_version : 0);
    range->changes.end = buffer->changes.commands.count;
    range->events.end = buffer->events.commands.count;
    context->used = context->disordered = false;
    context->last_row = 0;
    context->spawns = NULL;
    context->requests.calls = NULL;
    arena_reset(&context->scratch);
}

void context_end_batch(context *context) {
    if (context->tracker.entries.count)
        change_tracker_flush_parallel(&context->structure->store, &context->tracker);
    VECTOR_EACH (slot, &context->gone_slots) bits_put(&context->gone, *slot, false);
    if (context->gone_slots.count) {
        context->gone_batch++;
        context->skip_hints = (skip_hints){0};
    }
    context->gone_slots.count = context->touched.count = 0;
}

void context_fail(context *context, uint32_t row) {
    /* Which row is unlucky enough to hit a limit depends on the slicing. */
    const bool unlucky =
        context->error.status == NEAP_LIMIT || context->error.status == NEAP_NO_MEMORY;
    const neap_entity entity =
        row < context->batch.count && !unlucky ? context_key(context, row) : 0;
    if (row >= context->slice.count) row = 0;
    run_fail(context->run, context->slice.first + row, entity, context->error.status,
             context->error.message);
}

static bool begin_command(context *context, uint32_t row) {
    if (row >= context->slice.count)
        return FAIL(&context->error, "row %u is past the batch's count of %u", row,
                    context->batch.count);
    context->used = true;
    context->disordered |= row < context->last_row;
    context->last_row = row;
    return true;
}

bool context_check_entity(context *context, neap_entity entity) {
    return !is_placeholder(entity) ||
           command_queue_check_entity(&context->run->commands, entity, &context->error);
}

bool context_check_lookup(context *context, neap_entity entity) {
    return !command_queue_is_stale(&context->run->commands, entity) ||
           context_check_entity(context, entity);
}

static bool check_values(context *context, const bundle *bundle, const uint8_t *values) {
    return command_queue_check_values(&context->run->commands, bundle, values, &context->error);
}

static bool number_spawns(context *context, uint32_t row, uint32_t count) {
    if (!context->spawns)
        context->spawns = arena_alloc(&context->scratch, sizeof(uint64_t) * context->slice.count);
    if (!context->spawns) return FAIL_MEMORY(&context->error);
    if (!entities_allow(&context->structure->store.entities, context->range->spawns + count,
                        &context->error))
        return false;
    context->most_spawns = entities_left(&context->structure->store.entities);
    const uint64_t most = 1ULL << context->run->commands.call_bits;
    return context->spawns[row] + count <= most ||
           FAIL_LIMIT(&context->error,
                      "one row of a system this large can spawn at most %llu entities in a run; "
                      "spread them over rows or ticks",
                      (unsigned long long)most);
}

staging *context_stage(context *context, uint32_t row, const bundle *bundle, uint32_t count,
                       neap_entity *placeholder) {
    if (!begin_command(context, row) || !number_spawns(context, row, count)) return NULL;
    const uint32_t run_row = context->slice.first + row;
    staging *staged =
        command_buffer_spawn(context->scratch.memory, &context->buffer, run_row, bundle, count);
    if (!staged) return FAIL_MEMORY_NULL(&context->error);
    *placeholder =
        command_queue_placeholder(&context->run->commands, run_row, context->spawns[row]);
    context->spawns[row] += count;
    context->range->spawns += count;
    return staged;
}

bool context_spawn(context *context, uint32_t row, const bundle *bundle, const uint8_t *values,
                   neap_entity *placeholder) {
    if (!check_values(context, bundle, values)) return false;
    staging *staged = context_stage(context, row, bundle, 1, placeholder);
    if (staged) staging_put(staged, staged->rows - 1, bundle, values);
    return staged != NULL;
}

place context_locate_early(const context *context, neap_entity entity) {
    const early_row *row = context->run ? early_find(&context->run->early, entity) : NULL;
    return row && !row->is_gone ? row->place : (place){0};
}

static bool make_gone(context *context, neap_entity entity) {
    memory *memory = context->scratch.memory;
    if (!context_locate(context, entity).chunk) return true;
    if (is_placeholder(entity)) {
        if (!VECTOR_PUSH(memory, &context->touched, entity)) return false;
        early_despawn(&context->run->early, early_find(&context->run->early, entity));
        return true;
    }
    if (!bits_reserve(memory, &context->gone, entity_slot(entity)) ||
        !VECTOR_PUSH(memory, &context->gone_slots, entity_slot(entity)))
        return false;
    bits_put(&context->gone, entity_slot(entity), true);
    return true;
}

bool context_command(context *context, uint32_t row, command_kind kind, neap_entity entity,
                     const bundle *bundle, const uint8_t *values) {
    if (!context_check_entity(context, entity) ||
        (values && !check_values(context, bundle, values)) || !begin_command(context, row))
        return false;
    stream *stream = kind == COMMAND_EMIT ? &context->buffer.events : &context->buffer.changes;
    const uint32_t run_row = context->slice.first + row, id = bundle ? bundle->id : 0;
    const size_t size = values ? bundle->size : 0;
    if (is_placeholder(entity) && (kind == COMMAND_SET || kind == COMMAND_ADD))
        context->range->changes_spawns = true;
    /* Passing a command to a function costs more than writing it here. */
    if (stream_has_room(stream, values, size))
        stream_put(stream, (command){run_row, kind, id, entity, 0}, values, size);
    else if (!stream_push(context->scratch.memory, stream, (command){run_row, kind, id, entity, 0},
                          values, size))
        return FAIL_MEMORY(&context->error);
    if (kind != COMMAND_DESPAWN || !context->run->edits || make_gone(context, entity)) return true;
    stream->commands.count--;
    return FAIL_MEMORY(&context->error);
}

bool context_emit_after(context *context, uint32_t row, const bundle *bundle, const uint8_t *values,
                        double seconds) {
    memory *memory = context->scratch.memory;
    stream *events = &context->buffer.events;
    if (!moment_check_delay(seconds, &context->error) || !check_values(context, bundle, values) ||
        !begin_command(context, row))
        return false;
    if (!VECTOR_RESERVE(memory, &events->commands, 1) ||
        !VECTOR_RESERVE(memory, &events->values, bundle->size + sizeof(uint64_t)))
        return FAIL_MEMORY(&context->error);
    uint64_t delay = 0;
    if (seconds > 0) memcpy(&delay, &seconds, sizeof delay);
    /* Member by member, as a whole command would be put together on the stack first. */
    command *emit = &events->commands.items[events->commands.count++];
    emit->row = context->slice.first + row;
    emit->kind = COMMAND_EMIT;
    emit->bundle = bundle->id;
    emit->entity = delay;
    emit->data = events->values.count;
    events->values.count += round_up(bundle->size, sizeof(uint64_t));
    if (bundle->size) value_copy(events->values.items + emit->data, values, bundle->size);
    if (!atomic_load_explicit(&context->run->delays, memory_order_relaxed))
        atomic_store_explicit(&context->run->delays, true, memory_order_relaxed);
    return true;
}

bool context_cancel_events(context *context, uint32_t row, const bundle *bundle,
                           const uint8_t *values) {
    if (!cancels_check(bundle, &context->error) ||
        !context_emit_after(context, row, bundle, values, 0))
        return false;
    stream *events = &context->buffer.events;
    events->commands.items[events->commands.count - 1].kind = COMMAND_CANCEL;
    return true;
}

bool context_link(context *context, uint32_t row, command_kind kind, neap_entity source,
                  const bundle *bundle, neap_entity target, const uint8_t *values) {
    if (!context_check_entity(context, target)) return false;
    /* At the sync point, a dead target must be one that has died since: see apply_link. */
    if (kind == COMMAND_RELATE && !is_placeholder(target) &&
        !store_locate(&context->structure->store, target).chunk)
        target = 0;
    if (!bytes_append(context->scratch.memory, &context->buffer.changes.values, &target,
                      sizeof target))
        return FAIL_MEMORY(&context->error);
    return context_command(context, row, kind, source, bundle, values);
}

uint32_t context_count(const context *context, const query *query, uint32_t count,
                       gone_tally *tally) {
    const store *store = &context->structure->store;
    if (tally->batch != context->gone_batch) *tally = (gone_tally){.batch = context->gone_batch};
    while (tally->seen < context->gone_slots.count) {
        const slot *gone = &store->entities.slots.items[context->gone_slots.items[tally->seen++]];
        tally->matched +=
            query_holds(query, (place){store->chunks.items[gone->chunk], slot_row(gone)});
    }
    return count - tally->matched + (context->run ? early_count(&context->run->early, query) : 0);
}

bool context_edit(context *context, chunk *chunk, const schema *schema) {
    return !schema->watched || chunk->id == EARLY_CHUNK ||
           change_tracker_add_chunk(context->scratch.memory, &context->tracker, chunk, schema) ||
           FAIL_MEMORY(&context->error);
}

void *context_scratch(context *context, size_t size) {
    context->used = true;
    void *taken = arena_lines(&context->scratch, size);
    if (!taken) (void)FAIL_MEMORY(&context->error);
    return taken;
}
