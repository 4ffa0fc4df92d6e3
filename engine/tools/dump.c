#include "tools/dump.h"

#include "base/hash.h"
#include "storage/grid.h"
#include "storage/list_fields.h"
#include "tick/sync_queue.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    KEY_SIZE = 1024
};

/* A value is what is added, up to and with dump_value or dump_record. */
PRINTF_LIKE(2) static void dump_add(dump *dump, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dump->failed |= !bytes_append(&dump->store->memory, dump->facts, text, strlen(text));
}

static void finish(dump *dump) {
    dump->failed |= !bytes_append(&dump->store->memory, dump->facts, NULL, 1);
}

#define dump_key(dump, ...) (dump_add(dump, __VA_ARGS__), finish(dump))
#define dump_value dump_key

static void append_text(dump *dump, neap_string handle) {
    size_t length;
    const unsigned char *text = (const void *)strings_text(&dump->store->strings, handle, &length);
    dump_add(dump, "\"");
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] == '"' || text[i] == '\\')
            dump_add(dump, "\\%03d", text[i]);
        else
            dump_add(dump, "%c", text[i]);
    dump_add(dump, "\"");
}

/* With the fewest digits that give the same value back. */
static void append_number(dump *dump, neap_type type, double number) {
    char text[40];
    for (int digits = type == NEAP_F32 ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if ((type == NEAP_F32 ? strtof(text, NULL) : strtod(text, NULL)) == number) break;
    }
    dump_add(dump, "%s", text);
}

static void append_values(dump *dump, const field *field, const uint8_t *values, size_t count) {
    for (size_t i = 0; i < count * field->count; i++) {
        const double number = value_load(field->type, values + i * type_size(field->type));
        if (i) dump_add(dump, ", ");
        if (field->element) {
            const list *list = field_list(field, values + i * field->size);
            dump_add(dump, list->count ? "{ " : "{");
            append_values(dump, field->element, list->items, list->count);
            dump_add(dump, list->count ? " }" : "}");
        } else if (field->type == NEAP_STRING)
            append_text(dump, (neap_string)number);
        else if (field->type == NEAP_ENUM && number < field->value_count)
            dump_add(dump, "\"%s\"", field->values[(size_t)number]);
        else if (field->type == NEAP_BOOL)
            dump_add(dump, "%s", number != 0 ? "true" : "false");
        else if (field->type == NEAP_ENTITY && number == 0)
            dump_add(dump, "nil");
        else
            append_number(dump, field->type, number);
    }
}

static bool is_hashed(const field *field) {
    return field->type != NEAP_OBJECT && !field->schema->transient;
}

/* Where the fields of one value are: in a record, or else in a row. */
typedef struct holder {
    const uint8_t *record;
    place place;
} holder;

static const uint8_t *cell_of(holder from, const field *f) {
    if (from.record) return from.record + f->offset;
    const uint32_t column = table_column(from.place.chunk->table, f->schema);
    return chunk_cell(from.place.chunk, column + f->index, from.place.row);
}

/* Past the fields of the group whose name is the first `length` bytes of this one's. */
static const field *group_end(const field *first, size_t length) {
    const field *f = first + 1;
    while (f < first->schema->fields + first->schema->field_count &&
           strncmp(f->name, first->name, length + 1) == 0)
        f++;
    return f;
}

static void append_element(dump *dump, const field *f, const list *list, size_t index) {
    _Alignas(8) uint8_t initial[8];
    value_store(f->kind.type, initial, f->kind.initial);
    append_values(dump, f->element,
                  index < list->count ? list->items + index * list->size : initial, 1);
}

static const field *append_member(dump *dump, holder from, const field *f, size_t length,
                                  size_t index);

static void append_group(dump *dump, holder from, const field *first, size_t length, size_t index) {
    const char *joint = "{ ";
    for (const field *f = first, *end = group_end(first, length); f < end; joint = ", ") {
        const size_t own = strcspn(f->name + length + 1, ".");
        dump_add(dump, "%s%.*s = ", joint, (int)own, f->name + length + 1);
        f = append_member(dump, from, f, length + 1 + own, index);
    }
    dump_add(dump, " }");
}

/* The field, group or list of records whose name is the first `length` bytes of that of `f`. Within
 * such a list, it is the one of the record at `index`. Returns the next field. */
static const field *append_member(dump *dump, holder from, const field *f, size_t length,
                                  size_t index) {
    const field *end = f->name[length] ? group_end(f, length) : f + 1;
    if (f->name[length] && f->records && strlen(f->records) == length) {
        size_t count = 0;
        for (const field *member = f; member < end; member++) {
            const size_t own =
                member->element ? field_list(member, cell_of(from, member))->count : 0;
            if (own > count) count = own;
        }
        for (size_t i = 0; i < count; i++) {
            dump_add(dump, i ? ", " : "{ ");
            append_group(dump, from, f, length, i);
        }
        dump_add(dump, count ? " }" : "{}");
    } else if (f->name[length]) {
        append_group(dump, from, f, length, index);
    } else if (!is_hashed(f)) {
        dump_add(dump, "an object");
    } else if (f->records) {
        append_element(dump, f, field_list(f, cell_of(from, f)), index);
    } else {
        append_values(dump, f, cell_of(from, f), 1);
    }
    return end;
}

