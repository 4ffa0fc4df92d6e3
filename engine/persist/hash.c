#include "persist/hash.h"

#include "async/pending_state.h"
#include "base/hash.h"
#include "storage/grid.h"
#include "storage/list_fields.h"
#include "tick/sync_queue.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    HASH_GRAIN = 1024
};

/* Each item of state is written out as bytes, hashed, and added to the sum. */
typedef struct hasher {
    store *store;
    uint64_t placeholder_offset;
    bytes item;
    XXH128_hash_t sum;
    uint64_t command; /* the hash of the waiting commands so far */
    object_uses objects;
    size_t placed; /* how many of those have their keys; the rest are the present item's */
    bool out_of_memory;
} hasher;

static uint8_t *put(hasher *hasher, const void *from, size_t size) {
    uint8_t *added = bytes_append(&hasher->store->memory, &hasher->item, from, size);
    hasher->out_of_memory |= !added;
    return added;
}

static void put_number(hasher *hasher, uint64_t number) {
    put(hasher, &number, sizeof number);
}

static void put_text(hasher *hasher, const char *text) {
    put_number(hasher, hash_text(text));
}

/* A placeholder's tag and offset depend on how many systems there are, which is no part of the
 * state. */
static void put_entity(hasher *hasher, neap_entity entity) {
    if (is_placeholder(entity))
        entity = placeholder_row_and_call(entity, hasher->placeholder_offset) |
                 UINT64_MAX << PLACEHOLDER_BITS;
    put_number(hasher, entity);
}

/* An object's key stands for its field now, and for the whole item once that is known. */
static void put_objects(hasher *hasher, const field *field, const uint32_t *handles, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!handles[i]) continue;
        const uint64_t key = neap_mix(hash_text(field->schema->name) + hasher->item.count) ^
                             neap_mix(hash_text(field->name) + i);
        hasher->out_of_memory |= !VECTOR_PUSH(&hasher->store->memory, &hasher->objects,
                                              (object_use){(double)(key >> 11), handles[i]});
    }
}

static void put_values(void *user, const field *field, const uint8_t *values, size_t count) {
    hasher *hasher = user;
    if (field->schema->transient) return;
    count *= field->count;
    if (field->element) {
        for (size_t i = 0; i < count; i++) {
            const list *list = field_list(field, values + i * field->size);
            put_number(hasher, list->count);
            if (list->count) put_values(hasher, field->element, list->items, list->count);
        }
    } else if (field->type == NEAP_OBJECT) {
        put_objects(hasher, field, (const uint32_t *)values, count);
    } else if (field->type == NEAP_STRING) {
        for (size_t i = 0; i < count; i++)
            put_number(hasher,
                       strings_hash(&hasher->store->strings, ((const neap_string *)values)[i]));
    } else if (field->type == NEAP_ENUM) {
        /* A kernel may have written a number that has no name. */
        for (const uint16_t *at = (const uint16_t *)values, *end = at + count; at < end; at++)
            put_number(hasher, *at < field->value_count ? hash_text(field->values[*at]) : *at);
    } else if (field->type == NEAP_ENTITY) {
        for (size_t i = 0; i < count; i++) put_entity(hasher, ((const neap_entity *)values)[i]);
    } else {
        const size_t size = type_size(field->type) * count;
        uint8_t *copy = put(hasher, NULL, round_up(size, sizeof(uint64_t)));
        if (copy) values_canonicalise(field->type, memcpy(copy, values, size), count);
    }
}

static void put_record(hasher *hasher, const schema *schema, const uint8_t *record) {
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        put_values(hasher, f, record + f->offset, 1);
}

static void put_shape(hasher *hasher, const schema *schema) {
    put_text(hasher, schema->name);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        if (f->type != NEAP_OBJECT) put_text(hasher, f->name);
}

static XXH128_hash_t digest(hasher *hasher, uint64_t seed) {
    const XXH128_hash_t hash = XXH3_128bits_withSeed(hasher->item.items, hasher->item.count, seed);
    hasher->item.count = 0;
    for (; hasher->placed < hasher->objects.count; hasher->placed++) {
        double *key = &hasher->objects.items[hasher->placed].key;
        *key = (double)(neap_mix((uint64_t)*key ^ hash.low64) >> 11);
    }
    return hash;
}

