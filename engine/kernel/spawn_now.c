#include "kernel/spawn_now.h"

#include "base/critical_section.h"
#include "kernel/search.h"

/* What the run has worked out for a bundle. */
typedef struct early_plan {
    const bundle *given;
    const bundle *whole; /* with the given members first, and then every other field of a row */
    early_table *table;
    uint8_t *values;          /* room for those of `whole` */
    VECTOR(size_t) staged;    /* for each of its spawns: the row in the staging, */
    VECTOR(uint32_t) numbers; /* and the number of the early row */
    struct early_plan *next;
} early_plan;

typedef VECTOR(item) item_list;

static bool list_part(memory *memory, shape *shape, schema *schema) {
    VECTOR_EACH (part, &shape->parts)
        if (part->schema == schema) return true;
    return VECTOR_PUSH(memory, &shape->parts, (part){schema, NULL});
}

/* The rules use scratch memory of the structure's, which nothing else does while a stage runs. */
static bool apply_rules(structure *structure, shape *shape) {
    const table given = {.parts = shape->parts.items, .part_count = (uint32_t)shape->parts.count};
    *shape = (struct shape){0};
    critical_section_enter();
    os_mutex_lock(&structure->bundle_lock);
    const bool applied = rules_apply(structure, shape, &given);
    os_mutex_unlock(&structure->bundle_lock);
    critical_section_leave();
    memory_free(&structure->store.memory, given.parts);
    return applied;
}

/* A table of the components that the entity will have. NULL if memory ran out. */
static early_table *make_table(structure *structure, early_rows *early, const bundle *bundle) {
    const prefab *prefab = bundle->prefab;
    memory *memory = &structure->store.memory;
    shape shape = {0};
    bool listed = true;
    for (uint32_t i = 0; prefab && i < prefab->part_count; i++)
        listed = listed && list_part(memory, &shape, prefab->parts[i].schema);
    for (uint32_t i = 0; i < bundle->schema_count; i++)
        listed = listed && list_part(memory, &shape, bundle->schemas[i]);
    listed = listed && (!structure->rules.governed.count || apply_rules(structure, &shape));
    early_table *table =
        listed ? early_make_table(early, shape.parts.items, (uint32_t)shape.parts.count) : NULL;
    VECTOR_FREE(memory, &shape.parts);
    return table;
}

static bool gives(const bundle *bundle, const field *field) {
    for (uint32_t i = 0; i < bundle->member_count; i++)
        if (bundle->members[i].field == field) return true;
    return false;
}

static bool list_items(memory *memory, const bundle *given, const table *table, item_list *items) {
    bool listed = VECTOR_RESERVE(memory, items, 1);
    for (const member *m = given->members; m < given->members + given->member_count; m++)
        listed = listed && VECTOR_PUSH(memory, items, (item){m->field->schema, m->field});
    for (uint32_t i = 0; i < given->schema_count; i++)
        listed = listed && VECTOR_PUSH(memory, items, (item){given->schemas[i], NULL});
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        schema *schema = part->schema;
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
            if (!schema->shared && !gives(given, f))
                listed = listed && VECTOR_PUSH(memory, items, (item){schema, f});
    }
    return listed;
}

static early_plan *find_plan(context *context, const bundle *given) {
    run *run = context->run;
    for (early_plan *plan = run->early_plans; plan; plan = plan->next)
        if (plan->given == given) return plan;
    memory *memory = run->early.arena.memory = context->scratch.memory;
    VECTOR_EACH (into, &run->accumulations) into->has_early = true;
    early_plan made = {given, .table = make_table(context->structure, &run->early, given)};
    item_list items = {0};
    if (!made.table || !list_items(memory, given, &made.table->table, &items))
        (void)FAIL_MEMORY(&context->error);
    else if (made.table->table.column_count > COLUMN_LIMIT)
        (void)FAIL_LIMIT(&context->error, "an entity has at most %d columns; give it fewer fields",
                         COLUMN_LIMIT);
    else
        made.whole = bundle_find(context->structure, items.items, (uint32_t)items.count,
                                 given->prefab, &context->error);
    VECTOR_FREE(memory, &items);
    if (!made.whole) return NULL;
    made.values = arena_alloc(&run->early.arena, made.whole->size);
    made.next = run->early_plans;
    early_plan *plan = arena_alloc(&run->early.arena, sizeof *plan);
    if (!plan || !made.values) return FAIL_MEMORY_NULL(&context->error);
    *plan = made;
    return run->early_plans = plan;
}

