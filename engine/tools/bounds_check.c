#include "tools/bounds_check.h"

#include "kernel/host.h"
#include "os/sandbox.h"
#include "storage/value.h"
#include "tick/batch.h"
#include "tools/kernel_tester/state.h"

#include <stdio.h>

enum {
    FENCE_BYTES = 16 << 20,
    /* Lookups past this much in one call give the field itself. */
    LOOKUP_BYTES = 4 << 20,
    /* A larger resource, for each row of a call, would take too long to copy. */
    RESOURCE_BYTES = 64 << 10,
    GRID_BYTES = 64 << 20, /* of a field; each thread has a copy */
    MOST_ARRAYS = 1024
};

/* One array of the present call. Its pages are kept for the next call's. */
typedef struct array_copy {
    fenced_pages pages[2]; /* read-only, and writable */
    const field *field;    /* if it has none, it has a name */
    const char *name;
    uint8_t *real;
    size_t offset, size, value_size;
    bool writable, has_rows;
    uint64_t run; /* unless 0, the values stay the same for this run, and are copied only once */
} array_copy;

typedef struct checked_call {
    context *context;
    const wrapped_kernel *wrapped;
    neap_batch real;
    array_copy arrays[MOST_ARRAYS];
    uint32_t count, own_count; /* the lookups' arrays come after its own */
    array_copy *lookups[MOST_ARRAYS];
    void *columns[MOST_ARRAYS], *resources[MOST_ARRAYS];
    neap_grid grids[MOST_ARRAYS];
    bool returned;
} checked_call;

static bool guards_end;
static _Thread_local checked_call *call;

static stray_access first_stray;
static atomic_flag stray_claimed = ATOMIC_FLAG_INIT;
static atomic_bool stray_written;

static fenced_pages *pages_of(array_copy *array) {
    return &array->pages[array->writable];
}

static _Noreturn void give_up(void) {
    faults_exit(
        "there is no room for guard pages: a kernel lists too many arrays, or memory ran out\n");
}

static array_copy *add_array(array_copy wanted, size_t room) {
    if (call->count == MOST_ARRAYS) give_up();
    array_copy *array = &call->arrays[call->count++];
    memcpy(wanted.pages, array->pages, sizeof wanted.pages);
    *array = wanted;
    if (array->field) array->value_size = type_size(array->field->type);
    fenced_pages *pages = pages_of(array);
    if (pages->size <= room && !fenced_pages_map(pages, 2 * room + 1, FENCE_BYTES, array->writable))
        give_up();
    return array;
}

/* Returns the copy that the kernel is to see. */
static void *show(array_copy wanted) {
    if (!wanted.real) return NULL;
    const array_copy *last = &call->arrays[call->count % MOST_ARRAYS];
    const bool is_current = wanted.run && wanted.run == last->run && wanted.real == last->real;
    array_copy *array = add_array(wanted, wanted.size);
    const fenced_pages *pages = pages_of(array);
    array->offset = guards_end ? pages->size - array->size : 0;
    if (!is_current) memcpy(pages->open + array->offset, array->real, array->size);
    return pages->shown + array->offset;
}

/* A task or a background system has no binding, and its kernel's lists give the sizes. */
static void *show_column(uint32_t i) {
    const binding *binding = call->wrapped->binding;
    const neap_column *listed = &call->wrapped->kernel->columns[i];
    const bound *b = binding ? &binding->columns.items[i] : NULL;
    array_copy array = {.field = b ? b->field : NULL,
                        .name = listed->name,
                        .real = call->real.columns[i],
                        .size = 1,
                        .value_size = 1,
                        .writable = listed->access == NEAP_WRITE || listed->access == NEAP_REPLACE,
                        .has_rows = true};
    if (array.field) {
        array.size = array.field->size;
    } else if (!b && listed->type != NEAP_TAG) {
        array.value_size = type_size(tester_type(listed));
        array.size = array.value_size * tester_elements(listed);
    } else if (listed->access != NEAP_UP) {
        return array.real;
    }
    array.size *= call->real.count;
    return show(array);
}

