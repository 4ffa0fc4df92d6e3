#include "storage/index_space.h"

#include "storage/value.h"

#include <math.h>
#include <stdlib.h>

enum {
    SAMPLES = 128,
    BUCKETS_AN_ENTRY = 2,
    FEWEST_BUCKETS = 64,
    FEW_ENTRIES = 16, /* up to this many are quicker to scan than to look up */
    STRIDE = 16,      /* candidates listed at a time */
    FETCH_STRIDE = 8, /* cache lines asked for at a time */
    FETCH_LIMIT = 31 * CACHE_LINE
};

/* For loops over the axes, which unroll once the caller's count is a constant. */
#define SPECIALISED static inline __attribute__((always_inline))

typedef double double_pair __attribute__((vector_size(16)));
typedef uint64_t word_pair __attribute__((vector_size(16)));

/* Farther cells all count as this one, which keeps their order and fits an integer. */
#define LAST_CELL 0x1p52

static inline int64_t cell_of(const axis *axis, double coordinate) {
    double scaled = coordinate * axis->scale;
    scaled = scaled > -LAST_CELL ? scaled : -LAST_CELL;
    scaled = scaled < LAST_CELL ? scaled : LAST_CELL;
    const int64_t truncated = (int64_t)scaled;
    return truncated - ((double)truncated > scaled);
}

static inline int64_t fold(const axis *axis, int64_t cell) {
    cell -= axis->first;
    if (cell >= 0 && cell < axis->buckets) return cell;
    cell %= axis->buckets;
    return cell < 0 ? cell + axis->buckets : cell;
}

