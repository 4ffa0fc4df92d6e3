/* The host table's calls for entities, events and strings. A kernel gets no status back: a call
 * that goes wrong fails the system and returns something harmless. */
#include "kernel/host.h"

#include "kernel/record.h"
#include "kernel/search.h"
#include "kernel/spawn_now.h"
#include "storage/value.h"

enum {
    SMALLEST_PAGE = 4096
};

bool host_in_list(context *context, uint32_t row, const char *list, uint32_t index,
                  uint32_t count) {
    return index < count ||
           host_check(context, row,
                      FAIL(&context->error, "the kernel uses %s[%u], but lists only %u", list,
                           index, count));
}

const bundle *host_bundle(context *context, uint32_t row, uint32_t index, schema_kind kind) {
    const binding *binding = &context->run->binding;
    if (!host_in_list(context, row, "bundles", index, binding->bundle_count)) return NULL;
    const bundle *found = binding->bundles[index].bundle;
    if (found->kind == kind) return found;
    host_check(context, row,
               FAIL(&context->error,
                    "this call takes a bundle of %s fields, but bundles[%u] is not",
                    schema_kind_name(kind), index));
    return NULL;
}

/* As host_bundle, but it reports nothing. */
static inline const bundle *component_bundle(const context *context, uint32_t index) {
    const binding *binding = &context->run->binding;
    if (index >= binding->bundle_count) return NULL;
    return binding->bundles[index].bundle->kind == KIND_COMPONENT ? binding->bundles[index].bundle
                                                                  : NULL;
}

/* The checked calls are out of line, so that the fast path needs no stack frame. */
static __attribute__((noinline)) neap_entity checked_spawn(const neap_batch *batch, uint32_t row,
                                                           uint32_t index, const void *values,
                                                           __typeof__(context_spawn) *spawn) {
    context *context = host_context(batch);
    const bundle *bundle = host_bundle(context, row, index, KIND_COMPONENT);
    neap_entity placeholder = 0;
    if (bundle)
        host_check(context, row,
                   spawn(context, row, bundle, values ? values : bundle->defaults, &placeholder));
    return placeholder;
}

neap_entity host_spawn(const neap_batch *batch, uint32_t row, uint32_t index, const void *values) {
    const bundle *bundle = component_bundle(host_context(batch), index);
    neap_entity placeholder;
    if (bundle && values && record_spawn(host_context(batch), row, bundle, values, &placeholder))
        return placeholder;
    return checked_spawn(batch, row, index, values, context_spawn);
}

neap_entity host_spawn_now(const neap_batch *batch, uint32_t row, uint32_t index,
                           const void *values) {
    return checked_spawn(batch, row, index, values, spawn_now);
}

neap_entity host_spawn_many(const neap_batch *batch, uint32_t row, uint32_t index, uint32_t count,
                            void **columns) {
    context *context = host_context(batch);
    const bundle *bundle = host_bundle(context, row, index, KIND_COMPONENT);
    if (!bundle || !count) return 0;
    neap_entity placeholder = 0;
    const staging *staged = context_stage(context, row, bundle, count, &placeholder);
    if (!host_check(context, row, staged != NULL)) return 0;
    for (uint32_t i = 0; i < bundle->member_count; i++) {
        const uint32_t size = bundle->members[i].field->size;
        void *column = staged->columns[i].items + (staged->rows - count) * size;
        values_fill(column, bundle->defaults + bundle->members[i].offset, size, count);
        if (columns) columns[i] = column;
    }
    return placeholder;
}

static __attribute__((noinline)) void checked_command(const neap_batch *batch, uint32_t row,
                                                      neap_entity entity, uint32_t index,
                                                      const void *values, command_kind kind) {
    context *context = host_context(batch);
    const bundle *bundle = NULL;
    if (kind != COMMAND_DESPAWN) {
        bundle =
            host_bundle(context, row, index, kind == COMMAND_EMIT ? KIND_EVENT : KIND_COMPONENT);
        if (!bundle) return;
        if (!values && kind != COMMAND_REMOVE) values = bundle->defaults;
    }
    host_check(context, row, context_command(context, row, kind, entity, bundle, values));
}

void host_despawn(const neap_batch *batch, uint32_t row, neap_entity entity) {
    if (!record_command(host_context(batch), row, COMMAND_DESPAWN, entity, NULL, NULL))
        checked_command(batch, row, entity, 0, NULL, COMMAND_DESPAWN);
}

RECORDS void change_entity(const neap_batch *batch, uint32_t row, neap_entity entity,
                           uint32_t index, const void *values, command_kind kind) {
    const bundle *bundle = component_bundle(host_context(batch), index);
    if (!bundle || !record_command(host_context(batch), row, kind, entity, bundle,
                                   values || kind == COMMAND_REMOVE ? values : bundle->defaults))
        checked_command(batch, row, entity, index, values, kind);
}

void host_add(const neap_batch *batch, uint32_t row, neap_entity entity, uint32_t index,
              const void *values) {
    change_entity(batch, row, entity, index, values, COMMAND_ADD);
}

void host_set(const neap_batch *batch, uint32_t row, neap_entity entity, uint32_t index,
              const void *values) {
    change_entity(batch, row, entity, index, values, COMMAND_SET);
}

void host_remove(const neap_batch *batch, uint32_t row, neap_entity entity, uint32_t index) {
    change_entity(batch, row, entity, index, NULL, COMMAND_REMOVE);
}

bool host_alive(const neap_batch *batch, neap_entity entity) {
    context *context = host_context(batch);
    if (context_locate(context, entity).chunk) return true;
    host_check(context, NO_ROW, context_check_lookup(context, entity));
    return false;
}

