/* transfer.h: observers. An entity that the old observer has entered stays entered if the new
 * observer matches it. That is worked out chunk by chunk, so an unchanged observer visits no
 * row, unless sparse components have a part in it. */
#include "persist/transfer.h"
#include "structure/flips.h"
#include "tick/observers.h"
#include "tick/sync.h"

static struct system *observer_named(const neap_world *world, const struct system *like) {
    struct system *found = systems_get(world, like->def.name);
    return found && found->body.observes ? found : NULL;
}

/* Steps through the old world's rows in row order, taking together those that observers treat
 * alike. */
typedef struct row_cursor {
    const store *store;
    const span_list *spans;
    size_t next;
    bool by_members; /* sparse components may set rows of one table apart */
    span rows;
} row_cursor;

static bool observes_sparse(const neap_world *world) {
    VECTOR_EACH (observed, &world->structure.observed)
        if ((*observed)->query->has_sparse) return true;
    return false;
}

/* `all` is the refreshed query of all the old world's rows. */
static row_cursor rows_of(neap_world *old, neap_world *new_world, const query *all) {
    bool by_members =
        observes_sparse(old) || observes_sparse(new_world) || new_world->structure.rules.has_sparse;
    VECTOR_EACH (members, &world_store(old)->sparse) {
        const schema *now = schema_in(new_world, sparse_schema(*members));
        by_members |= now && !now->sparse;
    }
    return (row_cursor){.store = world_store(old), .spans = &all->spans, .by_members = by_members};
}

static bool have_same_members(const store *store, neap_entity a, neap_entity b) {
    VECTOR_EACH (members, &store->sparse)
        if (sparse_has(*members, a) != sparse_has(*members, b)) return false;
    return true;
}

static bool next_rows(row_cursor *cursor) {
    span *rows = &cursor->rows;
    rows->begin += rows->count;
    if (!rows->chunk || rows->begin == rows->chunk->count) {
        if (cursor->next == cursor->spans->count) return false;
        *rows = cursor->spans->items[cursor->next++];
    }
    const neap_entity *ids = chunk_entities(rows->chunk) + rows->begin;
    const uint32_t left = rows->chunk->count - rows->begin;
    rows->count = cursor->by_members ? 1 : left;
    while (rows->count < left && have_same_members(cursor->store, *ids, ids[rows->count]))
        rows->count++;
    return true;
}

static bool add_component(neap_world *new_world, const schema *was) {
    structure *structure = &new_world->structure;
    schema *now = schema_in(new_world, was);
    return !now || now->kind != KIND_COMPONENT ||
           (shape_add(&structure->store, &structure->shape, now, now->defaults) &&
            flips_aim(&structure->store, &structure->flips, 0, now, true));
}

/* A table of the new world with the components that the cursor's rows will have. That world's flips
 * are then their sparse ones. */
static table *destination(neap_world *new_world, const row_cursor *cursor) {
    structure *structure = &new_world->structure;
    const table *from = cursor->rows.chunk->table;
    const neap_entity first = chunk_entities(cursor->rows.chunk)[cursor->rows.begin];
    structure->shape.parts.count = structure->flips.count = 0;
    for (uint32_t i = 0; i < from->part_count; i++)
        if (!add_component(new_world, from->parts[i].schema)) return NULL;
    VECTOR_EACH (members, &cursor->store->sparse)
        if (sparse_has(*members, first) && !add_component(new_world, sparse_schema(*members)))
            return NULL;
    table *to = table_find(&structure->store, structure->shape.parts.items,
                           (uint32_t)structure->shape.parts.count);
    return to ? rules_final_for(structure, 0, to) : NULL;
}

/* Gives a cursor at the first of the rows. For these, `destination` then needs no memory. */
static bool make_destinations(neap_world *old, neap_world *new_world, row_cursor *start) {
    const query *all = query_all(world_store(old));
    if (!all) return false;
    *start = rows_of(old, new_world, all);
    for (row_cursor at = *start; new_world->systems.observers.count && next_rows(&at);)
        if (!destination(new_world, &at)) return false;
    return true;
}

