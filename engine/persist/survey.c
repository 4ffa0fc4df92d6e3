#include "persist/survey.h"

#include "base/hash.h"
#include "exec/pending.h"
#include "storage/value.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    KEY_SIZE = 1024
};

static void append_list(survey *survey, const char *format, va_list arguments) {
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    survey->failed |= !bytes_append(&survey->store->memory, survey->facts, text, strlen(text));
}

void survey_add(survey *survey, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_list(survey, format, arguments);
    va_end(arguments);
}

static void finish(survey *survey) {
    survey->failed |= !bytes_append(&survey->store->memory, survey->facts, NULL, 1);
}

void survey_key(survey *survey, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_list(survey, format, arguments);
    va_end(arguments);
    finish(survey);
}

void survey_value(survey *survey, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_list(survey, format, arguments);
    va_end(arguments);
    finish(survey);
}

static void append_text(survey *survey, neap_string handle) {
    size_t length;
    const unsigned char *text =
        (const void *)strings_text(&survey->store->strings, handle, &length);
    survey_add(survey, "\"");
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] == '"' || text[i] == '\\')
            survey_add(survey, "\\%03d", text[i]);
        else
            survey_add(survey, "%c", text[i]);
    survey_add(survey, "\"");
}

/* With the fewest digits that give the same value back. */
static void append_number(survey *survey, neap_type type, double number) {
    char text[40];
    for (int digits = type == NEAP_F32 ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if ((type == NEAP_F32 ? strtof(text, NULL) : strtod(text, NULL)) == number) break;
    }
    survey_add(survey, "%s", text);
}

static void append_values(survey *survey, const field *field, const uint8_t *values, size_t count) {
    for (size_t i = 0; i < count * field->count; i++) {
        const double number = value_load(field->type, values + i * type_size(field->type));
        if (i) survey_add(survey, ", ");
        if (field->type == NEAP_STRING)
            append_text(survey, (neap_string)number);
        else if (field->type == NEAP_ENUM && number < field->value_count)
            survey_add(survey, "\"%s\"", field->values[(size_t)number]);
        else if (field->type == NEAP_BOOL)
            survey_add(survey, "%s", number != 0 ? "true" : "false");
        else if (field->type == NEAP_ENTITY && number == 0)
            survey_add(survey, "nil");
        else
            append_number(survey, field->type, number);
    }
}

static bool is_hashed(const field *field) {
    return field->type != NEAP_OBJECT && !field->schema->transient;
}

void survey_record(survey *survey, const schema *schema, const uint8_t *record) {
    survey_add(survey, "{");
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        if (!is_hashed(f)) continue;
        survey_add(survey, " %s = ", f->name);
        append_values(survey, f, record + f->offset, 1);
    }
    survey_value(survey, " }");
}

/* A fact for each object, named by `key`, the field and, if there are several, its number. */
static void put_objects(survey *survey, const char *key, const field *field, const uint8_t *values,
                        size_t count) {
    if (field->type != NEAP_OBJECT || field->schema->transient) return;
    for (size_t i = 0; i < count * field->count; i++) {
        uint32_t handle;
        memcpy(&handle, values + i * sizeof handle, sizeof handle);
        survey_add(survey, "%s%s", key, field->name);
        if (field->is_array || count > 1) survey_add(survey, "[%zu]", i + 1);
        finish(survey);
        if (handle)
            survey_value(survey, SURVEY_OBJECT "%u", handle);
        else
            survey_value(survey, "nil");
    }
}

static void put_record_objects(survey *survey, const char *key, const schema *schema,
                               const uint8_t *record) {
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        put_objects(survey, key, f, record + f->offset, 1);
}

void survey_entity(survey *survey, neap_entity entity) {
    const place place = store_locate(survey->store, entity);
    const table *table = place.chunk ? place.chunk->table : NULL;
    if (!table) return;
    survey_key(survey, "entity\t%llu", (unsigned long long)entity);
    survey_value(survey, "alive");
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const schema *schema = part->schema;
        if (!schema->field_count && !schema->transient) {
            survey_key(survey, "entity\t%llu\t%s", (unsigned long long)entity, schema->name);
            survey_value(survey, "present");
        }
        char key[KEY_SIZE];
        snprintf(key, sizeof key, "entity\t%llu\t%s.", (unsigned long long)entity, schema->name);
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
            const uint8_t *cell =
                chunk_cell(place.chunk, table_column(table, schema) + f->index, place.row);
            put_objects(survey, key, f, cell, 1);
            if (!is_hashed(f)) continue;
            survey_key(survey, "%s%s", key, f->name);
            append_values(survey, f, cell, 1);
            finish(survey);
        }
    }
}

