#include "tick/walk.h"

#include "tick/where.h"

enum {
    /* Unchanged rows are skipped this many at a time, in a loop that vectorises. */
    STRIDE = 32
};

/* The watch's stamps in the chunk, or NULL if none of them is new to it. */
static const uint32_t *stamps_with_news(const watch *watch, const chunk *chunk) {
    const uint32_t fields = chunk ? table_column(chunk->table, watch->schema) : 0;
    if (!fields) return NULL; /* the component is under `removed` too */
    const uint32_t column = fields + (uint32_t)watch->column;
    return chunk_latest(chunk, column) > watch->seen ? (uint32_t *)chunk->columns[column] : NULL;
}

static uint32_t first_news(const uint32_t *stamps, uint32_t seen, uint32_t row, uint32_t end) {
    for (; row + STRIDE <= end && stamps[row] <= seen; row += STRIDE) {
        uint32_t any = 0;
        for (size_t i = 0; i < STRIDE; i++) any |= stamps[row + i] > seen;
        if (any) break;
    }
    while (row < end && stamps[row] <= seen) row++;
    return row;
}

static uint32_t first_news_of_any(const walk *walk, const chunk *chunk, uint32_t row,
                                  uint32_t end) {
    /* With several watches, look a little at a time: a quiet one must not be scanned to the end
     * again for each hit of a busy one. */
    for (uint32_t reach = walk->watch_count == 1 ? end - row : STRIDE; row < end; reach *= 2) {
        const uint32_t limit = reach < end - row ? row + reach : end;
        uint32_t found = limit;
        for (const watch *w = walk->watches; w < walk->watches + walk->watch_count; w++) {
            const uint32_t *stamps = stamps_with_news(w, chunk);
            if (stamps) found = first_news(stamps, w->seen, row, found);
        }
        if (found < limit) return found;
        row = limit;
    }
    return end;
}

static uint32_t end_of_news(const walk *walk, const chunk *chunk, uint32_t row, uint32_t end) {
    for (uint32_t idle = 0, i = 0; idle < walk->watch_count; i = (i + 1) % walk->watch_count) {
        const uint32_t *stamps = stamps_with_news(&walk->watches[i], chunk);
        const uint32_t seen = walk->watches[i].seen;
        const uint32_t start = row;
        while (stamps && row < end && stamps[row] > seen) row++;
        idle = row == start ? idle + 1 : 1;
    }
    return row;
}

span walk_filter(const walk *walk, span rows) {
    uint32_t end = rows.begin + rows.count;
    const uint32_t begin = first_news_of_any(walk, rows.chunk, rows.begin, end);
    if (end - begin > walk->longest) end = begin + walk->longest;
    return (span){rows.chunk, begin, end_of_news(walk, rows.chunk, begin, end) - begin,
                  rows.first + (begin - rows.begin)};
}

static bool has_news(const walk *walk, place row) {
    for (const watch *w = walk->watches; w < walk->watches + walk->watch_count; w++) {
        const place at = place_for(row, w->schema);
        const uint32_t *stamps = stamps_with_news(w, at.chunk);
        if (stamps && stamps[at.row] > w->seen) return true;
    }
    return false;
}

static uint32_t skip_old_rows(const walk *walk, chunk *chunk, uint32_t row, uint32_t end) {
    bool is_dense = true;
    for (uint32_t i = 0; i < walk->watch_count; i++) is_dense &= !walk->watches[i].schema->sparse;
    if (is_dense) return first_news_of_any(walk, chunk, row, end);
    while (row < end && !has_news(walk, (place){chunk, row})) row++;
    return row;
}

span walk_sparse(const walk *walk, span rows) {
    const uint32_t end = rows.begin + rows.count;
    const uint32_t begin =
        walk->watch_count ? skip_old_rows(walk, rows.chunk, rows.begin, end) : rows.begin;
    const uint32_t most = end - begin < walk->longest ? end - begin : walk->longest;
    uint32_t count = most > 0;
    /* A little at a time, so that no test runs far past where another ends the slice. */
    for (uint32_t reach = count; count == reach && count < most;) {
        const uint32_t known = count;
        count = reach = reach < most / 8 ? reach * 8 : most;
        VECTOR_EACH (schema, walk->sparse)
            count =
                sparse_count_adjacent((*schema)->sparse, chunk_entities(rows.chunk) + begin, count);
        for (uint32_t i = known; walk->watch_count && i < count; i++)
            if (!has_news(walk, (place){rows.chunk, begin + i})) count = i;
    }
    return (span){rows.chunk, begin, count, rows.first + (begin - rows.begin)};
}

/* The other filters are asked only about the rows before the next that has lost something. */
span walk_removed(walk *walk, span rows) {
    const uint32_t end = rows.begin + rows.count;
    if (walk->next_removed <= rows.first)
        walk->next_removed = rows.first +
                             removed_find_row(walk->removed, rows.chunk, rows.begin, end, true) -
                             rows.begin;
    const uint32_t gap = walk->next_removed - rows.first;
    if (gap) {
        if (gap < rows.count) rows.count = gap;
        if (walk->watch_count) return (walk->sparse ? walk_sparse : walk_filter)(walk, rows);
        return (span){rows.chunk, rows.begin + rows.count, 0, rows.first + rows.count};
    }
    rows.count = removed_find_row(walk->removed, rows.chunk, rows.begin, end, false) - rows.begin;
    if (!walk->sparse) return rows;
    return walk_sparse(&(struct walk){.longest = walk->longest, .sparse = walk->sparse}, rows);
}

span walk_masked(const walk *walk, span rows) {
    const uint8_t *mask = walk->mask + rows.first;
    const uint32_t skipped = mask_find(mask, 0, rows.count, true);
    const uint32_t most =
        rows.count - skipped < walk->longest ? rows.count - skipped : walk->longest;
    /* The mask may end the slice soon, so sparse values are followed only a short way. */
    const uint32_t adjacent = walk->sparse
                                  ? walk_sparse(walk, (span){rows.chunk, rows.begin + skipped,
                                                             most < STRIDE ? most : STRIDE, 0})
                                        .count
                                  : most;
    return (span){rows.chunk, rows.begin + skipped, mask_find(mask + skipped, 0, adjacent, false),
                  rows.first + skipped};
}