static void add_item(hasher *hasher, uint64_t seed) {
    const XXH128_hash_t hash = digest(hasher, seed);
    hasher->sum.low64 += hash.low64;
    hasher->sum.high64 += hash.high64;
}

static void add_rows(hasher *hasher, const table *table, uint32_t begin, uint32_t end) {
    const part *last = table->parts + table->part_count;
    for (const part *part = table->parts; part < last; part++) put_shape(hasher, part->schema);
    const uint64_t shape = digest(hasher, 0).low64;
    for (uint32_t row = begin; row < end; row++) {
        const place place = table_place(table, row);
        put_number(hasher, place_entity(place));
        for (const part *part = table->parts; part < last; part++) {
            const uint32_t column = table_column(table, part->schema);
            for (uint32_t f = 0; f < part->schema->field_count; f++)
                put_values(hasher, &part->schema->fields[f],
                           chunk_cell(place.chunk, column + f, place.row), 1);
        }
        add_item(hasher, shape);
    }
}

/* The entities are numbered through the store's tables in turn. */
static void add_entities(hasher *hasher, const void *subject, size_t begin, size_t end) {
    const store *store = subject;
    size_t first = 0;
    for (table *const *table = store->tables.items; begin < end; first += (*table++)->rows) {
        const size_t last = first + (*table)->rows < end ? first + (*table)->rows : end;
        if (last <= begin) continue;
        add_rows(hasher, *table, (uint32_t)(begin - first), (uint32_t)(last - first));
        begin = last;
    }
}

static void add_members(hasher *hasher, const void *members, size_t begin, size_t end) {
    add_rows(hasher, members, (uint32_t)begin, (uint32_t)end);
}

static void add_schema(hasher *hasher, const schema *schema) {
    const event_queue *queue = schema->queue;
    const uint64_t first = queue ? events_unread(queue, false) : 0;
    const uint64_t end = queue ? queue->end : 0;
    if (schema->transient || (!schema->value && first == end)) return;
    put_shape(hasher, schema);
    if (schema->value) put_record(hasher, schema, schema->value);
    for (uint64_t number = first; number < end; number++) {
        put_number(hasher, number - first);
        put_record(hasher, schema, events_record(queue, number));
    }
    add_item(hasher, 0);
}

/* Each link goes in with its neighbours, which fixes the order of both its rings. */
static void add_links(hasher *hasher, const void *subject, size_t begin, size_t last) {
    const relation *relation = subject;
    for (uint32_t link = (uint32_t)begin + 1; link <= last; link++) {
        if (!relation_at(relation, link)->ends[SOURCE]) continue;
        put_shape(hasher, relation->schema);
        for (end end = SOURCE; end <= TARGET; end++) {
            const uint32_t next = relation_next(relation, end, link);
            put_number(hasher, relation_at(relation, link)->ends[end]);
            put_number(hasher, next ? relation_at(relation, next)->ends[!end] : 0);
        }
        put_record(hasher, relation->schema, relation_payload(relation, link));
        add_item(hasher, 0);
    }
}

enum {
    BLOCK_CELLS = 256
};

/* An item is a block of cells. */
static void add_cells(hasher *hasher, const void *subject, size_t begin, size_t end) {
    const grid *grid = subject;
    const schema *schema = grid->schema;
    put_shape(hasher, schema);
    put(hasher, grid->shape.size, sizeof grid->shape.size);
    const uint64_t shape = digest(hasher, 0).low64;
    for (size_t first = begin * BLOCK_CELLS; first < end * BLOCK_CELLS; first += BLOCK_CELLS) {
        const size_t count = grid->cells - first < BLOCK_CELLS ? grid->cells - first : BLOCK_CELLS;
        put_number(hasher, first);
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
            put_values(hasher, f, grid_value(grid, f, (uint32_t)first), count);
        add_item(hasher, shape);
    }
}

typedef void range_adder(hasher *hasher, const void *subject, size_t begin, size_t end);

