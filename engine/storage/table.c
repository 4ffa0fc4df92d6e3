#include "storage/table.h"

#include "storage/chunk.h"
#include "storage/list_fields.h"

#include <math.h>

static void list_arrays(table *table) {
    table->array_count = 0;
    for (uint32_t column = 0; column < table->column_count; column++)
        if (table->strides[column]) table->arrays[table->array_count++] = (uint16_t)column;
}

/* A key is each part's id, in 8 bytes so that records stay aligned, then its record if shared. */
static bool write_key(store *store, const part *parts, uint32_t count) {
    bytes *key = &store->key;
    key->count = 0;
    if (!bytes_append(&store->memory, key, NULL, 0)) return false;
    for (uint32_t i = 0; i < count; i++) {
        const schema *schema = parts[i].schema;
        const uint64_t id = schema->id;
        if (!bytes_append(&store->memory, key, &id, sizeof id)) return false;
        if (!schema->shared) continue;
        uint8_t *record = bytes_append(&store->memory, key, parts[i].shared, schema->size);
        if (!record) return false;
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
            values_canonicalise(f->type, record + f->offset, f->count);
            if (f->element && !list_intern(&store->memory, &store->lists, f->kind.type,
                                           (neap_list *)(record + f->offset)))
                return false;
        }
    }
    return true;
}

static void lay_out(table *table, const part *parts) {
    const uint8_t *key = table->key;
    size_t row_size = table->strides[0] = sizeof(neap_entity);
    uint32_t column = 1;
    for (uint32_t i = 0; i < table->part_count; i++) {
        schema *schema = parts[i].schema;
        key += sizeof(uint64_t);
        table->parts[i] = (part){schema, schema->shared ? key : NULL};
        if (schema->shared) key += schema->size;
        table->has_shared |= schema->shared;
        table->strides[column++] = schema->watched ? sizeof(uint32_t) : 0;
        table->strides[column++] = schema->watched ? sizeof(uint32_t) : 0;
        table->column_map.slots[schema->id & table->column_map.id_mask] =
            (column_slot){(uint16_t)schema->id, (uint16_t)column};
        for (uint32_t f = 0; f < schema->field_count; f++)
            row_size += table->strides[column++] = schema->shared ? 0 : schema->fields[f].size;
    }
    list_arrays(table);
    while ((2U << table->chunk_shift) <= CHUNK_ROWS &&
           (row_size << (table->chunk_shift + 1)) <= CHUNK_BYTES)
        table->chunk_shift++;
}

/* The fewest low bits that tell the parts' ids apart. */
static uint32_t find_id_mask(const part *parts, uint32_t count) {
    uint64_t taken[SCHEMA_LIMIT / 64 + 1];
    for (uint32_t mask = 0;; mask = mask * 2 + 1) {
        memset(taken, 0, sizeof *taken * (mask / 64 + 1));
        uint32_t i = 0;
        for (; i < count; i++) {
            const uint32_t low = parts[i].schema->id & mask;
            if (taken[low / 64] >> low % 64 & 1) break;
            taken[low / 64] |= UINT64_C(1) << low % 64;
        }
        if (i == count) return mask;
    }
}

static bool reserve_place(store *store, const part *parts, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (!VECTOR_RESERVE(&store->memory, &parts[i].schema->tables, 1)) return false;
    return VECTOR_RESERVE(&store->memory, &store->tables, 1);
}

/* Appends it to the store's tables, and to those of each of its components. */
static void enlist(store *store, table *table) {
    table->position = store->tables.count;
    store->tables.items[store->tables.count++] = table;
    for (uint32_t i = 0; i < table->part_count; i++) {
        schema *schema = table->parts[i].schema;
        schema->tables.items[schema->tables.count++] = table;
    }
}

/* Its key is the store's scratch one. */
static table *make(store *store, const part *parts, uint32_t count, uint32_t column_count) {
    table made = {.arena = {.memory = &store->memory},
                  .part_count = count,
                  .column_map.id_mask = find_id_mask(parts, count),
                  .column_count = column_count,
                  .key_size = store->key.count};
    for (uint32_t i = 0; i < count; i++)
        if (parts[i].schema->id >= made.id_limit) made.id_limit = parts[i].schema->id + 1;
    table *table = arena_alloc(&made.arena, sizeof *table);
    uint8_t *key = arena_alloc(&made.arena, made.key_size);
    made.parts = arena_alloc(&made.arena, sizeof(part) * count);
    made.column_map.slots =
        arena_alloc(&made.arena, sizeof(column_slot) * (made.column_map.id_mask + 1));
    made.strides = arena_alloc(&made.arena, sizeof(uint32_t) * column_count);
    made.arrays = arena_alloc(&made.arena, sizeof(uint16_t) * column_count);
    if (key) made.key = memcpy(key, store->key.items, made.key_size);
    if (!table || !key || !made.parts || !made.column_map.slots || !made.strides || !made.arrays ||
        !reserve_place(store, parts, count)) {
        arena_free(&made.arena);
        return NULL;
    }
    *table = made;
    lay_out(table, parts);
    return table;
}

