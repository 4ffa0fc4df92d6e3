#include "structure/rules.h"

#include "structure/move.h"
#include "structure/structure.h"

#include <stdlib.h>
#include <string.h>

static bool is_governed(const schema *schema) {
    return schema && (schema->derived || schema->within);
}

static bool raise_to(schema *target, const schema *needed, uint32_t step) {
    if (!is_governed(needed) || target->level >= needed->level + step) return false;
    target->level = needed->level + step;
    return true;
}

static bool raise_for(rules *rules, const rule *rule) {
    const query *condition = rule->condition;
    bool raised = false;
    for (uint32_t i = 0; i < condition->term_count; i++)
        raised |= raise_to(rule->derive, condition->terms[i], i > condition->with_count);
    if (rule->derive->level > rules->top_level) rules->top_level = rule->derive->level;
    return raised;
}

/* False if the levels rise without end, which takes a loop through a `without`. Passes go each way
 * in turn, so a chain needs few of them in whichever order it was declared. */
static bool raise_levels(rules *rules) {
    const size_t count = rules->rules.count;
    for (bool raised = true, backward = true; raised; backward = !backward) {
        raised = false;
        VECTOR_EACH (item, &rules->governed) raised |= raise_to(*item, (*item)->within, 0);
        for (size_t at = 0; at < count; at++)
            raised |= raise_for(rules, &rules->rules.items[backward ? count - 1 - at : at]);
        if (rules->top_level > rules->governed.count) return false;
    }
    return true;
}

/* As raise_levels for the newest rule, without a pass if it can raise only its own component. */
static bool raise_for_newest(store *store, rules *rules, bool newly_governed) {
    const rule *rule = &rules->rules.items[rules->rules.count - 1];
    const query *condition = rule->condition;
    for (uint32_t i = 0; i < condition->term_count; i++) {
        if (!condition->terms[i]) continue;
        schema *term = store->schemas.items[condition->terms[i]->id];
        term->needed = true;
        rules->has_sparse |= term->sparse || rule->derive->sparse;
        term->negated |= i > condition->with_count;
    }
    const bool spreads = (raise_for(rules, rule) && rule->derive->needed) ||
                         (newly_governed && rule->derive->negated);
    return !spreads || raise_levels(rules);
}

bool rules_reserve(structure *structure) {
    return VECTOR_RESERVE(&structure->store.memory, &structure->rules.governed, 1) ||
           FAIL_MEMORY(&structure->store.error);
}

void rules_note_within(structure *structure, schema *schema) {
    rules *rules = &structure->rules;
    if (!schema->within) return;
    schema->level = schema->within->level;
    schema->within->needed = true;
    rules->has_sparse |= schema->sparse || schema->within->sparse;
    rules->governed.items[rules->governed.count++] = schema;
}

static const uint8_t *shared_value(const table *table, const schema *schema) {
    for (uint32_t i = 0; i < table->part_count; i++)
        if (table->parts[i].schema == schema) return table->parts[i].shared;
    return schema->defaults;
}

static int compare_levels(const void *a, const void *b) {
    const derivation *left = a, *right = b;
    return (left->target->level > right->target->level) -
           (left->target->level < right->target->level);
}

/* By level. A component that is only `within` another can stay, but never appears by itself. */
static bool list_derivations(memory *memory, rules *rules, const table *from) {
    rules->derivations.count = 0;
    if (!VECTOR_RESERVE(memory, &rules->derivations, rules->rules.count + from->part_count + 1))
        return false;
    derivation *next = rules->derivations.items;
    VECTOR_EACH (rule, &rules->rules)
        *next++ = (derivation){.target = rule->derive, .condition = rule->condition};
    for (const part *p = from->parts; p < from->parts + from->part_count; p++)
        if (p->schema->within && !p->schema->derived) *next++ = (derivation){.target = p->schema};
    rules->derivations.count = (size_t)(next - rules->derivations.items);
    if (rules->top_level) VECTOR_SORT(&rules->derivations, compare_levels);
    return true;
}

static bool await(store *store, derivation *derivation, const schema *needed) {
    derivation->awaited = store->schemas.items[needed->id];
    derivation->next = derivation->awaited->waiting;
    derivation->awaited->waiting = derivation;
    return false;
}

/* If it lacks a component, it waits for that one to appear. */
static bool holds(store *store, derivation *derivation) {
    const schema *within = derivation->target->within;
    const query *condition = derivation->condition;
    if (within && !within->present) return await(store, derivation, within);
    for (uint32_t i = 0; condition && i < condition->term_count; i++) {
        const schema *term = condition->terms[i];
        if (i < condition->with_count && !term->present) return await(store, derivation, term);
        if (i > condition->with_count && term->present) return false;
    }
    return true;
}

