/* loader.h: ids and rows. Rows are appended in the order of the body, which gives row order back.
 */
#include "persist/loader.h"
#include "storage/value.h"
#include "structure/flips.h"

#include <stdlib.h>

enum {
    LOAD_GRAIN = 16384 /* rows */
};

void read_free(loader *loader) {
    loader->free_count = take_count(loader);
    loader->free_ids = take_array(loader, loader->free_count, WORD);
    loader->retired_count = take_count(loader);
    loader->retired_slots = take_array(loader, loader->retired_count, WORD);
}

void read_part(loader *loader, saved_part *part, size_t rows, bool is_sparse) {
    part->schema = take_schema(loader, KIND_COMPONENT);
    if (!part->schema) return;
    for (int i = 0; i < 2 && part->schema->flags & SAVED_WATCHED; i++)
        part->stamps[i] = take_array(loader, rows, sizeof(uint32_t));
    part->is_shared = part->schema->flags & SAVED_SHARED && !is_sparse;
    part->columns = take_columns(loader, part->schema, part->is_shared ? 1 : rows);
}

/* The table for one row, by the rules that hold now. The structure's flips are then its sparse
 * components. */
static table *find_table(loader *loader, const piece *piece, uint32_t row) {
    structure *structure = &loader->world->structure;
    arena *records = &structure->shape.records;
    arena_reset(records);
    loader->parts.count = structure->flips.count = 0;
    for (const saved_part *p = piece->parts; p < piece->parts + piece->part_count; p++) {
        schema *now = p->schema->now;
        if (now->sparse) {
            if (!loader_check(loader, flips_aim(loader->store, &structure->flips, 0, now, true)))
                return NULL;
            continue;
        }
        uint8_t *record = now->shared ? arena_alloc(records, now->size) : NULL;
        if (!loader_has_room(loader, (record || !now->shared) &&
                                         VECTOR_PUSH(&loader->store->memory, &loader->parts,
                                                     (part){now, record})))
            return NULL;
        if (record)
            convert_records(loader, p->schema, p->columns, p->is_shared ? 0 : row, record, 1);
    }
    table *found = table_find(loader->store, loader->parts.items, (uint32_t)loader->parts.count);
    if (found) found = rules_final_for(structure, 0, found);
    return loader_check(loader, found != NULL) ? found : NULL;
}

static void add_piece(loader *loader, piece piece, table *table) {
    piece.table = table;
    piece.first = table->expected;
    table->expected += piece.count;
    loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->pieces, piece));
}

/* One for the rows' table, and one for each of their sparse components. */
static void add_pieces(loader *loader, piece piece) {
    const schema_list *sparse = &loader->world->structure.flips;
    table *table = find_table(loader, &piece, piece.begin);
    if (!table) return;
    add_piece(loader, piece, table);
    VECTOR_EACH (schema, sparse) add_piece(loader, piece, (*schema)->sparse);
    for (const saved_part *p = piece.parts; p < piece.parts + piece.part_count; p++)
        p->schema->ruled_out |= !flips_give(sparse, 0, table, p->schema->now);
}

static void add_part(loader *loader, saved_part part) {
    loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->saved_parts, part));
}

static void add_carried_field(loader *loader, saved_schema *carried_field, const uint8_t **columns,
                              void *user) {
    (void)user;
    add_part(loader, (saved_part){.schema = carried_field, .columns = columns});
}

/* A merged column has a value for each row, so the others must too. */
static void expand_shared(loader *loader, saved_part *part, size_t rows) {
    const saved_schema *saved = part->schema;
    bool has_merged = false;
    for (uint32_t i = 0; i < saved->now->field_count; i++) has_merged |= saved->merged[i] != NULL;
    for (uint32_t i = 0; has_merged && i < saved->field_count; i++) {
        const uint32_t size = saved->fields[i].size;
        uint8_t *column = part->columns[i] ? loader_alloc(loader, rows, size) : NULL;
        if (column) values_fill(column, part->columns[i], size, rows);
        part->columns[i] = column;
    }
    part->is_shared = !has_merged;
}

/* Of two for one component, the renamed one is first. */
static int compare_parts(const void *left, const void *right) {
    const saved_schema *a = ((const saved_part *)left)->schema;
    const saved_schema *b = ((const saved_part *)right)->schema;
    if (a->now != b->now) return strcmp(a->now->name, b->now->name);
    const int order = !strcmp(a->name, a->now->name) - !strcmp(b->name, b->now->name);
    return order ? order : strcmp(a->name, b->name);
}

