#include "host/bridge_async.h"

#include "async/async.h"
#include "async/tail.h"
#include "host/dispatch.h"
#include "os/machine.h"
#include "storage/value.h"

bool neap_bridge_start_async(neap_bridge *bridge, const char *path, const char *cpath) {
    static const script_calls calls = {worker_lua_run, worker_lua_abandon, worker_lua_close,
                                       dispatch_prepare};
    if (!worker_lua_set_paths(vm_of(bridge), path, cpath) || !async_start(bridge->world))
        return false;
    if (!async_of(bridge->world)->scripts) async_of(bridge->world)->scripts = &calls;
    return true;
}

int32_t neap_bridge_background(neap_bridge *bridge, const neap_background_def *def, int32_t number,
                               bool steps, bool listens, bool patch) {
    const background *made = (patch ? background_patch : background_declare)(
        bridge->world, def, (background_body){dispatch_body(number, true), steps, listens});
    return made ? (int32_t)made->state->id : -1;
}

bool neap_bridge_task(neap_bridge *bridge, const neap_task_def *def, int32_t number,
                      const neap_field_def *input) {
    return tasks_declare(bridge->world, def, number, input) != NULL;
}

bool neap_bridge_named_thread_system(neap_bridge *bridge, neap_system_def *def, int32_t number,
                                     bool once, bool observes, bool patch) {
    const system_body body = {.drive = observes ? worker_lua_drive : NULL,
                              .number = number,
                              .once = once,
                              .prepare = dispatch_prepare,
                              .interpreted = true,
                              .scripted = true,
                              .abandon = worker_lua_abandon,
                              .observes = observes};
    def->body = &worker_lua_kernel;
    return patch ? systems_patch(bridge->world, def, body)
                 : systems_add(bridge->world, def, body) != NULL;
}

static job_definition *find_definition(neap_world *world, const char *name, bool is_task) {
    if (is_task) return &tasks_find(world, name)->definition;
    const struct system *system = systems_find(world, name);
    return tail_of(system) ? &tail_of(system)->definition : &background_of(system)->definition;
}

bool neap_bridge_set_closure(neap_bridge *bridge, const char *name, bool is_task, bool is_upvalues,
                             const char *text, size_t size) {
    job_definition *definition = find_definition(bridge->world, name, is_task);
    return job_definition_set_closure(
        bridge->world, is_upvalues ? &definition->upvalues : &definition->code, text, size);
}

double neap_bridge_send(neap_bridge *bridge, const char *system, const char *text, size_t size) {
    background *found = background_find(bridge->world, system);
    const uint64_t number =
        found ? background_post(world_store(bridge->world), found, text, size) : 0;
    return number ? (double)number : -1;
}

int32_t neap_bridge_handled(neap_bridge *bridge, const char *system, double number) {
    const background *found = background_find(bridge->world, system);
    return found ? background_has_handled(found, vm_entity(number)) : -1;
}

bool neap_bridge_await_tasks(neap_bridge *bridge, double seconds) {
    if (!async_of(bridge->world)) return true;
    const uint64_t until = clock_now() + (uint64_t)(seconds * 1e9);
    VECTOR_EACH (pending, &async_of(bridge->world)->tasks.pending)
        if (!task_job_is_cancelled(pending->job) && !job_spin(&pending->job->base.item, until))
            return false;
    return true;
}

bool neap_bridge_take_step(neap_bridge *bridge) {
    return background_take(background_of(vm_of(bridge)->running), vm_context(vm_of(bridge)));
}

void neap_bridge_want_step(neap_bridge *bridge) {
    background_of(vm_of(bridge)->running)->wanted = true;
}

static task *find_task(neap_bridge *bridge, const char *name) {
    task_signature *signature = requests_find(vm_context(vm_of(bridge)), name);
    vm_check(vm_of(bridge), signature != NULL);
    return task_of(signature);
}

double neap_bridge_find_task(neap_bridge *bridge, const char *name) {
    const task *task = find_task(bridge, name);
    if (!task) return -1;
    return task->signature.typed ? task->version : 0;
}

bool neap_bridge_task_input(neap_bridge *bridge, const char *name, uint32_t index,
                            neap_field_def *def) {
    const task *task = find_task(bridge, name);
    if (index >= task->inputs.count) return false;
    const field *f = &task->inputs.items[index];
    *def = (neap_field_def){.name = f->name, .type = f->type, .count = f->is_array ? f->count : 0};
    return true;
}

static const void *pack_input(lua_vm *vm, const task *task, const double *numbers) {
    vm->values.count = 0;
    uint8_t *packed =
        bytes_append(&vm_store(vm)->memory, &vm->values, NULL, task->signature.input_size + 1);
    vm->values.count = 0;
    VECTOR_EACH (f, &task->inputs)
        for (uint32_t i = 0; packed && i < f->count; i++)
            value_store(f->type, packed + f->offset + (size_t)i * type_size(f->type), *numbers++);
    if (!packed) (void)FAIL_MEMORY(vm->error);
    return packed;
}

