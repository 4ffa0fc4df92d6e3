/* fused_schedule.h: running a batch of the schedule. */
#include "tick/fused_schedule.h"

#include "tick/batch.h"
#include "tick/trace.h"

#include <stdlib.h>

/* Where a failure stops the step, those that follow must not see rows that were left half done. */
static void end_member(fused_cursor *self, const chunk_entry *entry) {
    struct system *system = self->present.system;
    if (command_range_is_used(&self->present.range) &&
        !VECTOR_PUSH(self->context->scratch.memory, &self->recorded, self->present))
        run_fail_for_memory(&system->run);
    const bool stops = run_failed_row(&system->run) != NO_FAILURE && self->schedule->failure_stops;
    self->member = stops ? entry->member_count : self->member + 1;
}

static void run_tiles(void *argument) {
    fused_cursor *self = argument;
    const fused_schedule *fused = self->schedule;
    const fused_position end = self->end;
    while (self->at.entry < end.entry || self->at.row < end.row) {
        const chunk_entry *entry = &fused->entries.items[self->at.entry];
        const uint32_t row = self->at.row;
        const uint32_t left = (self->at.entry == end.entry ? end.row : entry->chunk->count) - row;
        const uint32_t count = left < entry->tile ? left : entry->tile;
        while (self->member < entry->member_count) {
            const fused_member *member = &fused->members.items[entry->first_member + self->member];
            self->present.system = member->system;
            self->present.row = member->span->first + row;
            batch_work_tile(self->context, member->system, &self->present.range, member->span, row,
                            count);
            end_member(self, entry);
        }
        self->member = 0;
        self->at.row += count;
        if (self->at.row == entry->chunk->count) self->at = (fused_position){self->at.entry + 1, 0};
    }
}

/* Its members' turns are too many to list, so a batch is named for those at its first entry. */
static void trace_batch(const fused_schedule *fused, const context *context,
                        const fused_position *from, uint64_t start) {
    const chunk_entry *entry = &fused->entries.items[from->entry];
    const fused_member *members = &fused->members.items[entry->first_member];
    neap_error name;
    name.message[0] = 0;
    for (uint32_t i = 0; i < entry->member_count; i++)
        error_append(&name, "%s%s", i ? " + " : "", members[i].system->declaration.name);
    trace_end(context, "fused", name.message, members->system->run.tick, start);
}

void fused_schedule_run(fused_schedule *fused, context *context, uint32_t thread, uint32_t batch) {
    fused_cursor *self = &fused->cursors.items[thread];
    const fused_position *cuts = &fused->cuts.items[batch];
    const uint64_t start = clock_now();
    self->at = cuts[0];
    self->end = cuts[1];
    self->context = context;
    while (!guard_call(&context->guard, run_tiles, self)) {
        batch_recover(context);
        end_member(self, &fused->entries.items[self->at.entry]);
    }
    context->timed_nanoseconds += clock_now() - start;
    context->timed_batches++;
    if (context->tracer->call) trace_batch(fused, context, cuts, start);
}

static int compare_rows(const void *left, const void *right) {
    const tile_range *a = left;
    const tile_range *b = right;
    return (a->row > b->row) - (a->row < b->row);
}

void fused_schedule_end(fused_schedule *fused, memory *memory) {
    fused_cursor *const first = fused->cursors.items;
    for (fused_cursor *other = first + 1; other < first + fused->cursors.count; other++) {
        VECTOR_EACH (tile, &other->recorded)
            if (!VECTOR_PUSH(memory, &first->recorded, *tile))
                run_fail_for_memory(&tile->system->run);
        other->recorded.count = 0;
    }
    VECTOR_SORT(&first->recorded, compare_rows);
    VECTOR_EACH (tile, &first->recorded)
        if (!VECTOR_PUSH(memory, &tile->system->run.commands.ranges, tile->range))
            run_fail_for_memory(&tile->system->run);
    first->recorded.count = fused->cuts.count = 0;
}
