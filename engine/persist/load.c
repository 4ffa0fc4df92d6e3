#include "persist/load.h"

#include "persist/loader.h"
#include "structure/rewind.h"
#include "tick/failure.h"

#include <string.h>

enum {
    LOSS_NOTE_BYTES = 2 * NAME_LIMIT + 100,
    /* For a body that came as a string: see docs/limits.md. */
    STRANGER_LIMIT = 1024,
    FEW_SECTIONS = 4096,
    SCRIPT_SHARE = 8,
    SECTION_SHARE = 1024,
    BODY_FACTOR = 4,
    GROWTH_FACTOR = 8
};

#define LATEST_TICK (1ULL << 53)

static void read_world(loader *loader) {
    take_name(loader);
    loader->tick = take_up_to(loader, LATEST_TICK);
    loader->seed = take_number(loader);
    loader->draws = take_number(loader);
    loader->manual_runs = take_number(loader);
    loader->tags = take_number(loader);
    const double *dt = take_array(loader, 1, sizeof *dt);
    if (dt) loader->dt = *dt;
    if (dt && *dt != loader->world->options.dt)
        loader_note(loader, "differs: it was saved with a dt of %.17g, and this world has %.17g",
                    *dt, loader->world->options.dt);
    if (loader->at == loader->end) return;
    const size_t size = take_up_to(loader, ORIGIN_LIMIT);
    const void *origin = take_array(loader, size, 1);
    if (origin && size)
        loader_has_room(loader, bytes_append(&loader->world->script.origin_memory, &loader->origin,
                                             origin, size) != NULL);
}

static void read_strings(loader *loader) {
    const size_t count = take_count(loader);
    if (!loader_has_room(loader,
                         VECTOR_RESERVE(&loader->store->memory, &loader->strings, count + 1)))
        return;
    loader->strings.items[0] = 0;
    for (size_t i = 1; !loader->failed && i <= count; i++) {
        size_t length;
        const char *text = take_text(loader, &length);
        if (text)
            loader_has_room(loader, strings_intern(&loader->store->memory, &loader->store->strings,
                                                   text, length, &loader->strings.items[i]));
    }
    loader->strings.count = count + 1;
}

static void read_script_data(loader *loader) {
    if (!loader_expect(loader, !loader->script_data, "it is there twice")) return;
    loader->script_size = take_number(loader);
    loader->script_data = take_array(loader, loader->script_size, 1);
}

/* In a state transfer, the host passes its own data on. */
static void check_script_data(loader *loader) {
    neap_world *world = loader->world;
    const saved_script saved = {loader->script_data, loader->script_size, loader->seed,
                                loader->source.size / sizeof(uint32_t),
                                loader->source.trusted || loader->source.is_checked};
    if (loader->source.whole || !loader_allows(loader, saved.size, SCRIPT_SHARE, "variables"))
        return;
    if (world->script.hooks)
        loader_check(loader, world->script.hooks->read(world, &saved, &loader->objects));
    else if (loader->script_size)
        loader_has_room(loader, bytes_append(&loader->store->memory, &loader->carried,
                                             loader->script_data, loader->script_size) != NULL);
}

static void place_script_data(loader *loader, bool again) {
    script_data *script = &loader->world->script;
    if (loader->source.whole) return;
    if (script->hooks) {
        script->hooks->place(loader->world, again);
    } else if (!again) {
        SWAP(script->carried, loader->carried);
    }
}

