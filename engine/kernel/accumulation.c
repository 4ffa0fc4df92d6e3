/* accumulation.h: declaring accumulations, and recording contributions. */
#include "kernel/accumulation.h"

#include "storage/grid.h"
#include "storage/value.h"

enum {
    SMALLEST_BUCKET = 32,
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
    if (!VECTOR_RESERVE(&store->memory, &self->columns, count + 1)) return false;
    memset(self->columns.items, 0, sizeof *self->columns.items * count);
    VECTOR_EACH (table, &self->field->schema->tables) {
        const uint32_t column = table_column(*table, self->field->schema) + self->field->index;
        VECTOR_EACH (chunk, &(*table)->chunks)
            self->columns.items[(*chunk)->id] = (*chunk)->columns[column];
        self->targets += (*table)->rows;
    }
    self->columns.count = count;
    self->columns_version = store->rows_version;
    return true;
}

bool accumulations_begin(store *store, accumulations *all) {
    VECTOR_EACH (self, all) {
        self->runs++;
        self->parts = 1;
        while (self->logs.count <= store->pool.worker_count)
            if (!VECTOR_PUSH(&store->memory, &self->logs, NULL)) return FAIL_MEMORY(&store->error);
        if (!list_columns(store, self)) return FAIL_MEMORY(&store->error);
    }
    return true;
}

static uint32_t most_parts(const store *store) {
    const uint32_t threads = store->pool.worker_count + 1;
    return threads < ACCUMULATION_PART_LIMIT ? threads : ACCUMULATION_PART_LIMIT;
}

void accumulations_share(const store *store, accumulations *all) {
    VECTOR_EACH (self, all) {
        self->parts = most_parts(store);
        const size_t block = self->targets * self->field->size / self->parts / BLOCKS_A_PART;
        self->block_shift = SMALLEST_BLOCK_SHIFT;
        while (self->block_shift < LARGEST_BLOCK_SHIFT && block >> (self->block_shift + 1))
            self->block_shift++;
    }
}

static void free_bucket(memory *memory, contribution_bucket *bucket) {
    memory_free(memory, bucket->first);
    *bucket = (contribution_bucket){0};
}

/* Now and then it frees the buckets that have lately been far larger than needed. */
static void empty_log(store *store, accumulation_log *log) {
    const bool trims = ++log->runs % TRIM_RUNS == 0;
    for (contribution_bucket *b = log->buckets; b < log->buckets + most_parts(store); b++) {
        if ((size_t)(b->next - b->first) > log->peak) log->peak = (size_t)(b->next - b->first);
        b->next = b->first;
        if (trims && (size_t)(b->end - b->first) > 4 * (log->peak + STAGED_CONTRIBUTIONS))
            free_bucket(&store->memory, b);
    }
    if (trims) log->peak = 0;
    log->stretches.count = 0;
}