/* A range of items that is hashed in parts, each with a hasher of its own. */
typedef struct shared_range {
    range_adder *add;
    const void *subject;
    hasher *parts;
} shared_range;

/* It works on a copy, as neighbouring parts' hashers share cache lines. */
static void add_part(void *user, uint32_t part, size_t begin, size_t end) {
    const shared_range *range = user;
    hasher own = range->parts[part];
    range->add(&own, range->subject, begin, end);
    VECTOR_FREE(&own.store->memory, &own.item);
    range->parts[part] = own;
}

static void add_range(hasher *whole, range_adder *add, const void *subject, size_t count) {
    store *store = whole->store;
    const uint32_t part_count = parallel_parts(&store->pool, count, HASH_GRAIN);
    if (part_count == 1) {
        add(whole, subject, 0, count);
        return;
    }
    hasher *parts = store_scratch(store, sizeof *parts * part_count);
    whole->out_of_memory |= !parts;
    if (!parts) return;
    for (uint32_t i = 0; i < part_count; i++)
        parts[i] = (hasher){.store = store, .placeholder_offset = whole->placeholder_offset};
    parallel_for(&store->pool, count, part_count, add_part, &(shared_range){add, subject, parts});
    for (hasher *part = parts; part < parts + part_count; part++) {
        whole->sum.low64 += part->sum.low64;
        whole->sum.high64 += part->sum.high64;
        whole->out_of_memory |= part->out_of_memory;
        VECTOR_EACH (use, &part->objects)
            whole->out_of_memory |= !VECTOR_PUSH(&store->memory, &whole->objects, *use);
        VECTOR_FREE(&store->memory, &part->objects);
    }
    whole->placed = whole->objects.count;
}

static void add_timers(hasher *hasher, const void *subject, size_t begin, size_t end) {
    for (const listed_timer *next = (const listed_timer *)subject + begin; begin++ < end; next++) {
        const timer_heap *heap = next->heap;
        put_shape(hasher, heap->schema);
        put_text(hasher, heap->owner ? heap->owner : "");
        put(hasher, &next->timer.at, sizeof next->timer.at);
        put_number(hasher, timers_marked_rank(next));
        put_record(hasher, heap->schema, timer_heap_record(heap, next->timer.slot));
        add_item(hasher, 0);
    }
}

static void put_command(void *user, const command *command, const bundle *bundle,
                        neap_entity target) {
    hasher *hasher = user;
    if (command_is_transient(command, bundle)) return;
    put_number(hasher, command->kind);
    put_entity(hasher, command->entity);
    put_entity(hasher, target);
    if (!bundle) return;
    put_text(hasher, bundle->prefab ? bundle->prefab->name : "");
    /* A script's bundles list their fields in no fixed order, so each is an item of its own. */
    hasher->command = digest(hasher, hasher->command).low64;
    for (uint32_t i = 0; i < bundle->schema_count; i++) {
        if (bundle->schemas[i]->transient) continue;
        put_text(hasher, bundle->schemas[i]->name);
        add_item(hasher, hasher->command);
    }
}

static void add_command_values(void *user, const field *field, const uint8_t *values,
                               size_t count) {
    hasher *hasher = user;
    if (field->schema->transient) return;
    put_text(hasher, field->schema->name);
    put_text(hasher, field->name);
    put_values(hasher, field, values, count);
    add_item(hasher, hasher->command);
}

/* Only the kind: the words may hold a path. */
static void put_failure(hasher *hasher, pending_failure failure) {
    put_number(hasher, failure.message ? failure.kind + 1U : 0);
}

static void add_step(void *user, const pending_step *step) {
    hasher *hasher = user;
    const mailbox *mailbox = &step->mailbox;
    const uint64_t numbers[] = {mailbox->unapplied, mailbox->posted, mailbox->sent,
                                mailbox->handled};
    put_text(hasher, step->system);
    put(hasher, numbers, sizeof numbers);
    put_failure(hasher, step->failure);
    if (mailbox->inbox.count) put(hasher, mailbox->inbox.items, mailbox->inbox.count);
    VECTOR_EACH (loss, &mailbox->losses) put(hasher, loss, sizeof *loss);
    add_item(hasher, 0);
}