static table *add(store *store, const part *parts, uint32_t count, uint32_t column_count) {
    table *table = make(store, parts, count, column_count);
    if (!table) return NULL;
    if (!map_put(&store->memory, &store->table_keys, table->key, table->key_size, table)) {
        table_free(store, table);
        return NULL;
    }
    enlist(store, table);
    store->shared_tables_passed += table->has_shared;
    return table;
}

table *table_make_sparse(store *store, schema *schema) {
    const part part = {schema, NULL};
    table *table = write_key(store, &part, 1)
                       ? make(store, &part, 1, SPARSE_FIELDS + schema->field_count)
                       : NULL;
    if (!table) return NULL;
    table->is_sparse = true;
    return schema->tables.items[schema->tables.count++] = table;
}

table *table_find(store *store, const part *parts, uint32_t count) {
    table *found = NULL;
    if (write_key(store, parts, count)) {
        found = map_get(&store->table_keys, store->key.items, store->key.count);
        if (found) return found;
        uint32_t column_count = 1;
        for (uint32_t i = 0; i < count; i++) column_count += 2 + parts[i].schema->field_count;
        if (column_count > COLUMN_LIMIT) {
            (void)FAIL_LIMIT(&store->error,
                             "an entity has at most %d columns, one for each field and two for "
                             "each component; give it fewer",
                             COLUMN_LIMIT);
            return NULL;
        }
        found = add(store, parts, count, column_count);
    }
    if (!found) (void)FAIL_MEMORY(&store->error);
    return found;
}

/* Numbers ascend, with -0 before 0 and NaN last. Strings go by their bytes, never their handles. */
static int compare_values(const store *store, neap_type type, const void *a, const void *b) {
    const double left = value_load(type, a);
    const double right = value_load(type, b);
    if (type == NEAP_STRING)
        return strings_compare(&store->strings, (neap_string)left, (neap_string)right);
    if (isnan(left) || isnan(right)) return (isnan(left) != 0) - (isnan(right) != 0);
    if (left != right) return left < right ? -1 : 1;
    return memcmp(b, a, type_size(type));
}

/* By their elements in turn, and then by length. */
static int compare_lists(const store *store, const list *a, const list *b) {
    for (size_t i = 0; a != b && i < a->count && i < b->count; i++) {
        const int order =
            compare_values(store, a->type, a->items + i * a->size, b->items + i * b->size);
        if (order) return order;
    }
    return (a->count > b->count) - (a->count < b->count);
}

static int compare_shared(const store *store, const part *a, const part *b) {
    const schema *schema = a->schema;
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        for (uint32_t at = f->offset; at < f->offset + f->size; at += type_size(f->type)) {
            const int order = f->element
                                  ? compare_lists(store, field_list(f, a->shared + at),
                                                  field_list(f, b->shared + at))
                                  : compare_values(store, f->type, a->shared + at, b->shared + at);
            if (order) return order;
        }
    return 0;
}

int table_compare(const store *store, const table *a, const table *b) {
    for (uint32_t i = 0; i < a->part_count && i < b->part_count; i++)
        if (a->parts[i].schema != b->parts[i].schema)
            return strcmp(a->parts[i].schema->name, b->parts[i].schema->name);
    if (a->part_count != b->part_count) return a->part_count < b->part_count ? -1 : 1;
    for (uint32_t i = 0; i < a->part_count; i++) {
        const int order =
            a->parts[i].shared ? compare_shared(store, &a->parts[i], &b->parts[i]) : 0;
        if (order) return order;
    }
    return 0;
}

static void set_stamp_strides(table *table, uint32_t column, uint32_t stride) {
    table->strides[column + CHANGED_COLUMN] = table->strides[column + ADDED_COLUMN] = stride;
    list_arrays(table);
}

bool table_add_stamps(store *store, table *table, const schema *schema) {
    const uint32_t column = table_column(table, schema);
    if (!column || table->strides[column + ADDED_COLUMN]) return true;
    set_stamp_strides(table, column, sizeof(uint32_t));
    if (table_repack(store, table, 0)) return true;
    set_stamp_strides(table, column, 0);
    return false;
}

void tables_drop_from(store *store, uint32_t first_id) {
    VECTOR_EACH (table, &store->tables)
        for (uint32_t i = 0; i < (*table)->part_count; i++)
            (*table)->parts[i].schema->tables.count = 0;
    const size_t count = store->tables.count;
    store->tables.count = 0;
    for (size_t i = 0; i < count; i++) {
        table *table = store->tables.items[i];
        if (table->rows || (!table->has_shared && table->id_limit <= first_id)) {
            enlist(store, table);
        } else {
            map_remove(&store->table_keys, table->key, table->key_size);
            table_free(store, table);
        }
    }
    store->shared_tables_passed = 0;
    store->layout_version++;
    store->rows_version++;
}

void tables_reclaim(store *store) {
    if (store->shared_tables_passed >= 64 + store->tables.count / 2)
        tables_drop_from(store, SCHEMA_LIMIT);
}

void table_free(store *store, table *table) {
    VECTOR_EACH (chunk, &table->chunks) chunk_free(store, *chunk);
    VECTOR_FREE(&store->memory, &table->chunks);
    arena arena = table->arena;
    arena_free(&arena);
}
