#include "host/compiled_calls.h"

#include "base/elementary.h"
#include "kernel/host.h"
#include "kernel/output.h"
#include "kernel/search.h"
#include "tick/world.h"

#include <string.h>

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
const compiled_calls compiled_table = {thread,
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
