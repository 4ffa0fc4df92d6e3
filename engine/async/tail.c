#include "async/tail.h"

#include "async/async.h"
#include "storage/value.h"
#include "tick/batch.h"
#include "tick/runs.h"

enum {
    USES_COPIED = USE_READ | USE_OPTIONAL | USE_ADDED | USE_CHANGED,
    USES_ALLOWED = USES_COPIED | USES_OPTIONAL_TOO | USE_WITH | USE_WITHOUT | USE_WHEN | USE_WHERE |
                   USE_ORDER | USE_SORTED
};

bool tail_check(const struct system *system, neap_error *error) {
    if (system->traits.manual || system->body.observes)
        return FAIL(error, "only a system of the tick can be a tail");
    VECTOR_EACH (term, &system->declaration.terms) {
        const schema *schema = term->schema;
        if (term->uses & ~USES_ALLOWED)
            return FAIL(error,
                        "a tail only reads a copy of its own rows and resources, but it has %s "
                        "under %s; do that in another system",
                        schema->name, use_name(term->uses & ~USES_ALLOWED));
        if (term->uses & USES_COPIED && schema_has_type(schema, NEAP_LIST))
            return FAIL(error,
                        "a tail can't read %s, whose lists may have changed by then; use an array, "
                        "or drop tail",
                        schema->name);
        if (term->uses & USES_COPIED &&
            (schema_has_type(schema, NEAP_STRING) || schema_has_type(schema, NEAP_OBJECT)))
            return FAIL(error,
                        "a tail can't read %s, whose strings or objects may be gone by then; use "
                        "an enum, or drop tail",
                        schema->name);
    }
    return !system->run.binding.bundle_count ||
           FAIL(error, "a tail can't give commands, but its kernel lists bundles");
}

const tail_part *tail_part_of(const tail *tail, uint32_t schema) {
    VECTOR_EACH (part, &tail->parts)
        if (part->schema->id == schema) return part;
    return NULL;
}

static bool list_parts(memory *memory, tail *self) {
    arena *arena = &self->definition.system.arena;
    const binding *binding = &self->system->run.binding;
    VECTOR_EACH (term, &self->system->declaration.terms) {
        if (!(term->uses & USES_COPIED)) continue;
        const schema *schema = term->schema;
        const bool is_resource = schema->kind == KIND_RESOURCE;
        const tail_part part = {schema, self->column_count,
                                is_resource ? arena_alloc(arena, schema->size) : NULL};
        if ((is_resource && !part.record) || !VECTOR_PUSH(memory, &self->parts, part)) return false;
        if (!is_resource) self->column_count += 1 + schema->field_count;
    }
    self->columns = arena_alloc(arena, sizeof(void *) * (binding->columns.count + 1));
    self->resources = arena_alloc(arena, sizeof(void *) * (binding->resources.count + 1));
    for (uint32_t i = 0; self->resources && i < binding->resources.count; i++) {
        const bound *b = &binding->resources.items[i];
        self->resources[i] = tail_part_of(self, b->schema->id)->record + b->field->offset;
    }
    return self->columns && self->resources;
}

static void *copy_of(tail *self, const void *from, uint32_t size, uint32_t count, bool shared) {
    void *to = arena_lines(&self->copy, (size_t)size * count);
    if (to && shared) values_fill(to, from, size, count);
    if (to && !shared) memcpy(to, from, (size_t)size * count);
    return to;
}

static bool copy_slice(tail *self, span rows) {
    const tail_slice slice = {
        rows.count,
        copy_of(self, chunk_entities(rows.chunk) + rows.begin, sizeof(neap_entity), rows.count, 0),
        arena_alloc(&self->copy, sizeof(void *) * (self->column_count + 1))};
    if (!slice.entities || !slice.columns) return false;
    VECTOR_EACH (part, &self->parts) {
        const schema *schema = part->schema;
        const span held = span_for(rows, schema);
        if (!held.chunk) continue;
        const uint32_t column = table_column(held.chunk->table, schema);
        void **next = slice.columns + part->column;
        *next++ = self;
        for (uint32_t f = 0; f < schema->field_count; f++) {
            next[f] = copy_of(self, chunk_cell(held.chunk, column + f, held.begin),
                              schema->fields[f].size, rows.count, schema->shared);
            if (!next[f]) return false;
        }
    }
    return VECTOR_PUSH(self->copy.memory, &self->slices, slice);
}

static bool copy_inputs(tail *self) {
    arena_reset(&self->copy);
    self->slices.count = 0;
    VECTOR_EACH (part, &self->parts)
        if (part->record) memcpy(part->record, part->schema->value, part->schema->size);
    if (!self->system->rows.query) return true;
    walk walk = batch_walk(self->system, 0);
    walk.mask = selection_mask(&self->system->rows);
    for (span rows; walk_next(&walk, &rows);)
        if (!copy_slice(self, rows)) return false;
    return true;
}

