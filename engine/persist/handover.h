/* Handing a world's state to its heir: a new world, on which new code has been declared.
 *
 * The state goes as a save would, matched by name, but with objects and transient data, and with no
 * call to an observer that has an heir of its own. Rows whose shape is unchanged can be moved.
 *
 * The two share one table of strings, so that a handle means the same in both. Only the world that
 * holds it may be used, and neither frees a string until the handover has ended. */
#pragma once

#include "persist/writer.h"

#include <string.h>

typedef struct handover {
    neap_world *old, *heir;
    neap_world *holder; /* of the strings */
    size_t loan;        /* what the heir counts of the old world's memory, as any may pass to it */
    size_t collection_cost;
} handover;

/* The heir must be new. The old world holds the strings. */
void handover_begin(handover *handover, neap_world *old, neap_world *heir);

/* First waits for what the holder has in flight. */
void handover_lend(handover *handover, neap_world *to);

/* Calls `exit` for the entities that the heir's observer of the same name, if any, won't match.
 * Should the old world go on after all, it enters them again. False with its error set if memory
 * ran out, or if an exit failed; the other exits are called even so. */
bool handover_dismiss(neap_world *old, neap_world *heir);

/* The heir then holds the strings, and has the load's report. Unless `spares_old`, the old world
 * may be left with no rows. False with the heir's error set, and the old world whole. */
bool handover_carry(handover *handover, bool spares_old);

/* The holder survives. The first of these ends the other's threads, with no call to an observer,
 * and returns it; the second frees it. */
neap_world *handover_silence(handover *handover);
void handover_end(handover *handover);

/* ---- Between the files of the handover ---- */

static inline schema *namesake(neap_world *world, const schema *schema) {
    return map_get(&world_store(world)->names, schema->name, strlen(schema->name));
}

/* Whether the bytes of one's values mean the same in the other, which may be NULL. */
bool handover_alike(const schema *a, const schema *b);

/* handover_rows.c. A body with no ids, rows or links, and then the means to move those: `targets`
 * has the heir's table for each of the old world's, and is NULL if any must be converted. */
bool handover_capture_rest(writer *writer, arena *arena);
table **handover_targets(handover *handover, arena *arena);
void handover_move_rows(handover *handover, table **targets);

/* handover_observers.c. After the load, and before any rows are moved. */
bool handover_sightings(handover *handover);
