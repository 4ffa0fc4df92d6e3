#include "host/bridge_compile.h"

#include "base/elementary.h"
#include "host/dispatch.h"
#include "kernel/host.h"
#include "kernel/output.h"
#include "kernel/search.h"
#include "tick/system_make.h"

#include <neap/compiled.h>
#include <string.h>

/* ---- The calls of compiled.h ---- */

_Static_assert(offsetof(table, column_map) == 0, "a compiled body takes a table for its map");
_Static_assert(sizeof(search_rest) == sizeof(saved_search), "a compiled body copies one");

static compiled_thread thread(const neap_batch *batch) {
    context *context = host_context(batch);
    const uint8_t *mask = selection_mask(&system_of_run(context->run)->rows);
    const bool is_gathered = batch->entities == context->turns.entities;
    return (compiled_thread){.run = &context->run->compiled,
                             .gone = &context->gone.items,
                             .gone_size = &context->gone.count,
                             .wants_page = &context->wants_page,
                             .next_page = &context->found.next,
                             .search = &context->rest,
                             .first_row = context->slice.first,
                             .rows = is_gathered ? context->turns.rows : NULL,
                             .turn = &context->turns.acting,
                             .mask = mask ? mask + context->slice.first : NULL};
}

static bool is_exit(const neap_batch *batch) {
    return !host_context(batch)->slice.chunk;
}

static bool is_change(const neap_batch *batch) {
    const context *context = host_context(batch);
    return system_of_run(context->run)->observed.log.items[context->slice.first].is_change;
}

static const schema *looked_up(const context *context, uint32_t lookup) {
    return context->run->binding.lookups.items[lookup].schema;
}

static bool end_call(context *context, bool done) {
    host_check(context, 0, done);
    guard_leave_engine(&context->guard);
    return done;
}

/* An index that the run edits changes as it goes, so that has none. */
static board board_of(const neap_batch *batch, uint32_t lookup) {
    const context *context = host_context(batch);
    const search_index *index = looked_up(context, lookup)->index;
    VECTOR_EACH (live, &context->run->live_indexes)
        if (*live == index) return (board){0};
    board board = {.firsts = index->frozen.firsts.items};
    for (uint32_t i = 0; index->frozen.firsts.count && i < index->part_count; i++) {
        board.low[i] = (int64_t)index->frozen.dense.low[i];
        board.sides[i] = (uint64_t)index->frozen.dense.sides[i];
    }
    return board;
}

static neap_entity first(const neap_batch *batch, uint32_t lookup, const double *key) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    neap_entity found = 0;
    const bool searched = search_first(context, looked_up(context, lookup)->index, key, &found);
    return end_call(context, searched) ? found : 0;
}

static neap_entity pick(const neap_batch *batch, uint32_t lookup, const double *key,
                        neap_entity except, double draw) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    neap_entity found = 0;
    const bool searched =
        search_pick(context, looked_up(context, lookup)->index, key, except, draw, &found);
    return end_call(context, searched) ? found : 0;
}

static bool edit(const neap_batch *batch, uint32_t lookup, neap_entity entity) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    const schema *schema = looked_up(context, lookup);
    chunk *chunk = place_for(store_locate(&context->structure->store, entity), schema).chunk;
    return end_call(context, !chunk || context_edit(context, chunk, schema));
}

static bool touch(const neap_batch *batch, neap_entity entity) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    return end_call(context, search_touch(context, entity));
}

static const neap_found *more(const neap_batch *batch, uint32_t lookup, saved_search *search) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    const neap_found *found = host_more(batch, lookup, (search_rest *)search);
    guard_leave_engine(&context->guard);
    return found;
}

static double *partial(const neap_batch *batch, uint32_t resource, uint32_t row) {
    const context *context = host_context(batch);
    run *run = context->run;
    const uint32_t reduction = run_reduction(run, run->binding.resources.items[resource].field);
    return run_partial(run, context->slice.first + row, reduction);
}

static uint32_t count(const neap_batch *batch, uint32_t number) {
    const context *context = host_context(batch);
    return sequences_count(&system_of_run(context->run)->sequences, number, context);
}

static bool order(const neap_batch *batch, uint32_t number, double draw) {
    context *context = host_context(batch);
    struct system *system = system_of_run(context->run);
    store *store = &context->structure->store;
    guard_enter_engine(&context->guard);
    const bool listed = sequences_order(store, &system->sequences, number, &system->declaration,
                                        &system->run.early, (uint64_t)(draw * 0x1p53));
    if (!listed) context->error = store->error;
    return end_call(context, listed);
}

static uint32_t degree(const neap_batch *batch, const relation *relation, neap_entity entity) {
    return search_degree(host_context(batch), relation, entity);
}

