/* index.h: building an index's listings, and keeping the live one up to date. */
#include "os/machine.h"
#include "storage/index_keys.h"
#include "storage/index_space.h"
#include "storage/index_tree.h"
#include "storage/value.h"

#include <math.h>

enum {
    BLOCK = 256,   /* rows whose fields are read together */
    PREFETCH = 16, /* rows ahead, in the scattering passes */
    SPARE_CHAIN = 64,
    /* A board may be this sparse while it is small enough to stay in the cache. */
    SQUARES_AN_ENTRY = 16,
    SMALL_DENSE_INDEX = 1 << 16
};

#define RESIZE(memory, vector, size)                                                               \
    ((vector)->count = 0,                                                                          \
     VECTOR_RESERVE(memory, vector, (size) + 1) && ((vector)->count = (size), true))

/* Reads the first `count` fields of some rows, a row after another. A carried field that the rows
 * lack takes its default. */
static void read_rows(const search_index *index, uint32_t count, span rows, double *values) {
    for (uint32_t i = 0; i < count; i++) {
        const field *field = index->fields[i];
        const uint32_t column = table_column(rows.chunk->table, field->schema);
        const uint8_t *from = column ? chunk_cell(rows.chunk, column + field->index, rows.begin)
                                     : field->schema->defaults + field->offset;
        const uint32_t stride = column ? rows.chunk->table->strides[column + field->index] : 0;
        double *to = values + i;
        if (field->type == NEAP_F32 && stride) {
            for (uint32_t row = 0; row < rows.count; row++, to += count)
                *to = ((const float *)from)[row];
        } else if (field->type == NEAP_I32 && stride) {
            for (uint32_t row = 0; row < rows.count; row++, to += count)
                *to = ((const int32_t *)from)[row];
        } else {
            for (uint32_t row = 0; row < rows.count; row++, to += count, from += stride)
                *to = value_load(field->type, from);
        }
    }
}

static uint32_t fields_in(const search_index *index, const index_buckets *buckets) {
    return buckets == &index->ordered ? index->part_count : index->field_count;
}

static uint32_t bucket_of(const search_index *index, const index_buckets *buckets, double *values) {
    return index->spatial ? space_bucket(index, buckets, values)
                          : keys_bucket(index, buckets, values);
}

/* Steps through a query's rows a block at a time. Start with a zeroed block. */
static bool next_block(const query *query, const span **source, span *block) {
    const uint32_t row = block->first + block->count;
    if (row == query->rows) return false;
    if (row == (*source)->first + (*source)->count) ++*source;
    const uint32_t begin = row - (*source)->first;
    const uint32_t left = (*source)->count - begin;
    *block = (span){(*source)->chunk, begin, left < BLOCK ? left : BLOCK, row};
    return true;
}

/* Lays a board over the keys if they fit one, and returns the number of buckets. */
static uint32_t plan_keys(const search_index *index, dense_index *dense) {
    const uint32_t parts = index->part_count, rows = index->query->rows;
    const double most = fmax(rows * 2.0, fmin((double)rows * SQUARES_AN_ENTRY, SMALL_DENSE_INDEX));
    double values[BLOCK * DENSE_PART_LIMIT], high[DENSE_PART_LIMIT], squares = 0;
    const span *source = index->query->spans.items;
    dense->is_used = rows && parts <= DENSE_PART_LIMIT && keys_are_whole(index);
    for (span block = {0}; dense->is_used && next_block(index->query, &source, &block);) {
        read_rows(index, parts, block, values);
        squares = 1;
        for (uint32_t p = 0; p < parts; p++) {
            double least = block.first ? dense->low[p] : values[p];
            double greatest = block.first ? high[p] : values[p];
            for (uint32_t i = p; i < block.count * parts; i += parts) {
                least = values[i] < least ? values[i] : least;
                greatest = values[i] > greatest ? values[i] : greatest;
            }
            dense->low[p] = least;
            high[p] = greatest;
            squares *= dense->sides[p] = greatest - least + 1;
        }
        dense->is_used = squares <= most;
    }
    /* Keys that later leave the board need room to be hashed in. */
    return dense->is_used && squares > rows * 2 ? (uint32_t)squares : rows * 2 + 1;
}

