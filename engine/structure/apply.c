#include "structure/apply.h"

#include "storage/value.h"
#include "structure/despawn.h"
#include "structure/move.h"
#include "structure/spawn.h"
#include "structure/structure.h"

bool apply_claim(structure *structure, outbox *outbox) {
    store *store = &structure->store;
    size_t spawns = 0;
    VECTOR_EACH (parcel, &outbox->parcels) spawns += parcel->spawns;
    outbox->first_id = structure->new_ids.count;
    outbox->spawns = 0;
    if (!spawns) return true;
    if (!entities_allow(&store->entities, spawns, &store->error)) return false;
    if (!VECTOR_RESERVE(&store->memory, &structure->new_ids, spawns) ||
        !VECTOR_RESERVE(&store->memory, &structure->new_rows, spawns))
        return FAIL_MEMORY(&store->error);
    if (!entities_reserve(&store->memory, &store->entities, spawns, &store->error)) return false;
    entities_take(&store->entities, structure->new_ids.items + outbox->first_id, spawns);
    structure->new_ids.count += outbox->spawns = spawns;
    VECTOR_EACH (parcel, &outbox->parcels)
        for (size_t i = parcel->changes.begin; parcel->spawns && i < parcel->changes.end; i++) {
            const command *command = &parcel->lane->changes.commands.items[i];
            for (size_t n = 0; command->kind == COMMAND_SPAWN && n < command->entity; n++)
                structure->new_rows.items[structure->new_rows.count++] = command->row;
        }
    return true;
}

