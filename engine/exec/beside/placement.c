#include "exec/beside/placement.h"

#include "exec/batch.h"
#include "exec/beside/beside.h"
#include "exec/beside/tail.h"
#include "exec/runs.h"

#include <string.h>

typedef struct handover {
    job job;
    declaration *const *systems;
    size_t count;
    uint64_t tick;
    bool forced; /* whether or not they are due */
} handover;

desk *placement_thread(neap_world *world, const char *name, bool joined) {
    store *store = world_store(world);
    if (!schema_check_name(store, "thread", name) || !beside_start(world)) return NULL;
    VECTOR_EACH (desk, &world->beside->desks) {
        if ((*desk)->kind < DESK_NAMED || strcmp((*desk)->name, name) != 0) continue;
        if (!joined || desk_rejoin(*desk)) return *desk;
        (void)FAIL(&store->error,
                   "there is already a thread \"%s\"; join it before any system names it, or after "
                   "it has left",
                   name);
        return NULL;
    }
    return desk_open(world, name, joined ? DESK_JOINED : DESK_NAMED, 1);
}

bool placement_admit(neap_world *world, struct system *system) {
    neap_error *error = &world_store(world)->error;
    const neap_system_def *def = &system->def;
    if (!def->thread)
        return !def->tail || FAIL(error, "a tail needs a thread to run on; give it one");
    if (def->main_thread) return FAIL(error, "it asks for the main thread and another; pick one");
    if (def->tail && !tail_check(world, system)) return false;
    system->desk = placement_thread(world, def->thread, false);
    system->declaration.main_thread = system->declaration.placed = true;
    return system->desk && (!def->tail || tail_make(world, system));
}

void placement_prepare(neap_world *world, struct system *system) {
    atomic_store_explicit(&system->run.failed_row, NO_FAILURE, memory_order_relaxed);
    if (system->body.prepare) system->body.prepare(world, system);
}

double placement_patience(const neap_world *world, const struct system *system) {
    return system->def.deadline > 0 ? system->def.deadline : guard_errand_deadline(world);
}

neap_error placement_word_gone(const struct system *system) {
    const char *source = system->body.scripted ? system->declaration.source : NULL;
    neap_error text;
    error_set(&text, NEAP_FAILED,
              "%s%sits thread \"%s\" is gone: it has left, or took no work within the deadline",
              source ? source : "", source ? ": " : "", system->desk->name);
    return text;
}

void placement_fail(struct system *system) {
    run_break(&system->run, 0, 0, FAILURE_THREAD, placement_word_gone(system).message);
}

/* With no context, each that is due fails. */
static void run_in_turn(neap_world *world, const handover *handover, context *context) {
    for (size_t i = 0; i < handover->count; i++) {
        struct system *system = system_of(handover->systems[i]);
        if (!system->desk || (!handover->forced && !runs_may_start(world, system, handover->tick)))
            continue;
        runs_begin(world, system, handover->tick);
        if (!context) placement_fail(system);
        if (system->body.begun) system->body.begun(world, system);
        if (context && system->batches && run_failed_row(&system->run) == NO_FAILURE)
            batch_run(world, context, system, 0);
        else
            system->run.outbox.parcels.count = 0;
        runs_end(world, system);
    }
}

static void work(hand *hand, job *job) {
    hand->context.batch.host = &guarded_host_table;
    run_in_turn(hand->desk->world, (handover *)job, &hand->context);
}

static void hand_over(neap_world *world, handover *handover) {
    struct system *first = system_of(handover->systems[0]);
    handover->job = (job){.work = work, .system = first};
    if (!desk_queue(first->desk, &handover->job) ||
        !desk_await(first->desk, &handover->job, placement_patience(world, first)))
        run_in_turn(world, handover, NULL);
    world_show(world, MOMENT_HANDED_BACK, first);
}

size_t placement_run(neap_world *world, declaration *const *systems, size_t count, uint64_t tick) {
    struct system *first = system_of(systems[0]);
    if (!runs_may_start(world, first, tick)) return 1;
    if (first->tail) {
        tail_run(world, first->tail, tick);
        return 1;
    }
    handover handover = {.systems = systems, .count = 1, .tick = tick};
    for (; handover.count < count; handover.count++) {
        const struct system *next = system_of(systems[handover.count]);
        if (next->declaration.main_thread && (next->desk != first->desk || next->tail)) break;
    }
    hand_over(world, &handover);
    return handover.count;
}

void placement_run_one(neap_world *world, struct system *system, uint64_t tick) {
    declaration *const only = &system->declaration;
    placement_prepare(world, system);
    hand_over(world, &(handover){.systems = &only, .count = 1, .tick = tick, .forced = true});
}
