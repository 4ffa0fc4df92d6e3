/* Applying a stretch of like commands to one table, a column at a time.
 *
 * A first pass plays the commands on the ids alone, and lists the holes that they leave. Each other
 * column then repeats those moves in a loop of its own, so every row ends just where applying them
 * singly would put it. A stretch ends before anything unusual: a dead entity, a placeholder, a
 * link, a move that an observer or a rule must hear of, or a row with no room yet. So it never
 * fails. */
#pragma once

#include "structure/claim.h"

enum {
    STRETCH = 512 /* rows at most, so that the list of holes stays in the nearest cache */
};

/* A parcel's commands that are still to be applied. */
typedef struct backlog {
    const outbox *outbox;
    const lane *lane;
    const command *next, *end;
    size_t next_id; /* among the structure's new ids */
} backlog;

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
