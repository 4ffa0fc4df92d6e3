/* neap.h: what each of a world's threads is doing. */
#include "api/api.h"

#include "base/platform.h"
#include "exec/beside/beside.h"
#include "exec/trace.h"

#include <math.h>

static const char *const KINDS[] = {[DESK_BACKGROUND] = "background",
                                    [DESK_TASKS] = "task",
                                    [DESK_NAMED] = "named",
                                    [DESK_JOINED] = "joined"};

static bool name_it(arena *arena, const context *context, neap_thread_report *report) {
    char name[THREAD_NAME_SIZE];
    trace_name_thread(context, name);
    return arena_text(arena, name, &report->name);
}

static void set_time(neap_thread_report *report, uint64_t worked, uint64_t lived) {
    report->seconds = (double)worked * 1e-9;
    report->load = fmin((double)worked / (double)(lived + 1), 1);
}

static const char *health_of(neap_world *world, const hand *hand, uint64_t now) {
    if (hand->left || hand->desk->absent) return "gone";
    if (!hand->job) return "idle";
    const double spent = (double)(now - hand->since) * 1e-9;
    return spent > guard_deadline(world, hand->job->system) / 2 ? "stuck" : "busy";
}

static bool describe(neap_world *world, hand *hand, neap_thread_report *report) {
    desk *desk = hand->desk;
    pthread_mutex_lock(&desk->lock);
    const uint64_t now = clock_now();
    *report = (neap_thread_report){.kind = KINDS[desk->kind],
                                   .health = health_of(world, hand, now),
                                   .state = hand->job ? hand->job->system->def.name : "",
                                   .queue = desk->queued,
                                   .jobs = hand->jobs};
    set_time(report, hand->nanoseconds + (hand->job ? now - hand->since : 0), now - desk->opened);
    pthread_mutex_unlock(&desk->lock);
    return name_it(&world->report, &hand->context, report);
}

static neap_thread_report *report(neap_world *world) {
    const size_t desks = world->beside ? world->beside->desks.count : 0;
    size_t count = world->threads;
    for (size_t i = 0; i < desks; i++) count += world->beside->desks.items[i]->hand_count;
    arena_reset(&world->report);
    neap_thread_report *reports = arena_alloc(&world->report, sizeof *reports * (count + 1));
    if (!reports) return NULL;
    neap_thread_report *next = reports;
    for (uint32_t i = 0; i < world->threads; i++, next++) {
        const context *context = &world->contexts[i];
        *next = (neap_thread_report){.kind = i ? "worker" : "main",
                                     .health = "idle",
                                     .state = "",
                                     .jobs = context->timed_batches};
        set_time(next, context->timed_nanoseconds, clock_now() - world->born);
        if (!name_it(&world->report, context, next)) return NULL;
    }
    for (size_t i = 0; i < desks; i++) {
        desk *desk = world->beside->desks.items[i];
        for (hand *hand = desk->hands; hand < desk->hands + desk->hand_count; hand++)
            if (!describe(world, hand, next++)) return NULL;
    }
    return reports;
}

neap_status neap_world_threads(neap_world *world, const neap_thread_report **reports) {
    if (!api_is_idle(world) || !api_given(world, reports, "reports")) return NEAP_INVALID;
    *reports = report(world);
    return api_status(world, *reports || FAIL_MEMORY(&world_store(world)->error));
}
