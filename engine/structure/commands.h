/* Recording commands: the spawns, despawns and other changes that a system asks for, which are
 * applied at the next sync point, and the events that it emits.
 *
 * Each thread has a command buffer that only it appends to. The commands of one batch of rows lie
 * together in that buffer, as a command range. A run's command queue lists its ranges in row order,
 * so reading them in turn gives (row, call) order, whichever threads recorded them. */
#pragma once

#include "storage/value.h"
#include "structure/bundle.h"

static inline double command_delay(const command *emit) {
    double seconds;
    memcpy(&seconds, &emit->entity, sizeof seconds);
    return seconds;
}

/* A number, never 0, that is the same for commands of one kind and bundle. */
static inline uint32_t command_key(const command *command) {
    uint32_t both; /* read as one word, which compilers don't do for bit fields */
    memcpy(&both, (const char *)command + sizeof command->row, sizeof both);
    return both + 1;
}

static inline command_kind key_kind(uint32_t key) {
    return (command_kind)((key - 1) & 15);
}

static inline uint32_t key_bundle(uint32_t key) {
    return (key - 1) >> 4;
}

static inline bool command_is_like(const command *a, const command *b) {
    return command_key(a) == command_key(b);
}

/* Commands, and the field values that they carry. */
typedef struct stream {
    VECTOR(command) commands;
    bytes values;
} stream;

/* The values of one bundle's pending spawns, a column for each member. */
typedef struct staging {
    size_t rows, capacity;
    uint32_t column_count;
    bytes columns[];
} staging;

typedef struct command_buffer {
    stream changes;             /* applied at the sync point */
    stream events;              /* published when the run ends */
    stream output;              /* printed text, with its length as `entity`: see kernel/output.h */
    VECTOR(staging *) stagings; /* by bundle id */
    VECTOR(uint32_t) staged;    /* the ids of those in use */
    size_t peak;                /* the most commands and staged rows since it was last trimmed */
    size_t high_water;          /* the largest peak since its arrays were last freed */
} command_buffer;

typedef struct interval {
    size_t begin, end;
} interval;

/* What the commands of a range have in common: see summary.h.
 *
 * A `removal` takes a row out of its table: it is a despawn, an add or a remove. Each `_key` is 0
 * if there is no such command, the command_key of them all if they are alike, and else KEY_MIXED.
 */
typedef struct command_summary {
    uint32_t set_key, removal_key, spawn_key, event_key;
    uint32_t sets, removals;
    uint64_t set_bundles; /* a bit for each set's bundle id, modulo 64 */
    uintptr_t
        table; /* of the rows that remove themselves: 0, an address to compare, or KEY_MIXED */
    bool for_others; /* some set or removal is not for the entity of its own row */
    bool repeats;    /* some row has more than one set or removal */
    bool irregular; /* there is a link, a placeholder as a target, or a spawn staged out of order */

    /* These are of one range only. A removal is matched with the latest unmatched spawn before it,
     * as brackets are. */
    uint32_t unmatched_removals, unmatched_spawns;
    uint32_t last_removed; /* a slot */
    size_t staged_end;     /* where the spawns' values end in their staging */
    /* If the range is just one set for each of these rows' own entities, with the values in order.
     * The rows are still there while the store's rows_version is this one. */
    span set_rows;
    uint64_t rows_version;
} command_summary;

#define KEY_MIXED UINT32_MAX

/* The commands that one batch recorded. */
typedef struct command_range {
    command_buffer *buffer;
    interval changes;
    interval events;
    interval output;
    size_t spawns;
    size_t spawns_before; /* in the run's earlier ranges; set when their ids are taken */
    bool has_requests;    /* for tasks */
    bool changes_spawns;  /* a set or an add was seen to be for a placeholder: see fold.h */
    bool has_summary;
    command_summary summary;
} command_range;

static inline bool command_range_is_used(const command_range *range) {
    return range->changes.end > range->changes.begin || range->events.end > range->events.begin ||
           range->has_requests;
}

/* A spawn in a system returns a placeholder, which stands for the id until the sync point. It is a
 * tag above 40 bits that hold the row and the number of the spawn within that row, its `call`.
 *
 * Tags make placeholders greater than every id and less than 2^53. They differ between systems, and
 * between one phase that spawns and the next. They wrap round, so each such phase also adds its own
 * offset to the 40 bits. An old placeholder then names a new spawn only by a chance of one in 2^39
 * for each spawn of the run. */