static bool enter(store *store, const accumulation *self, uint32_t thread, uint32_t first,
                  uint32_t end) {
    accumulation_log *log = self->logs.items[thread];
    /* The line to spare keeps another thread's memory away from the buckets. */
    if (!log)
        log = self->logs.items[thread] = memory_alloc(
            &store->memory, sizeof *log + sizeof *log->buckets * most_parts(store) + CACHE_LINE);
    if (!log) return false;
    if (log->run != self->runs) empty_log(store, log);
    log->run = self->runs;
    log->staging = (accumulator){log->staged, log->staged + STAGED_CONTRIBUTIONS};
    if (!log->stretches.count || log->end_row != first) {
        if (!VECTOR_RESERVE(&store->memory, &log->stretches, 1 + self->parts)) return false;
        log->stretches.items[log->stretches.count++] = first;
        for (const contribution_bucket *b = log->buckets; b < log->buckets + self->parts; b++)
            log->stretches.items[log->stretches.count++] = (size_t)(b->next - b->first);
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

static __attribute__((noinline)) bool grow(memory *memory, contribution_bucket *bucket,
                                           size_t extra) {
    const size_t count = (size_t)(bucket->next - bucket->first);
    const size_t capacity = 2 * count + (extra > SMALLEST_BUCKET ? extra : SMALLEST_BUCKET);
    contribution *first = memory_resize(memory, bucket->first, sizeof *first * capacity);
    if (first) *bucket = (contribution_bucket){first, first + count, first + capacity};
    return first != NULL;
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
} finder;

/* Gives a staged contribution's key for a bucket. False if there is no such target. */
static inline __attribute__((always_inline)) bool
find_target(const finder *in, const contribution *given, target_kind kind, uint64_t *key) {
    if (kind == TARGET_CELL) {
        *key = given->key * in->size;
        return given->key < in->limit;
    }
    const size_t soon = entity_slot(given[CONTRIBUTIONS_AHEAD].key);
    __builtin_prefetch((const void *)((uintptr_t)in->slots + sizeof(slot) * soon));
    if (entity_slot(given->key) >= in->limit) return false;
    const slot found = in->slots[entity_slot(given->key)];
    if (!slot_holds(&found, given->key) || !in->columns[found.chunk]) return false;
    *key = kind == TARGET_ROW ? (uintptr_t)in->columns[found.chunk] + slot_row(&found) * in->size
                              : watched_key(found.chunk, slot_row(&found));
    return true;
}

/* The last two arguments are constants where this is inlined. With one part, the bucket's end stays
 * in a register. */
static inline __attribute__((always_inline)) bool deal(store *store, const accumulation *self,
                                                       accumulation_log *log,
                                                       const contribution *end, target_kind kind,
                                                       bool has_parts) {
    const finder in = {store->entities.slots.items,
                       kind == TARGET_CELL ? self->targets : store->entities.slots.count,
                       self->columns.items, self->field->size};
    const uint64_t parts = self->parts, shift = self->block_shift;
    const size_t width = kind == TARGET_WATCHED_ROW ? 2 : 1;
    contribution_bucket *bucket = log->buckets;
    if (!has_parts && bucket->end - bucket->next < end - log->staged &&
        !grow(&store->memory, bucket, (size_t)(end - log->staged)))
        return false;
    contribution *next = bucket->next;
    for (const contribution *given = log->staged; given < end; given++) {
        uint64_t key;
        if (__builtin_expect(!find_target(&in, given, kind, &key), 0)) continue;
        if (has_parts) {
            /* Fibonacci hashing spreads any even spacing of blocks evenly. */
            bucket =
                &log->buckets[(uint32_t)((uint32_t)(key >> shift) * 0x9e3779b9U) * parts >> 32];
            if (__builtin_expect(bucket->next == bucket->end, 0) &&
                !grow(&store->memory, bucket, 0))
                return false;
            next = bucket->next;
            bucket->next = next + width;
        }
        *next = (contribution){key, given->value};
        next += width;
    }
    if (!has_parts) bucket->next = next;
    return true;
}

bool accumulation_flush(store *store, const accumulation *self, accumulation_log *log) {
    const contribution *end = log->staging.next;
    log->staging.next = log->staged;
    if (self->field->schema->grid) return deal(store, self, log, end, TARGET_CELL, true);
    if (self->field->schema->watched) return deal(store, self, log, end, TARGET_WATCHED_ROW, true);
    return self->parts > 1 ? deal(store, self, log, end, TARGET_ROW, true)
                           : deal(store, self, log, end, TARGET_ROW, false);
}

void accumulations_free(memory *memory, accumulations *all) {
    VECTOR_EACH (self, all) {
        const size_t parts =
            self->logs.count < ACCUMULATION_PART_LIMIT ? self->logs.count : ACCUMULATION_PART_LIMIT;
        VECTOR_EACH (log, &self->logs) {
            if (!*log) continue;
            for (size_t part = 0; part < parts; part++) free_bucket(memory, &(*log)->buckets[part]);
            VECTOR_FREE(memory, &(*log)->stretches);
            memory_free(memory, *log);
        }
        VECTOR_FREE(memory, &self->logs);
        VECTOR_FREE(memory, &self->columns);
        VECTOR_FREE(memory, &self->order);
    }
    VECTOR_FREE(memory, all);
}
