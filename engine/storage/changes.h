/* Change stamps.
 *
 * A watched component has a clock. Each row keeps the clock's value from when the component was
 * added, and from when its bytes last changed; each chunk keeps the latest of those. A watch has
 * seen every stamp up to `seen`. When its system has run, it takes the clock as seen and moves the
 * clock on, so the system's own writes are not news to it, but are to every other watch.
 *
 * Writers do nothing to be tracked: a tracker copies the rows beforehand and compares afterwards.
 */
#pragma once

#include "storage/store.h"

typedef struct watch {
    schema *schema;
    int column; /* CHANGED_COLUMN or ADDED_COLUMN */
    uint32_t seen;
} watch;

/* To a new watch, everything is news. It must stay where it is until stopped. */
bool watch_start(store *store, watch *watch);
void watch_stop(watch *watch);
void watch_catch_up(store *store, watch *watch);

/* Renumbers the stamps of any clock that is near its end, keeping what each watch has seen. */
void changes_rebase(store *store);

/* Stamps rows with the clock. `column` is one of the component's columns of stamps. */
void changes_stamp(span rows, uint32_t column, uint32_t clock);

/* Stamps a watched resource if it differs from when this was last called. */
void changes_note_resource(schema *resource);

typedef struct change_tracker {
    VECTOR(struct tracked_rows) entries;
    bytes copies;
    VECTOR(uint32_t) newest; /* by chunk id: 1 + its newest whole-chunk entry */
} change_tracker;

typedef struct tracked_rows {
    span rows;
    const schema *schema;
    size_t copy;
    uint32_t older; /* as `newest` */
} tracked_rows;

/* Call before rows of a watched component are written. False if memory ran out. */
bool change_tracker_add_rows(memory *memory, change_tracker *tracker, span rows,
                             const schema *schema);

/* The same for a whole chunk, unless it is already in the tracker. */
bool change_tracker_add_chunk(memory *memory, change_tracker *tracker, chunk *chunk,
                              const schema *schema);

/* Stamps the rows that differ from their copies, and empties the tracker. */
void change_tracker_flush(const store *store, change_tracker *tracker);
void change_tracker_free(memory *memory, change_tracker *tracker);
