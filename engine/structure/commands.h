/* Recording commands.
 *
 * Each thread has a command buffer that only it appends to. A batch's commands lie together in its
 * thread's command buffer, and a run's command queue has a command range for each of its batches,
 * in row order. Reading the command ranges in turn gives (row, call) order, whichever threads ran
 * them. */
#pragma once

#include "storage/value.h"
#include "structure/bundle.h"

typedef enum command_kind {
    COMMAND_SPAWN,
    COMMAND_DESPAWN,
    COMMAND_ADD,
    COMMAND_SET,
    COMMAND_REMOVE,
    COMMAND_EMIT,
    COMMAND_RELATE, /* for these two, the target lies just before the values */
    COMMAND_UNRELATE
} command_kind;

typedef struct command {
    uint32_t row; /* among all the rows of the run */
    uint32_t kind : 4;
    uint32_t bundle : 28;
    uint64_t entity; /* for a spawn, how many */
    uint64_t data;   /* where its values are in the stream; for a spawn, its first staged row */
} command;

typedef struct stream {
    VECTOR(command) commands;
    bytes values;
} stream;

/* The values of a bundle's spawns, a column for each member. */
typedef struct staging {
    size_t rows, capacity;
    uint32_t column_count;
    bytes columns[];
} staging;

typedef struct command_buffer {
    stream changes;             /* land at the sync point */
    stream events;              /* land when the run ends */
    VECTOR(staging *) stagings; /* by bundle id */
    VECTOR(uint32_t) staged;    /* the ids of those in use */
    size_t peak;                /* the most commands and staged rows since it was last trimmed */
    size_t high_water;
} command_buffer;

typedef struct interval {
    size_t begin, end;
} interval;

typedef struct command_range {
    command_buffer *buffer;
    interval changes;
    interval events;
    size_t spawns;
    bool has_requests; /* for tasks */
} command_range;

static inline bool command_range_is_used(const command_range *range) {
    return range->changes.end > range->changes.begin || range->events.end > range->events.begin ||
           range->has_requests;
}

/* A placeholder is a tag above 40 bits of (row, call). Tags start above every id, end below
 * 2^53, and differ between systems and between one spawning phase and the next. They do come round
 * again, so each such phase also adds an offset of its own to the (row, call): an old placeholder
 * then names no spawn, but for a chance of one in 2^39 for each that the run has made. */
enum {
    PLACEHOLDER_BITS = 40,
    ROW_AND_CALL_BITS = 39, /* and as many in an offset, so that the sum fits */
    FIRST_TAG = 128,
    TAG_COUNT = 8059
};

typedef struct command_queue {
    VECTOR(command_range) ranges;
    uint32_t tag;
    uint32_t tags_before, tags_in_use; /* the tags of the present phase */
    uint32_t call_bits;                /* the bits that the run's row numbers leave */
    uint64_t offset;
    bool dropped; /* its run failed, or was cut short */
    /* At the sync point: its share of the new ids. */
    size_t first_id;
    size_t spawns;
} command_queue;

static inline bool is_placeholder(neap_entity entity) {
    return entity >> PLACEHOLDER_BITS >= FIRST_TAG;
}

enum {
    CHECKED_TYPES = 1 << NEAP_ENTITY | 1 << NEAP_ENUM
};

/* Sets the error for a placeholder that is used outside its run, and returns false. */
bool placeholder_refuse(neap_error *error);

/* Refuses a placeholder that some other run made; among values, an enum's bad number too. */
bool command_queue_check_entity(const command_queue *commands, neap_entity entity,
                                neap_error *error);
bool command_queue_check_values(const command_queue *commands, const bundle *bundle,
                                const uint8_t *values, neap_error *error);

/* Whether it is a placeholder that no system of the present phase can have made. */
static inline bool command_queue_is_stale(const command_queue *commands, neap_entity entity) {
    const uint64_t tag = (entity >> PLACEHOLDER_BITS) - FIRST_TAG;
    return is_placeholder(entity) &&
           (tag + TAG_COUNT - commands->tags_before) % TAG_COUNT > commands->tags_in_use;
}

static inline neap_entity command_queue_placeholder(const command_queue *commands, uint32_t row,
                                                    uint64_t call) {
    return ((uint64_t)commands->tag << PLACEHOLDER_BITS) + commands->offset +
           ((uint64_t)row << commands->call_bits | call);
}

static inline uint64_t placeholder_row_and_call(neap_entity placeholder, uint64_t offset) {
    return (placeholder - offset) & ((1ULL << PLACEHOLDER_BITS) - 1);
}

static inline bool stream_has_room(const stream *stream, const void *values, size_t size) {
    return stream->commands.count < stream->commands.capacity &&
           (!values || stream->values.count + size + sizeof(uint64_t) <= stream->values.capacity);
}

/* As stream_push, where there is room. */
static inline void stream_put(stream *stream, command command, const void *values, size_t size) {
    if (values) command.data = stream->values.count;
    stream->commands.items[stream->commands.count++] = command;
    if (!values) return;
    stream->values.count += round_up(size, sizeof(uint64_t));
    if (size) value_copy(stream->values.items + command.data, values, (uint32_t)size);
}

/* These return false or NULL if memory ran out. */

/* Copies `size` bytes of values, if `values` is not NULL, and sets the command's `data`. */
bool stream_push(memory *memory, stream *stream, command command, const void *values, size_t size);

/* Puts the commands from `begin` on, all of `rows`, in (row, call) order. */
bool stream_sort(arena *scratch, stream *stream, size_t begin, span rows);

/* Adds `count` rows to the bundle's staging, for the caller to fill, and a command to spawn them.
 */
staging *command_buffer_spawn(memory *memory, command_buffer *buffer, uint32_t row,
                              const bundle *bundle, size_t count);

static inline void staging_put(staging *staging, size_t row, const bundle *bundle,
                               const uint8_t *values) {
    const bytes *column = staging->columns;
    for (const member *m = bundle->members, *end = m + bundle->member_count; m < end; m++, column++)
        value_copy(column->items + row * m->size, values + m->offset, m->size);
}

static inline bool command_has_target(const command *command) {
    return command->kind == COMMAND_RELATE || command->kind == COMMAND_UNRELATE;
}

static inline neap_entity command_target(const stream *stream, const command *command) {
    return ((const neap_entity *)(stream->values.items + command->data))[-1];
}

/* A member's values in a command: one, or for a spawn as many as it makes. */
uint8_t *command_values(const command_buffer *buffer, const stream *stream, const command *command,
                        const bundle *bundle, uint32_t member);

void command_buffer_clear(command_buffer *buffer);

/* Frees the buffers of an empty command buffer if they have lately been far larger than needed. */
void command_buffer_trim(memory *memory, command_buffer *buffer);
void command_buffer_free(memory *memory, command_buffer *buffer);
