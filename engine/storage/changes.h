/* Change stamps, behind the `changed` and `added` filters. A watch is one such filter of one
 * system.
 *
 * A watched component has a clock. Each row has two stamps: the clock's value when the component
 * was added, and when its bytes last changed. Each chunk keeps the latest of its rows' stamps. A
 * row matches a watch if its stamp is greater than the watch's `seen`. After a system has run,
 * `seen` is set to the clock and the clock advances, so a system's writes match every watch but its
 * own.
 *
 * Code that writes a component does nothing to be tracked: a change tracker copies the rows
 * beforehand, and compares them afterwards. */
#pragma once

#include "storage/store.h"

typedef struct watch {
    schema *schema;
    int column; /* CHANGED_COLUMN or ADDED_COLUMN */
    uint32_t seen;
} watch;

/* Every row matches a new watch. The watch must stay at its address until stopped. */
bool watch_start(store *store, watch *watch);
void watch_stop(watch *watch);

/* Call when the watch's system has run. */
void watch_catch_up(store *store, watch *watch);

/* Whether any row of the component matches the watch. */
bool watch_has_news(const watch *watch);

/* Renumbers the stamps of any clock that is near its end, keeping what each watch has seen. */
void changes_rebase(store *store);

/* Stamps rows with the clock. `column` is one of the component's columns of stamps. */
void changes_stamp(span rows, uint32_t column, uint32_t clock);

/* Stamps a watched resource if it differs from when this was last called. */
void changes_note_resource(schema *resource);

enum {
    /* Rows that are copied to be compared afterwards should still be in the nearest cache then,
     * with room beside them for the next slice. */
    WATCHED_SLICE = 384,
    MOST_COMING = 8
};

/* Copying, the body and comparing take turns on slices too short for the processor to see what
 * comes next. So the next slice's columns are prefetched, a little with each step of comparing. */
typedef struct coming_columns {
    uint32_t count;
    uint32_t sizes[MOST_COMING]; /* of a row */
    uintptr_t starts[MOST_COMING];
} coming_columns;

/* Copies of the rows that one thread is about to write. */
typedef struct change_tracker {
    VECTOR(struct tracked_rows) entries;
    bytes copies;
    VECTOR(uint32_t) newest; /* by chunk id: 1 + its newest whole-chunk entry */
    coming_columns coming;
} change_tracker;

typedef struct tracked_rows {
    chunk *chunk;
    uint32_t begin, count;
    const schema *schema;
    uint8_t *const *arrays; /* the chunk's, from that of the component's first field */
    size_t copy;            /* an offset in `copies` */
    uint32_t older;         /* 1 + the chunk's previous entry, or 0 */
} tracked_rows;

/* Call before rows of a watched component are written. False if memory ran out. */
bool change_tracker_add_rows(memory *memory, change_tracker *tracker, chunk *chunk, uint32_t begin,
                             uint32_t count, const schema *schema);

/* The same for a whole chunk, unless it is already in the tracker. */
bool change_tracker_add_chunk(memory *memory, change_tracker *tracker, chunk *chunk,
                              const schema *schema);

/* Has the next flush prefetch the slice that follows a whole one, of which this is a column. */
static inline void change_tracker_expect(change_tracker *tracker, const void *column,
                                         uint32_t size) {
    coming_columns *coming = &tracker->coming;
    if (coming->count == MOST_COMING) return;
    coming->sizes[coming->count] = size;
    coming->starts[coming->count++] = (uintptr_t)column + (size_t)size * WATCHED_SLICE;
}

/* Stamps the rows that differ from their copies, and empties the tracker. */
void change_tracker_flush(const store *store, change_tracker *tracker);

/* The same on the pool's threads, if they are free. No row may have been added twice. */
void change_tracker_flush_parallel(store *store, change_tracker *tracker);

void change_tracker_free(memory *memory, change_tracker *tracker);
