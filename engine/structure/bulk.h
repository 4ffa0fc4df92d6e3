/* Applying a sequence of like commands to one table, a column at a time.
 *
 * A first pass plays the commands on the ids alone, and lists the holes that they leave. Each other
 * column then repeats those moves in a loop of its own, so every row ends just where applying them
 * singly would put it. A sequence ends before anything unusual: a dead entity, a placeholder, a
 * link, a move that an observer or a rule must hear of, or a row with no room yet. So it never
 * fails.
 *
 * A sequence that takes every row of its table in turn is a drain, and needs no holes filled. */
#pragma once

#include "structure/placeholders.h"

enum {
    BULK_ROWS = 512 /* rows at most, so that the list of holes stays in the nearest cache */
};

/* A run's commands that are still to be applied: the rest of a command range, and the later command
 * ranges. */
typedef struct command_cursor {
    const command_queue *commands;
    const command_range *range;
    const command_buffer *buffer;
    const command *next, *end;
    size_t next_id; /* among the structure's new ids */
} command_cursor;

/* Moves on to the next command range that has commands, if this one's are done. False at the run's
 * end. */
static inline bool cursor_refill(command_cursor *cursor) {
    const command_range *const last =
        cursor->commands->ranges.items + cursor->commands->ranges.count - 1;
    while (cursor->next == cursor->end) {
        if (cursor->range == last) return false;
        const command_range *range = cursor->range =
            cursor->range ? cursor->range + 1 : cursor->commands->ranges.items;
        if (range->changes.begin == range->changes.end) continue;
        cursor->buffer = range->buffer;
        cursor->next = range->buffer->changes.commands.items + range->changes.begin;
        cursor->end = range->buffer->changes.commands.items + range->changes.end;
    }
    return true;
}

/* Whether the cursor starts with a like command for each row of the table, in row order. Then no
 * hole needs filling. */
bool cursor_covers_table(command_cursor cursor, const table *table);

/* The rows, from the table's `row` on, that the next commands of a drain are for: as many as lie
 * together. */
span cursor_next_rows(command_cursor *cursor, const table *table, uint32_t row);

/* Ends a drain. */
void bulk_clear_table(store *store, table *table);

static inline bool command_is_like(const command *a, const command *b) {
    return a->kind == b->kind && a->bundle == b->bundle;
}

/* Both apply the sequence that starts the cursor, or return false if there is none of their kind.
 */

/* Despawns, and the spawns of one bundle that come between them. */
bool bulk_despawn(structure *structure, command_cursor *cursor);

/* Adds, sets or removes of one bundle. */
bool bulk_change(structure *structure, command_cursor *cursor);

/* For those two: the rows that leave a table, each hole filled by the row that is then its last.
 * Those all come from one chunk. */
typedef struct holes {
    chunk *last;
    uint32_t count;
    place places[BULK_ROWS];
} holes;

void holes_fill_column(const holes *holes, uint32_t column);

/* Once every column is filled, shortens the table. */
void holes_close(store *store, const holes *holes);