/* The ids are in (row, call) order, so a placeholder's is `call` past the first of its row. */
static neap_entity resolve(const structure *structure, const outbox *outbox, neap_entity entity) {
    if (entity >> PLACEHOLDER_BITS != outbox->stamp) return entity;
    const uint64_t bits = entity & ((1ULL << PLACEHOLDER_BITS) - 1);
    const uint64_t row = bits >> outbox->call_bits;
    const uint32_t *rows = structure->new_rows.items;
    const size_t end = outbox->first_id + outbox->spawns;
    size_t low = outbox->first_id;
    for (size_t high = end; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (rows[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    const size_t at = low + (bits & ((1ULL << outbox->call_bits) - 1));
    return at < end && rows[at] == row ? structure->new_ids.items[at] : 0;
}

void apply_resolve(const structure *structure, const outbox *outbox, neap_entity *entities,
                   size_t count) {
    for (size_t i = 0; i < count; i++)
        if (is_placeholder(entities[i])) entities[i] = resolve(structure, outbox, entities[i]);
}

static void resolve_values(const structure *structure, const outbox *outbox, const lane *lane,
                           const command *command, size_t count) {
    const bundle *bundle = structure->bundles.items[command->bundle];
    if (!outbox->spawns || !(bundle->types >> NEAP_ENTITY & 1)) return;
    for (uint32_t i = 0; i < bundle->member_count; i++) {
        const field *field = bundle->members[i].field;
        if (field->type != NEAP_ENTITY) continue;
        uint8_t *values = command_values(lane, &lane->changes, command, bundle, i);
        apply_resolve(structure, outbox, (neap_entity *)values, count * field->count);
    }
}

/* Where shared values choose the table, each row has to be placed by itself. */
static bool spawn_apart(structure *structure, bundle *bundle, spawn_values values,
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

static bool apply_spawns(structure *structure, const lane *lane, const command *first, size_t count,
                         const neap_entity *ids) {
    bundle *bundle = structure->bundles.items[first->bundle];
    spawn_values values = {.columns = lane->stagings.items[bundle->id]->columns,
                           .first = first->data};
    size_t done = 0;
    if (bundle->gives_shared) {
        for (; done < count && spawn_apart(structure, bundle, values, ids + done); done++)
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
    if (change == CHANGE_SET && move_missing(from, bundle)) {
        structure->dropped++;
        return true;
    }
    table *to = shape_change(structure, from, change, bundle, values);
    if (!to) return false;
    if (to != from) {
        const table *settled = shape_settle(structure, to);
        if (!settled) return false;
        if (settled != to &&
            !VECTOR_PUSH(&structure->store.memory, &structure->rules.unsettled, entity))
            return FAIL_MEMORY(&structure->store.error);
        if (!move_entity(structure, entity, &place, to)) return false;
    }
    if (values) move_write(place, bundle, values);
    return true;
}

static bool apply_link(structure *structure, const outbox *outbox, const lane *lane,
                       const command *command, neap_entity source) {
    const bundle *bundle = structure->bundles.items[command->bundle];
    relation *relation = bundle->schemas[0]->relation;
    const neap_entity given = command_target(&lane->changes, command);
    const neap_entity target = resolve(structure, outbox, given);
    const bool alive = store_locate(&structure->store, target).chunk != NULL;
    if (command->kind == COMMAND_UNRELATE && (alive || !given)) {
        relation_unrelate(structure, relation, source, target);
        return true;
    }
    if (alive && !relation_would_loop(structure, relation, source, target))
        return relation_relate(structure, bundle, source, target,
                               lane->changes.values.items + command->data);
    structure->dropped++;
    return true;
}

static bool apply_one(structure *structure, const outbox *outbox, const lane *lane,
                      const command *command) {
    const neap_entity entity = resolve(structure, outbox, command->entity);
    const place place = store_locate(&structure->store, entity);
    if (!place.chunk) {
        structure->dropped++;
        return true;
    }
    if (command->kind == COMMAND_DESPAWN) return despawn_entity(structure, entity, place);
    const bundle *bundle = structure->bundles.items[command->bundle];
    if (command->kind == COMMAND_REMOVE)
        return apply_change(structure, entity, place, CHANGE_REMOVE, bundle, NULL);
    resolve_values(structure, outbox, lane, command, 1);
    if (command_has_target(command)) return apply_link(structure, outbox, lane, command, entity);
    return apply_change(structure, entity, place,
                        command->kind == COMMAND_ADD ? CHANGE_ADD : CHANGE_SET, bundle,
                        lane->changes.values.items + command->data);
}

static bool continues(const command *first, size_t count, const command *next) {
    return next->kind == COMMAND_SPAWN && next->bundle == first->bundle &&
           next->data == first->data + count;
}

bool apply_commands(structure *structure, const outbox *outbox) {
    bool applied = true;
    size_t next_id = outbox->first_id;
    VECTOR_EACH (parcel, &outbox->parcels) {
        const lane *lane = parcel->lane;
        for (size_t at = parcel->changes.begin; at < parcel->changes.end;) {
            const command *commands = lane->changes.commands.items;
            const command *first = &commands[at++];
            if (first->kind != COMMAND_SPAWN) {
                applied &= apply_one(structure, outbox, lane, first);
                continue;
            }
            size_t count = first->entity;
            while (at < parcel->changes.end && continues(first, count, &commands[at]))
                count += commands[at++].entity;
            resolve_values(structure, outbox, lane, first, count);
            applied &=
                apply_spawns(structure, lane, first, count, structure->new_ids.items + next_id);
            next_id += count;
        }
    }
    return applied;
}

static const bundle *event_bundle(const structure *structure, const parcel *parcel, size_t at) {
    return structure->bundles.items[parcel->lane->events.commands.items[at].bundle];
}

static void take_back_events(const structure *structure, const outbox *outbox, size_t count) {
    VECTOR_EACH (parcel, &outbox->parcels)
        for (size_t at = parcel->events.begin; count && at < parcel->events.end; at++, count--) {
            const schema *event = event_bundle(structure, parcel, at)->schemas[0];
            event->queue->end--;
            event->queue->records.count -= event->size;
        }
}

static bool append_events(structure *structure, const outbox *outbox) {
    size_t appended = 0;
    VECTOR_EACH (parcel, &outbox->parcels)
        for (size_t at = parcel->events.begin; at < parcel->events.end; at++, appended++) {
            const stream *events = &parcel->lane->events;
            if (events_append(structure, event_bundle(structure, parcel, at),
                              events->values.items + events->commands.items[at].data))
                continue;
            take_back_events(structure, outbox, appended);
            return false;
        }
    return true;
}

bool apply_events(structure *structure, const outbox *outbox) {
    pthread_mutex_lock(&structure->bundle_lock);
    const bool appended = append_events(structure, outbox);
    pthread_mutex_unlock(&structure->bundle_lock);
    return appended;
}