/* NULL for a field of a component that the rules take away. */
static uint8_t *cell_of(place place, const field *field) {
    const uint32_t column = table_column(place.chunk->table, field->schema);
    return column ? chunk_cell(place.chunk, column + field->index, place.row) : NULL;
}

static void fill(place place, const bundle *whole, const uint8_t *values) {
    const table *table = place.chunk->table;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const schema *schema = part->schema;
        for (uint32_t i = 0; schema->shared && i < schema->field_count; i++) {
            const field *f = &schema->fields[i];
            memcpy(cell_of(place, f), prefab_record(whole->prefab, schema) + f->offset, f->size);
        }
    }
    for (const member *m = whole->members; m < whole->members + whole->member_count; m++) {
        uint8_t *cell = cell_of(place, m->field);
        if (cell) value_copy(cell, values + m->offset, m->size);
    }
}

bool spawn_now(context *context, uint32_t row, const bundle *bundle, const uint8_t *values,
               neap_entity *placeholder) {
    run *run = context->run;
    memory *memory = context->scratch.memory;
    if (!run->edits)
        return FAIL(&context->error,
                    "neap_spawn_now is for a kernel that acts in turn; list the index or the field "
                    "that must show the new entity as a NEAP_WRITE lookup, or use neap_spawn");
    early_plan *plan = find_plan(context, bundle);
    if (!plan) return false;
    place place;
    if (!early_reserve(&run->early, plan->table, bundle->gives_shared, &place) ||
        !VECTOR_RESERVE(memory, &plan->staged, 1) || !VECTOR_RESERVE(memory, &plan->numbers, 1) ||
        !VECTOR_RESERVE(memory, &context->touched, 1))
        return FAIL_MEMORY(&context->error);
    memcpy(plan->values, plan->whole->defaults, plan->whole->size);
    if (bundle->size) memcpy(plan->values, values, bundle->size);
    if (!context_spawn(context, row, plan->whole, plan->values, placeholder)) return false;
    fill(place, plan->whole, plan->values);
    plan->staged.items[plan->staged.count++] =
        context->buffer.stagings.items[plan->whole->id]->rows - 1;
    plan->numbers.items[plan->numbers.count++] = (uint32_t)run->early.rows.count;
    early_add(&run->early, place, *placeholder);
    return !run->live_indexes.count || search_touch(context, *placeholder);
}

static void copy_back(const context *context, const early_plan *plan) {
    const bundle *whole = plan->whole;
    for (size_t i = 0; i < plan->staged.count; i++) {
        const place place = context->run->early.rows.items[plan->numbers.items[i]].place;
        const bytes *column = context->buffer.stagings.items[whole->id]->columns;
        for (const member *m = whole->members; m < whole->members + whole->member_count;
             m++, column++) {
            const uint8_t *cell = cell_of(place, m->field);
            if (cell) value_copy(column->items + plan->staged.items[i] * m->size, cell, m->size);
        }
    }
}

void spawn_now_finish(context *context) {
    run *run = context->run;
    accumulations_apply_early(&run->accumulations, context->thread, &run->early);
    for (early_plan *plan = run->early_plans; plan; plan = plan->next) {
        copy_back(context, plan);
        VECTOR_FREE(context->scratch.memory, &plan->staged);
        VECTOR_FREE(context->scratch.memory, &plan->numbers);
    }
    VECTOR_EACH (index, &run->live_indexes) index_forget_early(*index);
    run->early_plans = NULL;
    early_free(&run->early);
}
