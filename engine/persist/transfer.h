/* Handing a world's state to its new world: a new world, on which new code has been declared.
 *
 * The state goes as a save would, matched by name, but with objects and transient data, and with no
 * call to an observer that has a new world of its own. Rows whose shape is unchanged can be moved.
 *
 * The two share one table of strings, so that a handle means the same in both. Only the world that
 * holds it may be used, and neither frees a string until the state transfer has ended. */
#pragma once

#include "tick/world.h"

#include <string.h>

typedef struct state_transfer {
    neap_world *old, *new_world;
    neap_world *active;   /* of the strings */
    size_t counted_bytes; /* what the new world counts of the old world's memory, as any may pass to
                             it */
    size_t collection_cost;
} state_transfer;

/* The new world must be new. The old world holds the strings. */
void transfer_begin(state_transfer *transfer, neap_world *old, neap_world *new_world);

/* First waits for what the active has in flight. */
void transfer_activate(state_transfer *transfer, neap_world *to);

/* Calls `exit` for the entities that the new world's observer of the same name, if any, won't
 * match. Should the old world go on after all, it enters them again. False with its error set if
 * memory ran out, or if an exit failed; the other exits are called even so. */
bool transfer_call_exits(neap_world *old, neap_world *new_world);

/* The new world then holds the strings, and has the load's report. Unless `spares_old`, the old
 * world may be left with no rows. False with the new world's error set, and the old world whole. */
bool transfer_state(state_transfer *transfer, bool spares_old);

/* The active survives. The first of these ends the other's threads, with no call to an observer,
 * and returns it; the second frees it. */
neap_world *transfer_stop_inactive(state_transfer *transfer);
void transfer_end(state_transfer *transfer);

/* ---- Between the files of the state transfer ---- */

static inline schema *schema_in(neap_world *world, const schema *schema) {
    return map_get(&world_store(world)->names, schema->name, strlen(schema->name));
}

/* transfer_rows.c. A body with no ids, rows or links, and then the means to move those: `targets`
 * has the new world's table for each of the old world's, and is NULL if any must be converted. */
bool transfer_capture_rest(neap_world *world, arena *arena, bytes *body);
table **transfer_targets(state_transfer *transfer, arena *arena);
void transfer_move_rows(state_transfer *transfer, table **targets);

/* transfer_observers.c. After the load, and before any rows are moved. */
bool transfer_observer_queues(state_transfer *transfer);
