#include "structure/placeholders.h"

#include "structure/structure.h"

#define UNLISTED UINT32_MAX

bool placeholders_take_ids(structure *structure, command_queue *commands) {
    store *store = &structure->store;
    size_t spawns = 0;
    VECTOR_EACH (range, &commands->ranges) spawns += range->spawns;
    commands->first_id = structure->new_ids.count;
    commands->spawns = 0;
    if (!spawns) return true;
    if (!entities_allow(&store->entities, spawns, &store->error)) return false;
    if (!VECTOR_RESERVE(&store->memory, &structure->new_ids, spawns) ||
        !VECTOR_RESERVE(&store->memory, &structure->new_rows, spawns))
        return FAIL_MEMORY(&store->error);
    if (!entities_reserve(&store->memory, &store->entities, spawns, &store->error)) return false;
    entities_take(&store->entities, structure->new_ids.items + commands->first_id, spawns);
    structure->new_rows.items[commands->first_id] = UNLISTED;
    structure->new_rows.count = structure->new_ids.count += commands->spawns = spawns;
    return true;
}

/* Most systems never use a placeholder, so this waits until one does. */
static void list_rows(const command_queue *commands, uint32_t *rows) {
    VECTOR_EACH (range, &commands->ranges)
        for (size_t i = range->changes.begin; range->spawns && i < range->changes.end; i++) {
            const command *command = &range->buffer->changes.commands.items[i];
            for (size_t n = 0; command->kind == COMMAND_SPAWN && n < command->entity; n++)
                *rows++ = command->row;
        }
}

/* The ids are in (row, call) order, so a placeholder's is `call` past the first of its row. */
neap_entity placeholder_resolve(structure *structure, const command_queue *commands,
                                neap_entity entity) {
    if (entity >> PLACEHOLDER_BITS != commands->tag) return entity;
    const uint64_t bits = placeholder_row_and_call(entity, commands->offset);
    const uint64_t row = bits >> commands->call_bits;
    uint32_t *rows = structure->new_rows.items;
    if (commands->spawns && rows[commands->first_id] == UNLISTED)
        list_rows(commands, rows + commands->first_id);
    const size_t end = commands->first_id + commands->spawns;
    size_t low = commands->first_id;
    for (size_t high = end; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (rows[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    const size_t at = low + (bits & ((1ULL << commands->call_bits) - 1));
    if (at < end && rows[at] == row) return structure->new_ids.items[at];
    structure->met_stale |= !commands->dropped;
    return 0;
}

void placeholders_resolve(structure *structure, const command_queue *commands,
                          neap_entity *entities, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (is_placeholder(entities[i]))
            entities[i] = placeholder_resolve(structure, commands, entities[i]);
}

void placeholders_resolve_command(structure *structure, const command_queue *commands,
                                  const command_buffer *buffer, const command *command,
                                  size_t count) {
    const bundle *bundle = structure->bundles.items[command->bundle];
    if (!(bundle->types >> NEAP_ENTITY & 1)) return;
    for (uint32_t i = 0; i < bundle->member_count; i++) {
        const field *field = bundle->members[i].field;
        if (field->type != NEAP_ENTITY) continue;
        uint8_t *values = command_values(buffer, &buffer->changes, command, bundle, i);
        placeholders_resolve(structure, commands, (neap_entity *)values, count * field->count);
    }
}
