/* loader.h: the state of systems and observers. One that the body doesn't name starts as if it
 * had just been declared. */
#include "persist/loader.h"
#include "storage/query_sparse.h"
#include "tick/failure.h"
#include "tick/observers.h"
#include "tick/sync.h"

#include <string.h>

static void add_once(loader *loader, map *set, const char *name, size_t length) {
    if (!map_get(set, name, length))
        loader_has_room(loader, map_put(&loader->store->memory, set, name, length, set));
}

void list_system(loader *loader) {
    const char *name = take_name(loader);
    const namesake *only = names_namesakes(&loader->world->systems.names, name);
    if (systems_get(loader->world, name))
        add_once(loader, &loader->system_names, name, strlen(name));
    else if (only && !only->next)
        add_once(loader, &loader->bare_packs, only->name, only->pack_length);
}

const char *take_system_name(loader *loader) {
    const char *name = take_name(loader);
    if (systems_get(loader->world, name)) return name;
    candidates candidates = {0};
    for (const namesake *each = names_namesakes(&loader->world->systems.names, name); each;
         each = each->next)
        if (!map_get_text(&loader->system_names, each->name))
            candidates_offer(loader, &candidates, each->name, each->pack_length);
    return candidates.count == 1 ? candidates.name : name;
}

static const uint64_t *take_pairs(loader *loader, unsigned kinds, size_t *count) {
    *count = take_count(loader);
    const uint64_t *pairs = (const uint64_t *)loader->at;
    for (size_t i = 0; !loader->failed && i < *count; i++) {
        const saved_schema *schema = take_schema(loader, kinds);
        if (schema) take_up_to(loader, kinds == KIND_EVENT ? schema->count : UINT32_MAX);
    }
    return pairs;
}

static void report(loader *loader, const char *name, const char *what, const char *of,
                   uint64_t number) {
    const load_listener *listener = loader->source.listener;
    if (listener) listener->system(listener->user, name, what, of, number);
}

static void report_pairs(loader *loader, const char *name, const char *what, const uint64_t *pairs,
                         size_t count) {
    for (size_t i = 0; i < count; i++)
        report(loader, name, what, loader->schemas.items[pairs[i * 2]]->name, pairs[i * 2 + 1]);
}

void read_system(loader *loader) {
    const char *name = take_system_name(loader);
    saved_system saved = {.now = systems_get(loader->world, name),
                          .enabled = take_up_to(loader, 1)};
    saved.watches = take_pairs(loader, KIND_COMPONENT | KIND_RESOURCE, &saved.watch_count);
    saved.readers = take_pairs(loader, KIND_EVENT, &saved.reader_count);
    /* Format 1 doesn't say. */
    saved.switched_by = saved.enabled ? SWITCHED_BY_CODE : SWITCHED_BY_RUN;
    if (loader->at < loader->end)
        saved.switched_by = (switcher)take_up_to(loader, SWITCHED_BY_FAILURE);
    if (loader->at < loader->end) saved.lookups_seen = take_number(loader);
    if (loader->at < loader->end) saved.has_full_stream = take_up_to(loader, 1);
    const bool has_all = loader->systems.count == loader->world->systems.all.count;
    if (!loader_expect(loader, !saved.now || !has_all, "it is there twice")) return;
    if (saved.now && loader->source.retries && saved.switched_by == SWITCHED_BY_FAILURE &&
        !saved.now->state.is_declared_off)
        loader_note(loader, "altered: system \"%s\" had failed, and gets another try", name);
    report(loader, name, "enabled", NULL, saved.enabled);
    report_pairs(loader, name, "last stamp seen of", saved.watches, saved.watch_count);
    report_pairs(loader, name, "unread events of", saved.readers, saved.reader_count);
    if (saved.now)
        loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->systems, saved));
    else if (names_namesakes(&loader->world->systems.names, name))
        loader_note(loader,
                    "dropped: the state of system \"%s\", as it can't be told whose that is", name);
    else
        loader_note(loader, "dropped: the state of system \"%s\", which nothing declares", name);
}

static void read_news(loader *loader, bool is_owed) {
    const char *name = take_system_name(loader);
    const bool is_loss = !is_owed || take_up_to(loader, 1);
    const saved_schema *schema = is_loss ? take_schema(loader, KIND_COMPONENT) : NULL;
    saved_removed saved = {.count = take_count(loader)};
    saved.ids = take_array(loader, saved.count, WORD);
    uint32_t last = 0;
    for (size_t i = 0; !loader->failed && i < saved.count; last = entity_slot(saved.ids[i++]))
        loader_expect(loader,
                      entity_slot(saved.ids[i]) > last && loader_is_alive(loader, saved.ids[i]),
                      "an entity is dead, or out of order");
    if (loader->failed) return;
    report(loader, name, schema ? "entities that have lost" : "entities owed a change",
           schema ? schema->name : NULL, saved.count);
    const struct system *now = systems_get(loader->world, name);
    if (!now || (schema && !schema->now)) return;
    saved.now =
        (is_owed ? selection_owed : selection_removed)(&now->rows, schema ? schema->now : NULL);
    /* With no `where` to keep them, every row becomes news. */
    for (size_t i = 0; !schema && !saved.now && i < loader->systems.count; i++)
        if (loader->systems.items[i].now == now)
            loader->systems.items[i].watch_count = loader->systems.items[i].lookups_seen = 0;
    if (saved.now &&
        loader_check(loader, removed_reserve_slots(loader->store, saved.now, last + 1)))
        loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->removed, saved));
}

