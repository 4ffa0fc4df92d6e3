#include "structure/apply.h"

#include "storage/value.h"
#include "structure/bulk.h"
#include "structure/despawn.h"
#include "structure/fold.h"
#include "structure/move.h"
#include "structure/parallel.h"
#include "structure/spawn.h"
#include "structure/structure.h"
#include "structure/summary.h"

enum {
    FIRST_SPAWNS = 32
};

/* Where shared values choose the table, each row has to be placed by itself. */
static bool spawn_singly(structure *structure, bundle *bundle, spawn_values values,
                         const neap_entity *id) {
    bytes *gathered = &structure->values;
    gathered->count = 0;
    if (!bytes_append(&structure->store.memory, gathered, NULL, bundle->size))
        return FAIL_MEMORY(&structure->store.error);
    for (uint32_t i = 0; i < bundle->member_count; i++) {
        const uint32_t size = bundle->members[i].field->size;
        value_copy(gathered->items + bundle->members[i].offset,
                   values.columns[i].items + values.first * size, size);
    }
    table *table = spawn_table(structure, bundle, gathered->items);
    return table && spawn_rows(structure, bundle, table, values, id, 1);
}

static bool apply_spawns(structure *structure, const command_buffer *buffer, const command *first,
                         size_t count, const neap_entity *ids) {
    bundle *bundle = structure->bundles.items[first->bundle];
    spawn_values values = {.columns = buffer->stagings.items[bundle->id]->columns,
                           .first = first->data};
    size_t done = 0;
    if (bundle->gives_shared) {
        for (; done < count && spawn_singly(structure, bundle, values, ids + done); done++)
            values.first++;
    } else {
        table *table = spawn_table(structure, bundle, NULL);
        if (table && spawn_rows(structure, bundle, table, values, ids, count)) done = count;
    }
    for (size_t i = done; i < count; i++) entities_release(&structure->store.entities, ids[i]);
    return done == count;
}

static bool apply_change(structure *structure, neap_entity entity, place place, change change,
                         const bundle *bundle, const uint8_t *values) {
    table *from = place.chunk->table;
    if (change == CHANGE_SET && move_missing_at(place, bundle)) {
        structure->dropped++;
        return true;
    }
    table *to = shape_change(structure, from, change, bundle, values);
    structure->flips.count = 0;
    if (!to || (bundle->has_sparse &&
                !flips_list(&structure->store, &structure->flips, entity, change, bundle)))
        return false;
    if (to != from || structure->flips.count) {
        const bool may_unsettle = structure->rules.has_sparse
                                      ? rules_go_by_entity(structure, bundle)
                                      : structure->rules.governed.count;
        if ((may_unsettle && !rules_note_change(structure, entity, to)) ||
            !move_entity(structure, entity, &place, to))
            return false;
    }
    if (!values) return true;
    move_write(place, bundle, values);
    move_count_writes(bundle);
    return true;
}

static bool apply_link(structure *structure, const command_queue *commands,
                       const command_buffer *buffer, const command *command, neap_entity source,
                       place place) {
    const bundle *bundle = structure->bundles.items[command->bundle];
    relation *relation = bundle->schemas[0]->relation;
    const neap_entity given = command_target(&buffer->changes, command);
    const neap_entity target = placeholder_resolve(structure, commands, given);
    const bool alive = store_locate(&structure->store, target).chunk != NULL;
    if (command->kind == COMMAND_UNRELATE && (alive || !given)) {
        relation_unrelate(structure, relation, source, target);
        return true;
    }
    /* The target was alive when the link was asked for, so its cascade takes the source too. */
    if (target && !alive && command->kind == COMMAND_RELATE && relation->cascade)
        return despawn_entity(structure, source, place);
    if (alive && !relation_would_loop(structure, relation, source, target))
        return relation_relate(structure, bundle, source, target,
                               buffer->changes.values.items + command->data);
    structure->dropped++;
    return true;
}

