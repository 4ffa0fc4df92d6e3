/* The bridge for `where`; see bridge.h. Each list of conditions ends with NULL. They are parsed for
 * each call, so a script that builds them from changing values leaves nothing behind. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* `over` is a grid's id, or -1 for rows of entities. */
bool neap_bridge_check_where(neap_bridge *bridge, const char *const *where, int32_t over);

/* The query must require the components that are named. Negative if it fails. */
double neap_bridge_count_where(neap_bridge *bridge, void *query, const char *const *where);

/* Tests the rows of a loop that has just been opened, over such a query or over cells. */
bool neap_bridge_filter_loop(neap_bridge *bridge, void *query, const char *const *where);

/* As neap_bridge_next, for such a loop or a system with a `where`. It fills the cursor's `picks`.
 */
bool neap_bridge_next_picks(neap_bridge *bridge);

/* Stands in a definition's `change` for a script's function, which is called by its own loop. */
void neap_bridge_scripted_change(const neap_batch *batch);

#pragma GCC visibility pop
