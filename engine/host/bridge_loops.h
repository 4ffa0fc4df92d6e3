/* The bridge for Lua's loops over rows; see bridge.h. While any is open the world is busy, so the
 * pointers that a cursor holds stay good. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* Loops nest. Each of these opens one: over the present run's own rows, a query, or what
 * neap_bridge_spawn_many just made. */
bool neap_bridge_loop_own(neap_bridge *bridge, neap_cursor *cursor);
bool neap_bridge_loop_query(neap_bridge *bridge, neap_cursor *cursor, void *query,
                            const char *order);
bool neap_bridge_loop_spawned(neap_bridge *bridge, neap_cursor *cursor);

/* Over the cells of the cursor's first term, which it writes in place. */
bool neap_bridge_loop_cells(neap_bridge *bridge, neap_cursor *cursor, bool shuffled);

/* Moves the innermost loop to its next slice, if there is one. With an order, that is one row. */
bool neap_bridge_next(neap_bridge *bridge);

/* Closes the innermost loop. False if it was cut short. */
bool neap_bridge_end_loop(neap_bridge *bridge);

#pragma GCC visibility pop
