/* transfer.h: observers. An entity that the old observer has entered stays entered if the new
 * observer matches it. That is worked out table by table, so an unchanged observer visits no
 * row. */
#include "persist/transfer.h"
#include "tick/observers.h"
#include "tick/sync.h"

static struct system *observer_named(const neap_world *world, const struct system *like) {
    struct system *found = map_get(&world->systems.by_name, like->def.name, strlen(like->def.name));
    return found && found->body.observes ? found : NULL;
}

/* A table of the new world with the components that the rows of an old table will have.
 */
static table *destination(neap_world *new_world, const table *from) {
    store *store = world_store(new_world);
    shape *shape = &new_world->structure.shape;
    shape->parts.count = 0;
    for (uint32_t i = 0; i < from->part_count; i++) {
        schema *now = schema_in(new_world, from->parts[i].schema);
        if (now && now->kind == KIND_COMPONENT && !shape_add(store, shape, now, now->defaults))
            return NULL;
    }
    table *to = table_find(store, shape->parts.items, (uint32_t)shape->parts.count);
    return to ? rules_final_table(&new_world->structure, to) : NULL;
}

/* After this, `destination` needs no memory. */
static bool make_destinations(neap_world *old, neap_world *new_world) {
    VECTOR_EACH (table, &world_store(old)->tables)
        if (new_world->systems.observers.count && (*table)->rows && !destination(new_world, *table))
            return false;
    return true;
}

/* The observer is the new world's, or NULL. */
static bool will_match(neap_world *new_world, const struct system *observer, const table *from) {
    const table *to = observer ? destination(new_world, from) : NULL;
    return to && query_matches(observer->observed.query, to);
}

static bool is_lost(neap_world *new_world, const struct system *was, const table *table) {
    return table->rows && query_matches(was->observed.query, table) &&
           !will_match(new_world, observer_named(new_world, was), table);
}

/* Whether the last values that one has kept for its exits suit the other. */
static bool keeps_alike(const observer_queue *a, const observer_queue *b) {
    if (a->keeps.count != b->keeps.count || a->query->with_count != b->query->with_count)
        return false;
    for (size_t i = 0; i < a->keeps.count; i++)
        if (strcmp(a->keeps.items[i]->name, b->keeps.items[i]->name) != 0 ||
            !schema_is_compatible(a->keeps.items[i], b->keeps.items[i]))
            return false;
    /* An exit counts on the components that its observer matches. */
    for (uint32_t i = 0; i < b->query->with_count; i++) {
        bool found = false;
        for (uint32_t j = 0; j < a->query->with_count; j++)
            found |= strcmp(a->query->terms[j]->name, b->query->terms[i]->name) == 0;
        if (!found) return false;
    }
    return true;
}

static bool owes_exits(neap_world *old, neap_world *new_world, const struct system *was) {
    const struct system *now = observer_named(new_world, was);
    if (!now || !keeps_alike(&was->observed, &now->observed))
        VECTOR_EACH (notification, &was->observed.log)
            if (notification->kept != NOTIFY_ENTER) return true;
    VECTOR_EACH (table, &world_store(old)->tables)
        if (is_lost(new_world, was, *table)) return true;
    return false;
}

/* Takes a table's entities out of one set, and puts those that it had in another, unless NULL. */
static void move_bits(const table *table, bytes *from, bytes *to) {
    VECTOR_EACH (chunk, &table->chunks)
        for (uint32_t row = 0; row < (*chunk)->count; row++) {
            const uint32_t slot = entity_slot(chunk_entities(*chunk)[row]);
            if (!bits_has(from, slot)) continue;
            bits_put(from, slot, false);
            if (to) bits_put(to, slot, true);
        }
}

/* The observer is finished as if it had entered only those that are lost. */
static bool call_exits(neap_world *old, neap_world *new_world, struct system *was) {
    store *store = world_store(old);
    bytes *entered = &was->observed.entered;
    world_enter(old);
    sync_land(old);
    world_leave(old);
    bytes lost = {0};
    if (!bits_reserve(&store->memory, &lost, entered->count * 8 + 1))
        return FAIL_MEMORY(&store->error);
    VECTOR_EACH (table, &store->tables)
        if (is_lost(new_world, was, *table)) move_bits(*table, entered, &lost);
    SWAP(*entered, lost);
    const bool finished = observers_finish(old, was);
    SWAP(*entered, lost);
    VECTOR_FREE(&store->memory, &lost);
    return observer_queue_enter_all(&old->structure, &was->observed) && finished;
}

bool transfer_call_exits(neap_world *old, neap_world *new_world) {
    if (!make_destinations(old, new_world)) return FAIL_MEMORY(&world_store(old)->error);
    neap_error first = {0};
    VECTOR_EACH (was, &old->systems.observers)
        if (owes_exits(old, new_world, *was) && !call_exits(old, new_world, *was) && !first.status)
            first = world_store(old)->error;
    if (first.status) world_store(old)->error = first;
    return !first.status;
}

static bool log_entries(memory *memory, observer_queue *observed, const table *table) {
    if (!VECTOR_RESERVE(memory, &observed->log, table->rows)) return false;
    VECTOR_EACH (chunk, &table->chunks)
        for (uint32_t row = 0; row < (*chunk)->count; row++)
            observed->log.items[observed->log.count++] =
                (notification){chunk_entities(*chunk)[row], NOTIFY_ENTER};
    return true;
}

static bool inherit(memory *memory, observer_queue *now, const observer_queue *was) {
    const size_t size = was->entered.count;
    if (!VECTOR_RESERVE(memory, &now->log, was->log.count + 1) ||
        !bytes_append(memory, &now->kept, was->kept.items, was->kept.count) ||
        (size && !bits_reserve(memory, &now->entered, size * 8 - 1)))
        return false;
    if (size) memcpy(now->entered.items, was->entered.items, size);
    const bool takes_exits = keeps_alike(was, now);
    VECTOR_EACH (notification, &was->log)
        if (takes_exits || notification->kept == NOTIFY_ENTER)
            now->log.items[now->log.count++] = *notification;
    return true;
}

static bool transfer_queue(state_transfer *transfer, struct system *observer, const query *all) {
    memory *memory = &world_store(transfer->new_world)->memory;
    const struct system *was = observer_named(transfer->old, observer);
    observer_queue *now = &observer->observed;
    now->log.count = now->kept.count = 0;
    VECTOR_FREE(memory, &now->entered);
    if (!bits_reserve(memory, &now->entered, world_store(transfer->old)->entities.slots.capacity) ||
        (was && !inherit(memory, now, &was->observed)))
        return false;
    VECTOR_EACH (each, &all->tables) {
        const table *table = *each;
        if (!table->rows) continue;
        const bool matched = was && query_matches(was->observed.query, table);
        const bool matches = will_match(transfer->new_world, observer, table);
        if (matches && !matched && !log_entries(memory, now, table)) return false;
        /* Another observer's exits can have moved an entity here since this one's were called. */
        if (matched && !matches) move_bits(table, &now->entered, NULL);
    }
    return true;
}

bool transfer_observer_queues(state_transfer *transfer) {
    store *store = world_store(transfer->old);
    query *all = query_by_names(store, NULL, NULL);
    bool done =
        all && query_refresh(store, all) && make_destinations(transfer->old, transfer->new_world);
    VECTOR_EACH (observer, &transfer->new_world->systems.observers)
        done = done && transfer_queue(transfer, *observer, all);
    return done || FAIL_MEMORY(&world_store(transfer->new_world)->error);
}