enum {
    PLACEHOLDER_BITS = 40,
    ROW_AND_CALL_BITS = 39, /* and as many in an offset, so that the sum fits */
    FIRST_TAG = 128,
    TAG_COUNT = 8059
};

/* The commands of one run. */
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
    CHECKED_TYPES = 1 << NEAP_ENTITY | 1 << NEAP_ENUM | 1 << NEAP_LIST
};

static inline bool field_holds_entities(const field *field) {
    return field->type == NEAP_ENTITY || field->kind.type == NEAP_ENTITY;
}

/* Sets the error for a placeholder that is used outside its run, and returns false. */
bool placeholder_refuse(neap_error *error);

/* These fail on a placeholder that another run made. The second also checks enum values, and
 * freezes lists. */
bool command_queue_check_entity(const command_queue *commands, neap_entity entity,
                                neap_error *error);
bool command_queue_check_members(const command_queue *commands, const bundle *bundle,
                                 const uint8_t *values, neap_error *error);

static inline bool command_queue_check_values(const command_queue *commands, const bundle *bundle,
                                              const uint8_t *values, neap_error *error) {
    return !(bundle->types & CHECKED_TYPES) ||
           command_queue_check_members(commands, bundle, values, error);
}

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
    struct command *next = stream->commands.items + stream->commands.count;
    uint8_t *all_values = stream->values.items;
    if (values) command.data = stream->values.count;
    stream->commands.count++;
    command_prefetch(next);
    *next = command;
    if (!values) return;
    stream->values.count = command.data + round_up(size, sizeof(uint64_t));
    if (size) value_copy(all_values + command.data, values, (uint32_t)size);
}

/* These return false or NULL if memory ran out. */

/* Copies `size` bytes of values, if `values` is not NULL, and sets the command's `data`. */
bool stream_push(memory *memory, stream *stream, command command, const void *values, size_t size);

/* Puts the commands from `begin` on, all of `rows`, in (row, call) order. */
bool stream_sort(arena *scratch, stream *stream, size_t begin, span rows);

/* Makes room for `count` more rows in the bundle's staging. */
staging *command_buffer_reserve(memory *memory, command_buffer *buffer, const bundle *bundle,
                                size_t count);

/* Adds `count` rows to the bundle's staging, for the caller to fill, and a command to spawn them.
 */
staging *command_buffer_spawn(memory *memory, command_buffer *buffer, uint32_t row,
                              const bundle *bundle, size_t count);

void staging_put_any(staging *staging, size_t row, const bundle *bundle, const uint8_t *values);

static inline void staging_put(staging *staging, size_t row, const bundle *bundle,
                               const uint8_t *values) {
    if (bundle->is_uneven) {
        staging_put_any(staging, row, bundle, values);
        return;
    }
    /* A processor may hold a load back until earlier stores have their addresses, so four are found
     * before any is written. */
    const bytes *column = staging->columns, *const end = column + bundle->member_count;
    for (; end - column >= 4; column += 4, values += 16) {
        uint8_t *const to[] = {column[0].items, column[1].items, column[2].items, column[3].items};
        uint32_t words[4];
        for (size_t i = 0; i < 4; i++) memcpy(&words[i], values + i * 4, 4);
        for (size_t i = 0; i < 4; i++) memcpy(to[i] + row * 4, &words[i], 4);
    }
    for (; column < end; column++, values += 4) memcpy(column->items + row * 4, values, 4);
}

/* Whether it changes nothing but transient components. `bundle` is its own, if it has one. */
static inline bool command_is_transient(const command *command, const bundle *bundle) {
    if (command->kind != COMMAND_ADD && command->kind != COMMAND_SET &&
        command->kind != COMMAND_REMOVE)
        return false;
    for (uint32_t i = 0; i < bundle->schema_count; i++)
        if (!bundle->schemas[i]->transient) return false;
    return true;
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

/* Frees the arrays of an empty command buffer if they have lately been far larger than needed. */
void command_buffer_trim(memory *memory, command_buffer *buffer);
void command_buffer_free(memory *memory, command_buffer *buffer);
