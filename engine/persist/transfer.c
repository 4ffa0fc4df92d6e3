#include "persist/transfer.h"

#include "async/async.h"
#include "async/pending_state.h"
#include "async/tail.h"
#include "persist/capture.h"
#include "persist/load.h"
#include "tick/tick.h"

#include <math.h>

typedef struct carrier {
    state_transfer *transfer;
    memory memory; /* its own, as a snapshot has */
    arena arena;
    bytes body;
} carrier;

void transfer_begin(state_transfer *transfer, neap_world *old, neap_world *new_world) {
    *transfer = (state_transfer){old, new_world, old, memory_used(&world_store(old)->memory),
                                 old->collector.cost};
    /* Relaxed, here and below: it is a tally. */
    atomic_fetch_add_explicit(&world_store(new_world)->memory.used, transfer->counted_bytes,
                              memory_order_relaxed);
    old->collector.cost = new_world->collector.cost = SIZE_MAX;
}

void transfer_activate(state_transfer *transfer, neap_world *to) {
    neap_world *from = transfer->active;
    if (from == to) return;
    pending_state_settle(from, true);
    if (async_of(from))
        VECTOR_EACH (tail, &async_of(from)->tails)
            job_queue_await(&(*tail)->executor->queue, &(*tail)->job.item, INFINITY);
    SWAP(world_store(from)->strings, world_store(to)->strings);
    transfer->active = to;
}

static bool adds_old_names(const char *was, const char *now) {
    return now && (!was || strcmp(was, now) != 0);
}

bool transfer_alike(const schema *a, const schema *b) {
    bool alike = b && a->kind == b->kind && a->shared == b->shared && schema_same_fields(a, b) &&
                 !adds_old_names(a->was, b->was);
    for (uint32_t i = 0; alike && i < a->field_count; i++)
        alike = !adds_old_names(a->fields[i].was, b->fields[i].was);
    return alike;
}

/* The observers are out of sight meanwhile, or the load would call them for every entity. */
static bool pass(carrier *carrier, bool with_rows) {
    neap_world *old = carrier->transfer->old;
    neap_world *new_world = carrier->transfer->new_world;
    const size_t old_observers = old->systems.observers.count;
    const size_t new_observers = new_world->systems.observers.count;
    old->systems.observers.count = new_world->systems.observers.count = carrier->body.count = 0;
    transfer_activate(carrier->transfer, old);
    writer writer = {
        .world = old, .memory = &carrier->memory, .body = &carrier->body, .whole = true};
    bool done =
        with_rows ? capture_world(&writer) : transfer_capture_rest(&writer, &carrier->arena);
    if (!done) world_store(new_world)->error = world_store(old)->error;
    transfer_activate(carrier->transfer, new_world);
    done = done && load_body(new_world, (load_source){.body = carrier->body.items,
                                                      .size = carrier->body.count,
                                                      .trusted = true,
                                                      .whole = true});
    old->systems.observers.count = old_observers;
    new_world->systems.observers.count = new_observers;
    return done;
}

static void transfer_stats(neap_world *old, neap_world *new_world) {
    new_world->time.owed = old->time.owed;
    world_store(new_world)->pool.offer_count = world_store(old)->pool.offer_count;
    new_world->stats.sync_nanoseconds = old->stats.sync_nanoseconds;
    new_world->stats.work = old->stats.work;
    new_world->structure.dropped = old->structure.dropped;
    VECTOR_EACH (each, &new_world->systems.all) {
        struct system *now = *each;
        const struct system *was =
            map_get(&old->systems.by_name, now->def.name, strlen(now->def.name));
        if (!was || background_of(now)) continue;
        now->stats.runs = was->stats.runs;
        now->stats.total_rows = was->stats.total_rows;
        now->stats.total_nanoseconds = was->stats.total_nanoseconds;
    }
}

static bool carry(carrier *carrier, bool spares_old) {
    state_transfer *transfer = carrier->transfer;
    if (!spares_old && !pass(carrier, false)) return false;
    table **targets = spares_old ? NULL : transfer_targets(transfer, &carrier->arena);
    if ((!targets && !pass(carrier, true)) || !transfer_observer_queues(transfer)) return false;
    if (targets) transfer_move_rows(transfer, targets);
    transfer_stats(transfer->old, transfer->new_world);
    tick_pass_on(transfer->old, transfer->new_world);
    return true;
}

bool transfer_state(state_transfer *transfer, bool spares_old) {
    carrier carrier = {.transfer = transfer};
    memory_init(&carrier.memory, world_store(transfer->old)->memory.allocator, SIZE_MAX);
    carrier.arena.memory = &carrier.memory;
    const bool done = carry(&carrier, spares_old);
    VECTOR_FREE(&carrier.memory, &carrier.body);
    arena_free(&carrier.arena);
    return done;
}

static neap_world *other_than(const state_transfer *transfer, const neap_world *world) {
    return world == transfer->old ? transfer->new_world : transfer->old;
}

neap_world *transfer_stop_inactive(state_transfer *transfer) {
    neap_world *gone = other_than(transfer, transfer->active);
    gone->systems.observers.count = 0;
    (void)world_finish(gone, NULL);
    return gone;
}

void transfer_end(state_transfer *transfer) {
    neap_world *survivor = transfer->active;
    /* Either difference may be below zero, and the sum wraps back. */
    const size_t passed = world_free(other_than(transfer, survivor));
    atomic_fetch_add_explicit(&world_store(survivor)->memory.used, passed - transfer->counted_bytes,
                              memory_order_relaxed);
    survivor->collector.cost = transfer->collection_cost;
}
