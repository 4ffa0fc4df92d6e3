#include "tools/dump.h"

#include "storage/grid.h"
#include "tick/sync_queue.h"
#include "tools/dump_text.h"

#include <stdio.h>

static void put_row(dump *dump, neap_entity entity, place place) {
    const table *table = place.chunk ? place.chunk->table : NULL;
    if (!table) return;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const schema *schema = part->schema;
        if (!schema->field_count && !schema->transient) {
            dump_key(dump, "entity\t%llu\t%s", (unsigned long long)entity, schema->name);
            dump_value(dump, "present");
        }
        char key[KEY_SIZE];
        snprintf(key, sizeof key, "entity\t%llu\t%s.", (unsigned long long)entity, schema->name);
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
            dump_objects(dump, key, f, place_field(place, f), 1);
            dump_field(dump, key, (holder){.place = place}, f);
        }
    }
}

void dump_entity(dump *dump, neap_entity entity) {
    const place place = store_locate(dump->store, entity);
    if (!place.chunk) return;
    dump_key(dump, "entity\t%llu", (unsigned long long)entity);
    dump_value(dump, "alive");
    put_row(dump, entity, place);
    VECTOR_EACH (members, &dump->store->sparse)
        put_row(dump, entity, sparse_locate(*members, entity));
}

static void put_shape(dump *dump, const schema *schema) {
    dump_key(dump, "%s\t%s\tfields", schema_kind_name(schema->kind), schema->name);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        dump_add(dump, "%s%s %s", f->index ? ", " : "", f->name, type_name(f->type));
        if (f->element) dump_add(dump, " of %s", type_name(f->kind.type));
        if (f->is_array) dump_add(dump, "[%u]", f->count);
    }
    dump_value(dump, "%s%s%s%s", schema->field_count ? "" : "none",
               schema->relation && schema->relation->symmetric ? " (symmetric)" : "",
               schema->shared || schema->saves_values ? " (shared)" : "",
               schema->transient ? " (transient)"
               : schema->sparse  ? " (sparse)"
                                 : "");
}

/* A symmetric relation keeps a link once each way, which counts as one. */
static uint64_t count_links(const relation *relation) {
    uint64_t count = 0;
    for (uint32_t link = 1; link <= relation->links.count; link++) {
        const neap_entity *ends = relation_at(relation, link)->ends;
        count += ends[SOURCE] && (!relation->symmetric || ends[SOURCE] <= ends[TARGET]);
    }
    return count;
}

static void put_links(dump *dump, const relation *relation) {
    for (uint32_t link = 1; link <= relation->links.count; link++) {
        const neap_entity *ends = relation_at(relation, link)->ends;
        if (!ends[SOURCE]) continue;
        dump_key(dump, "relation\t%s\tlink from %llu to %llu", relation->schema->name,
                 (unsigned long long)ends[SOURCE], (unsigned long long)ends[TARGET]);
        for (end end = SOURCE; end <= TARGET; end++) {
            const uint32_t next = relation_next(relation, end, link);
            if (next)
                dump_add(dump, "(before %s %llu) ", end == SOURCE ? "target" : "source",
                         (unsigned long long)relation_at(relation, next)->ends[!end]);
        }
        dump_record(dump, relation->schema, relation_payload(relation, link));
        char key[KEY_SIZE];
        snprintf(key, sizeof key, "relation\t%s\tlink from %llu to %llu, ", relation->schema->name,
                 (unsigned long long)ends[SOURCE], (unsigned long long)ends[TARGET]);
        dump_record_objects(dump, key, relation->schema, relation_payload(relation, link));
    }
}

static void put_grid(dump *dump, const grid *grid) {
    const schema *schema = grid->schema;
    dump_key(dump, "grid\t%s\tsize", schema->name);
    for (uint32_t axis = 0; axis < grid->shape.axes; axis++)
        dump_add(dump, "%s%u", axis ? " by " : "", grid->shape.size[axis]);
    dump_value(dump, "%s", grid->shape.wrap ? ", wrapping" : "");
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        if (!dump_shows(f)) continue;
        uint32_t count = 0;
        for (uint32_t cell = 0; cell < grid->cells; cell++)
            count += values_differ(f->type, grid_value(grid, f, cell), schema->defaults + f->offset,
                                   f->size);
        dump_key(dump, "grid\t%s\t.%s, cells without the default", schema->name, f->name);
        dump_value(dump, "%u", count);
    }
}