/* In the order in which they depend on each other, whatever their order in the body. */
static const struct step {
    const char *tag;
    void (*read)(loader *);
    bool once;
    void (*then)(loader *);
} STEPS[] = {
    {"WRLD", read_world, true, NULL},
    {"STRS", read_strings, true, NULL},
    {"LIST", read_lists, false, NULL},
    {"VARS", read_script_data, false, check_script_data},
    {"SYST", list_system, false, NULL},
    {"SCHM", read_schema, false, match_schemas},
    {"FREE", read_free, true, NULL},
    {"ROWS", read_rows, false, reserve_rows},
    {"SPRS", check_sparse, false, NULL},
    {"RSRC", read_resource, false, merge_resources},
    {"GRID", read_grid, false, fit_grids},
    {"EVNT", read_events, false, NULL},
    {"LINK", read_links, false, make_links},
    {"SYST", read_system, false, NULL},
    {"TIME", read_timers, false, reserve_inboxes},
    {"RMVD", read_removed, false, NULL},
    {"OWED", read_owed, false, NULL},
    {"RUNS", read_runs, false, NULL},
    {"OBSV", read_observer, false, reserve_observer_queue},
    {"CMDS", read_commands, false, NULL},
    {"STEP", read_step, false, NULL},
    {"EMIT", read_step_event, false, NULL},
    {"TASK", read_result, false, check_async_room},
    {0},
};

static const section_header *section_at(const loader *loader, size_t offset) {
    return (const section_header *)(loader->source.body + offset);
}

bool load_knows(const section_header *section) {
    for (const struct step *step = STEPS; step->tag; step++)
        if (memcmp(step->tag, section->tag, sizeof section->tag) == 0) return true;
    return false;
}

bool section_is_in_shape(const section_header *section, size_t left) {
    const size_t most = memcmp(section->tag, "WRLD", 4) ? SIZE_MAX : (size_t)2 * ORIGIN_LIMIT;
    bool fine = section->size <= left - sizeof *section && section->size <= most &&
                section->size % WORD == 0;
    for (size_t i = 0; fine && i < sizeof section->tag; i++)
        fine = section->tag[i] >= 'A' && section->tag[i] <= 'Z';
    return fine;
}

static void check_unknown(loader *loader, const section_header *section) {
    if (load_knows(section)) return;
    if (section->flags & SECTION_ESSENTIAL) {
        error_set(&loader->store->error, NEAP_FILE,
                  "it has a section %.4s, which Neap %s doesn't know; use a later Neap",
                  section->tag, NEAP_VERSION);
        loader_check(loader, false);
    } else {
        loader_note(loader, "dropped: section %.4s, which a later Neap wrote", section->tag);
    }
}

static void limit_strangers(loader *loader, size_t count) {
    if (count > STRANGER_LIMIT && loader->source.max_size && !loader->failed)
        loader_check(loader, FAIL_LIMIT(&loader->store->error,
                                        "with it this world would have carried over %d names that "
                                        "nothing declares; declare them, or use a new world",
                                        STRANGER_LIMIT));
}

static void check_sections(loader *loader) {
    loader->tag = "list";
    size_t count = 0, schemas = 0;
    for (size_t offset = 0; offset < loader->source.size && !loader->failed;) {
        const size_t left = loader->source.size - offset;
        const section_header *section = section_at(loader, offset);
        const bool fine = left >= sizeof *section && section_is_in_shape(section, left);
        if (!loader_expect(loader, fine, "a section is out of shape")) return;
        check_unknown(loader, section);
        offset += sizeof *section + section->size;
        schemas += memcmp(section->tag, "SCHM", sizeof section->tag) == 0;
        if (++count > FEW_SECTIONS) loader_allows(loader, count, SECTION_SHARE, "sections");
    }
    if (schemas > loader->store->schemas.count)
        limit_strangers(loader, schemas - loader->store->schemas.count);
}

/* A section may go on past what is read of it: that is how a later release adds to one. */
static void take_step(loader *loader, const struct step *step) {
    size_t count = 0;
    loader->tag = step->tag;
    for (size_t offset = 0; offset < loader->source.size && !loader->failed;) {
        const section_header *section = section_at(loader, offset);
        offset += sizeof *section + section->size;
        if (memcmp(section->tag, step->tag, sizeof section->tag) != 0) continue;
        loader->at = (const uint8_t *)(section + 1);
        loader->end = loader->at + section->size;
        if (loader_expect(loader, !count++ || !step->once, "it is there twice")) step->read(loader);
    }
    if (loader_expect(loader, count || !step->once, "it is missing") && step->then)
        step->then(loader);
}

