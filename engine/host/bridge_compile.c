#include "host/bridge_compile.h"

#include "host/compiled_calls.h"
#include "host/dispatch.h"
#include "tick/system_make.h"

#include <string.h>

bool neap_bridge_compiled_try(neap_bridge *bridge, const neap_system_def *def, bool once,
                              bool observes) {
    system_body body = dispatch_body(0, once);
    body.observes = observes;
    struct system *made = system_make(bridge->world, def, body);
    if (made) system_free(&bridge->world->structure, made);
    return made != NULL;
}

bool neap_bridge_compiled_load(neap_bridge *bridge, const char *path, const char *name) {
    store *store = world_store(bridge->world);
    pack *made = pack_open(store, path);
    if (!made) return false;
    made->is_body = true;
    if (strcmp(made->name, name) == 0 && made->kernel_count)
        return registry_insert(store, &bridge->world->registry, made);
    pack_free(made);
    return FAIL(&store->error, "it holds another pack than \"%s\"", name);
}

static neap_entity first_of(uint64_t tag) {
    return tag << PLACEHOLDER_BITS;
}

static placeholder_bounds bound_placeholders(const command_queue *commands) {
    const uint64_t end = (uint64_t)commands->tags_before + commands->tags_in_use + 1;
    return (placeholder_bounds){.first = first_of(FIRST_TAG),
                                .own_begin = first_of(commands->tag),
                                .own_end = first_of(commands->tag + 1),
                                .phase_begin = first_of(FIRST_TAG + commands->tags_before),
                                .phase_end = first_of(FIRST_TAG + end),
                                .wrapped_end =
                                    first_of(FIRST_TAG + (end > TAG_COUNT ? end - TAG_COUNT : 0))};
}

/* Whether each carried field is as its index copied it, and on every entity there. */
static bool carried_is_current(const store *store, const bound_list *lookups) {
    const search_index *index = NULL;
    for (const bound *b = lookups->items; b < lookups->items + lookups->count; b++) {
        if (b->access != NEAP_CARRY) {
            index = b->schema->index;
            continue;
        }
        if (!index || !index_is_current(store, index)) return false;
        VECTOR_EACH (table, &index->query->tables)
            if ((*table)->rows && !table_column(*table, b->schema)) return false;
    }
    return true;
}

/* Whether a live index may hold an entity whose key the run can write. */
static bool is_followed(const struct system *system) {
    VECTOR_EACH (index, &system->run.live_indexes) {
        for (uint32_t i = 0; i < (*index)->part_count; i++)
            if (declaration_uses(&system->declaration, (*index)->fields[i]->schema) & USE_EDIT)
                return true;
        /* An entity that exits an observer may be in any table. */
        if (system->body.observes || system->rows.target) return true;
        if (!system->rows.query) continue;
        VECTOR_EACH (table, &system->rows.query->tables)
            if ((*table)->rows && query_matches((*index)->query, *table)) return true;
    }
    return false;
}

/* A system on a named thread can't fall back to the main one, so it goes on in that thread's Lua
 * state, until it is declared again: as a kernel, or an observer by its `fallback`. */
static bool refresh(neap_world *world, struct system *system) {
    const bool fits = dispatch_refresh(world, system);
    if (fits || !system->declaration.placed) return fits;
    system->traits.kernel = worker_lua_kernel.run;
    system->body.abandon = worker_lua_abandon;
    system->body.prepare = dispatch_prepare;
    system->body.takes_turns = system->body.any_order = false;
    system->body.interpreted = true;
    return !system->body.observes;
}

/* A world that is collected unclosed runs no exits, and what they capture may be freed by then. */
static bool refresh_unchanging_observer(neap_world *world, struct system *observer) {
    return world->stepper.is_stepping || vm_main(world)->lua || refresh(world, observer);
}

static bool list_columns(store *store, run *run) {
    const bound_list *lookups = &run->binding.lookups;
    const size_t count = store->chunks.count * lookups->count;
    if (!lookups->count) return true;
    if (run->looked_up.count == count && run->looked_up_version == store->rows_version) return true;
    run->looked_up.count = 0;
    if (!VECTOR_RESERVE(&store->memory, &run->looked_up, count)) return FAIL_MEMORY(&store->error);
    VECTOR_EACH (table, &store->tables)
        for (uint32_t i = 0; i < lookups->count && (*table)->rows; i++) {
            const bound *lookup = &lookups->items[i];
            const uint32_t first = table_column(*table, lookup->schema);
            const size_t column = lookup->field ? first + lookup->field->index : 0;
            VECTOR_EACH (chunk, &(*table)->chunks)
                run->looked_up.items[(size_t)(*chunk)->id * lookups->count + i] =
                    first ? (*chunk)->columns[column] : NULL;
        }
    run->looked_up.count = count;
    run->looked_up_version = store->rows_version;
    run->compiled.columns = run->looked_up.items;
    return true;
}

