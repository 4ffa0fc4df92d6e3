/* accumulation.h: applying the contributions as a run ends. */
#include "kernel/accumulation.h"
#include "kernel/run.h"
#include "storage/grid.h"
#include "storage/value.h"

#include <math.h>
#include <stdlib.h>

enum {
    APPLY_GRAIN = 8192
};

static int compare_rows(const void *left, const void *right) {
    const log_stretch *a = left, *b = right;
    return (a->first_row > b->first_row) - (a->first_row < b->first_row);
}

static bool list_stretches(memory *memory, accumulation *self) {
    const size_t words = 1 + self->parts;
    self->order.count = 0;
    VECTOR_EACH (each, &self->logs) {
        const accumulation_log *log = *each;
        const size_t count = log && log->run == self->runs ? log->stretches.count : 0;
        for (size_t at = 0; at < count; at += words) {
            const size_t *starts = log->stretches.items + at + 1;
            if (!VECTOR_PUSH(memory, &self->order,
                             (log_stretch){starts[-1], log, starts,
                                           at + words < count ? starts + words : NULL}))
                return false;
        }
    }
    VECTOR_SORT(&self->order, compare_rows);
    return true;
}

bool accumulations_order(store *store, accumulations *all) {
    VECTOR_EACH (self, all)
        if (!list_stretches(&store->memory, self)) return FAIL_MEMORY(&store->error);
    return true;
}

typedef struct contributions {
    contribution *begin, *end;
} contributions;

static contributions part_of(const log_stretch *stretch, size_t part) {
    contribution *items = stretch->log->buckets[part].items;
    if (!items) return (contributions){0};
    return (contributions){items + stretch->starts[part],
                           stretch->ends ? items + stretch->ends[part] : stretch->log->next[part]};
}

/* A kernel may give any NaN, and Lua would take some of them for other values. */
static inline double quiet(double value) {
    return __builtin_expect(isnan(value), 0) ? NAN : value;
}

#define FOLD_ONE(type, stored)                                                                     \
    do {                                                                                           \
        const double total = reduction_fold(how, *(type *)(base + at->key), quiet(at->value));     \
        *(type *)(base + at->key) = (type)(stored);                                                \
    } while (0)

static inline __attribute__((always_inline)) void fold_one(const contribution *at, uintptr_t base,
                                                           neap_type type, neap_access how) {
    switch (type) {
    case NEAP_F32: FOLD_ONE(float, total); break;
    case NEAP_F64: FOLD_ONE(double, total); break;
    case NEAP_I8: FOLD_ONE(int8_t, value_saturate(total, INT8_MIN, INT8_MAX)); break;
    case NEAP_U8: FOLD_ONE(uint8_t, value_saturate(total, 0, UINT8_MAX)); break;
    case NEAP_I16: FOLD_ONE(int16_t, value_saturate(total, INT16_MIN, INT16_MAX)); break;
    case NEAP_U16: FOLD_ONE(uint16_t, value_saturate(total, 0, UINT16_MAX)); break;
    case NEAP_I32: FOLD_ONE(int32_t, value_saturate(total, INT32_MIN, INT32_MAX)); break;
    default: FOLD_ONE(uint32_t, value_saturate(total, 0, UINT32_MAX)); break;
    }
}

/* Another core wrote most of the entries, so those are asked for well ahead of their cells. */
static inline __attribute__((always_inline)) void fold_as(contributions all, uintptr_t base,
                                                          neap_type type, neap_access how) {
    const contribution *at = all.begin;
    for (; all.end - at > CONTRIBUTIONS_AHEAD; at++) {
        __builtin_prefetch((const void *)((uintptr_t)at + BUCKET_BYTES_AHEAD));
        __builtin_prefetch((const void *)(base + at[CONTRIBUTIONS_AHEAD].key), 1);
        fold_one(at, base, type, how);
    }
    for (; at < all.end; at++) fold_one(at, base, type, how);
}

/* The usual types have loops of their own. */
static inline __attribute__((always_inline)) void fold_all(contributions all, uintptr_t base,
                                                           neap_type type, neap_access how) {
    if (type == NEAP_F32)
        fold_as(all, base, NEAP_F32, how);
    else if (type == NEAP_F64)
        fold_as(all, base, NEAP_F64, how);
    else if (type == NEAP_I32)
        fold_as(all, base, NEAP_I32, how);
    else
        fold_as(all, base, type, how);
}

