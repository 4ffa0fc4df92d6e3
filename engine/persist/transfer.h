/* State transfer, for hot reload: moving a world's state to a new world, on which the new code has
 * been declared.
 *
 * The state goes as a save would, matched by name, but with objects and transient data. An observer
 * that both worlds have is not called. Rows whose shape is unchanged are moved instead of copied.
 *
 * The two worlds share one table of strings and one of lists, so that a handle means the same in
 * both. The world that has the tables is the active one, and only it may be used. Neither collects
 * garbage until the transfer has ended. */
#pragma once

#include "tick/world.h"

#include <string.h>

typedef struct state_transfer {
    neap_world *old, *new_world;
    neap_world *active;
    size_t counted_bytes; /* the old world's memory, which counts against the new one's limit too */
    size_t collection_cost; /* the old world's, while collecting strings is switched off */
} state_transfer;

/* The new world must have had nothing declared on it yet. The old world is active. */
void transfer_begin(state_transfer *transfer, neap_world *old, neap_world *new_world);

/* Makes one of the worlds active, after waiting for the other's async jobs. */
void transfer_activate(state_transfer *transfer, neap_world *to);

/* Calls each old observer's `exit` for the entities that the new observer of the same name, if any,
 * won't match. If the old world goes on after all, it enters them again. False with the old world's
 * error set if memory ran out or an exit failed; the other exits are called even so. */
bool transfer_call_exits(neap_world *old, neap_world *new_world);

/* Gives the state to the new world, which is then active and has the load's report. Unless
 * `spares_old`, the old world may be left with no rows. False with the new world's error set, and
 * the old world unchanged. */
bool transfer_state(state_transfer *transfer, bool spares_old);

/* Ends the threads of the world that is not active, with no call to an observer, and returns it. */
neap_world *transfer_stop_inactive(state_transfer *transfer);

/* Frees the world that is not active. */
void transfer_end(state_transfer *transfer);

/* ---- Shared by the transfer*.c files ---- */

/* The schema of this world that has the same name, or NULL. */
static inline schema *schema_in(neap_world *world, const schema *schema) {
    return map_get_text(&world_store(world)->names, schema->name);
}

/* As capture_whole, but leaves out the ids, rows and links, which can be moved instead. */
bool transfer_capture_rest(neap_world *world, arena *arena, bytes *body);

/* For each of the old world's tables, the new world's. NULL if any rows or links must be
 * converted. */
table **transfer_targets(state_transfer *transfer, arena *arena);
void transfer_move_rows(state_transfer *transfer, table **targets);

/* Fills the new observers' queues. Call it after the load, and before any rows are moved. */
bool transfer_observer_queues(state_transfer *transfer);