/* Gives each row the number of its entry. Rows that are nowhere go last, in no bucket. */
static void number_rows(const search_index *index, index_buckets *buckets, uint32_t *numbers) {
    const query *query = index->query;
    const uint32_t bucket_count = (uint32_t)buckets->starts.count - 1;
    uint32_t *starts = memset(buckets->starts.items, 0, sizeof *starts * (bucket_count + 1));
    double values[BLOCK * KEY_PART_LIMIT];
    const span *source = query->spans.items;
    for (span block = {0}; next_block(query, &source, &block);) {
        read_rows(index, index->part_count, block, values);
        for (uint32_t i = 0; i < block.count; i++) {
            const uint32_t bucket =
                bucket_of(index, buckets, &values[(size_t)i * index->part_count]);
            numbers[block.first + i] = bucket == NOWHERE ? bucket_count : bucket;
        }
    }
    for (uint32_t row = 0; row < query->rows; row++) starts[numbers[row]]++;
    for (uint32_t bucket = 1; bucket <= bucket_count; bucket++)
        starts[bucket] += starts[bucket - 1];
    for (uint32_t row = query->rows; row--;) numbers[row] = --starts[numbers[row]];
}

static void copy_rows(const search_index *index, index_buckets *buckets, const uint32_t *numbers) {
    const query *query = index->query;
    const uint32_t fields = fields_in(index, buckets);
    double values[BLOCK * (KEY_PART_LIMIT + CARRY_LIMIT)];
    const span *source = query->spans.items;
    for (span block = {0}; next_block(query, &source, &block);) {
        read_rows(index, fields, block, values);
        for (uint32_t i = 0, row = block.first; i < block.count; i++, row++) {
            if (row + PREFETCH < query->rows) {
                const entry *soon = buckets_entry(buckets, numbers[row + PREFETCH]);
                __builtin_prefetch(soon, 1);
                __builtin_prefetch(&soon->values[fields - 1], 1);
            }
            entry *entry = buckets_entry(buckets, numbers[row]);
            double *read = &values[(size_t)i * fields];
            if (index->spatial) space_wrap(index, buckets, read);
            entry->entity = chunk_entities(block.chunk)[block.begin + i];
            for (uint32_t f = 0; f < fields; f++) entry->values[f] = read[f];
            if (buckets->rows.count) buckets->rows.items[numbers[row]] = row;
            if (buckets == &index->live)
                buckets->by_slot.items[entity_slot(entry->entity)] = numbers[row] + 1;
        }
    }
}

/* Building and searching both jump all over a listing, and with small pages each jump also misses
 * the address cache. */
static bool make_room(store *store, const search_index *index, index_buckets *buckets,
                      size_t bucket_count) {
    memory *memory = &store->memory;
    const size_t rows = index->query->rows;
    const bool live = buckets == &index->live;
    buckets->links.count = 0;
    if (!RESIZE(memory, &buckets->entries, rows * buckets->stride) ||
        !RESIZE(memory, &buckets->starts, bucket_count + 1) ||
        !RESIZE(memory, &buckets->numbers, rows) ||
        !RESIZE(memory, &buckets->rows, index->spatial ? 0 : rows) ||
        !RESIZE(memory, &buckets->sorted, index->sorted ? rows : 0) ||
        !RESIZE(memory, &buckets->heads, live ? bucket_count : 0))
        return false;
    machine_prefer_huge_pages(buckets->entries.items, buckets->entries.count);
    memset(buckets->heads.items, 0, sizeof(uint32_t) * buckets->heads.count);
    if (!live) return true;
    if (!RESIZE(memory, &buckets->by_slot, store->entities.slots.count)) return false;
    /* A run reads only the slots of matching entities, so it needs no clearing. */
    if (index->following)
        memset(buckets->by_slot.items, 0, sizeof(uint32_t) * buckets->by_slot.count);
    return true;
}

/* It saves a search two reads, one waiting for the other. */
static bool list_firsts(memory *memory, index_buckets *buckets) {
    const uint32_t *starts = buckets->starts.items;
    const size_t bucket_count = buckets->starts.count - 1;
    if (!RESIZE(memory, &buckets->firsts, bucket_count)) return false;
    memset(buckets->firsts.items, 0, sizeof(neap_entity) * bucket_count);
    for (size_t i = 0; i < bucket_count; i++)
        if (starts[i] < starts[i + 1])
            buckets->firsts.items[i] = buckets_entry(buckets, starts[i])->entity;
    return true;
}