void read_removed(loader *loader) {
    read_news(loader, false);
}

void read_owed(loader *loader) {
    read_news(loader, true);
}

void read_runs(loader *loader) {
    loader->placeholder_offset = take_up_to(loader, (1ULL << ROW_AND_CALL_BITS) - 1);
    /* They are listed in the order of their own sections. */
    size_t at = 0;
    for (size_t left = take_count(loader); left && !loader->failed; left--) {
        const struct system *now = systems_get(loader->world, take_system_name(loader));
        const bool commanded = take_up_to(loader, 1);
        const uint64_t repeats = take_number(loader);
        while (now && at < loader->systems.count && loader->systems.items[at].now != now) at++;
        if (!now || at == loader->systems.count) continue;
        loader->systems.items[at].commanded = commanded;
        loader->systems.items[at].repeats = repeats;
    }
}

/* An exit can count on the components that its observer matches, so those start as defaults. */
static notification start_exit(loader *loader, observer_queue *into, neap_entity entity) {
    const notification exit = {entity, into->kept.count, false};
    if (!loader_has_room(loader,
                         bytes_append(&loader->store->memory, &into->kept, NULL, into->kept_size)))
        return exit;
    VECTOR_EACH (schema, &into->keeps)
        for (uint32_t i = 0; i < into->query->with_count; i++)
            if (into->query->terms[i] == *schema)
                memcpy(notification_keep(into, &exit, *schema), (*schema)->defaults,
                       (*schema)->size);
    return exit;
}

/* `into` is NULL if it is only to be passed over. */
static void read_notification(loader *loader, observer_queue *into) {
    notification notification = {take_number(loader), NOTIFY_ENTER, false};
    loader_expect(loader, !(notification.entity >> (SLOT_BITS + GENERATION_BITS)),
                  "an id is out of range");
    const uint64_t kind = take_up_to(loader, 2);
    const bool is_exit = kind == 1;
    notification.is_change = kind == 2;
    if (is_exit && into) notification = start_exit(loader, into, notification.entity);
    for (size_t left = is_exit ? take_count(loader) : 0; left && !loader->failed; left--) {
        const saved_schema *schema = take_schema(loader, KIND_COMPONENT);
        const uint8_t **columns = schema ? take_columns(loader, schema, 1) : NULL;
        uint8_t *record =
            columns && into ? notification_keep(into, &notification, schema->now) : NULL;
        if (record) convert_records(loader, schema, columns, 0, record, 1);
    }
    if (into)
        loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &into->log, notification));
}

void read_observer(loader *loader) {
    const char *name = take_system_name(loader);
    saved_observer saved = {.now = systems_get(loader->world, name),
                            .unentered_count = take_count(loader)};
    saved.unentered = take_array(loader, saved.unentered_count, WORD);
    for (size_t i = 0; !loader->failed && i < saved.unentered_count; i++)
        loader_expect(loader, loader_is_alive(loader, saved.unentered[i]), "an entity is dead");
    VECTOR_EACH (other, &loader->observers)
        loader_expect(loader, other->now != saved.now, "it is there twice");
    observer_queue *into = NULL;
    if (saved.now && saved.now->body.observes) {
        const observer_queue *real = &saved.now->observed;
        saved.observed = (observer_queue){
            .query = real->query, .keeps = real->keeps, .kept_size = real->kept_size};
        if (!loader_has_room(loader,
                             VECTOR_PUSH(&loader->store->memory, &loader->observers, saved)))
            return;
        into = &loader->observers.items[loader->observers.count - 1].observed;
    }
    const size_t count = take_count(loader);
    for (size_t i = 0; !loader->failed && i < count; i++) read_notification(loader, into);
    if (count) report(loader, name, "notifications to be told", NULL, count);
}

/* Room to log every old match as leaving, and then every new one as entering. */
static bool reserve_observer(store *store, observer_queue *observed) {
    query *query = observed->query;
    if (!query_rebuild(store, query)) return false;
    size_t rows = 0;
    size_t chunks = 0;
    VECTOR_EACH (table, &query->tables) {
        rows += (*table)->expected;
        chunks += (*table)->chunks.count;
    }
    if (query->has_sparse && !query_sparse_reserve(store, rows, chunks)) return false;
    /* Each member of a sparse term can begin or end one more span. */
    for (uint32_t i = 0; i < query_length(query); i++) {
        const table *members = query->terms[i] ? query->terms[i]->sparse : NULL;
        if (members) chunks += members->expected;
        if (members && i < query->with_count && members->expected < rows) rows = members->expected;
    }
    memory *memory = &store->memory;
    return VECTOR_RESERVE(memory, &query->spans, chunks) &&
           VECTOR_RESERVE(memory, &observed->log, 1 + (rows > query->rows ? rows : query->rows)) &&
           VECTOR_RESERVE(memory, &observed->kept, query->rows * observed->kept_size + 1) &&
           bits_reserve(memory, &observed->entered, store->entities.slots.capacity);
}