static void apply_part(const accumulation *self, size_t part) {
    const neap_type type = self->field->type;
    const grid *grid = self->field->schema->grid;
    const uintptr_t base = grid ? (uintptr_t)grid->arrays[self->field->index] : 0;
    VECTOR_EACH (stretch, &self->order) {
        const contributions all = part_of(stretch, part);
        if (self->how == NEAP_SUM)
            fold_all(all, base, type, NEAP_SUM);
        else if (self->how == NEAP_MIN)
            fold_all(all, base, type, NEAP_MIN);
        else
            fold_all(all, base, type, NEAP_MAX);
    }
}

static void fold_into(const accumulation *self, void *cell, double value) {
    const neap_type type = self->field->type;
    value_store(type, cell, reduction_fold(self->how, value_load(type, cell), quiet(value)));
}

void accumulations_apply_early(accumulations *all, uint32_t thread, const early_rows *early) {
    VECTOR_EACH (self, all) {
        if (!self->has_early) continue;
        contribution_bucket *kept = &self->logs.items[thread]->early;
        VECTOR_EACH (given, kept) {
            const early_row *row = early_find(early, given->key);
            uint8_t *cell = row ? place_field(row->place, self->field) : NULL;
            if (cell) fold_into(self, cell, given->value);
        }
        kept->count = 0;
        self->has_early = false;
    }
}

/* A cell that ends as it began has not changed, so a watched one takes three passes. */
typedef enum watched_pass {
    PASS_KEEP,
    PASS_FOLD,
    PASS_STAMP
} watched_pass;

static void pass_over(const store *store, const accumulation *self, contributions all,
                      watched_pass pass) {
    const field *field = self->field;
    for (contribution *at = all.begin; at < all.end; at += 2) {
        const uint64_t place = at->key / sizeof(uint32_t);
        const uint32_t id = (uint32_t)(place >> ROW_BITS), row = place % CHUNK_ROWS;
        uint8_t *cell = self->columns.items[id] + (size_t)row * field->size;
        if (pass == PASS_KEEP) {
            value_copy(&at[1], cell, field->size);
        } else if (pass == PASS_FOLD) {
            fold_into(self, cell, at->value);
        } else if (values_differ(field->type, &at[1], cell, field->size)) {
            chunk *chunk = store->chunks.items[id];
            const uint32_t column = table_column(chunk->table, field->schema) + CHANGED_COLUMN;
            ((uint32_t *)chunk->columns[column])[row] = field->schema->clock;
            chunk_set_latest(chunk, column, field->schema->clock);
        }
    }
}

static void apply_watched_part(const store *store, const accumulation *self, size_t part) {
    for (watched_pass pass = PASS_KEEP; pass <= PASS_STAMP; pass++)
        VECTOR_EACH (stretch, &self->order) pass_over(store, self, part_of(stretch, part), pass);
}

typedef struct apply_job {
    const store *store;
    const accumulation *accumulation;
} apply_job;

static void apply_parts(void *user, uint32_t number, size_t begin, size_t end) {
    const apply_job *job = user;
    const schema *schema = job->accumulation->field->schema;
    (void)number;
    for (size_t part = begin; part < end; part++)
        if (schema->watched && !schema->grid)
            apply_watched_part(job->store, job->accumulation, part);
        else
            apply_part(job->accumulation, part);
}

/* The entries that threads other than the busiest could take. */
static size_t count_shareable(const accumulation *self) {
    size_t total = 0, most = 0;
    for (size_t part = 0; part < self->parts; part++) {
        size_t count = 0;
        VECTOR_EACH (stretch, &self->order)
            if (!stretch->ends)
                count += (size_t)(stretch->log->next[part] - stretch->log->buckets[part].items);
        total += count;
        most = count > most ? count : most;
    }
    return total - most;
}

void accumulations_apply(store *store, const accumulations *all) {
    VECTOR_EACH (self, all) {
        const size_t shareable = count_shareable(self);
        const uint32_t shares =
            shareable ? parallel_parts(&store->pool, shareable + APPLY_GRAIN, APPLY_GRAIN) : 1;
        parallel_for(&store->pool, self->parts, shares < self->parts ? shares : self->parts,
                     apply_parts, &(apply_job){store, self});
    }
}