static uint64_t digest_field(const store *store, const field *field, const uint8_t *values) {
    uint64_t digest = hash_text(field->name);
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

/* Of the entity in a slot, which is 0 if there is none. */
static uint64_t digest_slot(const store *store, size_t at, neap_entity *entity) {
    *entity = 0;
    const slot *slot = at < store->entities.slots.count ? &store->entities.slots.items[at] : NULL;
    if (!slot || slot->chunk & SLOT_VACANT) return 0;
    const place place = {store->chunks.items[slot->chunk], slot_row(slot)};
    const table *table = place.chunk->table;
    uint64_t digest = *entity = place_entity(place);
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const schema *schema = part->schema;
        const uint32_t column = table_column(table, schema);
        if (!schema->transient) digest = neap_mix(digest ^ hash_text(schema->name));
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
            if (is_hashed(f))
                digest = neap_mix(
                    digest ^
                    digest_field(store, f, chunk_cell(place.chunk, column + f->index, place.row)));
    }
    return digest;
}

size_t survey_differing(const store *a, const store *b, neap_entity *listed, size_t most) {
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

static void put_shape(survey *survey, const schema *schema) {
    survey_key(survey, "%s\t%s\tfields", schema_kind_name(schema->kind), schema->name);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        survey_add(survey, "%s%s %s", f->index ? ", " : "", f->name, type_name(f->type));
        if (f->is_array) survey_add(survey, "[%u]", f->count);
    }
    survey_value(survey, "%s%s%s", schema->field_count ? "" : "none",
                 schema->shared ? " (shared)" : "", schema->transient ? " (transient)" : "");
}

static void put_links(survey *survey, const relation *relation) {
    for (uint32_t link = 1; link <= relation->links.count; link++) {
        const neap_entity *ends = relation_at(relation, link)->ends;
        if (!ends[SOURCE]) continue;
        survey_key(survey, "relation\t%s\tlink from %llu to %llu", relation->schema->name,
                   (unsigned long long)ends[SOURCE], (unsigned long long)ends[TARGET]);
        for (end end = SOURCE; end <= TARGET; end++) {
            const uint32_t next = relation_next(relation, end, link);
            if (next)
                survey_add(survey, "(before %s %llu) ", end == SOURCE ? "target" : "source",
                           (unsigned long long)relation_at(relation, next)->ends[!end]);
        }
        survey_record(survey, relation->schema, relation_payload(relation, link));
        char key[KEY_SIZE];
        snprintf(key, sizeof key, "relation\t%s\tlink from %llu to %llu, ", relation->schema->name,
                 (unsigned long long)ends[SOURCE], (unsigned long long)ends[TARGET]);
        put_record_objects(survey, key, relation->schema, relation_payload(relation, link));
    }
}

static void put_schema(survey *survey, const schema *schema, uint64_t rows, bool in_full) {
    const event_queue *queue = schema->queue;
    put_shape(survey, schema);
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "resource\t%s\t.", schema->name);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        if (schema->value) put_objects(survey, key, f, schema->value + f->offset, 1);
        if (!schema->value || !is_hashed(f)) continue;
        survey_key(survey, "%s%s", key, f->name);
        append_values(survey, f, schema->value + f->offset, 1);
        finish(survey);
    }
    if (schema->value) return;
    if (queue) rows = queue->end - queue->first;
    if (schema->relation) rows = schema->relation->count;
    survey_key(survey, "%s\t%s\tcount", schema_kind_name(schema->kind), schema->name);
    survey_value(survey, "%llu", (unsigned long long)rows);
    if (in_full && schema->relation) put_links(survey, schema->relation);
    for (uint64_t i = 0; in_full && queue && i < rows; i++) {
        survey_key(survey, "event\t%s\tnumber %llu", schema->name, (unsigned long long)i + 1);
        survey_record(survey, schema, events_record(queue, queue->first + i));
        snprintf(key, sizeof key, "event\t%s\tnumber %llu, ", schema->name,
                 (unsigned long long)i + 1);
        put_record_objects(survey, key, schema, events_record(queue, queue->first + i));
    }
}

