#include "structure/rules.h"

#include "structure/move.h"
#include "structure/structure.h"

static governed *find(const rules *rules, const schema *schema) {
    VECTOR_EACH (item, &rules->governed)
        if (item->schema == schema) return item;
    return NULL;
}

static bool raise_to(const rules *rules, governed *target, const schema *needed, uint32_t step) {
    const governed *other =
        needed && (needed->derived || needed->within) ? find(rules, needed) : NULL;
    if (!other || target->level >= other->level + step) return false;
    target->level = other->level + step;
    return true;
}

/* False if the levels rise without end, which takes a loop through a `without`. */
static bool assign_levels(rules *rules) {
    VECTOR_EACH (item, &rules->governed) item->level = 0;
    rules->top_level = 0;
    for (bool raised = true; raised;) {
        raised = false;
        VECTOR_EACH (item, &rules->governed)
            raised |= raise_to(rules, item, item->schema->within, 0);
        VECTOR_EACH (rule, &rules->rules) {
            governed *target = find(rules, rule->derive);
            const query *condition = rule->condition;
            for (uint32_t i = 0; i < condition->term_count; i++)
                raised |= raise_to(rules, target, condition->terms[i], i > condition->with_count);
            if (target->level > rules->top_level) rules->top_level = target->level;
        }
        if (rules->top_level > rules->governed.count) return false;
    }
    return true;
}

bool rules_reserve(structure *structure) {
    return VECTOR_RESERVE(&structure->store.memory, &structure->rules.governed, 1) ||
           FAIL_MEMORY(&structure->store.error);
}

void rules_note_within(structure *structure, schema *schema) {
    rules *rules = &structure->rules;
    if (!schema->within || find(rules, schema)) return;
    const governed *parent = find(rules, schema->within);
    rules->governed.items[rules->governed.count++] = (governed){schema, parent ? parent->level : 0};
}

static bool holds(const query *condition, const shape *shape) {
    for (uint32_t i = 0; i < condition->term_count; i++)
        if (condition->terms[i] &&
            shape_has(shape, condition->terms[i]) != (i < condition->with_count))
            return false;
    return true;
}

static bool belongs(const rules *rules, const schema *schema, const shape *shape,
                    const table *from) {
    if (schema->within && !shape_has(shape, schema->within)) return false;
    if (!schema->derived) return table_column(from, schema) != 0;
    VECTOR_EACH (rule, &rules->rules)
        if (rule->derive == schema && holds(rule->condition, shape)) return true;
    return false;
}

static const uint8_t *shared_value(const table *table, const schema *schema) {
    for (uint32_t i = 0; i < table->part_count; i++)
        if (table->parts[i].schema == schema) return table->parts[i].shared;
    return schema->defaults;
}

bool rules_apply(structure *structure, shape *shape, const table *from) {
    const rules *rules = &structure->rules;
    VECTOR_EACH (item, &rules->governed) shape_remove(shape, item->schema);
    for (uint32_t level = 0; level <= rules->top_level;) {
        const size_t before = shape->parts.count;
        VECTOR_EACH (item, &rules->governed)
            if (item->level == level && belongs(rules, item->schema, shape, from) &&
                !shape_add(&structure->store, shape, item->schema,
                           shared_value(from, item->schema)))
                return false;
        if (shape->parts.count == before) level++;
    }
    return true;
}

bool rules_settle(structure *structure) {
    rules *rules = &structure->rules;
    VECTOR_EACH (entity, &rules->unsettled) {
        place place = store_locate(&structure->store, *entity);
        if (!place.chunk) continue;
        table *to = shape_settle(structure, place.chunk->table);
        if (!to || !move_entity(structure, *entity, &place, to)) return false;
    }
    rules->unsettled.count = 0;
    return true;
}

/* Lists the entities that the newest rule moves, in row order. */
static bool list_unsettled(structure *structure) {
    store *store = &structure->store;
    query *all = query_by_names(store, NULL, NULL);
    if (!all || !query_refresh(store, all)) return false;
    VECTOR_EACH (span, &all->spans) {
        const table *to = shape_settle(structure, span->chunk->table);
        if (!to) return false;
        for (uint32_t row = 0; to != span->chunk->table && row < span->count; row++)
            if (!VECTOR_PUSH(&store->memory, &structure->rules.unsettled,
                             chunk_entities(span->chunk)[row]))
                return FAIL_MEMORY(&store->error);
    }
    return true;
}

static bool refuse(store *store, const schema *derive) {
    return FAIL(&store->error,
                "this rule can't settle: whether %s is present would depend on its own absence; "
                "break the loop through `without`",
                derive->name);
}

bool rules_declare(structure *structure, const neap_rule_def *def) {
    store *store = &structure->store;
    rules *rules = &structure->rules;
    if (!def->derive) return FAIL(&store->error, "a rule needs `derive`, a component's name");
    schema *derive = schema_find(store, def->derive, KIND_COMPONENT);
    const query *condition = derive ? query_by_names(store, def->with, def->without) : NULL;
    if (!condition || !rules_reserve(structure)) return false;
    if (condition->term_count == 1)
        return FAIL(&store->error, "the rule for %s needs `with` or `without`", derive->name);
    if (!VECTOR_PUSH(&store->memory, &rules->rules, (rule){condition, derive}))
        return FAIL_MEMORY(&store->error);

    const bool was_derived = derive->derived;
    const size_t were_governed = rules->governed.count;
    if (!find(rules, derive))
        rules->governed.items[rules->governed.count++] = (governed){derive, 0};
    derive->derived = true;
    store->layout_version++;
    if ((assign_levels(rules) || refuse(store, derive)) && list_unsettled(structure)) {
        /* Any that there is no memory to move now are moved at a later sync point. */
        (void)rules_settle(structure);
        return true;
    }
    derive->derived = was_derived;
    rules->governed.count = were_governed;
    rules->rules.count--;
    store->layout_version++;
    assign_levels(rules);
    return false;
}

void rules_free(memory *memory, rules *rules) {
    VECTOR_FREE(memory, &rules->rules);
    VECTOR_FREE(memory, &rules->governed);
    VECTOR_FREE(memory, &rules->unsettled);
}