static void dump_record(dump *dump, const schema *schema, const uint8_t *record) {
    const char *separator = "";
    dump_add(dump, "{");
    for (const field *f = schema->fields; f < schema->fields + schema->field_count;) {
        const size_t length = strcspn(f->name, ".");
        if (schema->transient || (!f->name[length] && !is_hashed(f))) {
            f++;
            continue;
        }
        dump_add(dump, "%s %.*s = ", separator, (int)length, f->name);
        separator = ",";
        f = append_member(dump, (holder){.record = record}, f, length, 0);
    }
    dump_value(dump, " }");
}

/* The fact for a field. A list of records has one, with its first member. */
static void put_field(dump *dump, const char *key, holder from, const field *f) {
    const char *name = f->records ? f->records : f->name;
    if (!is_hashed(f) || (f->index && f[-1].records && strcmp(f[-1].records, name) == 0)) return;
    dump_key(dump, "%s%s", key, name);
    append_member(dump, from, f, strlen(name), 0);
    finish(dump);
}

/* A fact for each object, named by `key`, the field and, if there are several, its number. */
static void put_objects(dump *dump, const char *key, const field *field, const uint8_t *values,
                        size_t count) {
    if (field->type != NEAP_OBJECT || field->schema->transient) return;
    for (size_t i = 0; i < count * field->count; i++) {
        uint32_t handle;
        memcpy(&handle, values + i * sizeof handle, sizeof handle);
        dump_add(dump, "%s%s", key, field->name);
        if (field->is_array || count > 1) dump_add(dump, "[%zu]", i + 1);
        finish(dump);
        if (handle)
            dump_value(dump, DUMP_OBJECT "%u", handle);
        else
            dump_value(dump, "nil");
    }
}

static void put_record_objects(dump *dump, const char *key, const schema *schema,
                               const uint8_t *record) {
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        put_objects(dump, key, f, record + f->offset, 1);
}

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
            const uint8_t *cell =
                chunk_cell(place.chunk, table_column(table, schema) + f->index, place.row);
            put_objects(dump, key, f, cell, 1);
            put_field(dump, key, (holder){.place = place}, f);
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

static uint64_t digest_field(const store *store, const field *field, const uint8_t *values) {
    uint64_t digest = hash_text(field->name);
    if (field->element) {
        const list *list = field_list(field, values);
        for (size_t i = 0; i < list->count; i++)
            digest = neap_mix(digest ^
                              digest_field(store, field->element, list->items + i * list->size));
        return digest;
    }
    for (uint32_t at = 0; at < field->size; at += type_size(field->type)) {
        const double number = value_load(field->type, values + at);
        uint64_t bits;
        memcpy(&bits, &number, sizeof bits);
        if (field->type == NEAP_STRING) bits = strings_hash(&store->strings, (neap_string)number);
        if (field->type == NEAP_ENUM && number < field->value_count)
            bits = hash_text(field->values[(size_t)number]);
        digest = neap_mix(digest ^ bits);
    }
    return digest;
}

/* A sum over the components, so that it is the same wherever they are stored. */
static uint64_t digest_row(const store *store, place place) {
    const table *table = place.chunk ? place.chunk->table : NULL;
    uint64_t sum = 0;
    for (uint32_t i = 0; table && i < table->part_count; i++) {
        const schema *schema = table->parts[i].schema;
        uint64_t digest = hash_text(schema->name);
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
            if (is_hashed(f))
                digest = neap_mix(digest ^ digest_field(store, f, place_field(place, f)));
        if (!schema->transient) sum += neap_mix(digest);
    }
    return sum;
}

/* Of the entity in a slot, which is 0 if there is none. */
static uint64_t digest_slot(const store *store, size_t at, neap_entity *entity) {
    *entity = 0;
    const slot *slot = at < store->entities.slots.count ? &store->entities.slots.items[at] : NULL;
    if (!slot || slot->chunk & SLOT_VACANT) return 0;
    const place place = {store->chunks.items[slot->chunk], slot_row(slot)};
    *entity = place_entity(place);
    uint64_t digest = *entity + digest_row(store, place);
    VECTOR_EACH (members, &store->sparse)
        digest += digest_row(store, sparse_locate(*members, *entity));
    return digest;
}

size_t dump_differing(const store *a, const store *b, neap_entity *listed, size_t most) {
    size_t count = 0;
    for (size_t at = 1; at < a->entities.slots.count || at < b->entities.slots.count; at++) {
        neap_entity ids[2];
        if (digest_slot(a, at, &ids[0]) == digest_slot(b, at, &ids[1])) continue;
        if (ids[0] == ids[1]) ids[1] = 0;
        for (int i = 0; i < 2; i++)
            if (ids[i] && count++ < most) listed[count - 1] = ids[i];
    }
    return count;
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
        put_record_objects(dump, key, relation->schema, relation_payload(relation, link));
    }
}