/* Losses are found while values are put in place, when it is too late to fail. */
static void reserve_report(loader *loader) {
    size_t notes = 0;
    VECTOR_EACH (each, &loader->schemas) {
        const saved_schema *saved = *each;
        notes += saved->ruled_out;
        for (uint32_t i = 0; saved->now && i < saved->now->field_count; i++) {
            const saved_field *f = saved->sources[i];
            notes += (f && (f->renumber || f->type != f->now->type || f->element)) +
                     (saved->merged[i] != NULL);
        }
    }
    loader_has_room(loader, VECTOR_RESERVE(&loader->store->memory, &loader->report,
                                           notes * LOSS_NOTE_BYTES + 2));
}

static void place_all_but_rows(loader *loader) {
    neap_world *world = loader->world;
    pending_state_clear(world);
    world->time.tick = loader->tick;
    world->options.seed = loader->seed;
    world->time.draws = loader->draws;
    world->time.manual_runs = loader->manual_runs;
    world->time.tags = loader->tags;
    world->time.placeholder_offset = loader->placeholder_offset;
    if (!loader->source.whole) world->time.unfinished.phase = NULL;
    place_records(loader);
    place_grids(loader);
    place_timers(loader);
    place_systems(loader);
}

/* What `enter` did when the entities first matched is in the body already, so whatever it writes
 * now is written over, but for transient data and what could not be saved. */
static void place_all(loader *loader) {
    neap_world *world = loader->world;
    world_enter(world);
    notify_old_exits(loader);
    place_schemas(loader);
    place_rows(loader);
    place_links(loader);
    place_all_but_rows(loader);
    place_script_data(loader, false);
    notify_new_entries(loader);
    bool written = false;
    VECTOR_EACH (observer, &world->systems.observers) written |= (*observer)->traits.writes;
    if (written) replace_values(loader);
    if (world->systems.observers.count) {
        place_all_but_rows(loader);
        place_script_data(loader, true);
    }
    place_commands(loader);
    if (!place_async(loader)) failure_halt(&world->failures, &loader->store->error);
    if (loader->source.retries) switch_systems(loader);
    world_leave(world);

    note_losses(loader);
    loader->report.items[loader->report.count] = 0;
    SWAP(world->loading.report, loader->report);
    SWAP(world->script.origin, loader->origin);
}

static void release(loader *loader) {
    memory *memory = &loader->store->memory;
    VECTOR_EACH (table, &loader->store->tables) (*table)->expected = 0;
    VECTOR_EACH (members, &loader->store->sparse) (*members)->expected = 0;
    VECTOR_EACH (saved, &loader->schemas) relation_clear(memory, &(*saved)->links);
    VECTOR_EACH (saved, &loader->observers) {
        VECTOR_FREE(memory, &saved->observed.log);
        VECTOR_FREE(memory, &saved->observed.kept);
    }
    VECTOR_EACH (proxy, &loader->proxies) system_free(&loader->world->structure, *proxy);
    VECTOR_FREE(memory, &loader->report);
    VECTOR_FREE(memory, &loader->carried);
    VECTOR_FREE(memory, &loader->schemas);
    VECTOR_FREE(memory, &loader->pieces);
    VECTOR_FREE(memory, &loader->parts);
    VECTOR_FREE(memory, &loader->saved_parts);
    VECTOR_FREE(memory, &loader->members);
    VECTOR_FREE(memory, &loader->strings);
    VECTOR_FREE(&loader->world->script.origin_memory, &loader->origin);
    VECTOR_FREE(memory, &loader->lists);
    map_free(memory, &loader->list_columns);
    map_free(memory, &loader->claims);
    VECTOR_FREE(memory, &loader->systems);
    VECTOR_FREE(memory, &loader->removed);
    VECTOR_FREE(memory, &loader->observers);
    VECTOR_FREE(memory, &loader->proxies);
    VECTOR_FREE(memory, &loader->items);
    VECTOR_FREE(memory, &loader->steps);
    VECTOR_FREE(memory, &loader->results);
    VECTOR_FREE(memory, &loader->step_events);
    map_free(memory, &loader->result_counts);
    memory_free(memory, loader->generations);
    map_free(memory, &loader->schema_names);
    map_free(memory, &loader->system_names);
    map_free(memory, &loader->bare_packs);
    command_buffer_free(memory, &loader->buffer);
    arena_free(&loader->arena);
}