static int compare_cells(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Spans the middle of a sample with a margin, so that a few outliers don't stretch the grid. */
static void fit(const query *query, const field *field, axis *axis) {
    const span *rows = query->spans.items;
    int64_t cells[SAMPLES];
    size_t count = 0;
    for (uint32_t row = 0; row < query->rows; row += query->rows / SAMPLES + 1) {
        while (row >= rows->first + rows->count) rows++;
        const place sample = {rows->chunk, rows->begin + row - rows->first};
        const double at = value_load(field->type, place_field(sample, field));
        if (isfinite(at)) cells[count++] = cell_of(axis, at);
    }
    if (!count) return;
    qsort(cells, count, sizeof *cells, compare_cells);
    const int64_t low = cells[count / 16];
    const int64_t width = cells[count - 1 - count / 16] - low + 1;
    axis->first = low - width / 8 - 1;
    axis->buckets = width + width / 4 + 3;
}

static bool share_factor(int64_t a, int64_t b) {
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a > 1;
}

uint32_t space_plan(const search_index *index, index_buckets *buckets) {
    axis *axes = buckets->axes;
    double cells[3] = {1, 1, 1};
    for (uint32_t d = 0; d < 3; d++) {
        axes[d] = (axis){.extent = index->wrap[d], .buckets = 1};
        if (index_has_keyed_space(index)) continue;
        axes[d].scale = 1 / index->cell;
        if (axes[d].extent > 0)
            axes[d].buckets = (int64_t)fmin(fmax(axes[d].extent / index->cell, 1), LAST_CELL);
        else if (d < index->axis_count)
            fit(buckets->source, index->fields[d], &axes[d]);
        cells[d] = (double)axes[d].buckets;
    }
    const double most = (double)buckets->source->rows * BUCKETS_AN_ENTRY + FEWEST_BUCKETS;
    while ((double)axes[0].buckets * (double)axes[1].buckets * (double)axes[2].buckets > most) {
        axis *widest = &axes[axes[1].buckets > axes[0].buckets];
        if (axes[2].buckets > widest->buckets) widest = &axes[2];
        widest->buckets /= 2;
    }
    /* Axes folded in step would crowd the points of a slanting line into a few buckets. */
    for (uint32_t d = 0; d < 3; d++)
        while ((double)axes[d].buckets < cells[d] &&
               (share_factor(axes[d].buckets, axes[(d + 1) % 3].buckets) ||
                share_factor(axes[d].buckets, axes[(d + 2) % 3].buckets)))
            axes[d].buckets--;
    /* A wrapped extent must be a whole number of folds, so that its two ends meet. */
    for (axis *a = axes; a < axes + 3; a++)
        if (a->extent > 0)
            a->scale = floor(cells[a - axes] / (double)a->buckets) * (double)a->buckets / a->extent;
    return (uint32_t)(axes[0].buckets * axes[1].buckets * axes[2].buckets);
}

static __attribute__((cold)) double wrapped(double coordinate, double extent) {
    coordinate = fmod(coordinate, extent);
    if (coordinate < 0) coordinate += extent;
    return coordinate >= extent ? 0 : coordinate;
}

static inline bool normalise(const axis *axis, double *coordinate) {
    if (!isfinite(*coordinate)) return false;
    if (axis->extent > 0 && (*coordinate < 0 || *coordinate >= axis->extent))
        *coordinate = wrapped(*coordinate, axis->extent);
    return true;
}

void space_wrap(const search_index *index, double *point) {
    for (uint32_t d = 0; d < index->axis_count; d++)
        normalise(&(axis){.extent = index->wrap[d]}, &point[d]);
}

SPECIALISED uint32_t bucket_at(const index_buckets *buckets, double *point, uint32_t dimensions) {
    int64_t bucket = 0;
    for (uint32_t d = dimensions; d--;) {
        const axis *axis = &buckets->axes[d];
        if (!normalise(axis, &point[d])) return NOWHERE;
        bucket = bucket * axis->buckets + fold(axis, cell_of(axis, point[d]));
    }
    return (uint32_t)bucket;
}

uint32_t space_bucket(const search_index *index, const index_buckets *buckets, double *point) {
    return index->axis_count == 2 ? bucket_at(buckets, point, 2) : bucket_at(buckets, point, 3);
}

/* The buckets that a search must look in: on each axis, `count` from `first`, going round. */
typedef struct search_box {
    double point[3];
    int64_t first[3];
    int64_t count[3];
    bool wraps; /* whether an offset may have to wrap */
} search_box;

SPECIALISED bool find_box(const index_buckets *buckets, const double *point, double radius,
                          search_box *box, uint32_t dimensions) {
    if (!(radius >= 0)) return false;
    box->first[2] = 0;
    box->count[2] = 1;
    box->wraps = false;
#pragma GCC unroll 3
    for (uint32_t d = 0; d < dimensions; d++) {
        const axis *axis = &buckets->axes[d];
        double at = point[d];
        if (!normalise(axis, &at)) return false;
        /* A little over, so that rounding can't hide a neighbour at just the radius. */
        const double reach = radius + (radius + fabs(at) + axis->extent) * 0x1p-46;
        const int64_t low = cell_of(axis, at - reach);
        const int64_t cells = cell_of(axis, at + reach) - low + 1;
        box->point[d] = at;
        box->first[d] = cells < axis->buckets ? fold(axis, low) : 0;
        box->count[d] = cells < axis->buckets ? cells : axis->buckets;
        box->wraps |= axis->extent > 0 && !(at - reach > 0 && at + reach < axis->extent);
    }
    return true;
}

/* The first bucket of one of the box's lines, which run along the first axis. */
static inline int64_t line_start(const index_buckets *buckets, const search_box *box, int64_t y,
                                 int64_t z) {
    const axis *axes = buckets->axes;
    y += box->first[1];
    z += box->first[2];
    if (y >= axes[1].buckets) y -= axes[1].buckets;
    if (z >= axes[2].buckets) z -= axes[2].buckets;
    return (z * axes[1].buckets + y) * axes[0].buckets;
}

/* A page of a search by position is counted in candidates. */
typedef struct window {
    uint32_t skip; /* still to be passed over */
    uint32_t size;
    bool overflowed;
} window;

/* Here and below, `skips` is false for a first page, which spares most searches some work. */
SPECIALISED bool list_chained(memory *memory, index_buckets *buckets, int64_t begin, int64_t end,
                              window *window, bool skips, found *found) {
    for (int64_t bucket = begin; bucket < end; bucket++)
        for (uint32_t *link = &buckets->heads.items[bucket]; buckets_chained(buckets, link);
             link = buckets_next_link(buckets, link)) {
            if (skips && window->skip) {
                window->skip--;
                continue;
            }
            if (found->count == window->size) return window->overflowed = true;
            if (!found_reserve(memory, found, 1)) return false;
            found->entries[found->count++] = *link - 1;
        }
    return true;
}

/* Lists the entries of some buckets as candidates. It writes whole strides, past the end, because
 * the end of a short loop of uneven length is mispredicted. */
SPECIALISED bool list_buckets(memory *memory, index_buckets *buckets, int64_t begin, int64_t end,
                              window *window, bool skips, found *found) {
    uint32_t first = buckets->starts.items[begin];
    size_t count = buckets->starts.items[end] - first;
    if (skips) {
        const uint32_t skipped = window->skip < count ? window->skip : (uint32_t)count;
        window->skip -= skipped;
        first += skipped;
        count -= skipped;
    }
    if (__builtin_expect(found->count + count > window->size, 0)) {
        window->overflowed = true;
        count = window->size - found->count;
    }
    if (!found_reserve(memory, found, count + STRIDE)) return false;
    uint64_t *next = found->entries + found->count;
    const uint64_t *const last = next + count;
    word_pair numbers = {first, first + 1};
    do {
        for (int i = 0; i < STRIDE; i += 2, next += 2, numbers += 2)
            memcpy(next, &numbers, sizeof numbers);
    } while (next < last);
    found->count += (uint32_t)count;
    return buckets->count == buckets->built ||
           list_chained(memory, buckets, begin, end, window, skips, found);
}

SPECIALISED double offset_to(const index_buckets *buckets, const search_box *box,
                             const entry *entry, uint32_t d, bool wraps) {
    const double extent = buckets->axes[d].extent;
    double offset = entry->values[d] - box->point[d];
    if (wraps && offset > extent / 2) offset -= extent;
    if (wraps && offset < -extent / 2) offset += extent;
    return offset;
}

/* Tests two entries at once: all ones for each whose squared distance is within the limit. */
SPECIALISED word_pair are_within(const index_buckets *buckets, const search_box *box,
                                 const entry *a, const entry *b, double limit, double zoom,
                                 uint32_t dimensions, bool wraps) {
    double_pair squares = {0};
    for (uint32_t d = 0; d < dimensions; d++) {
        double_pair offsets = (double_pair){a->values[d], b->values[d]} - box->point[d];
        if (wraps) {
            const double extent = buckets->axes[d].extent;
            const word_pair extents = (word_pair)(double_pair){extent, extent};
            offsets -= (double_pair)(extents & (word_pair)(offsets > extent / 2));
            offsets += (double_pair)(extents & (word_pair)(offsets < -extent / 2));
        }
        offsets *= zoom;
        squares = d ? squares + offsets * offsets : offsets * offsets;
    }
    return (word_pair)(squares <= limit);
}

/* The entries that a search must test: those listed in its `found`, or else consecutive ones. */
typedef struct candidates {
    bool are_listed;
    size_t first, count;
} candidates;

SPECIALISED uint64_t candidate_number(candidates candidates, const uint64_t *listed, size_t i) {
    return candidates.are_listed ? listed[i] : candidates.first + i;
}

/* Keeps the candidates within the radius. Each block's are first marked in a word: a branch on the
 * distance would be mispredicted a third of the time, and a store to a place that depends on it
 * would hold up the next loads. Lengths are multiplied by `zoom`, a power of two, to be squared. */
SPECIALISED void keep_in_radius(const index_buckets *buckets, const search_box *box, double radius,
                                double zoom, candidates candidates, found *found,
                                uint32_t dimensions, bool wraps) {
    const uint8_t *const entries = buckets->entries.items;
    const size_t stride = buckets->stride;
    const double limit = space_largest_square(radius * zoom);
    neap_entity *const entities = found->entities;
    uint64_t *const numbers = found->entries;
    double *const offsets[] = {found->offsets[0], found->offsets[1], found->offsets[2]};
    size_t count = 0;
    for (size_t block = 0; block < candidates.count; block += 64) {
        const size_t last = candidates.count < block + 64 ? candidates.count - 1 : block + 63;
        word_pair lanes = {0};
        /* From the last pair to the first. An odd one out is paired with itself. */
        for (size_t even = last & ~(size_t)1, odd = last;; odd = even - 1, even -= 2) {
            const uint8_t *a = entries + candidate_number(candidates, numbers, even) * stride;
            const uint8_t *b = entries + candidate_number(candidates, numbers, odd) * stride;
            lanes = (lanes << 2) - are_within(buckets, box, (const entry *)a, (const entry *)b,
                                              limit, zoom, dimensions, wraps);
            if (even == block) break;
        }
        uint64_t marks = (lanes[0] | lanes[1] << 1) & UINT64_MAX >> (block + 63 - last);
        for (; marks; marks &= marks - 1) {
            const uint64_t number =
                candidate_number(candidates, numbers, block + (size_t)__builtin_ctzll(marks));
            const entry *kept = (const entry *)(entries + number * stride);
            if (!kept->entity) continue;
            for (uint32_t d = 0; d < dimensions; d++)
                offsets[d][count] = offset_to(buckets, box, kept, d, wraps);
            entities[count] = kept->entity;
            numbers[count++] = number;
        }
    }
    found->count = (uint32_t)count;
}

/* Whether the index is small, and has plainly nothing within the radius. */
SPECIALISED bool is_out_of_reach(const index_buckets *buckets, const double *point, double radius,
                                 uint32_t dimensions) {
    if (buckets->count > FEW_ENTRIES) return false;
    bool wraps = false;
    for (uint32_t d = 0; d < dimensions; d++) {
        const double extent = buckets->axes[d].extent;
        const double reach = radius + extent * 0x1p-40;
        wraps |= extent > 0 && !(point[d] - reach > 0 && point[d] + reach < extent);
    }
    double least = INFINITY;
    for (uint32_t i = 0; i < buckets->count; i++) {
        const double *at = buckets_entry(buckets, i)->values;
        double farthest = fabs(at[0] - point[0]);
        for (uint32_t d = 1; d < dimensions; d++) {
            const double away = fabs(at[d] - point[d]);
            farthest = away > farthest ? away : farthest;
        }
        least = farthest < least ? farthest : least;
    }
    return !wraps && least > radius * 1.001;
}

SPECIALISED bool near(memory *memory, index_buckets *buckets, const double *point, double radius,
                      page page, bool skips, found *found, uint32_t dimensions) {
    search_box box;
    window window = {page.from, page.size, false};
    found->count = found->next = 0;
    if (is_out_of_reach(buckets, point, radius, dimensions) ||
        !find_box(buckets, point, radius, &box, dimensions))
        return true;
    const int64_t width = buckets->axes[0].buckets;
    const int64_t end = box.first[0] + box.count[0];
    /* The square of an extreme radius would overflow, or vanish. */
    const double zoom = radius > 0x1p500 ? 0x1p-600 : radius < 0x1p-500 ? 0x1p600 : 1;
    const bool is_plain = !box.wraps && zoom == 1;
    /* The entries of a box of one line lie together, so they need no listing. */
    if (box.count[1] * box.count[2] == 1 && end <= width && is_plain && !skips &&
        buckets->count == buckets->built) {
        const uint32_t *starts = buckets->starts.items + line_start(buckets, &box, 0, 0);
        const candidates line = {false, starts[box.first[0]], starts[end] - starts[box.first[0]]};
        if (line.count <= page.size) {
            if (!found_reserve(memory, found, line.count + 1)) return false;
            keep_in_radius(buckets, &box, radius, 1, line, found, dimensions, false);
            return true;
        }
    }
    for (int64_t z = 0; z < box.count[2]; z++)
        for (int64_t y = 0; y < box.count[1] && !window.overflowed; y++) {
            const int64_t line = line_start(buckets, &box, y, z);
            if (!list_buckets(memory, buckets, line + box.first[0],
                              line + (end < width ? end : width), &window, skips, found) ||
                (end > width &&
                 !list_buckets(memory, buckets, line, line + end - width, &window, skips, found)))
                return false;
        }
    if (window.overflowed) found->next = page.from + page.size;
    const candidates listed = {true, 0, found->count};
    if (is_plain)
        keep_in_radius(buckets, &box, radius, 1, listed, found, dimensions, false);
    else
        keep_in_radius(buckets, &box, radius, zoom, listed, found, dimensions, true);
    return true;
}

static __attribute__((noinline)) bool near_later(memory *memory, const search_index *index,
                                                 index_buckets *buckets, const double *point,
                                                 double radius, page page, found *found) {
    return index->axis_count == 2 ? near(memory, buckets, point, radius, page, true, found, 2)
                                  : near(memory, buckets, point, radius, page, true, found, 3);
}

bool space_near(memory *memory, const search_index *index, index_buckets *buckets,
                const double *point, double radius, page page, found *found) {
    if (page.from) return near_later(memory, index, buckets, point, radius, page, found);
    return index->axis_count == 2 ? near(memory, buckets, point, radius, page, false, found, 2)
                                  : near(memory, buckets, point, radius, page, false, found, 3);
}

/* In whole strides, as in list_buckets. Past the limit, the processor follows the stream itself. */
SPECIALISED void fetch_entries(const index_buckets *buckets, const prefetched_search *search) {
    const uint32_t *starts = buckets->starts.items;
    for (uint32_t i = 0; i < search->count; i++) {
        /* The index may have been built again since, with fewer buckets. */
        if (search->lines[i][1] >= buckets->starts.count) return;
        const size_t begin = starts[search->lines[i][0]] * buckets->stride;
        const size_t end = starts[search->lines[i][1]] * buckets->stride;
        const size_t last = end - begin < FETCH_LIMIT ? end - (end > begin) : begin + FETCH_LIMIT;
        size_t at = begin;
        do {
            for (int request = 0; request < FETCH_STRIDE; request++, at += CACHE_LINE)
                __builtin_prefetch(buckets->entries.items + (at < last ? at : last));
        } while (at < last + CACHE_LINE);
    }
}

SPECIALISED void fetch_starts(const index_buckets *buckets, const double *point, double radius,
                              prefetched_search *search, uint32_t dimensions) {
    search_box box;
    search->buckets = buckets;
    search->count = 0;
    if (!find_box(buckets, point, radius, &box, dimensions)) return;
    const int64_t end = box.first[0] + box.count[0];
    const int64_t width = buckets->axes[0].buckets;
    uint32_t count = 0;
    for (int64_t z = 0; z < box.count[2] && count < PREFETCHED_LINES; z++)
        for (int64_t y = 0; y < box.count[1] && count < PREFETCHED_LINES; y++) {
            const int64_t line = line_start(buckets, &box, y, z);
            uint32_t *ends = search->lines[count++];
            ends[0] = (uint32_t)(line + box.first[0]);
            ends[1] = (uint32_t)(line + (end < width ? end : width));
            __builtin_prefetch(&buckets->starts.items[ends[0]]);
            __builtin_prefetch(&buckets->starts.items[ends[1]]);
        }
    search->count = count;
}

void space_prefetch(const search_index *index, const index_buckets *buckets, const double *point,
                    double radius, lookahead *lookahead) {
    prefetched_search *oldest = &lookahead->waiting[lookahead->next++ % PREFETCHED_SEARCHES];
    if (oldest->buckets == buckets) fetch_entries(buckets, oldest);
    if (index->axis_count == 2)
        fetch_starts(buckets, point, radius, oldest, 2);
    else
        fetch_starts(buckets, point, radius, oldest, 3);
}