/* Each is chained to those before it, as the order in which they are applied matters. */
static void add_result(void *user, const pending_result *result) {
    hasher *hasher = user;
    if (result->schema->transient) return;
    put_text(hasher, result->task);
    put_number(hasher, result->entity);
    put_number(hasher, result->due);
    put_failure(hasher, result->failure);
    if (result->record) put_record(hasher, result->schema, result->record);
    hasher->command = digest(hasher, hasher->command).low64;
}

/* Each is numbered among those of its own system, as the systems may be in any order. */
static void add_step_event(void *user, const pending_event *event) {
    hasher *hasher = user;
    put_text(hasher, event->system);
    put_number(hasher, event->number);
    put_text(hasher, event->schema->name);
    put(hasher, &event->after, sizeof event->after);
    put_record(hasher, event->schema, event->record);
    add_item(hasher, 0);
}

static void add_future(hasher *hasher, const neap_world *world) {
    const entities *entities = &hasher->store->entities;
    sync_queue_visit(&world->sync_queue, &world->structure,
                     &(command_visitor){hasher, put_command, add_command_values});
    put_number(hasher, world->time.tick);
    put_number(hasher, world->options.seed);
    put_number(hasher, world->time.draws);
    put_number(hasher, entities->slots.count);
    for (uint32_t at = entities->first_free; at;
         at = entities->slots.items[at].chunk & ~SLOT_VACANT)
        put_number(hasher, (uint64_t)entities->slots.items[at].state << 32 | at);
    add_item(hasher, hasher->command);
}

static int compare_uses(const void *left, const void *right) {
    const object_use *a = left;
    const object_use *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static bool add_script_data(hasher *hasher, neap_world *world) {
    const script_hooks *hooks = world->script.hooks;
    object_uses *uses = &hasher->objects;
    if (!hooks || hasher->out_of_memory) return true;
    VECTOR_SORT(uses, compare_uses);
    if (!hooks->write(world, uses, true, &hasher->store->memory, &hasher->item)) return false;
    if (hasher->item.count) add_item(hasher, 1);
    return true;
}

bool hash_world(neap_world *world, char *hex) {
    store *store = world_store(world);
    hasher hasher = {.store = store, .placeholder_offset = world->time.placeholder_offset};
    put(&hasher, NULL, 0);
    pending_state_settle(world, false);
    hasher.out_of_memory |= !pending_state_visit(
        world, false,
        &(pending_state_visitor){&hasher, add_step, add_result, add_step_event, false});
    add_range(&hasher, add_entities, store, store_entity_count(store));
    VECTOR_EACH (members, &store->sparse)
        if (!sparse_schema(*members)->transient)
            add_range(&hasher, add_members, *members, (*members)->rows);
    VECTOR_EACH (schema, &store->schemas) add_schema(&hasher, *schema);
    VECTOR_EACH (relation, &world->structure.relations)
        add_range(&hasher, add_links, *relation, (*relation)->links.count);
    VECTOR_EACH (each, &store->schemas) {
        const grid *grid = (*each)->transient || (*each)->undeclared ? NULL : (*each)->grid;
        if (grid)
            add_range(&hasher, add_cells, grid, (grid->cells + BLOCK_CELLS - 1) / BLOCK_CELLS);
    }
    timer_list timers = {0};
    hasher.out_of_memory |= !timers_list(&world->structure, &store->memory, false, &timers);
    if (timers.count) add_range(&hasher, add_timers, timers.items, timers.count);
    VECTOR_FREE(&store->memory, &timers);
    add_future(&hasher, world);
    const bool added = add_script_data(&hasher, world);
    VECTOR_FREE(&store->memory, &hasher.item);
    VECTOR_FREE(&store->memory, &hasher.objects);
    snprintf(hex, HASH_DIGITS + 1, "%016llx%016llx", (unsigned long long)hasher.sum.high64,
             (unsigned long long)hasher.sum.low64);
    return added && (!hasher.out_of_memory || FAIL_MEMORY(&store->error));
}
