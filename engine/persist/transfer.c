#include "persist/transfer.h"

#include "async/async.h"
#include "async/pending_state.h"
#include "async/tail.h"
#include "persist/capture.h"
#include "persist/load.h"
#include "tick/tick.h"

#include <math.h>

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
    SWAP(world_store(from)->lists, world_store(to)->lists);
    transfer->active = to;
}

/* Captures the old world and loads that into the new one. `arena` has memory of its own. */
static bool copy_state(state_transfer *transfer, arena *arena, bool with_rows) {
    bytes body = {0};
    transfer_activate(transfer, transfer->old);
    bool done = with_rows ? capture_whole(transfer->old, arena->memory, &body)
                          : transfer_capture_rest(transfer->old, arena, &body);
    if (!done) world_store(transfer->new_world)->error = world_store(transfer->old)->error;
    transfer_activate(transfer, transfer->new_world);
    done = done && load_whole(transfer->new_world, &body, NULL);
    VECTOR_FREE(arena->memory, &body);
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
        const struct system *was = systems_get(old, now->def.name);
        if (!was || background_of(now)) continue;
        now->stats.runs = was->stats.runs;
        now->stats.total_rows = was->stats.total_rows;
        now->stats.total_nanoseconds = was->stats.total_nanoseconds;
    }
}

static bool move_or_copy(state_transfer *transfer, arena *arena, bool spares_old) {
    if (!spares_old && !copy_state(transfer, arena, false)) return false;
    table **targets = spares_old ? NULL : transfer_targets(transfer, arena);
    if ((!targets && !copy_state(transfer, arena, true)) || !transfer_observer_queues(transfer))
        return false;
    if (targets) transfer_move_rows(transfer, targets);
    transfer_stats(transfer->old, transfer->new_world);
    tick_pass_on(transfer->old, transfer->new_world);
    return true;
}

bool transfer_state(state_transfer *transfer, bool spares_old) {
    memory memory = store_memory_apart(world_store(transfer->old));
    arena arena = {.memory = &memory};
    const bool done = move_or_copy(transfer, &arena, spares_old);
    arena_free(&arena);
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
