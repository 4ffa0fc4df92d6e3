/* accumulation.h: declaring accumulations, and recording contributions. */
#include "kernel/accumulation.h"

#include "os/machine.h"
#include "storage/grid.h"
#include "storage/value.h"

enum {
    TRIM_RUNS = 64,
    /* No two parts share a cache line. Larger blocks keep their prefetching apart too. */
    SMALLEST_BLOCK_SHIFT = 6,
    LARGEST_BLOCK_SHIFT = 12,
    BLOCKS_A_PART = 16
};

uint32_t accumulations_find(const accumulations *all, const field *field) {
    uint32_t at = 0;
    while (at < all->count && all->items[at].field != field) at++;
    return at;
}

bool accumulations_add(store *store, accumulations *all, const field *field, neap_access how) {
    neap_error *error = &store->error;
    const char *owner = field->schema->name;
    if (field->schema->kind == KIND_RESOURCE)
        return FAIL(error, "%s is a resource, so move %s.%s to reduce", owner, owner, field->name);
    if (!type_is_number(field->type) || field->is_array)
        return FAIL(error, "%s.%s is not a single number; use edit, or a command", owner,
                    field->name);
    if (field->schema->shared)
        return FAIL(error, "%s is shared, so it can't be written in place; use ctx:set", owner);
    if (how < NEAP_SUM || how > NEAP_MAX)
        return FAIL(error, "%s.%s needs sum, min or max", owner, field->name);
    const uint32_t at = accumulations_find(all, field);
    if (at < all->count)
        return all->items[at].how == how ||
               FAIL(error, "%s.%s is accumulated in two ways; pick one", owner, field->name);
    return VECTOR_PUSH(&store->memory, all, (accumulation){.field = field, .how = how}) ||
           FAIL_MEMORY(error);
}

static bool list_columns(store *store, accumulation *self) {
    const grid *grid = self->field->schema->grid;
    if (grid) {
        self->targets = grid->cells;
        return true;
    }
    const size_t count = store->chunks.count;
    if (self->columns.count == count && self->columns_version == store->rows_version) return true;
    self->columns.count = self->targets = 0;
    if (!VECTOR_EXTEND(&store->memory, &self->columns, count)) return false;
    VECTOR_EACH (table, &self->field->schema->tables) {
        const uint32_t column = table_column(*table, self->field->schema) + self->field->index;
        VECTOR_EACH (chunk, &(*table)->chunks)
            self->columns.items[(*chunk)->id] = (*chunk)->columns[column];
        self->targets += (*table)->rows;
    }
    self->columns_version = store->rows_version;
    return true;
}

bool accumulations_begin(store *store, accumulations *all) {
    VECTOR_EACH (self, all) {
        self->runs++;
        self->parts = 1;
        if (!VECTOR_EXTEND(&store->memory, &self->logs, store->pool.worker_count + 1) ||
            !list_columns(store, self))
            return FAIL_MEMORY(&store->error);
    }
    return true;
}

/* A power of two. Where the threads can't have one each, there are enough to share out evenly. */
static uint32_t most_parts(uint32_t threads) {
    const uint32_t wanted = threads & (threads - 1) ? 2 * threads : threads;
    uint32_t parts = 1;
    while (parts < wanted && parts < ACCUMULATION_PART_LIMIT) parts *= 2;
    return parts;
}

void accumulations_share(accumulations *all) {
    VECTOR_EACH (self, all) {
        self->parts = most_parts((uint32_t)self->logs.count);
        const size_t block = self->targets * self->field->size / self->parts / BLOCKS_A_PART;
        uint32_t shift = SMALLEST_BLOCK_SHIFT;
        while (shift < LARGEST_BLOCK_SHIFT && block >> (shift + 1)) shift++;
        self->block_shift = shift - (uint32_t)__builtin_ctz(self->field->size);
    }
}

static size_t bucket_count(const accumulation_log *log, size_t part) {
    return (size_t)(log->next[part] - log->buckets[part].items);
}

/* Now and then it frees the buckets that have lately been far larger than needed. */
static void empty_log(memory *memory, const accumulation *self, accumulation_log *log) {
    const bool trims = ++log->runs % TRIM_RUNS == 0;
    for (size_t part = 0, parts = most_parts((uint32_t)self->logs.count); part < parts; part++) {
        if (bucket_count(log, part) > log->peak) log->peak = bucket_count(log, part);
        if (trims && log->buckets[part].capacity > 4 * (log->peak + 2 * STAGED_CONTRIBUTIONS))
            VECTOR_FREE(memory, &log->buckets[part]);
        log->next[part] = log->buckets[part].items;
    }
    if (trims) log->peak = 0;
    log->stretches.count = 0;
}

static bool enter(store *store, const accumulation *self, uint32_t thread, uint32_t first,
                  uint32_t end) {
    accumulation_log *log = self->logs.items[thread];
    if (!log) log = self->logs.items[thread] = memory_alloc(&store->memory, sizeof *log);
    if (!log) return false;
    if (log->run != self->runs) empty_log(&store->memory, self, log);
    log->run = self->runs;
    log->staging = (accumulator){log->staged, log->staged + STAGED_CONTRIBUTIONS};
    if (!log->stretches.count || log->end_row != first) {
        if (!VECTOR_RESERVE(&store->memory, &log->stretches, 1 + self->parts)) return false;
        log->stretches.items[log->stretches.count++] = first;
        for (size_t part = 0; part < self->parts; part++)
            log->stretches.items[log->stretches.count++] = bucket_count(log, part);
    }
    log->last_row = first;
    log->end_row = end;
    return true;
}

