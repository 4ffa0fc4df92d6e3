/* tasks.h: declaring and removing tasks. */
#include "async/async.h"
#include "storage/value.h"

#include <stdlib.h>

static bool bind_result(neap_world *world, task *task, const char *name) {
    store *store = world_store(world);
    if (!name) return FAIL(&store->error, "it needs a result: a component's or an event's name");
    schema *result = task->result = schema_find(store, name, KIND_COMPONENT | KIND_EVENT);
    if (!result) return false;
    task->bundle = bundle_of_schema(&world->structure, result, &store->error);
    task->signature.needs_entity = result->kind == KIND_COMPONENT;
    return task->bundle != NULL;
}

/* Inputs are laid out as the members of a C struct are. */
static bool add_input(store *store, task *task, const char *name, size_t length, neap_type type,
                      unsigned long count) {
    if (!type_is_valid(type) || type > NEAP_ENTITY || count > ARRAY_LIMIT)
        return FAIL(&store->error,
                    "its input \"%s\" must be a number, bool or entity, or at most %d of them",
                    name, ARRAY_LIMIT);
    char *kept = arena_alloc(&task->definition.system.arena, length + 1);
    const field input = {.name = kept,
                         .type = type,
                         .is_array = count > 0,
                         .count = count ? (uint32_t)count : 1,
                         .offset = (uint32_t)round_up(task->signature.input_size, type_size(type))};
    if (!kept || !VECTOR_PUSH(&store->memory, &task->inputs, input))
        return FAIL_MEMORY(&store->error);
    memcpy(kept, name, length);
    task->signature.input_size = input.offset + input.count * type_size(type);
    return task->signature.input_size <= INPUT_LIMIT ||
           FAIL_LIMIT(&store->error, "its input is over %d bytes; split it", INPUT_LIMIT);
}

static bool bind_column(store *store, task *task, const neap_column *column, task_column *out) {
    if (column->access == NEAP_WRITE) {
        const field *field = item_field(store, task->result, column);
        if (!field) return false;
        *out = (task_column){true, field->offset};
        if (field->element)
            return FAIL(&store->error, "a task's kernel can't write the list %s", column->name);
        return field->type != NEAP_STRING ||
               FAIL(&store->error, "a kernel can't write the string %s", column->name);
    }
    const char *dot = strchr(column->name, '.');
    if (!dot || column->access != NEAP_READ)
        return FAIL(&store->error,
                    "its kernel's column \"%s\" must be a field: of the input as NEAP_READ, or of "
                    "the result as NEAP_WRITE",
                    column->name);
    const size_t length = strcspn(++dot, "[");
    if (!add_input(store, task, dot, length, column->type,
                   dot[length] ? strtoul(dot + length + 1, NULL, 10) : 0))
        return false;
    *out = (task_column){false, task->inputs.items[task->inputs.count - 1].offset};
    return true;
}

static bool bind_kernel(neap_world *world, task *task, const neap_system_def *def) {
    store *store = world_store(world);
    const neap_kernel *kernel = job_definition_bind(world, &task->definition, def);
    if (!kernel) return false;
    while (kernel->columns && kernel->columns[task->column_count].name) task->column_count++;
    task->columns =
        arena_alloc(&task->definition.system.arena, sizeof(task_column) * (task->column_count + 1));
    if (!task->columns) return FAIL_MEMORY(&store->error);
    for (uint32_t i = 0; i < task->column_count; i++)
        if (!bind_column(store, task, &kernel->columns[i], &task->columns[i])) return false;
    return true;
}

static bool build(neap_world *world, task *task, const neap_task_def *def, int32_t number,
                  const neap_field_def *input) {
    structure *structure = &world->structure;
    store *store = &structure->store;
    tasks *tasks = &async_of(world)->tasks;
    const neap_system_def body = {.name = def->name,
                                  .kernel = def->kernel,
                                  .body = def->body,
                                  .user = def->user,
                                  .params = def->params,
                                  .deadline = def->deadline,
                                  .source = def->source};
    if (!job_definition_init(world, &task->definition, "task", &body) ||
        !bind_result(world, task, def->result) || (!number && !bind_kernel(world, task, &body)))
        return false;
    if (number) job_definition_use_script(world, &task->definition, number);
    task->signature.name = task->definition.system.def.name;
    task->signature.typed = !number || input;
    task->version = ++async_of(world)->versions;
    task->queue = def->queue ? def->queue : DEFAULT_QUEUE;
    for (; input && input->name; input++)
        if (!add_input(store, task, input->name, strlen(input->name), input->type, input->count))
            return false;
    if (!tasks->executor)
        tasks->executor = executor_open(world, "tasks", EXECUTOR_TASKS,
                                        world->options.threads - (world->options.threads > 1));
    if (!tasks->executor) return false;
    return (VECTOR_RESERVE(&store->memory, &structure->tasks, 1) &&
            map_put_text(&store->memory, &structure->task_names, task->signature.name, task)) ||
           FAIL_MEMORY(&store->error);
}

static void task_free(neap_world *world, task *task) {
    job_definition_free(world, &task->definition);
    VECTOR_FREE(&world_store(world)->memory, &task->inputs);
    memory_free(&world_store(world)->memory, task);
}

task *tasks_declare(neap_world *world, const neap_task_def *def, int32_t number,
                    const neap_field_def *input) {
    structure *structure = &world->structure;
    store *store = &structure->store;
    if (!def->name || !*def->name) return FAIL_NULL(&store->error, "a task needs a name");
    if (map_get_text(&structure->task_names, def->name))
        return FAIL_NULL(&store->error, "there is already a task \"%s\"; rename this one",
                         def->name);
    if (!async_start(world)) return NULL;
    task *made = memory_alloc(&store->memory, sizeof *made);
    if (made ? build(world, made, def, number, input) : FAIL_MEMORY(&store->error)) {
        structure->tasks.items[structure->tasks.count++] = &made->signature;
        return made;
    }
    error_prefix(&store->error, "task \"%s\": ", def->name);
    if (made) task_free(world, made);
    return NULL;
}

task *tasks_find(neap_world *world, const char *name) {
    task_signature *signature = requests_find(world->contexts, name);
    if (!signature) world_store(world)->error = world->contexts->error;
    return task_of(signature);
}

void tasks_remove(neap_world *world, task *task) {
    tasks_cancel_all(&async_of(world)->tasks, task);
    tasks_free_cancelled(&async_of(world)->tasks, task);
    map_remove_text(&world->structure.task_names, task->signature.name);
    VECTOR_REMOVE(&world->structure.tasks, &task->signature);
    task_free(world, task);
}

void tasks_free(neap_world *world) {
    memory *memory = &world_store(world)->memory;
    tasks *tasks = &async_of(world)->tasks;
    tasks_free_cancelled(tasks, NULL);
    VECTOR_EACH (signature, &world->structure.tasks) task_free(world, task_of(*signature));
    VECTOR_FREE(memory, &world->structure.tasks);
    map_free(memory, &world->structure.task_names);
    VECTOR_FREE(memory, &tasks->pending);
    VECTOR_FREE(memory, &tasks->sorted);
    VECTOR_FREE(memory, &tasks->landings.numbers);
    VECTOR_FREE(memory, &tasks->record);
    map_free(memory, &tasks->by_handle);
    map_free(memory, &tasks->by_target);
}
