/* handover.h: observers. An entity that the old one has entered and its heir matches stays entered.
 * Which do is worked out table by table, so an observer that is as it was visits no row. */
#include "exec/observers.h"
#include "exec/sync.h"
#include "persist/handover.h"

static struct system *observer_named(const neap_world *world, const struct system *like) {
    struct system *found = map_get(&world->system_names, like->def.name, strlen(like->def.name));
    return found && found->body.observes ? found : NULL;
}

/* A table of the heir's with the components that the rows of one of the old world's will have. */
static table *destination(neap_world *heir, const table *from) {
    store *store = world_store(heir);
    shape *shape = &heir->structure.shape;
    shape->parts.count = 0;
    for (uint32_t i = 0; i < from->part_count; i++) {
        schema *now = namesake(heir, from->parts[i].schema);
        if (now && now->kind == KIND_COMPONENT && !shape_add(store, shape, now, now->defaults))
            return NULL;
    }
    table *to = table_find(store, shape->parts.items, (uint32_t)shape->parts.count);
    return to ? shape_settle(&heir->structure, to) : NULL;
}

/* Finding one again then takes no memory. */
static bool make_destinations(neap_world *old, neap_world *heir) {
    VECTOR_EACH (table, &world_store(old)->tables)
        if (heir->observers.count && (*table)->rows && !destination(heir, *table)) return false;
    return true;
}

/* The observer is the heir's, or NULL. */
static bool will_match(neap_world *heir, const struct system *observer, const table *from) {
    const table *to = observer ? destination(heir, from) : NULL;
    return to && query_matches(observer->sightings.query, to);
}

static bool is_lost(neap_world *heir, const struct system *was, const table *table) {
    return table->rows && query_matches(was->sightings.query, table) &&
           !will_match(heir, observer_named(heir, was), table);
}

/* Whether the last values that one has kept for its exits suit the other. */
static bool keeps_alike(const sightings *a, const sightings *b) {
    if (a->keeps.count != b->keeps.count || a->query->with_count != b->query->with_count)
        return false;
    for (size_t i = 0; i < a->keeps.count; i++)
        if (strcmp(a->keeps.items[i]->name, b->keeps.items[i]->name) != 0 ||
            !handover_alike(a->keeps.items[i], b->keeps.items[i]))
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

static bool owes_exits(neap_world *old, neap_world *heir, const struct system *was) {
    const struct system *now = observer_named(heir, was);
    if (!now || !keeps_alike(&was->sightings, &now->sightings))
        VECTOR_EACH (sighting, &was->sightings.log)
            if (sighting->kept != SIGHTING_ENTER) return true;
    VECTOR_EACH (table, &world_store(old)->tables)
        if (is_lost(heir, was, *table)) return true;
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
static bool dismiss(neap_world *old, neap_world *heir, struct system *was) {
    store *store = world_store(old);
    bytes *entered = &was->sightings.entered;
    guard_enter(old);
    sync_land(old);
    guard_leave(old);
    bytes lost = {0};
    if (!bits_reserve(&store->memory, &lost, entered->count * 8 + 1))
        return FAIL_MEMORY(&store->error);
    VECTOR_EACH (table, &store->tables)
        if (is_lost(heir, was, *table)) move_bits(*table, entered, &lost);
    SWAP(*entered, lost);
    const bool finished = observers_finish(old, was);
    SWAP(*entered, lost);
    VECTOR_FREE(&store->memory, &lost);
    return sightings_enter_all(&old->structure, &was->sightings) && finished;
}

bool handover_dismiss(neap_world *old, neap_world *heir) {
    if (!make_destinations(old, heir)) return FAIL_MEMORY(&world_store(old)->error);
    neap_error first = {0};
    VECTOR_EACH (was, &old->observers)
        if (owes_exits(old, heir, *was) && !dismiss(old, heir, *was) && !first.status)
            first = world_store(old)->error;
    if (first.status) world_store(old)->error = first;
    return !first.status;
}

static bool log_entries(memory *memory, sightings *sightings, const table *table) {
    if (!VECTOR_RESERVE(memory, &sightings->log, table->rows)) return false;
    VECTOR_EACH (chunk, &table->chunks)
        for (uint32_t row = 0; row < (*chunk)->count; row++)
            sightings->log.items[sightings->log.count++] =
                (sighting){chunk_entities(*chunk)[row], SIGHTING_ENTER};
    return true;
}

static bool inherit(memory *memory, sightings *now, const sightings *was) {
    const size_t size = was->entered.count;
    if (!VECTOR_RESERVE(memory, &now->log, was->log.count + 1) ||
        !bytes_append(memory, &now->kept, was->kept.items, was->kept.count) ||
        (size && !bits_reserve(memory, &now->entered, size * 8 - 1)))
        return false;
    if (size) memcpy(now->entered.items, was->entered.items, size);
    const bool takes_exits = keeps_alike(was, now);
    VECTOR_EACH (sighting, &was->log)
        if (takes_exits || sighting->kept == SIGHTING_ENTER)
            now->log.items[now->log.count++] = *sighting;
    return true;
}

static bool hand_on(handover *handover, struct system *observer, const query *all) {
    memory *memory = &world_store(handover->heir)->memory;
    const struct system *was = observer_named(handover->old, observer);
    sightings *now = &observer->sightings;
    now->log.count = now->kept.count = 0;
    VECTOR_FREE(memory, &now->entered);
    if (!bits_reserve(memory, &now->entered, world_store(handover->old)->entities.slots.capacity) ||
        (was && !inherit(memory, now, &was->sightings)))
        return false;
    VECTOR_EACH (each, &all->tables) {
        const table *table = *each;
        if (!table->rows) continue;
        const bool matched = was && query_matches(was->sightings.query, table);
        const bool matches = will_match(handover->heir, observer, table);
        if (matches && !matched && !log_entries(memory, now, table)) return false;
        /* Another observer's exits can have moved an entity here since this one was dismissed. */
        if (matched && !matches) move_bits(table, &now->entered, NULL);
    }
    return true;
}

bool handover_sightings(handover *handover) {
    store *store = world_store(handover->old);
    query *all = query_by_names(store, NULL, NULL);
    bool done =
        all && query_refresh(store, all) && make_destinations(handover->old, handover->heir);
    VECTOR_EACH (observer, &handover->heir->observers)
        done = done && hand_on(handover, *observer, all);
    return done || FAIL_MEMORY(&world_store(handover->heir)->error);
}