static bool build(store *store, search_index *index, index_buckets *buckets) {
    const uint32_t rows = index->query->rows;
    buckets->stride = sizeof(entry) + sizeof(double) * fields_in(index, buckets);
    buckets->usable = buckets->placed = false;
    buckets->firsts.count = buckets->nodes.count = 0;
    buckets->builds++;
    buckets->fingerprint = buckets->wasted = buckets->built = buckets->count = 0;
    if (!make_room(store, index, buckets,
                   index->spatial ? space_plan(index, buckets) : plan_keys(index, &buckets->dense)))
        return false;
    number_rows(index, buckets, buckets->numbers.items);
    copy_rows(index, buckets, buckets->numbers.items);
    buckets->built = buckets->count = rows;
    buckets->usable = true;
    if (index->sorted) keys_sort(store, index, buckets);
    return true;
}

/* Every term only ever grows, and the layout's version grows when a table is taken from the sum. */
static uint64_t fingerprint(const store *store, const search_index *index) {
    uint64_t sum = neap_mix(store->layout_version);
    VECTOR_EACH (table, &index->query->tables) sum += (*table)->version;
    for (uint32_t i = 0; i < index->field_count; i++) sum += index->fields[i]->schema->writes;
    return sum;
}

bool index_is_current(const store *store, const search_index *index) {
    return index->frozen.fingerprint == fingerprint(store, index);
}

bool index_refresh(store *store, search_index *index, index_buckets *buckets) {
    if (!query_refresh(store, index->query)) {
        buckets->usable = false;
        buckets->fingerprint = 0;
        return false;
    }
    const uint64_t now = fingerprint(store, index);
    /* Only one that has outlasted a phase is likely to repay it. Short of memory, it does without.
     */
    if (buckets->fingerprint == now && buckets == &index->frozen && buckets->dense.is_used &&
        !buckets->firsts.count && buckets->starts.count <= SMALL_DENSE_INDEX)
        (void)list_firsts(&store->memory, buckets);
    if (buckets->fingerprint == now) return true;
    if (!build(store, index, buckets)) return FAIL_MEMORY(&store->error);
    buckets->fingerprint = now;
    return true;
}

const index_buckets *index_present(store *store, search_index *index, bool written) {
    if (!query_refresh(store, index->query)) return NULL;
    if (!written && index_is_current(store, index)) return &index->frozen;
    if (written) index->ordered.fingerprint = 0;
    return index_refresh(store, index, &index->ordered) ? &index->ordered : NULL;
}

bool index_start_following(store *store, search_index *index) {
    index_buckets *live = &index->live;
    if (!build(store, index, live)) return false;
    if (index->spatial) return true;
    if (!RESIZE(&store->memory, &live->places, live->count)) return false;
    const uint32_t *number = live->numbers.items;
    VECTOR_EACH (table, &index->query->tables)
        for (uint32_t row = 0; row < (*table)->rows; row++)
            live->places.items[*number++] = (table_row){*table, row};
    return live->placed = true;
}

static bool is_overgrown(const index_buckets *live) {
    return live->count - live->built > live->built + SPARE_CHAIN;
}

static bool is_at(const index_buckets *live, uint32_t number, table_row now) {
    return !live->placed || (live->places.items[number].table == now.table &&
                             live->places.items[number].row == now.row);
}

/* Gives a row a new entry, in place of any that its slot has. */
static bool chain(store *store, search_index *index, place place) {
    memory *memory = &store->memory;
    index_buckets *live = &index->live;
    const neap_entity entity = place_entity(place);
    double values[KEY_PART_LIMIT + CARRY_LIMIT];
    read_rows(index, index->field_count, (span){place.chunk, place.row, 1, 0}, values);
    const uint32_t bucket = bucket_of(index, live, values);
    const size_t size = sizeof(double) * index->field_count;
    uint32_t *number = &live->by_slot.items[entity_slot(entity)];
    entry *old = *number ? buckets_entry(live, *number - 1) : NULL;
    const table_row now = live->placed ? table_row_of(place) : (table_row){0};
    if (old && old->entity == entity && memcmp(old->values, values, size) == 0 &&
        is_at(live, *number - 1, now))
        return true;
    live->fingerprint = 0;
    /* Most moves are short, and keep to the same cell. */
    if (old && old->entity == entity && index->spatial &&
        bucket_of(index, live, old->values) == bucket) {
        memcpy(old->values, values, size);
        return true;
    }
    if (!VECTOR_RESERVE(memory, &live->entries, live->stride) ||
        !VECTOR_RESERVE(memory, &live->links, 1) || !VECTOR_RESERVE(memory, &live->rows, 1) ||
        (tree_exists(live) && !tree_reserve(memory, live)) ||
        (live->placed && !VECTOR_PUSH(memory, &live->places, now)))
        return false;

    if (*number) buckets_entry(live, *number - 1)->entity = 0;
    if (!index->spatial)
        live->rows.items[live->rows.count++] = *number ? live->rows.items[*number - 1] : UINT32_MAX;
    live->entries.count += live->stride;
    entry *moved = buckets_entry(live, live->count);
    moved->entity = entity;
    memcpy(moved->values, values, size);
    *number = ++live->count;
    live->links.items[live->links.count++] = bucket == NOWHERE ? 0 : live->heads.items[bucket];
    if (bucket != NOWHERE) live->heads.items[bucket] = *number;
    if (tree_exists(live)) tree_insert(store, index, live, *number - 1);
    return true;
}

