/* Which runs are timed. Their times decide how stages are shared among threads, and go into the
 * profile. Reading the clock would be much of a tiny run's cost, so those are timed now and then.
 */
#pragma once

#include "tick/system.h"

enum {
    TIMING_INTERVAL = 32,
    ALWAYS_TIMED_ROWS = 16384,
    ALWAYS_TIMED_NANOSECONDS = 5000,
    ALWAYS_TIMED_ROW_NANOSECONDS = 5
};

static inline bool timing_is_due(const struct system *system) {
    return system->stats.runs < 2 ||
           (system->stats.runs + system->declaration.position) % TIMING_INTERVAL == 0;
}

static inline bool timing_wants_run(const world_options *options, const struct system *system) {
    if (options->profile || options->tracer.call) return true;
    return options->threads > 1 &&
           (system->rows.count >= ALWAYS_TIMED_ROWS ||
            system->stats.row_cost * system->rows.count >= ALWAYS_TIMED_NANOSECONDS ||
            timing_is_due(system));
}

/* A fused kernel is timed a tile at a time, which only a heavy one can afford on every run. */
static inline bool timing_wants_tiles(const world_options *options, const struct system *system) {
    return options->profile || options->tracer.call ||
           (options->threads > 1 &&
            (system->stats.row_cost >= ALWAYS_TIMED_ROW_NANOSECONDS || timing_is_due(system)));
}

/* The nanoseconds that a row should take. An untimed run is taken to be heavy: that is wrong once
 * at most. */
static inline double timing_row_cost(const struct system *system) {
    const double heavy_run = 500000;
    const uint32_t rows = system->rows.count;
    return system->stats.row_cost >= 0 ? system->stats.row_cost : heavy_run / (rows + !rows);
}