static void put_schema(dump *dump, const schema *schema, bool in_full) {
    const event_queue *queue = schema->queue;
    put_shape(dump, schema);
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "resource\t%s\t.", schema->name);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        if (schema->value) dump_objects(dump, key, f, schema->value + f->offset, 1);
        if (schema->value) dump_field(dump, key, (holder){.record = schema->value}, f);
    }
    if (schema->grid) put_grid(dump, schema->grid);
    if (schema->value || schema->grid) return;
    uint64_t rows = 0;
    VECTOR_EACH (table, &schema->tables) rows += (*table)->rows;
    if (queue) rows = queue->end - queue->first;
    if (schema->relation) rows = count_links(schema->relation);
    dump_key(dump, "%s\t%s\tcount", schema_kind_name(schema->kind), schema->name);
    dump_value(dump, "%llu", (unsigned long long)rows);
    if (in_full && schema->relation) put_links(dump, schema->relation);
    for (uint64_t i = 0; in_full && queue && i < rows; i++) {
        dump_key(dump, "event\t%s\tnumber %llu", schema->name, (unsigned long long)i + 1);
        dump_record(dump, schema, events_record(queue, queue->first + i));
        snprintf(key, sizeof key, "event\t%s\tnumber %llu, ", schema->name,
                 (unsigned long long)i + 1);
        dump_record_objects(dump, key, schema, events_record(queue, queue->first + i));
    }
}

static void put_timers(dump *dump, const neap_world *world, bool in_full) {
    timer_list list = {0};
    dump->failed |= !timers_list(&world->structure, &dump->store->memory, false, &list);
    VECTOR_EACH (queue, &world->structure.queues) {
        const timer_heap *heap = &(*queue)->waiting;
        const char *name = heap->schema->name;
        size_t number = 0;
        for (const listed_timer *next = heap->first_listed; next && (in_full || !number);
             next = next->next) {
            const uint8_t *record = timer_heap_record(heap, next->timer.slot);
            const double left =
                moment_ticks_between(moment_of_tick(world->time.tick), next->timer.at);
            if (!number++) {
                dump_key(dump, "event\t%s\twaiting", name);
                size_t count = 0;
                for (const listed_timer *each = next; each; each = each->next) count++;
                dump_value(dump, "%zu", count);
            }
            dump_key(dump, "event\t%s\twaiting number %zu", name, number);
            dump_add(dump, "in %.12g s, ", left * world->options.dt);
            dump_record(dump, heap->schema, record);
            char key[KEY_SIZE];
            snprintf(key, sizeof key, "event\t%s\twaiting number %zu, ", name, number);
            dump_record_objects(dump, key, heap->schema, record);
        }
    }
    VECTOR_FREE(&dump->store->memory, &list);
}

typedef struct dump_command {
    dump *dump;
    size_t count;
    bool in_full;
} dump_command;

static void put_command(void *user, const command *command, const bundle *bundle,
                        neap_entity target) {
    static const char *const KINDS[] = {"spawn",  "despawn", "add",    "set",
                                        "remove", "emit",    "relate", "unrelate"};
    dump_command *commands = user;
    dump *dump = commands->dump;
    commands->count++;
    if (!commands->in_full) return;
    dump_key(dump, "command\t%zu", commands->count);
    dump_add(dump, command->kind == COMMAND_SPAWN ? "%s %llu" : "%s on entity %llu",
             KINDS[command->kind], (unsigned long long)command->entity);
    if (target) dump_add(dump, " and %llu", (unsigned long long)target);
    dump_end(dump);
    for (uint32_t i = 0; bundle && i < bundle->schema_count; i++) {
        dump_key(dump, "command\t%zu\t%s", commands->count, bundle->schemas[i]->name);
        dump_value(dump, "present");
    }
}