/* Tries a derivation, and then those that were waiting for what it adds. */
static void derive_from(store *store, shape *shape, const table *from, derivation *ready) {
    while (ready) {
        derivation *tried = ready;
        schema *target = tried->target;
        ready = tried->next;
        if (target->present || !holds(store, tried)) continue;
        target->present = true;
        shape->parts.items[shape->parts.count++] =
            (part){target, target->shared ? shared_value(from, target) : NULL};
        while (target->waiting) {
            derivation *woken = target->waiting;
            target->waiting = woken->next;
            woken->next = ready;
            ready = woken;
        }
    }
}

bool rules_apply(structure *structure, shape *shape, const table *from) {
    store *store = &structure->store;
    rules *rules = &structure->rules;
    shape->parts.count = 0;
    if (!list_derivations(&store->memory, rules, from) ||
        !VECTOR_RESERVE(&store->memory, &shape->parts, from->part_count + rules->governed.count))
        return FAIL_MEMORY(&store->error);
    for (const part *p = from->parts; p < from->parts + from->part_count; p++) {
        p->schema->present = !is_governed(p->schema);
        if (p->schema->present) shape->parts.items[shape->parts.count++] = *p;
    }
    VECTOR_EACH (derivation, &rules->derivations) derive_from(store, shape, from, derivation);
    VECTOR_EACH (derivation, &rules->derivations)
        if (derivation->awaited) derivation->awaited->waiting = NULL;
    VECTOR_EACH (part, &shape->parts) part->schema->present = false;
    VECTOR_SORT(&shape->parts, compare_schemas);
    return true;
}

/* The table for a shape, which loses its sparse components. */
static table *table_for(store *store, shape *shape) {
    uint32_t count = 0;
    VECTOR_EACH (part, &shape->parts)
        if (!part->schema->sparse) shape->parts.items[count++] = *part;
    shape->parts.count = count;
    return table_find(store, shape->parts.items, count);
}

table *rules_final_table(structure *structure, table *table) {
    store *store = &structure->store;
    if (!structure->rules.governed.count) return table;
    if (table->settled_version == store->layout_version) return table->settled;
    shape *shape = &structure->shape;
    if (!rules_apply(structure, shape, table)) return NULL;
    table->settled = table_for(store, shape);
    if (table->settled) table->settled_version = store->layout_version;
    return table->settled;
}

/* Gives the entity's final table, and lists the corrections. */
static table *work_out(structure *structure, neap_entity entity, table *from) {
    store *store = &structure->store;
    rules *rules = &structure->rules;
    shape *shape = &structure->shape;
    rules->parts.count = rules->corrections.count = 0;
    if (!rules->has_sparse) return rules_final_table(structure, from);
    if (!VECTOR_RESERVE(&store->memory, &rules->parts,
                        from->part_count + store->sparse.count + 1) ||
        !VECTOR_RESERVE(&store->memory, &rules->corrections, store->sparse.count))
        return FAIL_MEMORY_NULL(&store->error);
    table whole = {.parts = rules->parts.items, .part_count = from->part_count};
    for (uint32_t i = 0; i < from->part_count; i++) whole.parts[i] = from->parts[i];
    VECTOR_EACH (members, &store->sparse)
        if (flips_give(&structure->flips, entity, from, sparse_schema(*members)))
            whole.parts[whole.part_count++] = *(*members)->parts;
    if (!rules_apply(structure, shape, &whole)) return NULL;
    VECTOR_EACH (members, &store->sparse) {
        schema *schema = sparse_schema(*members);
        if (is_governed(schema) &&
            shape_has(shape, schema) != flips_give(&structure->flips, entity, from, schema))
            rules->corrections.items[rules->corrections.count++] = schema;
    }
    return table_for(store, shape);
}

table *rules_final_for(structure *structure, neap_entity entity, table *from) {
    if (!structure->rules.has_sparse) return rules_final_table(structure, from);
    table *to = work_out(structure, entity, from);
    schema_list *flips = &structure->flips;
    VECTOR_EACH (wrong, &structure->rules.corrections)
        if (!flips_aim(&structure->store, flips, entity, *wrong,
                       !flips_give(flips, entity, from, *wrong)))
            return NULL;
    return to;
}