/* For rows that also have the component that was renamed to this one. */
static void set_aside(loader *loader, saved_part *part) {
    const size_t count = part->schema->field_count;
    const uint8_t **columns = loader_alloc(loader, 2 * count, sizeof *columns);
    saved_schema *copy = carry_replaced(loader, part->schema);
    if (loader->failed) return;
    part->columns = memcpy(columns, part->columns, sizeof *columns * count);
    part->schema = copy;
}

/* Fills `saved_parts` with those that the rows now have, in the order of their present names. */
static void reshape_parts(loader *loader, saved_part *parts, size_t count, size_t rows) {
    loader->saved_parts.count = 0;
    for (size_t i = 0; i < count; i++) parts[i].schema->columns = parts[i].columns;
    for (saved_part *p = parts; p < parts + count; p++) {
        if (!p->schema->now) continue;
        if (p->is_shared) expand_shared(loader, p, rows);
        merge_fields(loader, p->schema, p->columns, rows, p->is_shared, add_carried_field, NULL);
        add_part(loader, *p);
    }
    for (size_t i = 0; i < count; i++) parts[i].schema->columns = NULL;
    saved_part *sorted = loader->saved_parts.items;
    if (loader->failed || !loader->saved_parts.count) return;
    qsort(sorted, loader->saved_parts.count, sizeof *sorted, compare_parts);
    const schema *last = NULL;
    VECTOR_EACH (part, &loader->saved_parts) {
        const schema *now = part->schema->now;
        if (now == last) set_aside(loader, part);
        last = now;
    }
    if (!loader->failed) qsort(sorted, loader->saved_parts.count, sizeof *sorted, compare_parts);
}

void add_rows(loader *loader, const neap_entity *ids, size_t rows, saved_part *parts,
              size_t part_count, table *only) {
    if (!loader->failed) reshape_parts(loader, parts, part_count, rows);
    if (loader->saved_parts.count > part_count)
        parts = loader_alloc(loader, loader->saved_parts.count, sizeof *parts);
    part_count = loader->saved_parts.count;
    bool apart = false; /* values that are now shared send each row to a table of its own */
    for (size_t i = 0; !loader->failed && i < part_count; i++) {
        parts[i] = loader->saved_parts.items[i];
        apart |= parts[i].schema->now->shared && !parts[i].is_shared;
    }
    const uint32_t count = apart ? 1 : (uint32_t)rows;
    for (uint32_t row = 0; !loader->failed && row < rows; row += count) {
        const piece piece = {ids, parts, (uint32_t)part_count, row, count, NULL, 0};
        if (only)
            add_piece(loader, piece, only);
        else
            add_pieces(loader, piece);
    }
}

static size_t slot_count(const loader *loader) {
    return 1 + loader->row_count + loader->free_count + loader->retired_count;
}

/* Relaxed, here and below: two threads store to one slot only if the body is damaged, and the fence
 * of parallel_for comes before any load. */
static void mark_ids(const loader *loader, const neap_entity *ids, size_t count, bool alive) {
    const size_t slots = slot_count(loader);
    atomic_uint *generations = loader->generations;
    for (const neap_entity *id = ids; id < ids + count; id++)
        if (entity_slot(*id) < slots && !(*id >> (SLOT_BITS + GENERATION_BITS)))
            atomic_store_explicit(&generations[entity_slot(*id)],
                                  alive ? 1 + (uint32_t)(*id >> SLOT_BITS) : UINT32_MAX,
                                  memory_order_relaxed);
}

static void mark_pieces(void *user, uint32_t part, size_t begin, size_t end) {
    const loader *loader = user;
    (void)part;
    for (size_t i = begin; i < end; i++) {
        const piece *piece = &loader->pieces.items[i];
        mark_ids(loader, piece->ids + piece->begin, piece->count, true);
    }
}

static uint32_t mark_of(const loader *loader, size_t slot) {
    return atomic_load_explicit(&loader->generations[slot], memory_order_relaxed);
}

