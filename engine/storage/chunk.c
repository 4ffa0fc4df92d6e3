/* A table's first chunk starts small and doubles until it is full size, so that a small table costs
 * little. A large table's chunks lie side by side in blocks large enough for huge pages. The first
 * chunk in a block owns it, and outlasts the others, since chunks are freed from the end. */
#include "storage/chunk.h"

#include "os/machine.h"
#include "storage/slab.h"
#include "storage/store.h"
#include "storage/value.h"

enum {
    FIRST_ROWS = 4,
    SPARE_CHUNKS = 16,
    BLOCK_LIMIT = 64 << 20
};

/* The extra lines keep the same row of neighbouring columns far apart in a page: out of the same
 * cache set, and from making a load wait for a recent store whose address ends alike. A
 * short array gets fewer, since the processor fetches them too as it runs ahead. */
static size_t array_size(uint32_t stride, uint32_t capacity) {
    const size_t size = round_up((size_t)stride * capacity, CACHE_LINE);
    return size % 4096 ? size : size + (size_t)CACHE_LINE * (size <= 8192 ? 3 : 13);
}

static size_t chunk_size(const table *table, uint32_t capacity) {
    size_t size = array_size(sizeof(neap_entity), capacity);
    for (uint32_t i = 1; i < table->array_count; i++)
        size += array_size(table->strides[table->arrays[i]], capacity);
    return size;
}

static void change_rows(store *store, chunk *chunk, int64_t rows) {
    table *table = chunk->table;
    chunk->count += (uint32_t)rows;
    table->rows += (uint32_t)rows;
    table->version++;
    store->rows_version++;
    store->recent[store->rows_version % RECENT_CHANGES] =
        (row_change){store->rows_version, table, rows};
}

/* Moves the rows to arrays that start at `array`, following the table's strides as they now are. */
static void lay_out(chunk *chunk, uint8_t *array, uint32_t capacity) {
    const table *table = chunk->table;
    for (uint32_t column = 0; column < table->column_count; column++) {
        const uint32_t stride = table->strides[column];
        const uintptr_t old = (uintptr_t)chunk->columns[column];
        if (!stride) {
            if (old - (uintptr_t)table->key >= table->key_size) chunk->columns[column] = NULL;
            continue;
        }
        if (old) memcpy(array, chunk->columns[column], (size_t)stride * chunk->count);
        chunk->columns[column] = array;
        array += array_size(stride, capacity);
    }
    chunk->capacity = capacity;
    chunk->end = array;
}

static void free_block(store *store, const chunk *chunk) {
    if (!chunk_is_in_slab(chunk) || slab_leave(chunk)) memory_free(&store->memory, chunk->block);
}

/* Moves `count` neighbouring chunks to a new block, which has room for `room` like them. None may
 * follow the last in its old block. */
static bool give_block(store *store, chunk *const *chunks, size_t count, uint32_t capacity,
                       size_t room) {
    const size_t each = chunk_size(chunks[0]->table, capacity), size = each * room + CACHE_LINE;
    uint8_t *block = memory_resize(&store->memory, NULL, size);
    if (!block) return FAIL_MEMORY(&store->error);
    machine_prefer_huge_pages(block, size);
    if (capacity <= SMALL_ROWS) store->new_small_bytes += size;
    for (size_t i = count; i--;) {
        const chunk was = *chunks[i];
        lay_out(chunks[i], (uint8_t *)align_to_line(block) + each * i, capacity);
        free_block(store, &was);
        chunks[i]->block = i ? NULL : block;
        chunks[i]->block_end = block + size;
    }
    change_rows(store, chunks[0], 0);
    return true;
}

/* How many of the `wanted` chunks one block is to be for. */
static size_t block_room(const store *store, size_t chunk_size, size_t wanted) {
    if (wanted > BLOCK_LIMIT / chunk_size + 1) wanted = BLOCK_LIMIT / chunk_size + 1;
    return memory_allows(&store->memory, (wanted + 1) * chunk_size) ? wanted : 1;
}