static void put_grid(dump *dump, const grid *grid) {
    const schema *schema = grid->schema;
    dump_key(dump, "grid\t%s\tsize", schema->name);
    for (uint32_t axis = 0; axis < grid->shape.axes; axis++)
        dump_add(dump, "%s%u", axis ? " by " : "", grid->shape.size[axis]);
    dump_value(dump, "%s", grid->shape.wrap ? ", wrapping" : "");
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        if (!is_hashed(f)) continue;
        uint32_t count = 0;
        for (uint32_t cell = 0; cell < grid->cells; cell++)
            count += values_differ(f->type, grid_value(grid, f, cell), schema->defaults + f->offset,
                                   f->size);
        dump_key(dump, "grid\t%s\t.%s, cells without the default", schema->name, f->name);
        dump_value(dump, "%u", count);
    }
}

static void put_differing_cells(dump *dump, const field *own, const store *store,
                                const field *other, size_t most) {
    const grid *grid = own->schema->grid;
    for (uint32_t cell = 0, at[3]; most && cell < grid->cells; cell++) {
        const uint8_t *value = grid_value(grid, own, cell);
        if (digest_field(dump->store, own, value) ==
            digest_field(store, other, grid_value(other->schema->grid, other, cell)))
            continue;
        grid_coordinates(grid, cell, at);
        dump_add(dump, "grid\t%s\t.%s at ", own->schema->name, own->name);
        for (uint32_t axis = 0; axis < grid->shape.axes; axis++)
            dump_add(dump, "%s%u", axis ? ", " : "", at[axis]);
        finish(dump);
        append_values(dump, own, value, 1);
        finish(dump);
        most--;
    }
}

void dump_differing_cells(dump *dump, store *other, size_t most) {
    VECTOR_EACH (each, &dump->store->schemas) {
        const schema *own = *each, *twin = map_get_text(&other->names, own->name);
        if (!own->grid || !twin || !twin->grid || !grid_is_same_size(own->grid, twin->grid))
            continue;
        for (const field *f = own->fields; f < own->fields + own->field_count; f++) {
            const field *same = schema_field(other, twin, f->name);
            if (same && is_hashed(f) && is_hashed(same))
                put_differing_cells(dump, f, other, same, most);
        }
    }
}

static void put_schema(dump *dump, const schema *schema, uint64_t rows, bool in_full) {
    const event_queue *queue = schema->queue;
    put_shape(dump, schema);
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "resource\t%s\t.", schema->name);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        if (schema->value) put_objects(dump, key, f, schema->value + f->offset, 1);
        if (schema->value) put_field(dump, key, (holder){.record = schema->value}, f);
    }
    if (schema->grid) put_grid(dump, schema->grid);
    if (schema->value || schema->grid) return;
    if (schema->sparse) rows = schema->sparse->rows;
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
        put_record_objects(dump, key, schema, events_record(queue, queue->first + i));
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
            put_record_objects(dump, key, heap->schema, record);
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
    finish(dump);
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
    put_objects(commands->dump, key, field, values, count);
    if (!is_hashed(field)) return;
    dump_key(commands->dump, "%s%s", key, field->name);
    append_values(commands->dump, field, values, count);
    finish(commands->dump);
}

static void put_number(dump *dump, const char *name, uint64_t number) {
    dump_key(dump, "world\t%s", name);
    dump_value(dump, "%lld", (long long)number);
}

/* Digests of what is too long to list. */
static void put_orders(dump *dump, const query *all) {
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
    query *all = query_by_names(store, NULL, NULL);
    uint64_t *rows = memory_alloc(&store->memory, sizeof *rows * store->schemas.count);
    dump->failed |= !all || !query_refresh(store, all) || !rows;
    if (rows && !dump->failed) {
        put_number(dump, "tick", world->time.tick);
        put_number(dump, "seed", world->options.seed);
        put_number(dump, "random numbers drawn", world->time.draws);
        put_number(dump, "entities", store_entity_count(store));
        VECTOR_EACH (table, &store->tables)
            for (uint32_t i = 0; i < (*table)->part_count; i++)
                rows[(*table)->parts[i].schema->id] += (*table)->rows;
        VECTOR_EACH (schema, &store->schemas)
            if (!(*schema)->undeclared) put_schema(dump, *schema, rows[(*schema)->id], in_full);
        put_timers(dump, world, in_full);
        dump_command commands = {dump, 0, in_full};
        sync_queue_visit(&world->sync_queue, &world->structure,
                         &(command_visitor){&commands, put_command, put_command_values});
        put_number(dump, "waiting commands", commands.count);
        if (in_full) put_orders(dump, all);
    }
    memory_free(&store->memory, rows);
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