/* There are as many ids as slots, so an id that is out of range or repeated leaves one unmarked. */
static void check_ids(loader *loader) {
    const size_t slots = slot_count(loader);
    loader->generations = memory_alloc(&loader->store->memory, sizeof(atomic_uint) * slots);
    if (!loader_has_room(loader, loader->generations != NULL)) return;
    pool *pool = &loader->store->pool;
    parallel_for(pool, loader->pieces.count, parallel_parts(pool, loader->row_count, LOAD_GRAIN),
                 mark_pieces, loader);
    mark_ids(loader, loader->free_ids, loader->free_count, false);
    mark_ids(loader, loader->retired_slots, loader->retired_count, false);
    size_t slot = 1;
    while (slot < slots && mark_of(loader, slot)) slot++;
    loader_expect(loader, slot == slots, "an id is out of range, or is used twice");
}

bool loader_is_alive(const loader *loader, neap_entity entity) {
    return loader->source.trusted ||
           (entity_slot(entity) < slot_count(loader) &&
            !(entity >> (SLOT_BITS + GENERATION_BITS)) &&
            mark_of(loader, entity_slot(entity)) == 1 + (entity >> SLOT_BITS));
}

static void reserve_table(loader *loader, table *table) {
    if (table->expected > table->rows && !loader->failed)
        loader_check(loader, table_reserve(loader->store, table, table->expected - table->rows));
}

static void reserve_pages(loader *loader, const piece *piece) {
    for (uint32_t i = 0; piece->table->is_sparse && i < piece->count && !loader->failed; i++)
        loader_check(
            loader, sparse_reserve_page(loader->store, piece->table, piece->ids[piece->begin + i]));
}

void reserve_rows(loader *loader) {
    store *store = loader->store;
    entities *entities = &store->entities;
    const size_t slots = slot_count(loader);
    if (slots - 1 > entities->limit) {
        loader_check(loader, FAIL_LIMIT(&store->error,
                                        "it needs room for %zu entities, and this world has room "
                                        "for %u; raise max_entities",
                                        slots - 1, entities->limit));
        return;
    }
    if (!loader->source.trusted) check_ids(loader);
    if (slots > entities->slots.count && !loader->failed)
        loader_has_room(loader, entities_reserve_slots(&store->memory, entities,
                                                       slots - entities->slots.count));
    VECTOR_EACH (table, &store->tables) reserve_table(loader, *table);
    VECTOR_EACH (members, &store->sparse) reserve_table(loader, *members);
    VECTOR_EACH (piece, &loader->pieces) reserve_pages(loader, piece);
}

/* Stamps that the body lacks are 1, which counts as a change only for a system that has never
 * run. */
static void put_stamps(const saved_part *from, size_t first, span to, uint32_t fields) {
    for (int i = 0; i < 2; i++) {
        const uint32_t column = fields + CHANGED_COLUMN + (uint32_t)i;
        if (from && from->stamps[i])
            memcpy(chunk_cell(to.chunk, column, to.begin), from->stamps[i] + first,
                   sizeof(uint32_t) * to.count);
        else
            values_fill(chunk_cell(to.chunk, column, to.begin), &(uint32_t){1}, sizeof(uint32_t),
                        to.count);
    }
}

static void put_field(const loader *loader, const saved_part *from, size_t first,
                      const field *field, strided to) {
    if (!from) {
        convert_column(loader, NULL, NULL, 0, field, to);
    } else if (from->is_shared) {
        convert_field(loader, from->schema, from->columns, 0, field,
                      (strided){to.at, to.stride, 1});
        values_fill(to.at + to.stride, to.at, field->size, to.count - 1);
    } else {
        convert_field(loader, from->schema, from->columns, first, field, to);
    }
}

/* Bits that say what a pass over the rows writes. */
enum {
    PUT_IDS = 1,
    PUT_VALUES = 2,  /* stamps, and fields other than objects */
    PUT_ORDERED = 4, /* objects, which call the script, and the summaries that pieces share */
    PUT_AGAIN = 8    /* see replace_values */
};