static void put_command_values(void *user, const field *field, const uint8_t *values,
                               size_t count) {
    const dump_command *commands = user;
    if (!commands->in_full) return;
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "command\t%zu\t%s.", commands->count, field->schema->name);
    dump_objects(commands->dump, key, field, values, count);
    if (!dump_shows(field)) return;
    dump_key(commands->dump, "%s%s", key, field->name);
    dump_values(commands->dump, field, values, count);
    dump_end(commands->dump);
}

static void put_number(dump *dump, const char *name, uint64_t number) {
    dump_key(dump, "world\t%s", name);
    dump_value(dump, "%lld", (long long)number);
}

/* Digests of what is too long to list. */
static void put_orders(dump *dump) {
    const query *all = query_all(dump->store);
    dump->failed |= !all;
    if (!all) return;
    const entities *entities = &dump->store->entities;
    uint64_t rows = 0;
    VECTOR_EACH (span, &all->spans)
        for (uint32_t row = 0; row < span->count; row++)
            rows = neap_mix(rows ^ chunk_entities(span->chunk)[row]);
    uint64_t ids = entities->slots.count;
    for (uint32_t at = entities->first_free; at;
         at = entities->slots.items[at].chunk & ~SLOT_VACANT)
        ids = neap_mix(ids ^ ((uint64_t)entities->slots.items[at].state << 32 | at));
    dump_key(dump, "order\tof rows");
    dump_value(dump, "%016llx", (unsigned long long)rows);
    dump_key(dump, "order\tof the ids to come");
    dump_value(dump, "%016llx", (unsigned long long)ids);
}

void dump_world(dump *dump, neap_world *world, bool in_full) {
    store *store = dump->store;
    put_number(dump, "tick", world->time.tick);
    put_number(dump, "seed", world->options.seed);
    put_number(dump, "random numbers drawn", world->time.draws);
    put_number(dump, "entities", store_entity_count(store));
    VECTOR_EACH (schema, &store->schemas)
        if (!(*schema)->undeclared) put_schema(dump, *schema, in_full);
    put_timers(dump, world, in_full);
    dump_command commands = {dump, 0, in_full};
    sync_queue_visit(&world->sync_queue, &world->structure,
                     &(command_visitor){&commands, put_command, put_command_values});
    put_number(dump, "waiting commands", commands.count);
    if (in_full) put_orders(dump);
}

static void put_system(void *dump, const char *name, const char *what, const char *schema,
                       uint64_t number) {
    dump_key(dump, "system\t%s\t%s%s%s", name, what, schema ? " " : "", schema ? schema : "");
    dump_value(dump, "%llu", (unsigned long long)number);
}

static void put_step(void *dump, const pending_step *step) {
    dump_key(dump, "system\t%s\tmessages", step->system);
    dump_value(dump, "%llu posted, %llu handled", (unsigned long long)step->mailbox.posted,
               (unsigned long long)step->mailbox.handled);
}

static void put_result(void *dump, const pending_result *result, uint64_t saved_tick) {
    dump_key(dump, "task\t%s\tresult %llu", result->task, (unsigned long long)result->handle);
    dump_add(dump, "for entity %llu on tick %llu, ", (unsigned long long)result->entity,
             (unsigned long long)(result->due ? result->due : saved_tick + 1));
    if (result->record)
        dump_record(dump, result->schema, result->record);
    else
        dump_value(dump, "%s", result->failure.message ? "a failure" : "nothing");
}

static void put_step_event(void *dump, const pending_event *event) {
    dump_key(dump, "system\t%s\tstep's event %zu", event->system, event->number + 1);
    dump_add(dump, "%s after %g s, ", event->schema->name, event->after);
    dump_record(dump, event->schema, event->record);
}

load_listener dump_listener(dump *dump) {
    return (load_listener){dump, put_system, put_step, put_result, put_step_event};
}