static void work_on_copy(context *context, async_job *job) {
    tail *self = (tail *)job;
    const bound_list *columns = &self->system->run.binding.columns;
    if (!self->definition.kernel) {
        async_job_call_script(context, job);
        return;
    }
    context->batch.columns = self->columns;
    context->batch.resources = self->resources;
    if (!self->system->rows.query) async_job_call_kernel(context, job);
    VECTOR_EACH (slice, &self->slices) {
        for (uint32_t i = 0; i < columns->count; i++) {
            const bound *b = &columns->items[i];
            const bool reads = b->access == NEAP_READ || b->access == NEAP_OPTIONAL;
            const tail_part *part = reads ? tail_part_of(self, b->schema->id) : NULL;
            self->columns[i] =
                part ? slice->columns[part->column + (b->field ? 1 + b->field->index : 0)] : NULL;
        }
        context->batch.count = slice->count;
        context->batch.entities = slice->entities;
        async_job_call_kernel(context, job);
        arena_reset(&context->scratch);
    }
}

void tail_await(tail *self) {
    if (job_queue_await(&self->executor->queue, &self->job.item,
                        executor_timeout(self->executor, self->system)))
        return;
    async_job_fail(self->copy.memory, &self->job, FAILURE_THREAD,
                   executor_describe_loss(self->executor, self->system).message);
}

bool tail_is_ready(tail *self, uint64_t until) {
    return job_spin(&self->job.item, until) ||
           job_queue_has_timed_out(&self->executor->queue,
                                   executor_timeout(self->executor, self->system));
}

bool tail_finish(const tail *self, neap_error *error) {
    const async_job *last = &self->job;
    if (!last->failed) return true;
    error_set(error, NEAP_FAILED, "%s",
              async_job_kind(last) == FAILURE_HANG ? "it was interrupted before it had finished"
                                                   : async_job_message(last));
    system_describe(self->system, 0, error);
    return false;
}

static size_t run_tail(neap_world *world, declaration *const *systems, size_t count, uint64_t tick,
                       bool forced) {
    (void)count;
    struct system *system = system_of(systems[0]);
    if (!forced && !runs_may_start(world, system, tick)) return 1;
    tail *self = system->attachment;
    run *run = &system->run;
    async_job *job = &self->job;
    tail_await(self);
    runs_begin(world, system, tick);
    run->commands.ranges.count = 0;
    if (job->failed) run_fail_as(run, 0, 0, async_job_kind(job), async_job_message(job));
    async_job_clear(&world_store(world)->memory, job);
    if (system->batches.count && run_failed_row(run) == NO_FAILURE) {
        async_job_ready(job, &self->definition, work_on_copy, tick, run->seed, run->dt);
        if (!copy_inputs(self))
            run_fail_for_memory(run);
        else if (!job_queue_push(&self->executor->queue, &job->item))
            executor_fail_run(self->executor, system);
    }
    runs_end(world, system);
    return 1;
}

/* First waits for the named thread to finish with the copy. */
static void free_tail(struct system *system) {
    tail *self = system->attachment;
    neap_world *world = self->definition.world;
    memory *memory = &world_store(world)->memory;
    if (self->executor) tail_await(self);
    VECTOR_REMOVE(&async_of(world)->tails, self);
    async_job_clear(memory, &self->job);
    job_definition_free(world, &self->definition);
    arena_free(&self->copy);
    VECTOR_FREE(memory, &self->parts);
    VECTOR_FREE(memory, &self->slices);
    memory_free(memory, self);
}

static const system_hooks hooks = {.run = run_tail, .stop = free_tail};

tail *tail_of(const struct system *system) {
    return system->hooks == &hooks ? system->attachment : NULL;
}

bool tail_attach(neap_world *world, struct system *system, executor *executor) {
    store *store = world_store(world);
    tail *self = memory_alloc(&store->memory, sizeof *self);
    if (!self) return FAIL_MEMORY(&store->error);
    system->hooks = &hooks;
    system->attachment = self;
    self->system = system;
    self->executor = executor;
    self->copy.memory = &store->memory;
    if (!job_definition_init(world, &self->definition, "tail", &system->def)) return false;
    self->definition.params = system->run.binding.params;
    self->definition.system.traits.wrapped = system->traits.wrapped;
    if (system->body.scripted)
        job_definition_use_script(world, &self->definition, system->body.number);
    else
        self->definition.kernel = system->traits.kernel;
    return (list_parts(&store->memory, self) &&
            VECTOR_PUSH(&store->memory, &async_of(world)->tails, self)) ||
           FAIL_MEMORY(&store->error);
}
