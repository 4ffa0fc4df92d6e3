/* Summaries of command ranges. The thread that records a range summarises it while its commands are
 * still in the cache. The sync point then decides from the summaries alone how the ranges can be
 * applied in parallel, and where each one's results go. */
#pragma once

#include "structure/commands.h"

/* Adds the commands that the buffer has past the ends of the range, all recorded for these rows. */
void summary_add_slice(command_range *range, span rows, uint64_t rows_version);

/* Summarises a range's changes again once they have been rewritten, no longer knowing its rows. */
void summary_redo(command_range *range);

/* Extends a summary to cover another range too, leaving out what is of one range only. */
void summary_merge(command_summary *summary, const command_summary *more);
