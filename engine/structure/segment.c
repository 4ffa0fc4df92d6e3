#include "structure/segment.h"

#include "structure/summary.h"

enum {
    REMOVAL_WORK = 4,
    WORK_GRAIN = 2048,
    WORK_LIMIT = 1 << 30 /* so that commands can be numbered in 32 bits */
};

static size_t work_of(const command_range *range) {
    return range->summary.sets + (size_t)range->summary.removals * REMOVAL_WORK + range->spawns;
}

/* Sets are written after the rows have been removed and spawned, so no set may depend on those. */
static bool can_share(const command_summary *summary) {
    if (summary->irregular || summary->removal_key == KEY_MIXED ||
        summary->spawn_key == KEY_MIXED || summary->table == KEY_MIXED)
        return false;
    if (!summary->sets) return true;
    if (summary->for_others)
        return summary->set_key != KEY_MIXED && !summary->removals && !summary->spawn_key;
    return !summary->removals || !summary->repeats;
}

size_t segment_find(segment *segment, structure *structure, const command_queue *commands,
                    size_t begin) {
    const command_range *const ranges = commands->ranges.items, *next = ranges + begin;
    *segment = (struct segment){.structure = structure, .commands = commands, .begin = next};
    for (; next < ranges + commands->ranges.count; next++) {
        if (next->changes.begin == next->changes.end) continue;
        if (!next->has_summary || next->changes.end - next->changes.begin > WORK_LIMIT) break;
        command_summary merged = segment->summary;
        summary_merge(&merged, &next->summary);
        if (!can_share(&merged) || segment->work + work_of(next) > WORK_LIMIT) break;
        segment->summary = merged;
        segment->work += work_of(next);
        segment->spawns += (uint32_t)next->spawns;
        segment->count++;
    }
    segment->end = next + (next == segment->begin);
    segment->parts =
        segment->count > 1 ? parallel_parts(&structure->store.pool, segment->work, WORK_GRAIN) : 1;
    return (size_t)(segment->end - ranges);
}

bool segment_plan(segment *segment) {
    range_plan *plan = segment->plans = segment_scratch(segment, segment->count, sizeof *plan);
    range_plan next = {0};
    for (next.range = segment->begin; plan && next.range < segment->end; next.range++) {
        if (next.range->changes.begin == next.range->changes.end) continue;
        *plan++ = next;
        next.work_before += work_of(next.range);
        next.first_set += next.range->summary.sets;
        next.first_removal += next.range->summary.removals;
        next.first_spawn += (uint32_t)next.range->spawns;
    }
    return plan != NULL;
}

typedef struct plan_loop {
    const segment *segment;
    plan_job *job;
    void *user;
} plan_loop;

/* A part takes the ranges whose work starts within its own. */
static void do_plans(void *user, uint32_t part, size_t begin, size_t end) {
    const plan_loop *loop = user;
    const segment *segment = loop->segment;
    uint32_t low = 0;

    for (uint32_t high = segment->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (segment->plans[middle].work_before < begin)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < segment->count && segment->plans[low].work_before < end; low++) {
        segment->plans[low].part = part;
        loop->job(loop->user, &segment->plans[low]);
    }
}

void segment_for(const segment *segment, plan_job *job, void *user) {
    parallel_for(&segment->structure->store.pool, segment->work, segment->parts, do_plans,
                 &(plan_loop){segment, job, user});
}