bool table_repack(store *store, table *table, size_t first) {
    for (size_t end = table->chunks.count, count; end > first; end -= count) {
        const uint32_t capacity = table->chunks.items[0]->capacity;
        count = block_room(store, chunk_size(table, capacity), end - first);
        if (!give_block(store, table->chunks.items + end - count, count, capacity, count))
            return false;
    }
    return true;
}

/* A new block is for the `wanted` chunks, or a quarter of the table if that is more. */
static bool find_room(store *store, chunk *made, uint32_t capacity, size_t wanted) {
    const size_t had = made->table->chunks.count, size = chunk_size(made->table, capacity);
    const chunk *last = had ? made->table->chunks.items[had - 1] : NULL;
    if (last && (size_t)(last->block_end - last->end) >= size) {
        lay_out(made, last->end, capacity);
        made->block_end = last->block_end;
        return true;
    }
    return give_block(store, &made, 1, capacity,
                      block_room(store, size, wanted > had / 4 ? wanted : had / 4));
}

void chunk_point_at_shared(chunk *chunk) {
    const table *table = chunk->table;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        uint8_t **columns = chunk->columns + table_column(table, part->schema);
        for (uint32_t f = 0; part->shared && f < part->schema->field_count; f++)
            columns[f] = (uint8_t *)part->shared + part->schema->fields[f].offset;
    }
}

static bool add_chunk(store *store, table *table, uint32_t capacity, size_t wanted) {
    memory *memory = &store->memory;
    /* Room for every id in `free_chunks`, so that freeing can't fail. */
    if (!VECTOR_RESERVE(memory, &table->chunks, 1) || !VECTOR_RESERVE(memory, &store->chunks, 1) ||
        !VECTOR_RESERVE(memory, &store->free_chunks,
                        store->chunks.count + 1 - store->free_chunks.count))
        return FAIL_MEMORY(&store->error);
    chunk *made = memory_alloc(memory, sizeof *made + table->column_count *
                                                          (sizeof(void *) + sizeof(atomic_uint)));
    if (!made) return FAIL_MEMORY(&store->error);
    made->table = table;
    made->first_row = (uint32_t)table->chunks.count << table->chunk_shift;
    made->latest = (atomic_uint *)(made->columns + table->column_count);
    chunk_point_at_shared(made);
    if (!find_room(store, made, capacity, wanted)) {
        memory_free(memory, made);
        return false;
    }
    made->id = store->free_chunks.count ? store->free_chunks.items[--store->free_chunks.count]
                                        : (uint32_t)store->chunks.count++;
    store->chunks.items[made->id] = made;
    table->chunks.items[table->chunks.count++] = made;
    return true;
}

void chunk_free(store *store, chunk *chunk) {
    store->free_chunks.items[store->free_chunks.count++] = chunk->id;
    free_block(store, chunk);
    memory_free(&store->memory, chunk);
}

static size_t chunks_for(const table *table, size_t rows) {
    return (rows + (1U << table->chunk_shift) - 1) >> table->chunk_shift;
}

static bool grow(store *store, table *table, size_t rows) {
    const uint32_t full = 1U << table->chunk_shift;
    uint32_t first = FIRST_ROWS < full ? FIRST_ROWS : full;
    while (first < rows && first < full) first *= 2;
    const size_t needed = chunks_for(table, rows);
    const size_t had = table->chunks.count;
    if (needed > had && !memory_allows(&store->memory, (needed - had) * chunk_size(table, first)))
        return FAIL_MEMORY(&store->error);
    if (had && table->chunks.items[0]->capacity < first &&
        !give_block(store, table->chunks.items, 1, first, 1))
        return false;
    while (table->chunks.count < needed) {
        if (add_chunk(store, table, first, needed - table->chunks.count)) continue;
        table_trim(store, table, 0);
        return false;
    }
    return true;
}

bool table_reserve(store *store, table *table, size_t extra) {
    return extra <= table_room(table) || grow(store, table, table->rows + extra);
}

span table_append(store *store, table *table, uint32_t count) {
    chunk *last = table->chunks.items[table->rows >> table->chunk_shift];
    if (count > last->capacity - last->count) count = last->capacity - last->count;
    const span added = {.chunk = last, .begin = last->count, .count = count};
    change_rows(store, last, count);
    return added;
}