static bool apply_one(structure *structure, const command_cursor *cursor, const command *command) {
    const command_queue *commands = cursor->commands;
    const command_buffer *buffer = cursor->buffer;
    const neap_entity entity =
        placeholder_resolve_near(structure, commands, command->entity, cursor->next_id);
    const place place = store_locate(&structure->store, entity);
    if (!place.chunk) {
        structure->dropped++;
        return true;
    }
    if (command->kind == COMMAND_DESPAWN) return despawn_entity(structure, entity, place);
    const bundle *bundle = structure->bundles.items[command->bundle];
    if (command->kind == COMMAND_REMOVE)
        return apply_change(structure, entity, place, CHANGE_REMOVE, bundle, NULL);
    placeholders_resolve_command(structure, commands, buffer, command, 1);
    if (command_has_target(command))
        return apply_link(structure, commands, buffer, command, entity, place);
    return apply_change(structure, entity, place,
                        command->kind == COMMAND_ADD ? CHANGE_ADD : CHANGE_SET, bundle,
                        buffer->changes.values.items + command->data);
}

static bool continues(const command *first, size_t count, const command *next) {
    return next->kind == COMMAND_SPAWN && next->bundle == first->bundle &&
           next->data == first->data + count;
}

static bool apply_next(structure *structure, command_cursor *cursor) {
    const command *first = cursor->next++;
    if (first->kind != COMMAND_SPAWN) return apply_one(structure, cursor, first);
    size_t count = first->entity;
    while (cursor->next < cursor->end && continues(first, count, cursor->next))
        count += cursor->next++->entity;
    placeholders_resolve_command(structure, cursor->commands, cursor->buffer, first, count);
    cursor->next_id += count;
    return apply_spawns(structure, cursor->buffer, first, count,
                        structure->new_ids.items + cursor->next_id - count);
}

static inline bool apply_sequence(structure *structure, command_cursor *cursor) {
    return bulk_despawn(structure, cursor) || bulk_change(structure, cursor) ||
           (structure->store.sparse.count && bulk_sparse(structure, cursor)) ||
           apply_next(structure, cursor);
}

static bool apply_serially(structure *structure, const command_queue *commands, size_t begin,
                           size_t end) {
    if (begin == end) return true;
    const command_range *ranges = commands->ranges.items;
    command_cursor cursor = {.commands = commands,
                             .next_range = ranges + begin,
                             .ranges_end = ranges + end,
                             .next_id = commands->first_id + ranges[begin].spawns_before};
    bool applied = true;
    while (cursor_refill(&cursor)) applied &= apply_sequence(structure, &cursor);
    return applied;
}

/* Applies the commands up to the first few spawns and cuts them off their ranges. That makes the
 * tables which the later spawns most likely pass through, so that those can be folded. */
static bool apply_first_and_fold(structure *structure, const command_queue *commands) {
    command_range *range = commands->ranges.items;
    command_cursor cursor = {.commands = commands,
                             .next_range = range,
                             .ranges_end = range + commands->ranges.count,
                             .next_id = commands->first_id};
    bool applied = true;
    placeholders_prepare(structure, commands);
    while (cursor.next_id < commands->first_id + FIRST_SPAWNS && cursor_refill(&cursor))
        applied &= apply_sequence(structure, &cursor);
    const size_t spawned = cursor.next_id - commands->first_id;
    for (; range + 1 < cursor.next_range; range++) {
        range->changes.begin = range->changes.end;
        range->spawns_before = spawned;
        range->spawns = 0;
    }
    range->changes.begin = range->changes.end - (size_t)(cursor.end - cursor.next);
    range->spawns -= spawned - range->spawns_before;
    range->spawns_before = spawned;
    if (range->has_summary) summary_redo(range);
    (void)fold_spawns(structure, commands, range);
    return applied;
}

bool apply_commands(structure *structure, const command_queue *commands) {
    const size_t count = commands->ranges.count;
    bool applied =
        !fold_spawns(structure, commands, NULL) || apply_first_and_fold(structure, commands);
    size_t done = 0;
    for (size_t begin = 0, end; count > 1 && begin < count; begin = end) {
        segment segment;
        end = segment_find(&segment, structure, commands, begin);
        if (segment.parts == 1) continue;
        applied &= apply_serially(structure, commands, done, begin);
        done = parallel_apply(&segment) ? end : begin;
    }
    return apply_serially(structure, commands, done, count) && applied;
}
