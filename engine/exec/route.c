/* route.h: working along the route. */
#include "exec/route.h"

#include "exec/batch.h"
#include "exec/trace.h"

#include <stdlib.h>

static void fail_for_memory(struct system *system) {
    run_fail(&system->run, 0, 0, NEAP_NO_MEMORY, OUT_OF_MEMORY);
}

/* Where a failure stops the step, those that follow must not see rows that were left half done. */
static void end_visit(neap_world *world, traveller *self, const route_stop *stop) {
    struct system *system = self->present.system;
    if (parcel_is_used(&self->present.parcel) &&
        !VECTOR_PUSH(&world_store(world)->memory, &self->recorded, self->present))
        fail_for_memory(system);
    const bool stops = run_failed_row(&system->run) != NO_FAILURE && world->on_error == NEAP_STOP;
    self->visit = stops ? stop->visits : self->visit + 1;
}

static void go_on(neap_world *world, context *context, traveller *self, route_cut end) {
    const route *route = &world->route;
    while (self->at.stop < end.stop || self->at.row < end.row) {
        const route_stop *stop = &route->stops.items[self->at.stop];
        const uint32_t row = self->at.row;
        const uint32_t left = (self->at.stop == end.stop ? end.row : stop->chunk->count) - row;
        const uint32_t count = left < stop->tile ? left : stop->tile;
        while (self->visit < stop->visits) {
            const route_visit *visit = &route->visits.items[stop->first_visit + self->visit];
            self->present.system = visit->system;
            self->present.row = visit->span->first + row;
            batch_work_tile(context, visit->system, &self->present.parcel, visit->span, row, count);
            end_visit(world, self, stop);
        }
        self->visit = 0;
        self->at.row += count;
        if (self->at.row == stop->chunk->count) self->at = (route_cut){self->at.stop + 1, 0};
    }
}

static void go_guarded(neap_world *world, context *context, traveller *self, route_cut end) {
    sigjmp_buf *const outer = context->post.landing;
    sigjmp_buf landing;
    if (!context->post.adopted) guard_adopt_worker(&context->post);
    context->post.landing = &landing;
    if (sigsetjmp(landing, 0)) {
        batch_recover(world, context);
        end_visit(world, self, &world->route.stops.items[self->at.stop]);
    }
    go_on(world, context, self, end);
    context->post.landing = outer;
}

/* Its members' turns are too many to list, so a batch is named for those at its first stop. */
static void trace_batch(const neap_world *world, const context *context, const route_cut *from,
                        uint64_t start) {
    const route_stop *stop = &world->route.stops.items[from->stop];
    const route_visit *visits = &world->route.visits.items[stop->first_visit];
    neap_error name;
    name.message[0] = 0;
    for (uint32_t i = 0; i < stop->visits; i++)
        error_append(&name, "%s%s", i ? " + " : "", visits[i].system->declaration.name);
    trace_report(context, "fused", name.message, visits->system->run.tick, start);
}

void route_run(neap_world *world, uint32_t thread, uint32_t batch) {
    context *context = &world->contexts[thread];
    traveller *self = &world->route.travellers.items[thread];
    const route_cut *cuts = &world->route.cuts.items[batch];
    const uint64_t start = clock_now();
    self->at = cuts[0];
    if (world->guard.armed)
        go_guarded(world, context, self, cuts[1]);
    else
        go_on(world, context, self, cuts[1]);
    context->timed_nanoseconds += clock_now() - start;
    context->timed_batches++;
    if (world->tracer.call) trace_batch(world, context, cuts, start);
}

static int compare_rows(const void *left, const void *right) {
    const loose_parcel *a = left;
    const loose_parcel *b = right;
    return (a->row > b->row) - (a->row < b->row);
}

void route_end(neap_world *world) {
    memory *memory = &world_store(world)->memory;
    traveller *const first = world->route.travellers.items;
    for (traveller *other = first + 1; other < first + world->threads; other++) {
        VECTOR_EACH (loose, &other->recorded)
            if (!VECTOR_PUSH(memory, &first->recorded, *loose)) fail_for_memory(loose->system);
        other->recorded.count = 0;
    }
    if (first->recorded.count)
        qsort(first->recorded.items, first->recorded.count, sizeof(loose_parcel), compare_rows);
    VECTOR_EACH (loose, &first->recorded)
        if (!VECTOR_PUSH(memory, &loose->system->run.outbox.parcels, loose->parcel))
            fail_for_memory(loose->system);
    first->recorded.count = world->route.cuts.count = 0;
}