static void *show_resource(const bound *b, void *real) {
    if (call->real.count && b->field->size / call->real.count > RESOURCE_BYTES) return real;
    return show((array_copy){.field = b->field,
                             .real = real,
                             .size = b->field->size,
                             .writable = b->access == NEAP_WRITE});
}

/* A run that doesn't edit sees each grid as it was when the run began. */
static const neap_grid *show_grids(const bound_list *lookups) {
    const neap_batch *batch = &call->real;
    for (uint32_t i = 0; i < lookups->count; i++) {
        const bound *b = &lookups->items[i];
        neap_grid *grid = &call->grids[i];
        *grid = batch->grids[i];
        if (!grid->values) continue;
        const size_t size = (size_t)b->field->size * grid->size[0] * grid->size[1] * grid->size[2];
        if (size > GRID_BYTES) continue;
        grid->values = show((array_copy){.field = b->field,
                                         .real = grid->values,
                                         .size = size,
                                         .run = neap_mix(batch->seed ^ batch->tick)});
    }
    return call->grids;
}

static void show_batch(neap_batch *batch) {
    const neap_kernel *kernel = call->wrapped->kernel;
    const binding *binding = call->wrapped->binding;
    for (uint32_t i = 0; kernel->columns && kernel->columns[i].name; i++) {
        if (i == MOST_ARRAYS) give_up();
        call->columns[i] = show_column(i);
    }
    if (binding && (binding->resources.count > MOST_ARRAYS || binding->lookups.count > MOST_ARRAYS))
        give_up();
    for (uint32_t i = 0; binding && i < binding->resources.count; i++)
        call->resources[i] = show_resource(&binding->resources.items[i], batch->resources[i]);
    for (uint32_t i = 0; binding && i < binding->lookups.count; i++) call->lookups[i] = NULL;
    if (binding && batch->grids && !call->context->run->edits)
        batch->grids = show_grids(&binding->lookups);
    size_t params = 0;
    while (kernel->params && kernel->params[params].name) params++;
    batch->columns = call->columns;
    batch->resources = call->resources;
    batch->params = show((array_copy){.name = "params",
                                      .real = (uint8_t *)batch->params,
                                      .size = sizeof(double) * params,
                                      .value_size = sizeof(double)});
    batch->entities = show((array_copy){.name = "entities",
                                        .real = (uint8_t *)batch->entities,
                                        .size = sizeof(neap_entity) * batch->count,
                                        .value_size = sizeof(neap_entity),
                                        .has_rows = true});
    call->own_count = call->count;
}

static void write_back(void) {
    for (array_copy *array = call->arrays; array < call->arrays + call->own_count; array++)
        if (array->writable)
            memcpy(array->real, pages_of(array)->open + array->offset, array->size);
}

/* A kernel that edits has one row. It may reach that by a lookup too, and its searches follow what
 * it has written there. So each of its calls finds the world up to date. */
static const neap_host *synced_host(void) {
    if (call->context->run->edits) write_back();
    return call->real.host;
}

#define SYNCED(type, name, parameters, arguments)                                                  \
    static type synced_##name(const neap_batch *batch HOST_UNWRAP parameters) {                    \
        return synced_host()->name(batch HOST_UNWRAP arguments);                                   \
    }
#define SYNCED_VOID(name, parameters, arguments)                                                   \
    static void synced_##name(const neap_batch *batch HOST_UNWRAP parameters) {                    \
        synced_host()->name(batch HOST_UNWRAP arguments);                                          \
    }
HOST_CALLS(SYNCED, SYNCED_VOID)

/* Where a column's copy has this field of the world, if one does. */
static void *find_in_columns(uint8_t *real) {
    for (array_copy *array = call->arrays; array < call->arrays + call->own_count; array++) {
        const size_t at = (uintptr_t)real - (uintptr_t)array->real;
        if (array->writable && at < array->size) return pages_of(array)->shown + array->offset + at;
    }
    return real;
}

