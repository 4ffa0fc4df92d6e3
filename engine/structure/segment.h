/* Segments: consecutive command ranges of a run that can be applied in parallel.
 *
 * A segment may have sets, removals of one kind and bundle from one table, and spawns of one
 * bundle. A removal is a despawn, an add or a remove. One thread applies each range. The range's
 * plan holds the totals of the ranges before it, which tell that thread where to write. */
#pragma once

#include "structure/bulk.h"
#include "structure/structure.h"

typedef struct range_plan {
    const command_range *range;
    size_t work_before;
    uint32_t part; /* which part of the parallel_for applies this range */
    uint32_t first_set, first_removal, first_spawn; /* each numbered from the segment's first */

    /* See parallel_rows.c. These are sizes of the table that the removals take rows from. */
    uint32_t rows_before;   /* as the range starts */
    uint32_t fewest;        /* the least that it has during the range */
    uint32_t fewest_before; /* the least that it has had until the range starts */
    uint32_t next_lower;    /* the next range with a lower `fewest`, or the count of them */
    uint32_t first_free;    /* the top of the free list as the range starts */
} range_plan;

typedef struct segment {
    structure *structure;
    const command_queue *commands;
    const command_range *begin, *end;
    command_summary summary;
    uint32_t spawns;
    size_t work;    /* the estimated cost, where one set costs 1 */
    uint32_t parts; /* for parallel_for; 1 means that it is applied on one thread */

    bool has_add_values; /* its adds carry values that are yet to be written */
    range_plan *plans;   /* for the ranges that have commands */
    uint32_t count;
} segment;

/* Finds the longest segment that starts at a range, and returns the number of the range after it.
 */
size_t segment_find(segment *segment, structure *structure, const command_queue *commands,
                    size_t begin);

/* Makes the plans, in the structure's scratch. False if memory ran out. */
bool segment_plan(segment *segment);

/* Calls the job for each plan, in parallel. */
typedef void plan_job(void *user, const range_plan *plan);
void segment_for(const segment *segment, plan_job *job, void *user);

/* Uninitialised scratch for `count` items. NULL if memory ran out. */
static inline void *segment_scratch(const segment *segment, size_t count, size_t size) {
    return arena_lines(&segment->structure->scratch, count * size);
}

static inline bundle *segment_bundle(const segment *segment, uint32_t key) {
    return segment->structure->bundles.items[key_bundle(key)];
}

static inline command_cursor segment_cursor(const segment *segment, const range_plan *plan) {
    return (command_cursor){
        .commands = segment->commands, .next_range = plan->range, .ranges_end = plan->range + 1};
}

static inline const command *range_first(const command_range *range) {
    return range->buffer->changes.commands.items + range->changes.begin;
}

static inline const command *range_end(const command_range *range) {
    return range->buffer->changes.commands.items + range->changes.end;
}