void table_resize(store *store, table *table, uint32_t rows) {
    if (table->rows == rows) change_rows(store, table->chunks.items[0], 0);
    while (table->rows < rows) table_append(store, table, rows - table->rows);
    while (table->rows > rows) {
        chunk *last = table_place(table, table->rows - 1).chunk;
        const uint32_t excess = table->rows - rows;
        table_shorten(store, last, excess < last->count ? excess : last->count);
    }
}

typedef struct chunk_loop {
    chunk *const *chunks;
    chunk_job *job;
    const void *user;
} chunk_loop;

static void do_chunks(void *user, uint32_t part, size_t begin, size_t end) {
    const chunk_loop *loop = user;
    (void)part;
    for (size_t i = begin; i < end; i++) loop->job(loop->user, loop->chunks[i]);
}

void table_for_chunks(store *store, const table *table, chunk_job *job, const void *user) {
    parallel_for(&store->pool, chunks_for(table, table->rows),
                 parallel_parts(&store->pool, table->rows, CHUNK_ROWS), do_chunks,
                 &(chunk_loop){table->chunks.items, job, user});
}

void chunk_note_stamps(chunk *chunk, uint32_t row) {
    const table *table = chunk->table;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        if (!part->schema->watched) continue;
        const uint32_t fields = table_column(table, part->schema);
        for (uint32_t column = fields + CHANGED_COLUMN; column < fields; column++) {
            const uint32_t stamp = ((const uint32_t *)chunk->columns[column])[row];
            /* Relaxed: see chunk_latest. */
            for (uint32_t latest = chunk_latest(chunk, column); stamp > latest;)
                if (atomic_compare_exchange_weak_explicit(&chunk->latest[column], &latest, stamp,
                                                          memory_order_relaxed,
                                                          memory_order_relaxed))
                    break;
        }
    }
}

void table_remove(store *store, place place) {
    table *table = place.chunk->table;
    const struct place last = table_place(table, table->rows - 1);
    table_shorten(store, last.chunk, 1);
    if (last.chunk != place.chunk || last.row != place.row) {
        if (table->is_sparse)
            sparse_point(place_entity(last), place);
        else
            entities_place(&store->entities, place_entity(last), place.chunk->id, place.row);
        for (uint32_t i = 0; i < table->array_count; i++) {
            const uint32_t column = table->arrays[i];
            const uint32_t stride = table->strides[column];
            value_copy(place.chunk->columns[column] + (size_t)place.row * stride,
                       last.chunk->columns[column] + (size_t)last.row * stride, stride);
        }
        if (store->watching && last.chunk != place.chunk) chunk_note_stamps(place.chunk, place.row);
    }
    if (!last.row) table_shed(store, table);
}

void table_shorten(store *store, chunk *last, uint32_t count) {
    change_rows(store, last, -(int64_t)count);
}

/* Rows that leave often come back, so the world may keep as many spare chunks as it has in use. */
void table_shed(store *store, table *table) {
    const size_t entities = store->entities.slots.count - store->entities.free_count;
    if (store->chunks.count - store->free_chunks.count > 2 * chunks_for(table, entities))
        table_trim(store, table, SPARE_CHUNKS);
    store->shared_tables_passed += table->has_shared && !table->rows;
}

void table_trim(store *store, table *table, size_t keep) {
    keep += chunks_for(table, table->rows);
    while (table->chunks.count > keep)
        chunk_free(store, table->chunks.items[--table->chunks.count]);
}

void table_tidy(store *store, table *table) {
    table_trim(store, table, 1 + table->chunks.count / 8);
    if (!table->chunks.count) return;
    size_t owner = table->chunks.count - 1;
    const chunk *last = table->chunks.items[owner];
    const size_t unused = (size_t)(last->block_end - last->end) / chunk_size(table, last->capacity);
    if (unused <= table->chunks.count / 2 && !slab_is_wasteful(last)) return;
    while (!table->chunks.items[owner]->block) owner--;
    /* Failing only leaves the memory in use, and is no error of the caller's. */
    const neap_error error = store->error;
    if (!table_repack(store, table, owner)) store->error = error;
}