/* Both lists of parts are sorted by name. */
static void put_values(const loader *loader, const piece *piece, size_t first, span to,
                       unsigned what) {
    const table *table = piece->table;
    const saved_part *next = piece->parts;
    const saved_part *end = next + piece->part_count;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const schema *schema = part->schema;
        while (next < end && strcmp(next->schema->now->name, schema->name) < 0) next++;
        const saved_part *from = next < end && next->schema->now == schema ? next : NULL;
        const uint32_t column = table_column(table, schema);
        if (schema->watched && what & PUT_VALUES) put_stamps(from, first, to, column);
        for (uint32_t i = 0; schema->watched && what & PUT_ORDERED && i < 2; i++)
            chunk_set_latest(to.chunk, column + CHANGED_COLUMN + i,
                             from ? from->schema->clock : UINT32_MAX);
        if (schema->shared || (what & PUT_AGAIN && schema->transient)) continue;
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
            if (!(what & (f->type == NEAP_OBJECT ? PUT_ORDERED : PUT_VALUES))) continue;
            const strided cells = {chunk_cell(to.chunk, column + f->index, to.begin), f->size,
                                   to.count};
            if (!(what & PUT_AGAIN) || f->type != NEAP_OBJECT)
                put_field(loader, from, first, f, cells);
            else if (from)
                restore_objects(loader, from->schema, from->columns, first, f, cells);
        }
    }
}

static void put_ids(entities *entities, const neap_entity *ids, span to) {
    memcpy(chunk_entities(to.chunk) + to.begin, ids, sizeof *ids * to.count);
    if (to.chunk->table->is_sparse) {
        for (uint32_t i = 0; i < to.count; i++)
            sparse_point(ids[i], (place){to.chunk, to.begin + i});
        return;
    }
    slot *slots = entities->slots.items;
    const uint32_t chunk = to.chunk->id;
    for (uint32_t i = 0; i < to.count; i++)
        slots[entity_slot(ids[i])] =
            (slot){chunk, (uint32_t)(ids[i] >> SLOT_BITS) << ROW_BITS | (to.begin + i)};
}

typedef struct row_pass {
    const loader *loader;
    unsigned what;
} row_pass;

static void put_pieces(void *user, uint32_t part, size_t begin, size_t end) {
    const row_pass *pass = user;
    const loader *loader = pass->loader;
    (void)part;
    for (size_t i = begin; i < end; i++) {
        const piece *piece = &loader->pieces.items[i];
        for (uint32_t done = 0; done < piece->count;) {
            const place at = table_place(piece->table, piece->first + done);
            const uint32_t room = at.chunk->count - at.row, left = piece->count - done;
            const span to = {at.chunk, at.row, room < left ? room : left, 0};
            if (pass->what & PUT_IDS)
                put_ids(&loader->store->entities, piece->ids + piece->begin + done, to);
            put_values(loader, piece, piece->begin + done, to, pass->what);
            done += to.count;
        }
    }
}

/* Writes all the rows' values, and whatever else `what` says. */
static void put_rows(const loader *loader, unsigned what) {
    pool *pool = &loader->store->pool;
    const size_t count = loader->pieces.count;
    const uint32_t parts = parallel_parts(pool, loader->row_count, LOAD_GRAIN);
    row_pass pass = {loader, what | PUT_VALUES | (parts == 1 ? PUT_ORDERED : 0)};
    parallel_for(pool, count, parts, put_pieces, &pass);
    if (parts > 1) put_pieces(&(row_pass){loader, (what & PUT_AGAIN) | PUT_ORDERED}, 0, 0, count);
}

static void place_vacant(const loader *loader, entities *entities) {
    slot *slots = entities->slots.items;
    entities->slots.count = slot_count(loader);
    entities->first_free = entities->free_count = 0;
    for (size_t i = loader->free_count; i--;) {
        const neap_entity id = loader->free_ids[i];
        entities_push_free(entities, entity_slot(id), (uint32_t)(id >> SLOT_BITS));
    }
    for (size_t i = 0; i < loader->retired_count; i++)
        slots[entity_slot(loader->retired_slots[i])] = (slot){.chunk = SLOT_VACANT};
}

void place_rows(loader *loader) {
    store *store = loader->store;
    VECTOR_EACH (each, &store->tables) {
        table *table = *each;
        store->shared_tables_passed += table->has_shared && table->rows && !table->expected;
        table->rows = 0;
        table->version++;
        VECTOR_EACH (chunk, &table->chunks) (*chunk)->count = 0;
    }
    VECTOR_EACH (members, &store->sparse) sparse_clear(store, *members);
    store->rows_version++;
    rules *rules = &loader->world->structure.rules;
    rules->unsettled.count = rules->unsettled_transient.count = 0;
    place_vacant(loader, &store->entities);
    VECTOR_EACH (piece, &loader->pieces)
        for (uint32_t left = piece->count; left;)
            left -= table_append(store, piece->table, left).count;
    put_rows(loader, PUT_IDS);
}

void replace_values(loader *loader) {
    put_rows(loader, PUT_AGAIN);
}
