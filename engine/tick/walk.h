/* Walking a range of a run's rows as dense slices, leaving out those that its change filters don't
 * match. */
#pragma once

#include "storage/changes.h"
#include "storage/query.h"
#include "storage/removed.h"

typedef struct walk {
    const span *span;
    uint32_t row;
    uint32_t end;
    uint32_t longest;     /* the most rows in a slice */
    uint32_t watch_count; /* of change filters; a row matches if it passes any of them */
    const watch *watches;
    const schema_list *sparse;   /* the sparse components that it reads or watches, or NULL */
    const removed_rows *removed; /* those that its `removed` filters match, or NULL for no filter */
    uint32_t next_removed;       /* no row from the present one up to this is among those */
    const uint8_t *mask;         /* a `where`'s, in place of the change filters; or NULL */
} walk;

/* The first stretch of `rows` that the change filters match. */
span walk_filter(const walk *walk, span rows);

/* The same, and only as far as the values of each sparse component lie side by side. */
span walk_sparse(const walk *walk, span rows);

/* As those two, for a walk with a `removed` filter. */
span walk_removed(walk *walk, span rows);

/* The same, for a walk with a mask. */
span walk_masked(const walk *walk, span rows);

static inline bool walk_next(walk *walk, span *slice) {
    while (walk->row < walk->end) {
        if (walk->row == walk->span->first + walk->span->count) walk->span++;
        const uint32_t skipped = walk->row - walk->span->first;
        *slice = (span){walk->span->chunk, walk->span->begin + skipped, walk->span->count - skipped,
                        walk->row};
        if (slice->count > walk->end - walk->row) slice->count = walk->end - walk->row;
        if (walk->mask)
            *slice = walk_masked(walk, *slice);
        else if (walk->removed)
            *slice = walk_removed(walk, *slice);
        else if (walk->sparse)
            *slice = walk_sparse(walk, *slice);
        else if (walk->watch_count)
            *slice = walk_filter(walk, *slice);
        if (slice->count > walk->longest) slice->count = walk->longest;
        walk->row = slice->first + slice->count;
        if (slice->count) return true;
    }
    return false;
}