static bool join_early(const neap_batch *batch, uint32_t number) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    return end_call(context, sequences_join(&system_of_run(context->run)->sequences, number,
                                            &context->run->early) ||
                                 FAIL_MEMORY(&context->error));
}

static early_view find_early(const compiled_run *compiled, neap_entity entity, uint32_t number) {
    const run *run = (const struct run *)((const char *)compiled - offsetof(struct run, compiled));
    const early_row *row = early_find(&run->early, entity);
    if (!row) return (early_view){0};
    early_view view = {.row = row->place.row, .is_alive = !row->is_gone};
    const bound *lookup =
        number < run->binding.lookups.count ? &run->binding.lookups.items[number] : NULL;
    const uint32_t first = lookup ? table_column(row->place.chunk->table, lookup->schema) : 0;
    if (first)
        view.column = row->place.chunk->columns[lookup->field ? first + lookup->field->index : 0];
    return view;
}

static bool print(const neap_batch *batch, uint32_t row, const char *text, size_t length) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    return end_call(context, output_print(context, row, text, length));
}

static accumulator *accumulator_of(const neap_batch *batch, uint32_t number) {
    const context *context = host_context(batch);
    return &context->run->accumulations.items[number].logs.items[context->thread]->staging;
}

static contribution *flush(const neap_batch *batch, uint32_t number) {
    context *context = host_context(batch);
    const accumulation *into = &context->run->accumulations.items[number];
    accumulation_log *log = into->logs.items[context->thread];
    guard_enter_engine(&context->guard);
    log->staging.next = log->staging.end;
    const bool flushed =
        accumulation_flush(&context->structure->store, into, log) || FAIL_MEMORY(&context->error);
    return end_call(context, flushed) ? log->staged : NULL;
}

static void *splice(const neap_batch *batch, const list_kind *kind, neap_list *place,
                    list_edit edit) {
    context *context = host_context(batch);
    store *store = &context->structure->store;
    guard_enter_engine(&context->guard);
    void *items = list_splice(&store->memory, &store->lists, kind, place, edit, &context->error);
    end_call(context, items != NULL);
    return items;
}

_Static_assert(sizeof(bytes) == sizeof(vector_view) &&
                   offsetof(bytes, count) == offsetof(vector_view, count) &&
                   offsetof(staging, capacity) == offsetof(staging, rows) + sizeof(size_t),
               "a compiled body appends to these");

static recorder recorder_of(const neap_batch *batch, command_kind kind, uint32_t number) {
    context *context = host_context(batch);
    const run *run = context->run;
    if (!context->used) return (recorder){0};
    stream *stream = kind == COMMAND_EMIT ? &context->buffer.events : &context->buffer.changes;
    const uint32_t id = kind == COMMAND_DESPAWN ? 0 : run->binding.bundles[number].bundle->id;
    recorder made = {.commands = (vector_view *)&stream->commands,
                     .values = (vector_view *)&stream->values};
    memcpy(&made.head, &(command){context->slice.first, kind, id, 0, 0}, sizeof made.head);
    if (kind != COMMAND_SPAWN) return made;
    staging *staging = context->buffer.stagings.items[id];
    made.staged = &staging->rows;
    made.columns = (const vector_view *)staging->columns;
    made.spawns = &context->range->spawns;
    made.most_spawns = context->most_spawns;
    made.calls = context->spawns;
    made.call_bits = run->commands.call_bits;
    made.placeholder = command_queue_placeholder(&run->commands, context->slice.first, 0);
    return made;
}

static void cancel_events(const neap_batch *batch, uint32_t row, uint32_t number,
                          const void *values) {
    context *context = host_context(batch);
    const bundle *bundle = context->run->binding.bundles[number].bundle;
    guard_enter_engine(&context->guard);
    host_check(context, row, context_cancel_events(context, row, bundle, values));
    guard_leave_engine(&context->guard);
}

#define IN_LANES(name) .name = elementary_##name##_lanes
static const compiled_calls calls = {thread,
                                     is_exit,
                                     board_of,
                                     first,
                                     edit,
                                     touch,
                                     more,
                                     partial,
                                     count,
                                     order,
                                     relation_find,
                                     degree,
                                     print,
                                     .accumulator = accumulator_of,
                                     .flush = flush,
                                     .splice = splice,
                                     .early = find_early,
                                     .join_early = join_early,
                                     .recorder = recorder_of,
                                     ELEMENTARY_LANE_FUNCTIONS(IN_LANES, IN_LANES),
                                     .is_change = is_change,
                                     .cancel_events = cancel_events,
                                     .pick = pick};

/* ---- Loading and running ---- */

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
    run->calls = &calls;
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
