/* capture.h: what systems and observers have seen, and the commands that wait. */
#include "persist/capture.h"

static void put_system(writer *writer, const struct system *system) {
    writer_begin(writer, "SYST");
    writer_name(writer, system->declaration.name);
    writer_number(writer, system->enabled);
    writer_number(writer, system->watch_count);
    for (uint32_t i = 0; i < system->watch_count; i++) {
        writer_schema(writer, system->watches[i].schema);
        writer_number(writer, system->watches[i].seen);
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
    writer_number(writer, system->switched_by);
    writer_end(writer);
}

static void put_runs(writer *writer, const neap_world *world) {
    writer_begin(writer, "RUNS");
    writer_number(writer, world->placeholder_offset);
    const size_t counter = writer_counter(writer);
    VECTOR_EACH (system, &world->systems) {
        /* A listener leaves no mark on a save, whether or not it is run. */
        if ((*system)->run.reader_count && system_only_listens(*system) && !writer->whole) continue;
        const uint64_t repeats = system_repeats(*system, world->tick);
        if (!repeats && !(*system)->commanded) continue;
        writer_count(writer, counter);
        writer_name(writer, (*system)->declaration.name);
        writer_number(writer, (*system)->commanded);
        writer_number(writer, repeats);
    }
    writer_end(writer);
}

/* An enabled observer with nothing logged has entered every match. */
static void put_unentered(writer *writer, struct system *observer) {
    const sightings *sightings = &observer->sightings;
    const size_t counter = writer_counter(writer);
    if (writer->failed || (observer->enabled && !sightings->log.count)) return;
    writer->failed = !query_refresh(world_store(writer->world), sightings->query);
    VECTOR_EACH (span, &sightings->query->spans)
        for (uint32_t row = 0; row < span->count; row++) {
            const neap_entity entity = chunk_entities(span->chunk)[row];
            if (bits_has(&sightings->entered, entity_slot(entity))) continue;
            writer_number(writer, entity);
            writer_count(writer, counter);
        }
}

static void put_kept(writer *writer, const sightings *sightings, const sighting *exit) {
    const size_t counter = writer_counter(writer);
    VECTOR_EACH (schema, &sightings->keeps) {
        const uint8_t *record = sighting_record(sightings, exit, *schema);
        if (!record) continue;
        writer_count(writer, counter);
        writer_schema(writer, *schema);
        writer_records(writer, *schema, record, 1);
    }
}

static void put_observer(writer *writer, struct system *observer) {
    const sightings *sightings = &observer->sightings;
    writer_begin(writer, "OBSV");
    writer_name(writer, observer->declaration.name);
    put_unentered(writer, observer);
    writer_number(writer, sightings->log.count);
    VECTOR_EACH (sighting, &sightings->log) {
        writer_number(writer, sighting->entity);
        writer_number(writer, sighting->kept != SIGHTING_ENTER);
        if (sighting->kept != SIGHTING_ENTER) put_kept(writer, sightings, sighting);
    }
    writer_end(writer);
}

static void put_command(writer *writer, const lane *lane, const command *command) {
    const stream *changes = &lane->changes;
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
            writer_column(writer, field, command_values(lane, changes, command, bundle, i),
                          field->size, command->kind == COMMAND_SPAWN ? command->entity : 1);
    }
}

static void put_outbox(writer *writer, const struct system *system) {
    const outbox *outbox = &system->run.outbox;
    writer_begin(writer, "CMDS");
    writer_name(writer, system->declaration.name);
    writer_number(writer, run_failed_row(&system->run) != NO_FAILURE);
    writer_number(writer, outbox->stamp);
    writer_number(writer, outbox->call_bits);
    const size_t written = writer_counter(writer);
    VECTOR_EACH (term, &system->declaration.terms) {
        if (!(term->uses & USES_WRITING) || !schema_has_type(term->schema, NEAP_ENTITY)) continue;
        writer_count(writer, written);
        writer_schema(writer, term->schema);
    }
    const size_t commands = writer_counter(writer);
    VECTOR_EACH (parcel, &outbox->parcels)
        for (size_t at = parcel->changes.begin; at < parcel->changes.end; at++) {
            writer_count(writer, commands);
            put_command(writer, parcel->lane, &parcel->lane->changes.commands.items[at]);
        }
    writer_end(writer);
}

void capture_systems(writer *writer) {
    neap_world *world = writer->world;
    VECTOR_EACH (system, &world->systems) put_system(writer, *system);
    put_runs(writer, world);
    VECTOR_EACH (observer, &world->observers) put_observer(writer, *observer);
    VECTOR_EACH (system, &world->pending) put_outbox(writer, *system);
}