void *host_lookup(const neap_batch *batch, uint32_t index, neap_entity entity) {
    context *context = host_context(batch);
    const bound_list *lookups = &context->run->binding.lookups;
    if (!host_in_list(context, NO_ROW, "lookups", index, lookups->count)) return NULL;
    const bound *lookup = &lookups->items[index];
    if (lookup->schema->kind != KIND_COMPONENT || lookup->access == NEAP_CARRY ||
        bound_folds(lookup)) {
        host_check(context, NO_ROW,
                   FAIL(&context->error,
                        "lookups[%u] is not for neap_lookup; list the "
                        "component's field as NEAP_READ or NEAP_WRITE",
                        index));
        return NULL;
    }
    const place place = place_for(context_locate(context, entity), lookup->schema);
    const uint32_t column = place.chunk ? table_column(place.chunk->table, lookup->schema) : 0;
    if (!column) {
        host_check(context, NO_ROW, context_check_lookup(context, entity));
        return NULL;
    }
    if (!lookup->field) return place.chunk;
    if (lookup->access == NEAP_WRITE &&
        !host_check(context, NO_ROW,
                    context_edit(context, place.chunk, lookup->schema) &&
                        (!context->run->live_indexes.count || search_touch(context, entity))))
        return NULL;
    return chunk_cell(place.chunk, column + lookup->field->index, place.row);
}

void *host_scratch(const neap_batch *batch, size_t size) {
    context *context = host_context(batch);
    void *taken = context_scratch(context, size);
    host_check(context, NO_ROW, taken != NULL);
    return taken;
}

void host_fail(const neap_batch *batch, uint32_t row, const char *message) {
    context *context = host_context(batch);
    error_set(&context->error, NEAP_FAILED, "%s", message ? message : "the kernel failed");
    context_fail(context, row);
}

void host_stop(const neap_batch *batch) {
    atomic_store_explicit(&host_context(batch)->run->stop, true, memory_order_relaxed);
}

static const bundle *event_bundle(context *context, uint32_t row, uint32_t index,
                                  neap_access access) {
    const bundle *bundle = host_bundle(context, row, index, KIND_EVENT);
    if (!bundle ||
        (context->run->binding.bundles[index].access == NEAP_READ) == (access == NEAP_READ))
        return bundle;
    host_check(context, row,
               FAIL(&context->error, "list bundles[%u] as NEAP_WRITE to emit, NEAP_READ to consume",
                    index));
    return NULL;
}

void host_emit(const neap_batch *batch, uint32_t row, uint32_t index, const void *values) {
    if (event_bundle(host_context(batch), row, index, NEAP_WRITE))
        checked_command(batch, row, 0, index, values, COMMAND_EMIT);
}

void host_emit_after(const neap_batch *batch, uint32_t row, uint32_t index, const void *values,
                     double seconds) {
    context *context = host_context(batch);
    const bundle *bundle = event_bundle(context, row, index, NEAP_WRITE);
    if (bundle)
        host_check(
            context, row,
            context_emit_after(context, row, bundle, values ? values : bundle->defaults, seconds));
}

bool host_event(const neap_batch *batch, uint32_t index, size_t number, void *values) {
    context *context = host_context(batch);
    const bundle *bundle = event_bundle(context, NO_ROW, index, NEAP_READ);
    if (!bundle) return false;
    const reader *reader = run_reader(context->run, bundle->schemas[0]);
    if (number >= (reader ? reader_count(reader) : 1)) return false;
    if (values)
        bundle_from_record(bundle, values,
                           reader ? reader_record(reader, number) : context->run->compiled.event);
    return true;
}

void host_reduce(const neap_batch *batch, uint32_t row, uint32_t index, double value) {
    context *context = host_context(batch);
    run *run = context->run;
    if (!host_in_list(context, row, "resources", index, run->binding.resources.count)) return;
    const uint32_t reduction = run_reduction(run, run->binding.resources.items[index].field);
    if (reduction < run->reductions.count && row < context->slice.count)
        run_reduce(run, context->slice.first + row, reduction, value);
    else
        host_check(context, row,
                   FAIL(&context->error, "neap_reduce takes a row of the batch, and a resource "
                                         "listed as NEAP_SUM, NEAP_MIN or NEAP_MAX"));
}

neap_string host_intern(const neap_batch *batch, const char *text, size_t length) {
    context *context = host_context(batch);
    store *store = &context->structure->store;
    neap_string handle;
    /* Interning reads the text under a lock, so a bad pointer has to fault before that. */
    const volatile char *bytes = text;
    for (size_t at = 0; at < length; at += SMALLEST_PAGE) (void)bytes[at];
    if (length) (void)bytes[length - 1];
    host_check(context, NO_ROW,
               strings_intern(&store->memory, &store->strings, text, length, &handle) ||
                   FAIL_MEMORY(&context->error));
    return handle;
}

const char *host_text(const neap_batch *batch, neap_string handle, size_t *length) {
    return strings_text(&host_context(batch)->structure->store.strings, handle, length);
}

uint16_t host_enum_value(const neap_batch *batch, const char *path, const char *name) {
    context *context = host_context(batch);
    const field *field = item_peek(&context->structure->store, path, context->run->binding.binds);
    uint16_t value = 0;
    host_check(context, NO_ROW,
               field && field->type == NEAP_ENUM
                   ? field_enum_value(field, name, &value, &context->error)
                   : FAIL(&context->error, "\"%s\" is not an enum field", path));
    return value;
}