void reserve_observer_queue(loader *loader) {
    VECTOR_EACH (observer, &loader->world->systems.observers)
        loader_has_room(loader, reserve_observer(loader->store, &(*observer)->observed));
}

static void place_system(const loader *loader, const saved_system *saved) {
    struct system *system = saved->now;
    saved_schema *const *schemas = loader->schemas.items;
    system_mark_enabled(system, saved->enabled);
    system->state.switched_by = saved->switched_by;
    /* A pack's namesake that is new has a stream of its own, but the game's has only the bare one.
     */
    const char *bare = names_bare(&system->declaration);
    system_set_stream(system, bare != system->declaration.name &&
                                  (saved->has_full_stream || systems_get(loader->world, bare)));
    system_mark_commanded(system, saved->commanded);
    system->state.repeats = saved->repeats;
    system->rows.lookups.seen = saved->lookups_seen;
    system->run.tick = loader->tick;
    for (size_t pair = 0; pair < saved->watch_count * 2; pair += 2)
        for (uint32_t i = 0; i < system->rows.watch_count; i++)
            if (system->rows.watches[i].schema == schemas[saved->watches[pair]]->now)
                system->rows.watches[i].seen = (uint32_t)saved->watches[pair + 1];
    for (size_t pair = 0; pair < saved->reader_count * 2; pair += 2)
        for (uint32_t i = 0; i < system->run.reader_count; i++) {
            reader *reader = &system->run.readers[i];
            if (reader->queue->schema == schemas[saved->readers[pair]]->now && reader->queue->end)
                reader->next = reader->queue->end - saved->readers[pair + 1];
        }
}

void place_systems(loader *loader) {
    VECTOR_EACH (each, &loader->world->systems.all) {
        struct system *system = *each;
        system_mark_commanded(system, false);
        system->state.repeats = system->rows.lookups.seen = 0;
        for (uint32_t i = 0; i < system->rows.where.owed_count; i++)
            removed_clear(&system->rows.where.owed[i]);
        for (uint32_t i = 0; i < system->rows.watch_count; i++) system->rows.watches[i].seen = 0;
        for (uint32_t i = 0; i < system->run.reader_count; i++) {
            system->run.readers[i].next = system->run.readers[i].queue->fresh;
            if (!loader->source.whole) system->run.readers[i].missed = 0;
        }
    }
    VECTOR_EACH (saved, &loader->systems) place_system(loader, saved);
    VECTOR_EACH (set, &loader->store->removed_sets) removed_clear(*set);
    VECTOR_EACH (saved, &loader->removed)
        for (size_t i = 0; i < saved->count; i++) removed_put(saved->now, saved->ids[i]);
}

void switch_systems(loader *loader) {
    VECTOR_EACH (saved, &loader->systems) {
        struct system *system = saved->now;
        if (saved->switched_by == SWITCHED_BY_RUN ||
            system->state.enabled != system->state.is_declared_off)
            continue;
        if (!system_enable(&loader->world->structure, system, !system->state.enabled,
                           SWITCHED_BY_CODE))
            failure_halt(&loader->world->failures, &loader->store->error);
    }
}

void notify_old_exits(loader *loader) {
    neap_world *world = loader->world;
    sync_discard(world);
    VECTOR_EACH (observer, &world->systems.observers) {
        (void)observer_queue_leave_all(&world->structure, &(*observer)->observed);
        observers_drain(world, *observer);
    }
}

/* Marking them as entered is what keeps them from being told. */
static void mark_unentered(const loader *loader, bool on) {
    VECTOR_EACH (saved, &loader->observers)
        for (size_t i = 0; i < saved->unentered_count; i++)
            bits_put(&saved->now->observed.entered, entity_slot(saved->unentered[i]), on);
}

void notify_new_entries(loader *loader) {
    neap_world *world = loader->world;
    VECTOR_EACH (observer, &world->systems.observers) {
        bytes *entered = &(*observer)->observed.entered;
        memset(entered->items, 0, entered->count);
    }
    mark_unentered(loader, true);
    VECTOR_EACH (observer, &world->systems.observers) {
        (void)observer_queue_enter_all(&world->structure, &(*observer)->observed);
        observers_drain(world, *observer);
        bool is_saved = false;
        VECTOR_EACH (saved, &loader->observers) is_saved |= saved->now == *observer;
        if (!is_saved) selection_catch_up(loader->store, &(*observer)->rows);
    }
    mark_unentered(loader, false);
    VECTOR_EACH (saved, &loader->observers) {
        observer_queue *real = &saved->now->observed;
        const observer_queue spent = *real;
        if (!saved->observed.log.count) continue;
        real->log = saved->observed.log;
        real->kept = saved->observed.kept;
        saved->observed = spent;
    }
}
