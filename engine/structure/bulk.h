/* Applying a sequence of commands of one kind and bundle to one table, on one thread and a column
 * at a time.
 *
 * A first pass applies the commands to the ids alone, and lists the holes that they leave. Each
 * other column then repeats those moves in a loop of its own, so every row ends just where applying
 * the commands singly would put it. A sequence ends before anything unusual: a dead entity, a
 * placeholder, a link, a move that concerns an observer or a rule, or a row with no room yet. So it
 * never fails. */
#pragma once

#include "structure/placeholders.h"

enum {
    /* The most rows in a sequence, so that the list of holes stays in the nearest cache. */
    BULK_ROWS = 512
};

/* A position among the commands of some consecutive ranges of a run. */
typedef struct command_cursor {
    const command_queue *commands;
    const command_range *next_range, *ranges_end;
    const command_buffer *buffer; /* these three are of the present range */
    const command *next, *end;
    size_t next_id; /* of the next spawn, among the structure's new ids */
} command_cursor;

/* Moves on to the next range that has commands, if this one's are done. False after the last. */
static inline bool cursor_refill(command_cursor *cursor) {
    while (cursor->next == cursor->end) {
        if (cursor->next_range == cursor->ranges_end) return false;
        const command_range *range = cursor->next_range++;
        if (range->changes.begin == range->changes.end) continue;
        cursor->buffer = range->buffer;
        cursor->next = range->buffer->changes.commands.items + range->changes.begin;
        cursor->end = range->buffer->changes.commands.items + range->changes.end;
    }
    return true;
}

/* These apply the sequence at the cursor and move past it, or return false if there is none of
 * their kind. */

/* Despawns, and the spawns of one bundle that come between them. */
bool bulk_despawn(structure *structure, command_cursor *cursor);

/* Adds, sets or removes of one bundle. */
bool bulk_change(structure *structure, command_cursor *cursor);

/* Adds, sets or removes of one sparse component. */
bool bulk_sparse(structure *structure, command_cursor *cursor);

/* Removes the sparse components of the entities that these commands have despawned. */
void bulk_forget(store *store, const command *first, const command *end);

/* Writes the values of sets, or of adds whose entities have the components already. Threads may do
 * this for different entities at once; the caller calls move_count_writes. */
bool bulk_set(structure *structure, command_cursor *cursor);

/* Moves past the next commands, one for each of `rows`, where their entities have just arrived.
 * Writes their values there, unless they are removes. */
void bulk_write_moved(structure *structure, command_cursor *cursor, span rows);

/* The rest is for bulk_despawn and bulk_change. */

/* Whether the next commands are alike, and are one for each row of the table, in row order. Then
 * the table is left empty, and no hole needs filling. */
bool cursor_covers_table(command_cursor cursor, const table *table);

/* For commands that cover a table: the rows from `row` on that lie in one chunk, and whose commands
 * lie in one range. */
span cursor_next_rows(command_cursor *cursor, const table *table, uint32_t row);

void bulk_clear_table(store *store, table *table);

/* The rows that leave a table. Each hole is filled by the row that is then the table's last, and
 * those all come from the chunk `last`. */
typedef struct holes {
    chunk *last;
    uint32_t count;
    place places[BULK_ROWS];
} holes;

void holes_fill_column(const holes *holes, uint32_t column);

/* Writes the values of the next commands to the rows of `moved`, or if that has no chunk to those
 * that are listed. `last` must then be a chunk of their table. */
void bulk_write_rows(structure *structure, const command_cursor *cursor, const holes *rows,
                     span moved, const bundle *bundle);

/* Once every column is filled, shortens the table. */
void holes_close(store *store, const holes *holes);
