/* Applying a stretch of like commands to one table, a column at a time.
 *
 * A first pass plays the commands on the ids alone, and lists the holes that they leave. Each other
 * column then repeats those moves in a loop of its own, so every row ends just where applying them
 * singly would put it. A stretch ends before anything unusual: a dead entity, a placeholder, a
 * link, a move that an observer or a rule must hear of, or a row with no room yet. So it never
 * fails.
 *
 * A stretch that takes every row of its table in turn is a drain, and needs no holes filled. */
#pragma once

#include "structure/claim.h"

enum {
    STRETCH = 512 /* rows at most, so that the list of holes stays in the nearest cache */
};

/* A run's commands that are still to be applied: the rest of a command range, and the later command
 * ranges. */
typedef struct backlog {
    const command_queue *commands;
    const command_range *range;
    const command_buffer *buffer;
    const command *next, *end;
    size_t next_id; /* among the structure's new ids */
} backlog;

/* Moves on to the next command range that has commands, if this one's are done. False at the run's
 * end. */
static inline bool backlog_refill(backlog *backlog) {
    const command_range *const last =
        backlog->commands->ranges.items + backlog->commands->ranges.count - 1;
    while (backlog->next == backlog->end) {
        if (backlog->range == last) return false;
        const command_range *range = backlog->range =
            backlog->range ? backlog->range + 1 : backlog->commands->ranges.items;
        if (range->changes.begin == range->changes.end) continue;
        backlog->buffer = range->buffer;
        backlog->next = range->buffer->changes.commands.items + range->changes.begin;
        backlog->end = range->buffer->changes.commands.items + range->changes.end;
    }
    return true;
}

/* Whether the backlog starts with a like command for each row of the table, in row order. Then no
 * hole needs filling. */
bool backlog_drains(backlog backlog, const table *table);

/* The rows, from the table's `row` on, that the next commands of a drain are for: as many as lie
 * together. */
span backlog_drained(backlog *backlog, const table *table, uint32_t row);

/* Ends a drain. */
void bulk_empty(store *store, table *table);

static inline bool command_is_like(const command *a, const command *b) {
    return a->kind == b->kind && a->bundle == b->bundle;
}

/* Both apply the stretch that starts the backlog, or return false if there is none of their kind.
 */

/* Despawns, and the spawns of one bundle that come between them. */
bool bulk_despawn(structure *structure, backlog *backlog);

/* Adds, sets or removes of one bundle. */
bool bulk_change(structure *structure, backlog *backlog);

/* For those two: the rows that leave a table, each hole filled by the row that is then its last.
 * Those all come from one chunk. */
typedef struct holes {
    chunk *last;
    uint32_t count;
    place places[STRETCH];
} holes;

void holes_fill_column(const holes *holes, uint32_t column);

/* Once every column is filled, shortens the table. */
void holes_close(store *store, const holes *holes);