bool rules_note_change(structure *structure, neap_entity entity, table *to) {
    rules *rules = &structure->rules;
    memory *memory = &structure->store.memory;
    const table *settled = work_out(structure, entity, to);
    if (!settled) return false;
    bool is_lasting = settled != to;
    VECTOR_EACH (wrong, &rules->corrections) is_lasting |= !(*wrong)->transient;
    if (!is_lasting && !rules->corrections.count) return true;
    const bool listed = is_lasting ? VECTOR_PUSH(memory, &rules->unsettled, entity)
                                   : VECTOR_PUSH(memory, &rules->unsettled_transient, entity);
    return listed ? removed_unsettle(&structure->store, entity)
                  : FAIL_MEMORY(&structure->store.error);
}

bool rules_go_by_entity(const structure *structure, const bundle *bundle) {
    for (uint32_t i = 0; structure->rules.has_sparse && i < bundle->schema_count; i++)
        if (bundle->schemas[i]->needed || is_governed(bundle->schemas[i])) return true;
    return false;
}

bool rules_check_transient(store *store, const char *name, bool is_transient,
                           const schema *needed) {
    return is_transient || !needed || !needed->transient ||
           FAIL(&store->error,
                "%s would come and go with %s, which is transient and so must not change the rest "
                "of the world; make %s transient too, or make %s sparse instead",
                name, needed->name, name, needed->name);
}

bool rules_table_is_final(const structure *structure, const table *table) {
    return !structure->rules.governed.count ||
           (table->settled_version == structure->store.layout_version && table->settled == table);
}

static bool settle(structure *structure, neap_entity entity) {
    place place = store_locate(&structure->store, entity);
    if (place.chunk) {
        structure->flips.count = 0;
        table *to = rules_final_for(structure, entity, place.chunk->table);
        if (!to || !move_entity(structure, entity, &place, to)) return false;
    }
    if (structure->store.removed_sets.count) removed_settle(&structure->store, entity);
    return true;
}

bool rules_settle(structure *structure) {
    rules *rules = &structure->rules;
    VECTOR_EACH (entity, &rules->unsettled)
        if (!settle(structure, *entity)) return false;
    VECTOR_EACH (entity, &rules->unsettled_transient)
        if (!settle(structure, *entity)) return false;
    rules->unsettled.count = rules->unsettled_transient.count = 0;
    return true;
}

/* Lists, in row order, the entities that the newest rule moves. */
static bool list_unsettled(structure *structure, const query *all) {
    store *store = &structure->store;
    VECTOR_EACH (span, &all->spans)
        for (uint32_t row = 0; row < span->count; row++) {
            const neap_entity entity = chunk_entities(span->chunk)[row];
            table *from = span->chunk->table;
            structure->flips.count = 0;
            table *to = rules_final_for(structure, entity, from);
            if (!to) return false;
            if (to == from && !structure->rules.has_sparse) break;
            if (to == from && !structure->flips.count) continue;
            if (!VECTOR_PUSH(&store->memory, &structure->rules.unsettled, entity))
                return FAIL_MEMORY(&store->error);
            if ((to != from && !table_reserve(store, to, ++to->expected)) ||
                !move_reserve(structure, entity, from, to, structure->rules.unsettled.count))
                return false;
        }
    return true;
}

/* With room made for every move first, they all succeed or none starts. */
static bool settle_all(structure *structure) {
    store *store = &structure->store;
    const size_t waiting = structure->rules.unsettled.count;
    query *all = query_all(store);
    const bool ready = all && list_unsettled(structure, all);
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
    const query *condition = derive ? query_by_names(store, def->with, def->without, NULL) : NULL;
    if (!condition || !rules_reserve(structure)) return false;
    if (condition->term_count == 1)
        return FAIL(&store->error, "the rule for %s needs `with` or `without`", derive->name);
    for (uint32_t i = 0; i < condition->term_count; i++)
        if (!rules_check_transient(store, derive->name, derive->transient, condition->terms[i]))
            return false;
    if (!VECTOR_PUSH(&store->memory, &rules->rules, (rule){condition, derive}))
        return FAIL_MEMORY(&store->error);

    const bool newly_governed = !is_governed(derive);
    if (newly_governed) rules->governed.items[rules->governed.count++] = derive;
    derive->derived = true;
    store->layout_version++;
    if ((raise_for_newest(store, rules, newly_governed) || refuse(store, derive)) &&
        settle_all(structure))
        return true;
    rules_keep_first(structure, rules->rules.count - 1);
    return false;
}

void rules_free(memory *memory, rules *rules) {
    VECTOR_FREE(memory, &rules->rules);
    VECTOR_FREE(memory, &rules->governed);
    VECTOR_FREE(memory, &rules->derivations);
    VECTOR_FREE(memory, &rules->parts);
    VECTOR_FREE(memory, &rules->corrections);
    VECTOR_FREE(memory, &rules->unsettled);
    VECTOR_FREE(memory, &rules->unsettled_transient);
}