typedef struct command_survey {
    survey *survey;
    size_t count;
    bool in_full;
} command_survey;

static void put_command(void *user, const command *command, const bundle *bundle,
                        neap_entity target) {
    static const char *const KINDS[] = {"spawn",  "despawn", "add",    "set",
                                        "remove", "emit",    "relate", "unrelate"};
    command_survey *commands = user;
    survey *survey = commands->survey;
    commands->count++;
    if (!commands->in_full) return;
    survey_key(survey, "command\t%zu", commands->count);
    survey_add(survey, command->kind == COMMAND_SPAWN ? "%s %llu" : "%s on entity %llu",
               KINDS[command->kind], (unsigned long long)command->entity);
    if (target) survey_add(survey, " and %llu", (unsigned long long)target);
    finish(survey);
    for (uint32_t i = 0; bundle && i < bundle->schema_count; i++) {
        survey_key(survey, "command\t%zu\t%s", commands->count, bundle->schemas[i]->name);
        survey_value(survey, "present");
    }
}

static void put_command_values(void *user, const field *field, const uint8_t *values,
                               size_t count) {
    const command_survey *commands = user;
    if (!commands->in_full) return;
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "command\t%zu\t%s.", commands->count, field->schema->name);
    put_objects(commands->survey, key, field, values, count);
    if (!is_hashed(field)) return;
    survey_key(commands->survey, "%s%s", key, field->name);
    append_values(commands->survey, field, values, count);
    finish(commands->survey);
}

static void put_number(survey *survey, const char *name, uint64_t number) {
    survey_key(survey, "world\t%s", name);
    survey_value(survey, "%lld", (long long)number);
}

/* Digests of what is too long to list. */
static void put_orders(survey *survey, const query *all) {
    const entities *entities = &survey->store->entities;
    uint64_t rows = 0;
    VECTOR_EACH (span, &all->spans)
        for (uint32_t row = 0; row < span->count; row++)
            rows = neap_mix(rows ^ chunk_entities(span->chunk)[row]);
    uint64_t ids = entities->slots.count;
    for (uint32_t at = entities->first_free; at;
         at = entities->slots.items[at].chunk & ~SLOT_VACANT)
        ids = neap_mix(ids ^ ((uint64_t)entities->slots.items[at].state << 32 | at));
    survey_key(survey, "order\tof rows");
    survey_value(survey, "%016llx", (unsigned long long)rows);
    survey_key(survey, "order\tof the ids to come");
    survey_value(survey, "%016llx", (unsigned long long)ids);
}

void survey_world(survey *survey, neap_world *world, bool in_full) {
    store *store = survey->store;
    query *all = query_by_names(store, NULL, NULL);
    uint64_t *rows = memory_alloc(&store->memory, sizeof *rows * store->schemas.count);
    survey->failed |= !all || !query_refresh(store, all) || !rows;
    if (rows && !survey->failed) {
        put_number(survey, "tick", world->tick);
        put_number(survey, "seed", world->seed);
        put_number(survey, "random numbers drawn", world->draws);
        put_number(survey, "entities", store_entity_count(store));
        VECTOR_EACH (table, &store->tables)
            for (uint32_t i = 0; i < (*table)->part_count; i++)
                rows[(*table)->parts[i].schema->id] += (*table)->rows;
        VECTOR_EACH (schema, &store->schemas)
            if (!(*schema)->buried) put_schema(survey, *schema, rows[(*schema)->id], in_full);
        command_survey commands = {survey, 0, in_full};
        pending_visit(world, &(pending_visitor){&commands, put_command, put_command_values});
        put_number(survey, "waiting commands", commands.count);
        if (in_full) put_orders(survey, all);
    }
    memory_free(&store->memory, rows);
}