static bool list_sparse(store *store, run *run) {
    const bound_list *lookups = &run->binding.lookups;
    if (!store->sparse.count) return true;
    if (!VECTOR_RESERVE(&store->memory, &run->sparse, lookups->count))
        return FAIL_MEMORY(&store->error);
    for (uint32_t i = 0; i < lookups->count; i++) {
        const table *members = lookups->items[i].schema->sparse;
        if (members)
            run->sparse.items[i] =
                (sparse_view){members->members, members->chunks.items, members->chunk_shift};
    }
    run->compiled.sparse = run->sparse.items;
    return true;
}

static void describe_run(neap_world *world, struct system *system) {
    store *store = world_store(world);
    compiled_run *run = &system->run.compiled;
    run->calls = &compiled_table;
    run->lists = &store->lists.table;
    run->slots = store->entities.slots.items;
    run->slot_count = store->entities.slots.count;
    run->chunks = store->chunks.items;
    run->placeholders = bound_placeholders(&system->run.commands);
    run->carried_is_current =
        !system->rows.target && carried_is_current(store, &system->run.binding.lookups);
    run->is_watching = store->watching;
    run->is_followed = is_followed(system);
    run->sequences = system->sequences.views;
    system->def.user = run;
    if (!list_columns(store, &system->run) || !list_sparse(store, &system->run) ||
        !sequences_begin_run(store, &system->sequences, &system->run))
        run_fail(&system->run, 0, 0, store->error.status, store->error.message);
}

static void prepare(neap_world *world, struct system *system) {
    system->run.compiled.params = *system->body.captures;
    if (!system->declaration.placed) describe_run(world, system);
}

bool neap_bridge_compiled_swap(neap_bridge *bridge, const char *name, const char *pack_name,
                               const double **captures, bool changing, bool prints,
                               const char *path, const char *cpath) {
    neap_world *world = bridge->world;
    const struct system *old = systems_find(world, name);
    if (!old || !worker_lua_set_paths(vm_of(bridge), path, cpath)) return false;
    neap_system_def def = old->def;
    const pack *pack = *registry_slot(&world->registry, pack_name);
    def.body = pack->kernels;
    if (def.change) def.change = def.body->run;
    const bool observes = old->body.observes, placed = old->declaration.placed;
    const system_body body = {.scripted = true,
                              .once = old->body.once,
                              .observes = observes,
                              .enter = observes ? def.body->run : NULL,
                              .exit = observes ? def.body->run : NULL,
                              .number = old->body.number,
                              .prepare = prepare,
                              .begun = describe_run,
                              .refresh = changing   ? refresh
                                         : observes ? refresh_unchanging_observer
                                                    : NULL,
                              .fallback = placed ? worker_lua_drive : dispatch_body(0, false).drive,
                              .interrupt = placed ? NULL : hang_interrupt,
                              .captures = captures,
                              .sequences = library_symbol(&pack->library, "neap_sequences"),
                              .takes_turns = true,
                              .any_order = library_symbol(&pack->library, "neap_any_order") != NULL,
                              .follows_main = changing,
                              .prints = prints};
    return systems_patch(world, &def, body);
}

uint32_t neap_bridge_system_rows(neap_bridge *bridge, const char *name) {
    const struct system *system = systems_find(bridge->world, name);
    uint32_t rows = 0;
    if (system && system->state.enabled && system->rows.cells.grid)
        return system->rows.cells.grid->cells;
    const bool counted = system && system->state.enabled && system->rows.query &&
                         query_count(world_store(bridge->world), system->rows.query, &rows);
    return counted ? rows : 0;
}

int32_t neap_bridge_index_carried(neap_bridge *bridge, int32_t id) {
    const search_index *index = vm_schema(vm_of(bridge), id)->index;
    return (int32_t)(index->field_count - index->part_count);
}

bool neap_bridge_index_is_sorted(neap_bridge *bridge, int32_t index) {
    return vm_schema(vm_of(bridge), index)->index->sorted;
}

void neap_bridge_foreign_placeholder(neap_error *error) {
    (void)placeholder_refuse(error);
}