bool accumulations_enter(store *store, const accumulations *all, uint32_t thread, uint32_t first,
                         uint32_t end) {
    VECTOR_EACH (self, all)
        if (!enter(store, self, thread, first, end)) return false;
    return true;
}

bool accumulations_leave(store *store, const accumulations *all, uint32_t thread) {
    VECTOR_EACH (self, all)
        if (!accumulation_flush(store, self, self->logs.items[thread])) return false;
    return true;
}

typedef enum target_kind {
    TARGET_ROW,
    TARGET_WATCHED_ROW,
    TARGET_CELL
} target_kind;

/* What finding a target needs, copied so that it can stay in registers. */
typedef struct finder {
    const slot *slots;
    size_t limit; /* of the slots, or of the cells */
    uint8_t *const *columns;
    size_t size;
    uint32_t block_shift;
    const table *members; /* if the component is sparse */
} finder;

/* Gives a staged contribution's key for a bucket, and the number of its block. That comes from the
 * slot alone, as the next contribution may have to wait for it. False if there is no such target.
 */
static inline __attribute__((always_inline)) bool find_target(const finder *in,
                                                              const contribution *given,
                                                              target_kind kind, uint64_t *key,
                                                              size_t *block) {
    if (kind == TARGET_CELL) {
        *key = given->key * in->size;
        *block = given->key >> in->block_shift;
        return given->key < in->limit;
    }
    const size_t soon = entity_slot(given[CONTRIBUTIONS_AHEAD].key);
    __builtin_prefetch((const void *)((uintptr_t)in->slots + sizeof(slot) * soon));
    if (__builtin_expect(entity_slot(given->key) >= in->limit, 0)) return false;
    slot found = in->slots[entity_slot(given->key)];
    if (__builtin_expect(!slot_holds(&found, given->key), 0)) return false;
    if (__builtin_expect(!in->columns[found.chunk], 0)) {
        const place held = in->members ? sparse_locate(in->members, given->key) : (place){0};
        if (!held.chunk) return false;
        found = (slot){held.chunk->id, held.row};
    }
    *block = (slot_row(&found) >> in->block_shift) + found.chunk;
    *key = kind == TARGET_ROW ? (uintptr_t)in->columns[found.chunk] + slot_row(&found) * in->size
                              : watched_key(found.chunk, slot_row(&found));
    return true;
}

/* The last two arguments are constants where this is inlined. With one part, the bucket's end stays
 * in a register. With more, another core has read the bucket's lines, so they are claimed early. */
static inline __attribute__((always_inline)) void deal(const store *store, const accumulation *self,
                                                       accumulation_log *log,
                                                       const contribution *end, target_kind kind,
                                                       bool has_parts) {
    const finder in = {store->entities.slots.items,
                       kind == TARGET_CELL ? self->targets : store->entities.slots.count,
                       self->columns.items,
                       self->field->size,
                       self->block_shift,
                       self->field->schema->sparse};
    const size_t mask = self->parts - 1;
    const size_t width = kind == TARGET_WATCHED_ROW ? 2 : 1;
    contribution *next = log->next[0];
    for (const contribution *given = log->staged; given < end; given++) {
        uint64_t key;
        size_t block;
        if (!find_target(&in, given, kind, &key, &block)) continue;
        if (has_parts) {
            next = log->next[block & mask];
            log->next[block & mask] = next + width;
            cpu_prefetch_to_write((uintptr_t)next + BUCKET_BYTES_AHEAD);
        }
        *next = (contribution){key, given->value};
        next += width;
    }
    if (!has_parts) log->next[0] = next;
}

/* Any one bucket may get them all. */
static bool make_room(memory *memory, const accumulation *self, accumulation_log *log,
                      size_t entries) {
    for (size_t part = 0; part < self->parts; part++) {
        const size_t count = log->buckets[part].count = bucket_count(log, part);
        if (!VECTOR_RESERVE(memory, &log->buckets[part], entries)) return false;
        log->next[part] = log->buckets[part].items + count;
    }
    return true;
}

static bool keep_early(memory *memory, accumulation_log *log, const contribution *end) {
    for (const contribution *given = log->staged; given < end; given++)
        if (!entity_is_id(given->key) && !VECTOR_PUSH(memory, &log->early, *given)) return false;
    return true;
}

bool accumulation_flush(store *store, const accumulation *self, accumulation_log *log) {
    const schema *schema = self->field->schema;
    const contribution *end = log->staging.next;
    log->staging.next = log->staged;
    if (end == log->staged) return true;
    if (self->has_early && !keep_early(&store->memory, log, end)) return false;
    if (!make_room(&store->memory, self, log, (size_t)(end - log->staged) * (1 + schema->watched)))
        return false;
    if (schema->grid)
        deal(store, self, log, end, TARGET_CELL, true);
    else if (schema->watched)
        deal(store, self, log, end, TARGET_WATCHED_ROW, true);
    else if (self->parts > 1)
        deal(store, self, log, end, TARGET_ROW, true);
    else
        deal(store, self, log, end, TARGET_ROW, false);
    return true;
}

void accumulations_free(memory *memory, accumulations *all) {
    VECTOR_EACH (self, all) {
        VECTOR_EACH (log, &self->logs) {
            if (!*log) continue;
            for (size_t part = 0; part < ACCUMULATION_PART_LIMIT; part++)
                VECTOR_FREE(memory, &(*log)->buckets[part]);
            VECTOR_FREE(memory, &(*log)->stretches);
            VECTOR_FREE(memory, &(*log)->early);
            memory_free(memory, *log);
        }
        VECTOR_FREE(memory, &self->logs);
        VECTOR_FREE(memory, &self->columns);
        VECTOR_FREE(memory, &self->order);
    }
    VECTOR_FREE(memory, all);
}
