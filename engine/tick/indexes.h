/* Keeping indexes up to date around a system's run. */
#pragma once

#include "tick/system.h"

/* Refreshes the frozen copies that a system reads: at the start of its phase, or just before a run
 * outside the phases. If memory runs out, the system fails when it searches. */
void indexes_snapshot(store *store, const struct system *system);

/* Refreshes the live copies that it edits, as its run begins. False with the store's error set. */
bool indexes_begin_run(store *store, const struct system *system);

/* Marks the indexed components that it writes as changed. */
void indexes_end_run(const struct system *system);
