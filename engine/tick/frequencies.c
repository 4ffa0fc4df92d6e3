#include "tick/frequencies.h"

#include <math.h>

enum {
    GRAIN = 1 << 15, /* rows */
    MOST_BINS = 1 << 16,
    /* Neighbouring rows count into different copies of a bin, so that neither waits for the other.
     */
    COPIES = 4,
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS
};

#define SIGN (UINT64_C(1) << 63)

typedef struct counting {
    const population *rows;
    double least;
    size_t bins;
    uint32_t *counts; /* `stride` for each part */
    size_t stride;
    uint64_t *keys, *spare;
    uint32_t shift;
} counting;

static uint32_t tile_count(size_t begin, size_t end) {
    return end - begin < TILE_ROWS ? (uint32_t)(end - begin) : TILE_ROWS;
}

/* ---- Whole numbers in a narrow range: a bin for each ---- */

static void fill_bins(void *user, uint32_t part, size_t begin, size_t end) {
    const counting *self = user;
    const uint8_t *mask = self->rows->mask.count ? self->rows->mask.items : NULL;
    uint32_t *counts = self->counts + part * self->stride;
    const uint32_t last = (uint32_t)self->bins - 1;
    const double shift = 0x1.8p52 - self->least;
    double values[TILE_ROWS];
    uint32_t places[TILE_ROWS];
    for (; begin < end; begin += TILE_ROWS) {
        const uint32_t count = tile_count(begin, end);
        population_load(self->rows, (uint32_t)begin, count, values);
        for (uint32_t i = 0; i < count; i++) {
            /* The sum has the whole number in its low bits. A row that fails may lie in no bin. */
            const double shifted = values[i] + shift;
            uint64_t bits;
            memcpy(&bits, &shifted, sizeof bits);
            places[i] = ((uint32_t)bits < last ? (uint32_t)bits : last) * COPIES + i % COPIES;
        }
        for (uint32_t i = 0; mask && i < count; i++) counts[places[i]] += mask[begin + i];
        for (uint32_t i = 0; !mask && i < count; i++) counts[places[i]]++;
    }
}

static bool count_in_bins(counting *self, uint32_t parts, frequencies *found) {
    store *store = self->rows->store;
    self->stride = self->bins * COPIES + CACHE_LINE;
    self->counts = memory_alloc(&store->memory, parts * self->stride * sizeof *self->counts);
    if (!self->counts || !VECTOR_RESERVE(&store->memory, found, self->bins + 1)) return false;
    parallel_for(&store->pool, self->rows->rows, parts, fill_bins, self);
    double below = 0;
    for (size_t bin = 0; bin < self->bins; bin++) {
        uint32_t count = 0;
        for (size_t i = 0; i < (size_t)parts * COPIES; i++)
            count += self->counts[i / COPIES * self->stride + bin * COPIES + i % COPIES];
        if (count) found->items[found->count++] = (frequency){self->least + (double)bin, below};
        below += count;
    }
    return true;
}

/* ---- Any others: a radix sort ---- */

/* Keys have the order of their numbers. The two zeros have one key, and a number and its negative
 * end in the same zero bits, which the sort can skip. */
static uint64_t key_of(double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits & SIGN ? SIGN - (bits ^ SIGN) : SIGN + bits;
}

