#include "storage/index_space.h"

#include "storage/value.h"

#include <math.h>
#include <stdlib.h>

enum {
    SAMPLES = 128,
    BUCKETS_AN_ENTRY = 2,
    FEWEST_BUCKETS = 64
};

/* Farther cells all count as this one, which keeps their order and fits an integer. */
#define LAST_CELL 0x1p52

static int64_t cell_of(const axis *axis, double coordinate) {
    double scaled = coordinate * axis->scale;
    scaled = scaled > -LAST_CELL ? scaled : -LAST_CELL;
    scaled = scaled < LAST_CELL ? scaled : LAST_CELL;
    const int64_t truncated = (int64_t)scaled;
    return truncated - ((double)truncated > scaled);
}

static int64_t fold(const axis *axis, int64_t cell) {
    cell -= axis->first;
    if (cell >= 0 && cell < axis->buckets) return cell;
    cell %= axis->buckets;
    return cell < 0 ? cell + axis->buckets : cell;
}

static int compare_cells(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Spans the middle of a sample with a margin, so that a few strays don't stretch the grid. */
static void fit(const search_index *index, uint32_t dimension, axis *axis) {
    const query *query = index->query;
    const field *field = index->fields[dimension];
    const span *rows = query->spans.items;
    int64_t cells[SAMPLES];
    size_t count = 0;
    for (uint32_t row = 0; row < query->rows; row += query->rows / SAMPLES + 1) {
        while (row >= rows->first + rows->count) rows++;
        const uint32_t column = table_column(rows->chunk->table, field->schema) + field->index;
        const double at =
            value_load(field->type, chunk_cell(rows->chunk, column, row - rows->first));
        if (isfinite(at)) cells[count++] = cell_of(axis, at);
    }
    if (!count) return;
    qsort(cells, count, sizeof *cells, compare_cells);
    const int64_t low = cells[count / 16];
    const int64_t width = cells[count - 1 - count / 16] - low + 1;
    axis->first = low - width / 8 - 1;
    axis->buckets = width + width / 4 + 3;
}

uint32_t space_plan(const search_index *index, listing *listing) {
    axis *axes = listing->axes;
    double cells[3] = {1, 1, 1};
    for (uint32_t d = 0; d < 3; d++) {
        axes[d] = (axis){.scale = 1 / index->cell, .extent = index->wrap[d], .buckets = 1};
        if (axes[d].extent > 0)
            axes[d].buckets = (int64_t)fmin(fmax(axes[d].extent / index->cell, 1), LAST_CELL);
        else if (d < index->part_count)
            fit(index, d, &axes[d]);
        cells[d] = (double)axes[d].buckets;
    }
    const double most = (double)index->query->rows * BUCKETS_AN_ENTRY + FEWEST_BUCKETS;
    while ((double)axes[0].buckets * (double)axes[1].buckets * (double)axes[2].buckets > most) {
        axis *widest = &axes[axes[1].buckets > axes[0].buckets];
        if (axes[2].buckets > widest->buckets) widest = &axes[2];
        widest->buckets /= 2;
    }
    /* A wrapped extent must be a whole number of folds, so that its two ends meet. */
    for (axis *a = axes; a < axes + 3; a++)
        if (a->extent > 0)
            a->scale = floor(cells[a - axes] / (double)a->buckets) * (double)a->buckets / a->extent;
    return (uint32_t)(axes[0].buckets * axes[1].buckets * axes[2].buckets);
}

static bool normalise(const axis *axis, double *coordinate) {
    if (axis->extent == 0 || (*coordinate >= 0 && *coordinate < axis->extent))
        return isfinite(*coordinate);
    if (!isfinite(*coordinate)) return false;
    *coordinate = fmod(*coordinate, axis->extent);
    if (*coordinate < 0) *coordinate += axis->extent;
    if (*coordinate >= axis->extent) *coordinate = 0;
    return true;
}

void space_wrap(const search_index *index, const listing *listing, double *point) {
    for (uint32_t d = 0; d < index->part_count; d++) normalise(&listing->axes[d], &point[d]);
}

uint32_t space_bucket(const search_index *index, const listing *listing, double *point) {
    int64_t bucket = 0;
    for (uint32_t d = index->part_count; d--;) {
        const axis *axis = &listing->axes[d];
        if (!normalise(axis, &point[d])) return NOWHERE;
        bucket = bucket * axis->buckets + fold(axis, cell_of(axis, point[d]));
    }
    return (uint32_t)bucket;
}

/* The buckets that a search must look in: on each axis, `count` from `first`, going round. */
typedef struct probe {
    double point[3];
    double halves[3]; /* past these an offset wraps */
    double extents[3];
    double limit; /* the radius, squared */
    int64_t first[3];
    int64_t count[3];
    uint32_t dimensions;
    bool wraps;
} probe;

static bool aim(const search_index *index, const listing *listing, const double *point,
                double radius, probe *probe) {
    *probe = (struct probe){
        .limit = radius * radius, .count = {1, 1, 1}, .dimensions = index->part_count};
    if (!(radius >= 0)) return false;
    for (uint32_t d = 0; d < index->part_count; d++) {
        const axis *axis = &listing->axes[d];
        double at = point[d];
        if (!normalise(axis, &at)) return false;
        /* A little over, so that rounding can't hide a neighbour at just the radius. */
        const double reach = radius + (radius + fabs(at) + axis->extent) * 0x1p-46;
        const int64_t low = cell_of(axis, at - reach);
        const int64_t cells = cell_of(axis, at + reach) - low + 1;
        probe->point[d] = at;
        probe->extents[d] = axis->extent;
        probe->halves[d] = axis->extent > 0 ? axis->extent / 2 : INFINITY;
        probe->first[d] = cells < axis->buckets ? fold(axis, low) : 0;
        probe->count[d] = cells < axis->buckets ? cells : axis->buckets;
        /* Offsets need wrapping only near an edge. */
        if (at - reach > 0 && at + reach < axis->extent && reach < probe->halves[d])
            probe->halves[d] = INFINITY;
        probe->wraps |= probe->halves[d] < INFINITY;
    }
    return true;
}

/* Every entry is written out, and kept by moving the count on: a branch on the distance would be
 * mispredicted a third of the time. */
static inline __attribute__((always_inline)) void test_entries(const listing *listing,
                                                               const probe *probe, uint32_t begin,
                                                               uint32_t end, found *found,
                                                               uint32_t dimensions, bool wraps) {
    const struct found out = *found;
    const struct probe aimed = *probe;
    const size_t stride = listing->stride;
    const uint8_t *next = (const uint8_t *)listing_entry(listing, begin);
    uint32_t count = out.count;
    for (uint32_t number = begin; number < end; number++, next += stride) {
        const entry *candidate = (const entry *)next;
        double distance = 0;
        for (uint32_t d = 0; d < dimensions; d++) {
            double offset = candidate->values[d] - aimed.point[d];
            if (wraps && offset > aimed.halves[d]) offset -= aimed.extents[d];
            if (wraps && offset < -aimed.halves[d]) offset += aimed.extents[d];
            out.offsets[d][count] = offset;
            distance += offset * offset;
        }
        out.entities[count] = candidate->entity;
        out.entries[count] = number;
        count += (distance <= aimed.limit) & (candidate->entity != 0);
    }
    found->count = count;
}

static bool test(memory *memory, const listing *listing, const probe *probe, uint32_t begin,
                 uint32_t end, found *found) {
    if (!found_reserve(memory, found, end - begin)) return false;
    if (probe->dimensions == 3)
        test_entries(listing, probe, begin, end, found, 3, true);
    else if (probe->wraps)
        test_entries(listing, probe, begin, end, found, 2, true);
    else
        test_entries(listing, probe, begin, end, found, 2, false);
    return true;
}

static bool test_buckets(memory *memory, listing *listing, const probe *probe, int64_t begin,
                         int64_t end, found *found) {
    if (!test(memory, listing, probe, listing->starts.items[begin], listing->starts.items[end],
              found))
        return false;
    for (int64_t bucket = begin; listing->count > listing->built && bucket < end; bucket++)
        for (uint32_t *link = &listing->heads.items[bucket]; listing_chained(listing, link);
             link = listing_next_link(listing, link))
            if (!test(memory, listing, probe, *link - 1, *link, found)) return false;
    return true;
}

/* The first bucket of one of the probe's lines, which run along the first axis. */
static int64_t line_start(const listing *listing, const probe *probe, int64_t y, int64_t z) {
    const axis *axes = listing->axes;
    y += probe->first[1];
    z += probe->first[2];
    if (y >= axes[1].buckets) y -= axes[1].buckets;
    if (z >= axes[2].buckets) z -= axes[2].buckets;
    return (z * axes[1].buckets + y) * axes[0].buckets;
}

bool space_near(memory *memory, const search_index *index, listing *listing, const double *point,
                double radius, found *found) {
    probe probe;
    found->count = 0;
    if (!aim(index, listing, point, radius, &probe)) return true;
    const int64_t width = listing->axes[0].buckets;
    const int64_t end = probe.first[0] + probe.count[0];
    for (int64_t z = 0; z < probe.count[2]; z++)
        for (int64_t y = 0; y < probe.count[1]; y++) {
            const int64_t line = line_start(listing, &probe, y, z);
            if (!test_buckets(memory, listing, &probe, line + probe.first[0],
                              line + (end < width ? end : width), found) ||
                (end > width &&
                 !test_buckets(memory, listing, &probe, line, line + end - width, found)))
                return false;
        }
    return true;
}

void space_expect(const search_index *index, const listing *listing, const double *point,
                  double radius, lookahead *lookahead) {
    enum {
        WAITING = sizeof lookahead->waiting / sizeof *lookahead->waiting,
        LINES = sizeof lookahead->waiting->buckets / sizeof *lookahead->waiting->buckets,
        MOST_BYTES = 16 * CACHE_LINE
    };
    __typeof__(*lookahead->waiting) *oldest = &lookahead->waiting[lookahead->next++ % WAITING];
    const uint32_t *starts = listing->starts.items;
    for (uint32_t i = 0; oldest->listing == listing && i < oldest->count; i++) {
        /* The listing may have been built again since, with fewer buckets. */
        if (oldest->buckets[i][1] >= listing->starts.count) break;
        const size_t begin = starts[oldest->buckets[i][0]] * listing->stride;
        const size_t end = starts[oldest->buckets[i][1]] * listing->stride;
        for (size_t at = begin; at < end + CACHE_LINE && at < begin + MOST_BYTES; at += CACHE_LINE)
            __builtin_prefetch(listing->entries.items + (at < end ? at : end));
    }
    probe probe;
    oldest->listing = listing;
    oldest->count = 0;
    if (!aim(index, listing, point, radius, &probe)) return;
    const int64_t end = probe.first[0] + probe.count[0];
    const int64_t width = listing->axes[0].buckets;
    for (int64_t z = 0; z < probe.count[2] && oldest->count < LINES; z++)
        for (int64_t y = 0; y < probe.count[1] && oldest->count < LINES; y++) {
            const int64_t line = line_start(listing, &probe, y, z);
            uint32_t *buckets = oldest->buckets[oldest->count++];
            buckets[0] = (uint32_t)(line + probe.first[0]);
            buckets[1] = (uint32_t)(line + (end < width ? end : width));
            __builtin_prefetch(&starts[buckets[0]]);
            __builtin_prefetch(&starts[buckets[1]]);
        }
}
