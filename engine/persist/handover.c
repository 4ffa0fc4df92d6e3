#include "persist/handover.h"

#include "exec/beside/beside.h"
#include "exec/beside/flight.h"
#include "exec/beside/tail.h"
#include "exec/tick.h"
#include "persist/capture.h"
#include "persist/load.h"

#include <math.h>

typedef struct carrier {
    handover *handover;
    memory memory; /* its own, as a snapshot has */
    arena arena;
    bytes body;
} carrier;

void handover_begin(handover *handover, neap_world *old, neap_world *heir) {
    *handover = (struct handover){old, heir, old, memory_used(&world_store(old)->memory),
                                  old->collection_cost};
    /* Relaxed, here and below: it is a tally. */
    atomic_fetch_add_explicit(&world_store(heir)->memory.used, handover->loan,
                              memory_order_relaxed);
    old->collection_cost = heir->collection_cost = SIZE_MAX;
}

void handover_lend(handover *handover, neap_world *to) {
    neap_world *from = handover->holder;
    if (from == to) return;
    flight_settle(from, true);
    if (from->beside)
        VECTOR_EACH (tail, &from->beside->tails)
            desk_await((*tail)->desk, &(*tail)->errand.job, INFINITY);
    SWAP(world_store(from)->strings, world_store(to)->strings);
    handover->holder = to;
}

static bool adds_old_names(const char *was, const char *now) {
    return now && (!was || strcmp(was, now) != 0);
}

bool handover_alike(const schema *a, const schema *b) {
    bool alike = b && a->kind == b->kind && a->shared == b->shared && schema_same_fields(a, b) &&
                 !adds_old_names(a->was, b->was);
    for (uint32_t i = 0; alike && i < a->field_count; i++)
        alike = !adds_old_names(a->fields[i].was, b->fields[i].was);
    return alike;
}

/* The observers are out of sight meanwhile, or the load would call them for every entity. */
static bool pass(carrier *carrier, bool with_rows) {
    neap_world *old = carrier->handover->old;
    neap_world *heir = carrier->handover->heir;
    const size_t old_observers = old->observers.count;
    const size_t new_observers = heir->observers.count;
    old->observers.count = heir->observers.count = carrier->body.count = 0;
    handover_lend(carrier->handover, old);
    writer writer = {
        .world = old, .memory = &carrier->memory, .body = &carrier->body, .whole = true};
    bool done =
        with_rows ? capture_world(&writer) : handover_capture_rest(&writer, &carrier->arena);
    if (!done) world_store(heir)->error = world_store(old)->error;
    handover_lend(carrier->handover, heir);
    done = done && load_body(heir, (load_source){.body = carrier->body.items,
                                                 .size = carrier->body.count,
                                                 .trusted = true,
                                                 .whole = true});
    old->observers.count = old_observers;
    heir->observers.count = new_observers;
    return done;
}

static void pass_figures(neap_world *old, neap_world *heir) {
    heir->owed = old->owed;
    heir->wakes = old->wakes;
    heir->sync_nanoseconds = old->sync_nanoseconds;
    heir->structure.dropped = old->structure.dropped;
    VECTOR_EACH (each, &heir->systems) {
        struct system *now = *each;
        const struct system *was =
            map_get(&old->system_names, now->def.name, strlen(now->def.name));
        if (!was || now->background) continue;
        now->runs = was->runs;
        now->total_rows = was->total_rows;
        now->total_nanoseconds = was->total_nanoseconds;
    }
}

static bool carry(carrier *carrier, bool spares_old) {
    handover *handover = carrier->handover;
    if (!spares_old && !pass(carrier, false)) return false;
    table **targets = spares_old ? NULL : handover_targets(handover, &carrier->arena);
    if ((!targets && !pass(carrier, true)) || !handover_sightings(handover)) return false;
    if (targets) handover_move_rows(handover, targets);
    pass_figures(handover->old, handover->heir);
    tick_pass_on(handover->old, handover->heir);
    return true;
}

bool handover_carry(handover *handover, bool spares_old) {
    carrier carrier = {.handover = handover};
    memory_init(&carrier.memory, world_store(handover->old)->memory.allocator, SIZE_MAX);
    carrier.arena.memory = &carrier.memory;
    const bool done = carry(&carrier, spares_old);
    VECTOR_FREE(&carrier.memory, &carrier.body);
    arena_free(&carrier.arena);
    return done;
}

static neap_world *other_than(const handover *handover, const neap_world *world) {
    return world == handover->old ? handover->heir : handover->old;
}

neap_world *handover_silence(handover *handover) {
    neap_world *gone = other_than(handover, handover->holder);
    gone->observers.count = 0;
    (void)world_finish(gone, NULL);
    return gone;
}

void handover_end(handover *handover) {
    neap_world *survivor = handover->holder;
    /* Either difference may be below zero, and the sum wraps back. */
    const size_t passed = world_free(other_than(handover, survivor));
    atomic_fetch_add_explicit(&world_store(survivor)->memory.used, passed - handover->loan,
                              memory_order_relaxed);
    survivor->collection_cost = handover->collection_cost;
}