static double number_of(uint64_t key) {
    const uint64_t bits = key & SIGN ? key - SIGN : (SIGN - key) | SIGN;
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* Returns the bits in which any keys differ. There must be room for one key too many. */
static uint64_t list_keys(const counting *self) {
    const population *rows = self->rows;
    const uint64_t least = key_of(self->least);
    uint64_t varying = 0, *next = self->keys;
    double values[TILE_ROWS];
    for (uint32_t begin = 0; begin < rows->rows; begin += TILE_ROWS) {
        const uint32_t count = tile_count(begin, rows->rows);
        population_load(rows, begin, count, values);
        for (size_t i = 0; i < count; i++) {
            const uint64_t passes = rows->mask.count ? rows->mask.items[begin + i] : 1;
            *next = key_of(values[i]);
            varying |= (*next ^ least) * passes;
            next += passes;
        }
    }
    return varying;
}

static void count_digits(void *user, uint32_t part, size_t begin, size_t end) {
    const counting self = *(counting *)user;
    uint32_t *counts = memset(self.counts + (size_t)part * DIGITS, 0, DIGITS * sizeof *counts);
    for (size_t i = begin; i < end; i++) counts[(self.keys[i] >> self.shift) % DIGITS]++;
}

static void deal_keys(void *user, uint32_t part, size_t begin, size_t end) {
    const counting self = *(counting *)user;
    uint32_t *places = self.counts + (size_t)part * DIGITS;
    for (size_t i = begin; i < end; i++)
        self.spare[places[(self.keys[i] >> self.shift) % DIGITS]++] = self.keys[i];
}

static bool count_by_sorting(counting *self, size_t count, frequencies *found) {
    store *store = self->rows->store;
    const uint32_t parts = parallel_parts(&store->pool, count, GRAIN);
    self->counts = memory_alloc(&store->memory, (size_t)parts * DIGITS * sizeof *self->counts);
    self->keys = memory_resize(&store->memory, NULL, (count + 1) * sizeof *self->keys);
    self->spare = memory_resize(&store->memory, NULL, count * sizeof *self->spare);
    if (!self->counts || !self->keys || !self->spare) return false;
    for (uint64_t varying = list_keys(self); varying;
         varying &= ~((uint64_t)(DIGITS - 1) << self->shift)) {
        self->shift = (uint32_t)__builtin_ctzll(varying);
        parallel_for(&store->pool, count, parts, count_digits, self);
        for (uint32_t digit = 0, place = 0; digit < DIGITS; digit++)
            for (size_t part = 0; part < parts; part++) {
                const uint32_t own = self->counts[part * DIGITS + digit];
                self->counts[part * DIGITS + digit] = place;
                place += own;
            }
        parallel_for(&store->pool, count, parts, deal_keys, self);
        SWAP(self->keys, self->spare);
    }
    if (!VECTOR_RESERVE(&store->memory, found, count + 1)) return false;
    for (size_t i = 0; i < count; i++)
        if (!i || self->keys[i] != self->keys[i - 1])
            found->items[found->count++] = (frequency){number_of(self->keys[i]), (double)i};
    return true;
}

bool frequencies_find(const population *rows, const totals *range, frequencies *found) {
    store *store = rows->store;
    const double bins = range->most - range->least + 1;
    const bool is_whole = rows->field->type != NEAP_F32 && rows->field->type != NEAP_F64;
    counting job = {.rows = rows, .least = range->least};
    job.bins = is_whole && bins <= MOST_BINS && bins <= rows->rows ? (size_t)bins : 0;
    /* A part must have enough rows to repay adding up its bins. */
    const uint32_t parts = parallel_parts(&store->pool, rows->rows, GRAIN + 4 * job.bins * COPIES);
    const bool done = job.bins ? count_in_bins(&job, parts, found)
                               : count_by_sorting(&job, (size_t)range->count, found);
    if (done) found->items[found->count++] = (frequency){INFINITY, range->count};
    memory_free(&store->memory, job.counts);
    memory_free(&store->memory, job.keys);
    memory_free(&store->memory, job.spare);
    return done || FAIL_MEMORY(&store->error);
}

/* The last value at which the value, or else the rank, is at most `wanted`; or the first. */
static const frequency *search(const frequencies *self, double wanted, bool by_rank) {
    size_t low = 0, high = self->count - 1;
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        const frequency *at = &self->items[middle];
        *((by_rank ? at->below : at->value) <= wanted ? &low : &high) = middle;
    }
    return &self->items[low];
}

double frequencies_count(const frequencies *self, double value) {
    const frequency *at = search(self, value, false);
    return at->value == value ? at[1].below - at->below : 0;
}

double frequencies_quantile(const frequencies *self, double share) {
    const double rank = share * (self->items[self->count - 1].below - 1), past = rank - floor(rank);
    const double low = search(self, floor(rank), true)->value;
    const double high = search(self, ceil(rank), true)->value;
    if (low == high) return low;
    return isfinite(high - low) ? low + (high - low) * past : low * (1 - past) + high * past;
}

double frequencies_gini(const frequencies *self) {
    const frequency *end = &self->items[self->count - 1];
    double sum = 0, differences = 0;
    for (const frequency *at = self->items; at < end; at++) {
        const double total = at->value * (at[1].below - at->below);
        sum += total;
        differences += total * (at->below + at[1].below - end->below);
    }
    return differences == 0 ? 0 : differences / (end->below * sum);
}