/* A name that has been carried keeps its schema for as long as the world lives. */
static void check_strangers(loader *loader, size_t schemas_before) {
    store *store = loader->store;
    if (!loader->source.max_size || store->schemas.count == schemas_before) return;
    size_t count = 0;
    VECTOR_EACH (schema, &store->schemas) count += (*schema)->carried || (*schema)->undeclared;
    limit_strangers(loader, count);
}

/* The most that the world may hold while it makes room for a body that came as a string. */
static size_t memory_allowed(const loader *loader, size_t used) {
    const size_t once = loader->source.max_size + BODY_FACTOR * loader->source.size;
    const size_t ever = GROWTH_FACTOR * loader->source.max_size;
    const size_t grown = loader->world->loading.foreign_growth;
    const size_t own = used > grown ? used - grown : 0;
    return used + once < own + ever ? used + once : own + ever;
}

/* Reads and checks every section, and makes room. */
static void prepare(loader *loader) {
    store *store = loader->store;
    const size_t schemas = store->schemas.count;
    const size_t most = memory_allowed(loader, memory_used(&store->memory));
    const bool is_capped = loader->source.max_size && most < store->memory.limit;
    if (is_capped) memory_cap(&store->memory, most);
    check_sections(loader);
    for (const struct step *step = STEPS; step->tag && !loader->failed; step++)
        take_step(loader, step);
    check_strangers(loader, schemas);
    if (!loader->failed) prepare_lists(loader);
    if (!loader->failed) reserve_report(loader);
    if (is_capped) memory_cap(NULL, 0);
    if (is_capped && loader->failed && store->error.status == NEAP_NO_MEMORY)
        error_set(&store->error, NEAP_NO_MEMORY,
                  "it needs more memory than a string may make this world take; if you trust it, "
                  "raise max_size");
}

static void note_growth(neap_world *world, size_t before) {
    const size_t used = memory_used(&world_store(world)->memory);
    size_t *growth = &world->loading.foreign_growth;
    *growth = *growth + used > before ? *growth + used - before : 0;
    if (*growth > used) *growth = used;
}

bool load_body(neap_world *world, load_source source) {
    store *store = world_store(world);
    loader loader = {.world = world, .store = store, .source = source};
    loader.is_first = !world->time.tick;
    loader.arena.memory = &store->memory;
    const rewind_point before = rewind_mark(&world->structure);
    const size_t used = memory_used(&store->memory);
    prepare(&loader);
    const bool ready = !loader.failed && !loader.objects.needs_check;
    if (ready)
        place_all(&loader);
    else
        restore_displaced(&loader);
    release(&loader);
    if (!ready) rewind_to(&world->structure, before);
    tables_reclaim(store);
    if (!ready) structure_trim(&world->structure);
    world_collect_strings(world);
    if (source.max_size) note_growth(world, used);
    source.is_checked = true;
    if (!ready) return !loader.failed && load_body(world, source);
    if (failure_take(&world->failures, &world_store(world)->error)) return true;
    store->error.status = NEAP_FAILED;
    return false;
}

bool load_whole(neap_world *world, const bytes *body, const purge_list *purged) {
    const size_t observers = world->systems.observers.count;
    world->systems.observers.count = 0;
    const bool loaded = load_body(world, (load_source){.body = body->items,
                                                       .size = body->count,
                                                       .trusted = true,
                                                       .whole = true,
                                                       .purged = purged});
    world->systems.observers.count = observers;
    return loaded;
}
