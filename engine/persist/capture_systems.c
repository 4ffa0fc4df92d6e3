/* capture.h: the state of systems and observers, and the commands that wait for a sync point. */
#include "persist/capture.h"

static void put_system(writer *writer, const struct system *system) {
    writer_begin(writer, "SYST");
    writer_name(writer, system->declaration.name);
    writer_number(writer, system->state.enabled);
    writer_number(writer, system->rows.watch_count);
    for (uint32_t i = 0; i < system->rows.watch_count; i++) {
        writer_schema(writer, system->rows.watches[i].schema);
        writer_number(writer, system->rows.watches[i].seen);
    }
    const size_t readers = writer_counter(writer);
    for (uint32_t i = 0; i < system->run.reader_count; i++) {
        const reader *reader = &system->run.readers[i];
        if (!writer_keeps_events(writer, reader->queue) || (reader->passive && !writer->whole))
            continue;
        writer_count(writer, readers);
        writer_schema(writer, reader->queue->schema);
        writer_number(writer, reader->queue->end - reader->next);
    }
    writer_number(writer, system->state.switched_by);
    if (system->rows.lookups.count || system->state.has_full_stream)
        writer_number(writer, system->rows.lookups.seen);
    if (system->state.has_full_stream) writer_number(writer, true);
    writer_end(writer);
}

/* In a whole capture the rows may be out of sight, so an entity that can't match is kept too. */
static void put_removed(writer *writer, const struct system *system, const removed_set *set,
                        bool is_owed) {
    const store *store = world_store(writer->world);
    size_t counter = 0;
    for (neap_entity entity = 0; (entity = removed_next(set, entity));) {
        if (!writer->whole && !removed_locate(store, set, entity).chunk) continue;
        if (!counter) {
            writer_begin(writer, is_owed ? "OWED" : "RMVD");
            writer_name(writer, system->declaration.name);
            if (is_owed) writer_number(writer, set->schema != NULL);
            if (set->schema) writer_schema(writer, set->schema);
            counter = writer_counter(writer);
        }
        writer_number(writer, entity);
        writer_count(writer, counter);
    }
    if (counter) writer_end(writer);
}

static void put_runs(writer *writer, const neap_world *world) {
    writer_begin(writer, "RUNS");
    writer_number(writer, world->time.placeholder_offset);
    const size_t counter = writer_counter(writer);
    VECTOR_EACH (system, &world->systems.all) {
        /* A listener leaves no mark on a save, whether or not it is run. */
        if ((*system)->run.reader_count && system_only_listens(*system) && !writer->whole) continue;
        const uint64_t repeats = system_repeats(*system, world->time.tick);
        if (!repeats && !(*system)->state.commanded) continue;
        writer_count(writer, counter);
        writer_name(writer, (*system)->declaration.name);
        writer_number(writer, (*system)->state.commanded);
        writer_number(writer, repeats);
    }
    writer_end(writer);
}

/* An enabled observer with nothing logged has entered every match. */
static void put_unentered(writer *writer, struct system *observer) {
    const observer_queue *observed = &observer->observed;
    const size_t counter = writer_counter(writer);
    if (writer->failed || (observer->state.enabled && !observed->log.count)) return;
    writer->failed = !query_refresh(world_store(writer->world), observed->query);
    VECTOR_EACH (span, &observed->query->spans)
        for (uint32_t row = span->begin; row < span->begin + span->count; row++) {
            const neap_entity entity = chunk_entities(span->chunk)[row];
            if (bits_has(&observed->entered, entity_slot(entity))) continue;
            writer_number(writer, entity);
            writer_count(writer, counter);
        }
}

static void put_kept(writer *writer, const observer_queue *observed, const notification *exit) {
    const size_t counter = writer_counter(writer);
    VECTOR_EACH (schema, &observed->keeps) {
        const uint8_t *record = notification_record(observed, exit, *schema);
        if (!record) continue;
        writer_count(writer, counter);
        writer_schema(writer, *schema);
        writer_records(writer, *schema, record, 1);
    }
}

static void put_observer(writer *writer, struct system *observer) {
    const observer_queue *observed = &observer->observed;
    writer_begin(writer, "OBSV");
    writer_name(writer, observer->declaration.name);
    put_unentered(writer, observer);
    writer_number(writer, observed->log.count);
    VECTOR_EACH (notification, &observed->log) {
        writer_number(writer, notification->entity);
        writer_number(writer, notification->is_change ? 2 : notification->kept != NOTIFY_ENTER);
        if (notification->kept != NOTIFY_ENTER) put_kept(writer, observed, notification);
    }
    writer_end(writer);
}

static void put_command(writer *writer, const command_buffer *buffer, const command *command) {
    const stream *changes = &buffer->changes;
    writer_number(writer, command->kind);
    writer_number(writer, command->row);
    writer_number(writer, command->entity);
    if (command->kind == COMMAND_DESPAWN) return;
    if (command_has_target(command)) writer_number(writer, command_target(changes, command));
    const bundle *bundle = writer->world->structure.bundles.items[command->bundle];
    writer_name(writer, bundle->prefab ? bundle->prefab->name : "");
    writer_number(writer, bundle->schema_count);
    for (uint32_t i = 0; i < bundle->schema_count; i++) writer_schema(writer, bundle->schemas[i]);
    const uint32_t members = command->kind == COMMAND_REMOVE ? 0 : bundle->member_count;
    writer_number(writer, members);
    for (uint32_t i = 0; i < members; i++) {
        const field *field = bundle->members[i].field;
        writer_schema(writer, field->schema);
        writer_number(writer, field->index);
        if (writer_keeps(writer, field))
            writer_column(writer, field, command_values(buffer, changes, command, bundle, i),
                          field->size, command->kind == COMMAND_SPAWN ? command->entity : 1);
    }
}

static void put_commands(writer *writer, const struct system *system) {
    const command_queue *commands = &system->run.commands;
    writer_begin(writer, "CMDS");
    writer_name(writer, system->declaration.name);
    writer_number(writer, run_failed_row(&system->run) != NO_FAILURE);
    writer_number(writer, commands->tag);
    writer_number(writer, commands->call_bits);
    const size_t written = writer_counter(writer);
    VECTOR_EACH (term, &system->declaration.terms) {
        if (!(term->uses & USES_WRITING) || !schema_has_type(term->schema, NEAP_ENTITY)) continue;
        writer_count(writer, written);
        writer_schema(writer, term->schema);
    }
    const size_t count = writer_counter(writer);
    VECTOR_EACH (range, &commands->ranges)
        for (size_t at = range->changes.begin; at < range->changes.end; at++) {
            writer_count(writer, count);
            put_command(writer, range->buffer, &range->buffer->changes.commands.items[at]);
        }
    writer_end(writer);
}

void capture_systems(writer *writer) {
    neap_world *world = writer->world;
    VECTOR_EACH (system, &world->systems.all) put_system(writer, *system);
    VECTOR_EACH (system, &world->systems.all)
        for (uint32_t i = 0; i < (*system)->rows.removed_count; i++)
            put_removed(writer, *system, &(*system)->rows.removed[i], false);
    VECTOR_EACH (system, &world->systems.all)
        for (uint32_t i = 0; i < (*system)->rows.where.owed_count; i++)
            put_removed(writer, *system, &(*system)->rows.where.owed[i], true);
    put_runs(writer, world);
    VECTOR_EACH (observer, &world->systems.observers) put_observer(writer, *observer);
    VECTOR_EACH (system, &world->sync_queue.systems) put_commands(writer, *system);
}