static void *checked_lookup(const neap_batch *batch, uint32_t index, neap_entity entity) {
    uint8_t *real = synced_lookup(batch, index, entity);
    const bound *b = real ? &call->wrapped->binding->lookups.items[index] : NULL;
    if (!b || !b->field) return real;
    if (call->context->run->edits) return find_in_columns(real);
    if (!call->lookups[index])
        call->lookups[index] = add_array((array_copy){.field = b->field}, LOOKUP_BYTES / 2);
    array_copy *array = call->lookups[index];
    const fenced_pages *pages = pages_of(array);
    const size_t at = array->size;
    if (b->field->size > pages->size - at) return real;
    memcpy(pages->open + at, real, b->field->size);
    array->size += b->field->size;
    return pages->shown + at;
}

static neap_host checked_host;

static void record_stray(const array_copy *array, int64_t offset) {
    if (atomic_flag_test_and_set(&stray_claimed)) return;
    const struct system *system = system_of_guarded(guard_body(&call->context->guard));
    const int64_t size = (int64_t)array->value_size;
    stray_access *stray = &first_stray;
    *stray = (stray_access){.tick = call->real.tick,
                            .index = (offset < 0 ? offset - size + 1 : offset) / size,
                            .length = (int64_t)array->size / size,
                            .is_count = array->has_rows &&
                                        array->size == array->value_size * call->real.count};
    snprintf(stray->system, sizeof stray->system, "%s", system->declaration.name);
    snprintf(stray->kernel, sizeof stray->kernel, "%s", system->def.kernel);
    if (array->field)
        snprintf(stray->array, sizeof stray->array, "%s.%s", array->field->schema->name,
                 array->field->name);
    else
        snprintf(stray->array, sizeof stray->array, "%s", array->name);
    /* Release: pairs with bounds_check_stray. */
    atomic_store_explicit(&stray_written, true, memory_order_release);
}

/* Records the access if it is near an array, once that many of its values are taken off. */
static bool blame(uintptr_t address, uint64_t wrapped_values) {
    for (array_copy *array = call->arrays; array < call->arrays + call->count; array++) {
        const fenced_pages *pages = pages_of(array);
        const uintptr_t at = address - wrapped_values * array->value_size - (uintptr_t)pages->shown;
        if (at + pages->fence_size >= pages->size + 2 * pages->fence_size) continue;
        record_stray(array, (int64_t)(at - array->offset));
        return true;
    }
    return false;
}

static void call_kernel(void *unused) {
    (void)unused;
    call->returned = call_catching(call->wrapped->kernel->run, &call->context->batch);
}

/* It is fenced too, so that no stray write reaches it. */
static checked_call *make_call(void) {
    fenced_pages pages;
    if (!fenced_pages_map(&pages, sizeof(checked_call), 1, true)) give_up();
    return (checked_call *)pages.shown;
}

static void run_checked(const neap_batch *given) {
    if (!call) call = make_call();
    context *context = call->context = host_context(given);
    guard *guard = &context->guard;
    call->wrapped = &system_of_guarded(guard_body(guard))->traits.wrapped;
    call->real = *given;
    call->count = 0;
    show_batch(&context->batch);
    if (context->run->binding.lookups.count) context->batch.host = &checked_host;
    const bool survived = guard_call(guard, call_kernel, NULL);
    context->batch = call->real;
    write_back();
    if (survived) {
        if (!call->returned) batch_note_exception(context);
        return;
    }
    /* An unsigned `i - 1` at row 0 is far past the end. */
    if (guard->fault == FAULT_BAD_POINTER && !blame(faults_last_address(), 0))
        blame(faults_last_address(), (uint64_t)1 << 32);
    guard_begin_body(guard);
    guard_jump(guard, guard->fault);
}

void bounds_check_start(neap_world *world, bool at_end) {
#define HOST_FUNCTION(name) synced_##name
    checked_host = (neap_host){HOST_ENTRIES(HOST_CALLS) HOST_MATH_ENTRIES,
                               .progress = guarded_host_table.progress};
#undef HOST_FUNCTION
    checked_host.lookup = checked_lookup;
    guards_end = at_end;
    world->debug.kernel_wrapper = run_checked;
}

const stray_access *bounds_check_stray(void) {
    /* Acquire: pairs with record_stray. */
    return atomic_load_explicit(&stray_written, memory_order_acquire) ? &first_stray : NULL;
}