bool index_follow(store *store, search_index *index, neap_entity entity) {
    const place place = store_locate(store, entity);
    if (!place.chunk || !query_matches(index->query, place.chunk->table)) return true;
    return is_overgrown(&index->live) ? build(store, index, &index->live)
                                      : chain(store, index, place);
}

void index_prefetch(const store *store, const search_index *index, neap_entity soon,
                    neap_entity later) {
    const index_buckets *live = &index->live;
    if (!live->usable) return;
    if (entity_slot(later) < live->by_slot.count)
        __builtin_prefetch(&live->by_slot.items[entity_slot(later)]);
    const place place = store_locate(store, soon);
    if (!place.chunk || !query_matches(index->query, place.chunk->table)) return;
    const uint32_t number = live->by_slot.items[entity_slot(soon)] - 1;
    __builtin_prefetch(buckets_entry(live, number));
    if (!index->spatial) __builtin_prefetch(&live->rows.items[number]);
}

bool index_admit(store *store, search_index *index, neap_entity entity) {
    index_buckets *live = &index->live;
    const place place = store_locate(store, entity);
    if (!live->usable) return false;
    if (!place.chunk || !query_matches(index->query, place.chunk->table)) {
        const size_t slot = entity_slot(entity);
        const uint32_t number = slot < live->by_slot.count ? live->by_slot.items[slot] : 0;
        if (number && buckets_entry(live, number - 1)->entity == entity)
            buckets_entry(live, number - 1)->entity = 0;
        return true;
    }
    if (is_overgrown(live)) return false;
    while (live->by_slot.count <= entity_slot(entity))
        if (!VECTOR_PUSH(&store->memory, &live->by_slot, 0)) return false;
    return chain(store, index, place);
}

static void buckets_free(memory *memory, index_buckets *buckets) {
    VECTOR_FREE(memory, &buckets->entries);
    VECTOR_FREE(memory, &buckets->starts);
    VECTOR_FREE(memory, &buckets->numbers);
    VECTOR_FREE(memory, &buckets->rows);
    VECTOR_FREE(memory, &buckets->sorted);
    VECTOR_FREE(memory, &buckets->firsts);
    VECTOR_FREE(memory, &buckets->by_slot);
    VECTOR_FREE(memory, &buckets->heads);
    VECTOR_FREE(memory, &buckets->links);
    VECTOR_FREE(memory, &buckets->nodes);
    VECTOR_FREE(memory, &buckets->places);
}

void index_free(memory *memory, search_index *index) {
    buckets_free(memory, &index->frozen);
    buckets_free(memory, &index->live);
    buckets_free(memory, &index->ordered);
    memory_free(memory, index);
}

bool found_grow(memory *memory, found *found, size_t extra) {
    const size_t capacity = (found->count + extra) * 2;
    uint64_t *block = memory_resize(memory, NULL, sizeof *block * capacity * 5);
    if (!block) return false;
    for (size_t i = 0; found->count && i < 5; i++)
        memcpy(block + capacity * i, (uint64_t *)found->block + found->capacity * i,
               sizeof *block * found->count);
    void *old = found->block;
    found->block = found->entities = block;
    found->entries = block + capacity;
    for (size_t d = 0; d < 3; d++) found->offsets[d] = (double *)(block + capacity * (2 + d));
    found->capacity = capacity;
    memory_free(memory, old);
    return true;
}