/* In these the observer may be NULL. */
static bool has_matched(const struct system *was, const row_cursor *at) {
    return was && query_holds(was->observed.query, (place){at->rows.chunk, at->rows.begin});
}

static bool will_match(neap_world *new_world, const struct system *now, const row_cursor *at) {
    const table *to = now ? destination(new_world, at) : NULL;
    return to && flips_match(&new_world->structure.flips, 0, to, now->observed.query);
}

static bool is_lost(neap_world *new_world, const struct system *was, const row_cursor *at) {
    return has_matched(was, at) && !will_match(new_world, observer_named(new_world, was), at);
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

static bool owes_exits(neap_world *new_world, const struct system *was, row_cursor at) {
    const struct system *now = observer_named(new_world, was);
    if (!now || !keeps_alike(&was->observed, &now->observed))
        VECTOR_EACH (notification, &was->observed.log)
            if (notification->kept != NOTIFY_ENTER) return true;
    while (next_rows(&at))
        if (is_lost(new_world, was, &at)) return true;
    return false;
}

/* Takes some rows' entities out of one set, and puts those that it had in another, unless NULL. */
static void move_bits(span rows, bytes *from, bytes *to) {
    for (uint32_t row = rows.begin; row < rows.begin + rows.count; row++) {
        const uint32_t slot = entity_slot(chunk_entities(rows.chunk)[row]);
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
    row_cursor at;
    if (!make_destinations(old, new_world, &at) ||
        !bits_reserve(&store->memory, &lost, entered->count * 8 + 1))
        return FAIL_MEMORY(&store->error);
    while (next_rows(&at))
        if (is_lost(new_world, was, &at)) move_bits(at.rows, entered, &lost);
    SWAP(*entered, lost);
    const bool finished = observers_finish(old, was);
    SWAP(*entered, lost);
    VECTOR_FREE(&store->memory, &lost);
    return observer_queue_enter_all(&old->structure, &was->observed) && finished;
}

bool transfer_call_exits(neap_world *old, neap_world *new_world) {
    neap_error first = {0};
    row_cursor start = {0};
    VECTOR_EACH (was, &old->systems.observers) {
        if (!start.store && !make_destinations(old, new_world, &start))
            return FAIL_MEMORY(&world_store(old)->error);
        if (!owes_exits(new_world, *was, start)) continue;
        if (!call_exits(old, new_world, *was) && !first.status) first = world_store(old)->error;
        start.store = NULL; /* rows may have moved */
    }
    if (first.status) world_store(old)->error = first;
    return !first.status;
}

static bool log_entries(memory *memory, observer_queue *observed, span rows) {
    if (!VECTOR_RESERVE(memory, &observed->log, rows.count)) return false;
    for (uint32_t row = rows.begin; row < rows.begin + rows.count; row++)
        observed->log.items[observed->log.count++] =
            (notification){chunk_entities(rows.chunk)[row], NOTIFY_ENTER, false};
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

static bool transfer_queue(state_transfer *transfer, struct system *observer, row_cursor at) {
    memory *memory = &world_store(transfer->new_world)->memory;
    const struct system *was = observer_named(transfer->old, observer);
    observer_queue *now = &observer->observed;
    now->log.count = now->kept.count = 0;
    VECTOR_FREE(memory, &now->entered);
    if (!bits_reserve(memory, &now->entered, world_store(transfer->old)->entities.slots.capacity) ||
        (was && !inherit(memory, now, &was->observed)))
        return false;
    while (next_rows(&at)) {
        const bool matched = has_matched(was, &at);
        const bool matches = will_match(transfer->new_world, observer, &at);
        if (matches && !matched && !log_entries(memory, now, at.rows)) return false;
        /* Another observer's exits can have moved an entity here since this one's were called. */
        if (matched && !matches) move_bits(at.rows, &now->entered, NULL);
    }
    return true;
}

bool transfer_observer_queues(state_transfer *transfer) {
    row_cursor start;
    bool done = make_destinations(transfer->old, transfer->new_world, &start);
    VECTOR_EACH (observer, &transfer->new_world->systems.observers)
        done = done && transfer_queue(transfer, *observer, start);
    return done || FAIL_MEMORY(&world_store(transfer->new_world)->error);
}
