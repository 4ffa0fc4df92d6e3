#include "tick/statistics.h"

#include "os/machine.h"
#include "storage/value.h"

#include <math.h>

enum {
    TILE_BLOCKS = TILE_ROWS / BLOCK_ROWS,
    TOTAL_GRAIN = 32 /* tiles */
};

#define INLINE static inline __attribute__((always_inline))

bool population_open(population *self, query *query, const grid *grid, const conditions *where) {
    store *store = self->store;
    if (grid) {
        self->rows = grid->cells;
        return !where->count || where_mark_cells(store, where, grid, &(cell_order){0}, &self->mask);
    }
    if (!query_refresh(store, query)) return false;
    if (!where_skip_tables(&store->memory, where, &query->spans, &self->spans, &self->rows))
        return FAIL_MEMORY(&store->error);
    return !where->count || where_mark(store, where, &self->spans, self->rows, &self->mask);
}

void population_close(population *self) {
    VECTOR_FREE(&self->store->memory, &self->spans);
    VECTOR_FREE(&self->store->memory, &self->mask);
}

/* A value is cleared at its own width, which costs next to nothing while the next ones load. */
#define WIDEN(type, width)                                                                         \
    for (size_t i = 0; i < count; i++) {                                                           \
        uint##width##_t bits;                                                                      \
        type value;                                                                                \
        memcpy(&bits, (const type *)from + i, sizeof bits);                                        \
        if (mask) bits &= (uint##width##_t)(0 - (uint##width##_t)mask[i]);                         \
        memcpy(&value, &bits, sizeof value);                                                       \
        to[i] = (double)value;                                                                     \
    }                                                                                              \
    return

INLINE void widen(neap_type type, const void *restrict from, const uint8_t *restrict mask,
                  size_t count, double *restrict to) {
    switch (type) {
    case NEAP_F32: WIDEN(float, 32);
    case NEAP_F64: WIDEN(double, 64);
    case NEAP_I8: WIDEN(int8_t, 8);
    case NEAP_U8: WIDEN(uint8_t, 8);
    case NEAP_I16: WIDEN(int16_t, 16);
    case NEAP_ENUM:
    case NEAP_U16: WIDEN(uint16_t, 16);
    case NEAP_I32: WIDEN(int32_t, 32);
    case NEAP_STRING:
    case NEAP_U32: WIDEN(uint32_t, 32);
    case NEAP_BOOL:
        for (size_t i = 0; i < count; i++)
            to[i] = (((const uint8_t *)from)[i] != 0) & (mask ? mask[i] : 1);
        return;
    default:
        for (size_t i = 0; i < count; i++)
            to[i] = !mask || mask[i] ? value_load(type, (const uint8_t *)from + i * type_size(type))
                                     : 0;
    }
}

/* With a `mask` of these rows, those that fail load as 0. */
INLINE void load(const population *self, uint32_t first, uint32_t count, const uint8_t *mask,
                 double *values) {
    const field *field = self->field;
    if (field->schema->grid) {
        widen(field->type, grid_value(field->schema->grid, field, first), mask, count, values);
        return;
    }
    uint32_t done = 0;
    for (const span *whole = spans_seek(&self->spans, first); done < count; whole++) {
        const uint32_t skipped = first + done - whole->first, left = whole->count - skipped;
        const uint32_t taken = left < count - done ? left : count - done;
        const uint32_t step = field->schema->shared || field->schema->sparse ? 1 : taken;
        for (uint32_t at = 0; at < taken; at += step, done += step)
            widen(field->type,
                  place_field((place){whole->chunk, whole->begin + skipped + at}, field),
                  mask ? mask + done : NULL, step, values + done);
    }
}

void population_load(const population *self, uint32_t first, uint32_t count, double *values) {
    load(self, first, count, NULL, values);
}

typedef struct tile_totals {
    double sums[TILE_BLOCKS], least, most;
    uint32_t count;
    bool has_nan;
} tile_totals;

typedef struct totalling {
    const population *rows;
    total_kind kind;
    double centre;
    tile_totals *tiles;
} totalling;

/* Each block is added in row order. The blocks take turns, so that no addition waits for the last.
 */
INLINE void add_blocks(const double *values, tile_totals *tile) {
    double sums[TILE_BLOCKS] = {0};
    for (size_t row = 0; row < BLOCK_ROWS; row++)
#pragma GCC unroll 8
        for (size_t block = 0; block < TILE_BLOCKS; block++)
            sums[block] += values[block * BLOCK_ROWS + row];
    memcpy(tile->sums, sums, sizeof sums);
}

/* Folds a block at a time and then in halves, since a plain search for a minimum doesn't vectorise.
 */
INLINE double extreme(const double *values, neap_access how) {
    double folded[BLOCK_ROWS];
    for (size_t i = 0; i < BLOCK_ROWS; i++) folded[i] = how == NEAP_MIN ? INFINITY : -INFINITY;
    for (size_t at = 0; at < TILE_ROWS; at += BLOCK_ROWS)
        for (size_t i = 0; i < BLOCK_ROWS; i++)
            folded[i] = reduction_fold(how, folded[i], values[at + i]);
    for (size_t half = BLOCK_ROWS / 2; half; half /= 2)
        for (size_t i = 0; i < half; i++)
            folded[i] = reduction_fold(how, folded[i], folded[half + i]);
    return folded[0];
}

/* By bits, since the compiler would make a choice between doubles a branch. */
INLINE void replace_failed(double *restrict values, const uint8_t *restrict mask, size_t count,
                           double neutral) {
    uint64_t other, bits;
    memcpy(&other, &neutral, sizeof other);
    for (size_t i = 0; i < count; i++) {
        memcpy(&bits, &values[i], sizeof bits);
        bits = other ^ ((bits ^ other) & -(uint64_t)mask[i]);
        memcpy(&values[i], &bits, sizeof bits);
    }
}

INLINE void total_tile(const totalling *self, uint32_t first, tile_totals *tile) {
    const population *rows = self->rows;
    const uint32_t count = rows->rows - first < TILE_ROWS ? rows->rows - first : TILE_ROWS;
    const uint8_t *mask = rows->mask.count ? rows->mask.items + first : NULL;
    uint16_t passed = mask ? 0 : (uint16_t)count;
    for (size_t i = 0; mask && i < count; i++) passed += mask[i];
    *tile = (tile_totals){.least = INFINITY, .most = -INFINITY, .count = passed};
    if (self->kind == TOTAL_COUNT || !passed) return;

    _Alignas(CACHE_LINE) double values[TILE_ROWS];
    const bool loads_zeros = mask && self->kind == TOTAL_SUM;
    if (loads_zeros)
        load(rows, first, count, mask, values);
    else
        load(rows, first, count, NULL, values);
    const double centre = self->centre;
    for (size_t i = 0; self->kind == TOTAL_SQUARES && i < count; i++)
        values[i] = (values[i] - centre) * (values[i] - centre);
    /* What stands in for a row that fails must leave the result as it is. */
    double neutral = 0;
    if (self->kind == TOTAL_RANGE)
        population_load(rows, first + (mask ? mask_find(mask, 0, count, true) : 0), 1, &neutral);
    if (mask && !loads_zeros) replace_failed(values, mask, count, neutral);
    for (size_t i = count; i < TILE_ROWS; i++) values[i] = neutral;
    if (self->kind != TOTAL_RANGE) {
        add_blocks(values, tile);
        return;
    }
    uint64_t nans = 0;
    for (size_t i = 0; i < TILE_ROWS; i++) nans += __builtin_isnan(values[i]) != 0;
    tile->has_nan = nans != 0;
    tile->least = extreme(values, NEAP_MIN);
    tile->most = extreme(values, NEAP_MAX);
}

FOR_AVX2 static void total_tile_avx2(const totalling *self, uint32_t first, tile_totals *tile) {
    total_tile(self, first, tile);
}

static void total_tiles(void *user, uint32_t part, size_t begin, size_t end) {
    const totalling *self = user;
    (void)part;
    for (size_t at = begin; at < end; at++)
        if (self->rows->store->avx2)
            total_tile_avx2(self, (uint32_t)(at * TILE_ROWS), &self->tiles[at]);
        else
            total_tile(self, (uint32_t)(at * TILE_ROWS), &self->tiles[at]);
}

bool population_total(const population *self, total_kind kind, double centre, totals *result) {
    store *store = self->store;
    const size_t count = ((size_t)self->rows + TILE_ROWS - 1) / TILE_ROWS;
    *result = (totals){.least = INFINITY, .most = -INFINITY};
    if (!count) return true;
    totalling job = {self, kind, centre, memory_alloc(&store->memory, count * sizeof *job.tiles)};
    if (!job.tiles) return FAIL_MEMORY(&store->error);
    parallel_for(&store->pool, count, parallel_parts(&store->pool, count, TOTAL_GRAIN), total_tiles,
                 &job);
    for (const tile_totals *tile = job.tiles; tile < job.tiles + count; tile++) {
        for (size_t block = 0; block < TILE_BLOCKS; block++) result->sum += tile->sums[block];
        result->count += tile->count;
        result->least = reduction_fold(NEAP_MIN, result->least, tile->least);
        result->most = reduction_fold(NEAP_MAX, result->most, tile->most);
        result->has_nan |= tile->has_nan;
    }
    memory_free(&store->memory, job.tiles);
    return true;
}
