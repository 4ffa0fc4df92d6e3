#include "kernel/requests.h"

#include "kernel/host.h"

#include <string.h>

task_signature *requests_find(context *context, const char *name) {
    const structure *structure = context->structure;
    task_signature *found = map_get_text(&structure->task_names, name);
    if (found) return found;
    nearest nearest = {.wanted = name};
    VECTOR_EACH (task, &structure->tasks) nearest_offer(&nearest, (*task)->name);
    return FAIL_NULL(&context->error, "unknown task \"%s\"%s", name,
                     nearest_hint(&nearest, "; declare it first"));
}

static request *add(context *context, uint32_t row) {
    requests *requests = &context->requests;
    if (row >= context->slice.count)
        return FAIL_NULL(&context->error, "row %u is past the batch's count of %u", row,
                         context->batch.count);
    const request made = {
        .run = context->run, .row = context->slice.first + row, .order = requests->list.count};
    if (!requests->calls)
        requests->calls = arena_alloc(&context->scratch, sizeof(uint32_t) * context->slice.count);
    context->used = context->range->has_requests = true;
    if (requests->calls && VECTOR_PUSH(context->scratch.memory, &requests->list, made))
        return &requests->list.items[made.order];
    return FAIL_MEMORY_NULL(&context->error);
}

static bool check(context *context, const task_signature *task, size_t size, neap_entity entity) {
    if (size > INPUT_LIMIT)
        return FAIL_LIMIT(&context->error, "the input of task \"%s\" is over %d bytes; split it",
                          task->name, INPUT_LIMIT);
    if (task->needs_entity && !entity)
        return FAIL(&context->error,
                    "the result of task \"%s\" is a component, so it needs an entity to land on",
                    task->name);
    return context_check_entity(context, entity);
}

uint64_t requests_submit(context *context, uint32_t row, task_signature *task, const void *input,
                         size_t size, neap_entity entity, uint32_t ticks) {
    if (!check(context, task, size, entity)) return 0;
    uint8_t *copy = arena_alloc(&context->requests.inputs, size + 1);
    if (!copy) {
        (void)FAIL_MEMORY(&context->error);
        return 0;
    }
    if (size) memcpy(copy, input, size);
    request *made = add(context, row);
    if (!made) return 0;
    const uint64_t place = (uint64_t)made->row << 32 | context->requests.calls[row]++;
    made->handle = neap_mix(neap_mix(place) ^ context->run->seed) >> 11 | 1;
    made->task = task;
    made->entity = entity;
    made->input = copy;
    made->input_size = (uint32_t)size;
    made->ticks = ticks;
    return made->handle;
}

bool requests_cancel(context *context, uint32_t row, uint64_t handle) {
    request *made = add(context, row);
    if (made) made->handle = handle;
    return made != NULL;
}

static bool check_struct(context *context, const task_signature *task, size_t size) {
    if (!task->typed)
        return FAIL(&context->error,
                    "task \"%s\" takes any Lua value, which a kernel can't make; give it input = "
                    "{…} fields",
                    task->name);
    return (size >= task->input_size && size <= round_up(task->input_size, sizeof(double))) ||
           FAIL(&context->error, "task \"%s\" takes an input of %u bytes, not %zu", task->name,
                task->input_size, size);
}

uint64_t host_submit(const neap_batch *batch, uint32_t row, const char *name, const void *input,
                     size_t size, neap_entity entity, uint32_t ticks) {
    context *context = host_context(batch);
    task_signature *task = requests_find(context, name ? name : "");
    const uint64_t handle =
        task && check_struct(context, task, input ? size : 0)
            ? requests_submit(context, row, task, input, task->input_size, entity, ticks)
            : 0;
    host_check(context, row, handle != 0);
    return handle;
}

void host_cancel(const neap_batch *batch, uint32_t row, uint64_t handle) {
    host_check(host_context(batch), row, requests_cancel(host_context(batch), row, handle));
}