double neap_bridge_submit(neap_bridge *bridge, const char *name, const char *text, size_t size,
                          const double *numbers, double entity, uint32_t ticks) {
    lua_vm *vm = vm_of(bridge);
    task *task = find_task(bridge, name);
    const void *input = text ? text : pack_input(vm, task, numbers);
    if (!input) return -1;
    const uint64_t handle =
        requests_submit(vm_context(vm), vm_row(vm), &task->signature, input,
                        text ? size : task->signature.input_size, vm_entity(entity), ticks);
    return vm_check(vm, handle != 0) ? (double)handle : -1;
}

bool neap_bridge_cancel(neap_bridge *bridge, double handle) {
    lua_vm *vm = vm_of(bridge);
    return vm_check(vm, requests_cancel(vm_context(vm), vm_row(vm), vm_entity(handle)));
}

/* The job that this worker Lua state is running. A context is the first member of its worker. */
static void *async_job_of(neap_bridge *bridge) {
    return ((worker *)vm_context(vm_of(bridge)))->job;
}

void neap_bridge_job(neap_bridge *bridge, neap_job *view) {
    const async_job *job = async_job_of(bridge);
    const serialized_closure *code = job->definition->code;
    const serialized_closure *upvalues = job->upvalues;
    vm_of(bridge)->async_job_at = 0;
    *view = (neap_job){code->text,        upvalues->text,    code->size, upvalues->size,
                       upvalues->version, (double)job->tick, job->dt};
}

uint8_t *neap_bridge_step_state(neap_bridge *bridge) {
    return ((background *)async_job_of(bridge))->state->value;
}

const char *neap_bridge_next_message(neap_bridge *bridge, size_t *size) {
    const background *background = async_job_of(bridge);
    return (const char *)background_message(&background->sending, &vm_of(bridge)->async_job_at,
                                            size);
}

/* By its system's terms, as the world's list of schemas may be growing. */
bool neap_bridge_draft_event(neap_bridge *bridge, int32_t schema) {
    background *background = async_job_of(bridge);
    const term *term = background->system->declaration.terms.items;
    while (term->schema->id != (uint32_t)schema) term++;
    return outbox_check_room(&background->outbox, vm_of(bridge)->error) &&
           outbox_draft(&background->outbox, term->schema, vm_of(bridge)->error);
}

bool neap_bridge_send_event(neap_bridge *bridge, double after) {
    return outbox_send(&((background *)async_job_of(bridge))->outbox, after, vm_of(bridge)->error);
}

const char *neap_bridge_input(neap_bridge *bridge, size_t *size, double *numbers) {
    const task_job *job = async_job_of(bridge);
    const task *task = job->target.task;
    *size = job->input_size;
    VECTOR_EACH (f, &task->inputs) numbers = vm_numbers(f, job->input + f->offset, numbers);
    return task->signature.typed ? NULL : (const char *)job->input;
}

static job_record record_of(neap_bridge *bridge) {
    const worker *worker = (struct worker *)vm_context(vm_of(bridge));
    if (worker->executor->kind == EXECUTOR_BACKGROUND) {
        outbox *outbox = &((background *)worker->job)->outbox;
        return outbox_record(outbox, &outbox->draft);
    }
    task_job *job = (task_job *)worker->job;
    job->has_result = true;
    return task_job_result(job);
}

bool neap_bridge_result(neap_bridge *bridge, int32_t index, uint32_t element, double number,
                        const char *text, uint32_t size) {
    const job_record record = record_of(bridge);
    return index < 0 ||
           job_record_set(record, &record.schema->fields[index], element, number, text, size) ||
           FAIL_MEMORY(vm_of(bridge)->error);
}

uint8_t *neap_bridge_copied_resource(neap_bridge *bridge, int32_t schema) {
    return tail_part_of(async_job_of(bridge), (uint32_t)schema)->record;
}

bool neap_bridge_next_copy(neap_bridge *bridge, neap_cursor *cursor) {
    lua_vm *vm = vm_of(bridge);
    const tail *tail = async_job_of(bridge);
    cursor->live = vm->async_job_at < tail->slices.count;
    if (!cursor->live) return false;
    const tail_slice *slice = &tail->slices.items[vm->async_job_at++];
    void **next = cursor->columns;
    for (uint32_t i = 0; i < cursor->term_count; i++) {
        const tail_part *part = tail_part_of(tail, (uint32_t)cursor->terms[i].schema);
        for (uint32_t n = 0; n <= part->schema->field_count; n++)
            *next++ = slice->columns[part->column + n];
    }
    cursor->entities = slice->entities;
    cursor->suspect = true;
    cursor->row = 0;
    cursor->last = (int32_t)slice->count - 1;
    guard_note_progress(&vm_context(vm)->guard);
    return true;
}
