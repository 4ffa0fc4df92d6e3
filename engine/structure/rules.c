#include "structure/rules.h"

#include "structure/move.h"
#include "structure/structure.h"

static bool is_governed(const schema *schema) {
    return schema && (schema->derived || schema->within);
}

static bool raise_to(schema *target, const schema *needed, uint32_t step) {
    if (!is_governed(needed) || target->level >= needed->level + step) return false;
    target->level = needed->level + step;
    return true;
}

/* False if the levels rise without end, which takes a loop through a `without`. Passes go each way
 * in turn, so a chain needs few of them in whichever order it was declared. */
static bool raise_levels(rules *rules) {
    const size_t count = rules->rules.count;
    for (bool raised = true, backward = true; raised; backward = !backward) {
        raised = false;
        VECTOR_EACH (item, &rules->governed) raised |= raise_to(*item, (*item)->within, 0);
        for (size_t at = 0; at < count; at++) {
            const rule *rule = &rules->rules.items[backward ? count - 1 - at : at];
            const query *condition = rule->condition;
            for (uint32_t i = 0; i < condition->term_count; i++)
                raised |= raise_to(rule->derive, condition->terms[i], i > condition->with_count);
            if (rule->derive->level > rules->top_level) rules->top_level = rule->derive->level;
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
    if (!schema->within) return;
    schema->level = schema->within->level;
    rules->governed.items[rules->governed.count++] = schema;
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
    VECTOR_EACH (item, &rules->governed) shape_remove(shape, *item);
    for (uint32_t level = 0; level <= rules->top_level;) {
        const size_t before = shape->parts.count;
        VECTOR_EACH (item, &rules->governed)
            if ((*item)->level == level && belongs(rules, *item, shape, from) &&
                !shape_add(&structure->store, shape, *item, shared_value(from, *item)))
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

/* Lists, in row order, the entities that the newest rule moves. */
static bool list_unsettled(structure *structure, const query *all) {
    store *store = &structure->store;
    VECTOR_EACH (span, &all->spans) {
        table *to = shape_settle(structure, span->chunk->table);
        if (!to) return false;
        if (to == span->chunk->table) continue;
        to->expected += span->count;
        if (!table_reserve(store, to, to->expected)) return false;
        for (uint32_t row = 0; row < span->count; row++)
            if (!VECTOR_PUSH(&store->memory, &structure->rules.unsettled,
                             chunk_entities(span->chunk)[row]))
                return FAIL_MEMORY(&store->error);
        if (!sightings_reserve(structure, span->chunk->table, to, structure->rules.unsettled.count))
            return false;
    }
    return true;
}

/* With room made for every move first, they all succeed or none starts. */
static bool settle_all(structure *structure) {
    store *store = &structure->store;
    const size_t waiting = structure->rules.unsettled.count;
    query *all = query_by_names(store, NULL, NULL);
    const bool ready = all && query_refresh(store, all) && list_unsettled(structure, all);
    VECTOR_EACH (table, &store->tables) (*table)->expected = 0;
    if (!ready) structure->rules.unsettled.count = waiting;
    return ready && rules_settle(structure);
}

static bool refuse(store *store, const schema *derive) {
    return FAIL(&store->error,
                "this rule can't settle: whether %s is present would depend on its own absence; "
                "break the loop through `without`",
                derive->name);
}

void rules_keep_first(structure *structure, size_t count) {
    rules *rules = &structure->rules;
    rules->rules.count = count;
    VECTOR_EACH (item, &rules->governed) {
        (*item)->level = 0;
        (*item)->derived = false;
    }
    VECTOR_EACH (rule, &rules->rules) rule->derive->derived = true;
    size_t kept = 0;
    VECTOR_EACH (item, &rules->governed)
        if (is_governed(*item)) rules->governed.items[kept++] = *item;
    rules->governed.count = kept;
    rules->top_level = 0;
    structure->store.layout_version++;
    raise_levels(rules);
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

    if (!is_governed(derive)) rules->governed.items[rules->governed.count++] = derive;
    derive->derived = true;
    store->layout_version++;
    if ((raise_levels(rules) || refuse(store, derive)) && settle_all(structure)) return true;
    rules_keep_first(structure, rules->rules.count - 1);
    return false;
}

void rules_free(memory *memory, rules *rules) {
    VECTOR_FREE(memory, &rules->rules);
    VECTOR_FREE(memory, &rules->governed);
    VECTOR_FREE(memory, &rules->unsettled);
}
