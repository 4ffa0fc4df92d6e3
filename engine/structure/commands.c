#include "structure/commands.h"

#include "storage/list_fields.h"

#include <string.h>

bool placeholder_refuse(neap_error *error) {
    return FAIL(error,
                "this is a placeholder from another run's spawn, not an id; keep it in an "
                "entity field or an event, where it becomes the id at the end of that phase");
}

bool command_queue_check_entity(const command_queue *commands, neap_entity entity,
                                neap_error *error) {
    return !is_placeholder(entity) || entity >> PLACEHOLDER_BITS == commands->tag ||
           placeholder_refuse(error);
}

static inline bool check_element(const command_queue *commands, const field *field,
                                 const void *values, uint32_t i, neap_error *error) {
    if (field->type == NEAP_ENTITY)
        return command_queue_check_entity(commands, ((const neap_entity *)values)[i], error);
    const uint16_t number = ((const uint16_t *)values)[i];
    return number < field->value_count ||
           FAIL(error, "%s.%s has no value number %u; its values run from 0 to %u",
                field->schema->name, field->name, number, field->value_count - 1);
}

static __attribute__((noinline)) bool check_list(const command_queue *commands, const field *field,
                                                 const neap_list *handle, neap_error *error) {
    const list *list = field_list(field, handle);
    if (*handle && list == &EMPTY_LIST)
        return FAIL(error, "%s takes a list of %s, and this is none; make it with that type",
                    field->kind.name, type_name(field->kind.type));
    field_freeze(field, handle, 1);
    for (uint32_t i = list->type == NEAP_ENTITY ? list_settled(list) : 0;
         CHECKED_TYPES >> list->type & 1 && i < list->count; i++)
        if (!check_element(commands, field->element, list->items, i, error)) return false;
    return true;
}

bool command_queue_check_members(const command_queue *commands, const bundle *bundle,
                                 const uint8_t *values, neap_error *error) {
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
        for (uint32_t i = 0; CHECKED_TYPES >> m->field->type & 1 && i < m->field->count; i++)
            if (m->field->element
                    ? !check_list(commands, m->field, (const neap_list *)(values + m->offset),
                                  error)
                    : !check_element(commands, m->field, values + m->offset, i, error))
                return false;
    return true;
}

bool stream_push(memory *memory, stream *stream, command command, const void *values, size_t size) {
    if (!VECTOR_RESERVE(memory, &stream->commands, 1) ||
        (values && !VECTOR_RESERVE(memory, &stream->values, round_up(size, sizeof(uint64_t)) + 1)))
        return false;
    stream_put(stream, command, values, size);
    return true;
}

/* A counting sort, which keeps the calls of one row in order. */
bool stream_sort(arena *scratch, stream *stream, size_t begin, span rows) {
    const size_t count = stream->commands.count - begin;
    if (count < 2) return true;
    command *commands = stream->commands.items + begin;
    size_t *starts = arena_alloc(scratch, sizeof *starts * (rows.count + 1));
    command *copy = arena_lines(scratch, sizeof *copy * count);
    if (!starts || !copy) return false;
    memcpy(copy, commands, sizeof *copy * count);
    for (size_t i = 0; i < count; i++) starts[copy[i].row - rows.first + 1]++;
    for (uint32_t row = 1; row < rows.count; row++) starts[row] += starts[row - 1];
    for (size_t i = 0; i < count; i++) commands[starts[copy[i].row - rows.first]++] = copy[i];
    return true;
}

static staging *find_staging(memory *memory, command_buffer *buffer, const bundle *bundle) {
    if (!VECTOR_EXTEND(memory, &buffer->stagings, bundle->id + 1)) return NULL;
    staging **found = &buffer->stagings.items[bundle->id];
    if (*found) return *found;
    *found = memory_alloc(memory, sizeof(staging) + sizeof(bytes) * bundle->member_count);
    if (*found) (*found)->column_count = bundle->member_count;
    return *found;
}

static bool grow_staging(memory *memory, staging *staging, const bundle *bundle, size_t rows) {
    if (rows < staging->capacity * 2) rows = staging->capacity * 2;
    for (uint32_t i = 0; i < bundle->member_count; i++)
        if (!VECTOR_RESERVE(memory, &staging->columns[i], rows * bundle->members[i].field->size))
            return false;
    staging->capacity = rows;
    return true;
}

staging *command_buffer_reserve(memory *memory, command_buffer *buffer, const bundle *bundle,
                                size_t count) {
    staging *staging = find_staging(memory, buffer, bundle);
    if (!staging) return NULL;
    const size_t rows = staging->rows + count;
    if ((rows > staging->capacity && !grow_staging(memory, staging, bundle, rows)) ||
        (!staging->rows && !VECTOR_PUSH(memory, &buffer->staged, bundle->id)))
        return NULL;
    return staging;
}

staging *command_buffer_spawn(memory *memory, command_buffer *buffer, uint32_t row,
                              const bundle *bundle, size_t count) {
    staging *staging = command_buffer_reserve(memory, buffer, bundle, count);
    if (!staging || !VECTOR_PUSH(memory, &buffer->changes.commands,
                                 (command){row, COMMAND_SPAWN, bundle->id, count, staging->rows}))
        return NULL;
    staging->rows += count;
    return staging;
}

void staging_put_any(staging *staging, size_t row, const bundle *bundle, const uint8_t *values) {
    const bytes *column = staging->columns;
    for (const member *m = bundle->members, *end = m + bundle->member_count; m < end; m++, column++)
        value_copy(column->items + row * m->size, values + m->offset, m->size);
}

uint8_t *command_values(const command_buffer *buffer, const stream *stream, const command *command,
                        const bundle *bundle, uint32_t member) {
    if (command->kind != COMMAND_SPAWN)
        return stream->values.items + command->data + bundle->members[member].offset;
    return buffer->stagings.items[bundle->id]->columns[member].items +
           command->data * bundle->members[member].field->size;
}

void command_buffer_clear(command_buffer *buffer) {
    size_t used = buffer->changes.commands.count + buffer->events.commands.count;
    VECTOR_EACH (id, &buffer->staged) {
        used += buffer->stagings.items[*id]->rows;
        buffer->stagings.items[*id]->rows = 0;
    }
    if (used > buffer->peak) buffer->peak = used;
    buffer->staged.count = 0;
    buffer->changes.commands.count = buffer->changes.values.count = 0;
    buffer->events.commands.count = buffer->events.values.count = 0;
}

void command_buffer_trim(memory *memory, command_buffer *buffer) {
    if (buffer->peak > buffer->high_water) buffer->high_water = buffer->peak;
    if (!buffer->changes.commands.count && buffer->high_water > 1024 + buffer->peak * 8)
        command_buffer_free(memory, buffer);
    buffer->peak = 0;
}

void command_buffer_free(memory *memory, command_buffer *buffer) {
    VECTOR_EACH (staging, &buffer->stagings) {
        for (uint32_t i = 0; *staging && i < (*staging)->column_count; i++)
            VECTOR_FREE(memory, &(*staging)->columns[i]);
        memory_free(memory, *staging);
    }
    VECTOR_FREE(memory, &buffer->stagings);
    VECTOR_FREE(memory, &buffer->staged);
    VECTOR_FREE(memory, &buffer->changes.commands);
    VECTOR_FREE(memory, &buffer->changes.values);
    VECTOR_FREE(memory, &buffer->events.commands);
    VECTOR_FREE(memory, &buffer->events.values);
    VECTOR_FREE(memory, &buffer->output.commands);
    VECTOR_FREE(memory, &buffer->output.values);
    buffer->high_water = 0;
}
