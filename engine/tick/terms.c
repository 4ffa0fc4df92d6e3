/* system_make.h: listing what a system reads and writes. */
#include "tick/system_make.h"

#include "storage/value.h"

static bool add_names(store *store, declaration *declaration, const char *const *names, use use,
                      unsigned kinds) {
    for (; names && *names; names++) {
        schema *schema = schema_find(store, *names, kinds);
        if (schema && declaration_add(store, declaration, schema, use)) continue;
        error_prefix(&store->error, "%s: ", use_name(use));
        return false;
    }
    return true;
}

static bool add_reduction(store *store, struct system *system, const field *field,
                          neap_access how) {
    run *run = &system->run;
    const char *owner = field->schema->name;
    if (!type_is_number(field->type) || field->is_array)
        return FAIL(&store->error, "reduce needs a single number, which %s.%s is not", owner,
                    field->name);
    if (how < NEAP_SUM || how > NEAP_MAX)
        return FAIL(&store->error, "reduce %s.%s by sum, min or max", owner, field->name);
    const uint32_t at = run_reduction(run, field);
    if (at < run->reductions.count)
        return run->reductions.items[at].how == how ||
               FAIL(&store->error, "%s.%s is reduced in two ways; pick one", owner, field->name);
    if (!VECTOR_PUSH(&store->memory, &run->reductions, (reduction){field, how}))
        return FAIL_MEMORY(&store->error);
    return declaration_add(store, &system->declaration, field->schema, USE_REDUCE);
}

/* `field` is NULL if it was not found. */
static bool add_accumulation(store *store, struct system *system, const field *field,
                             neap_access how) {
    if (field && accumulations_add(store, &system->run.accumulations, field, how))
        return declaration_add(store, &system->declaration, field->schema, USE_ACCUMULATE);
    error_prefix(&store->error, "accumulate: ");
    return false;
}

static bool add_given(store *store, struct system *system, const neap_system_def *def) {
    const unsigned data = KIND_COMPONENT | KIND_RESOURCE | KIND_GRID;
    const struct {
        const char *const *names;
        use use;
        unsigned kinds;
    } keys[] = {
        {def->read, USE_READ, data},
        {def->write, USE_WRITE, data},
        {def->with, USE_WITH, KIND_COMPONENT},
        {def->without, USE_WITHOUT, KIND_COMPONENT},
        {def->optional, USE_OPTIONAL, KIND_COMPONENT},
        {def->lookup, USE_LOOKUP, KIND_COMPONENT | KIND_INDEX | KIND_RELATION | KIND_GRID},
        {def->edit, USE_EDIT, KIND_COMPONENT | KIND_INDEX | KIND_GRID},
        {def->up, USE_UP, KIND_COMPONENT},
        {def->any, USE_ANY | USE_OPTIONAL, KIND_COMPONENT},
        {def->removed, USE_REMOVED | USE_OPTIONAL, KIND_COMPONENT},
        {def->added, USE_ADDED, KIND_COMPONENT},
        {def->changed, USE_CHANGED, data | KIND_INDEX},
        {def->emit, USE_EMIT, KIND_EVENT},
        {def->consume, USE_CONSUME, KIND_EVENT},
    };
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (!add_names(store, &system->declaration, keys[i].names, keys[i].use, keys[i].kinds))
            return false;
    /* It may emit its own event, as so many do. */
    if (!add_names(store, &system->declaration, (const char *[]){def->on, NULL}, USE_ON,
                   KIND_EVENT) ||
        !add_names(store, &system->declaration, (const char *[]){def->on, NULL}, USE_EMIT,
                   KIND_EVENT))
        return false;
    for (const neap_column *target = def->reduce; target && target->name; target++) {
        const field *field = schema_path(store, target->name, KIND_RESOURCE);
        if (!field || !add_reduction(store, system, field, target->access)) return false;
    }
    for (const neap_column *target = def->accumulate; target && target->name; target++)
        if (!add_accumulation(store, system, schema_path(store, target->name, data | KIND_GRID),
                              target->access))
            return false;
    const conditions *tests = &system->traits.conditions;
    for (uint32_t i = 0; i < tests->count; i++)
        if (!declaration_add(store, &system->declaration, tests->items[i].field->schema, USE_WHEN))
            return false;
    tests = &system->rows.where.tests;
    for (uint32_t i = 0; i < tests->count; i++)
        if (!declaration_add(store, &system->declaration, tests->items[i].field->schema, USE_WHERE))
            return false;
    return true;
}

static bool kernel_writes(const bound_list *list, const schema *schema) {
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i].schema == schema && list->items[i].access == NEAP_WRITE) return true;
    return false;
}

/* A set that the script gives for a kernel must hold all that the kernel's own would. */
static bool check_covered(store *store, const declaration *given, const neap_system_def *def,
                          const bound_list *list) {
    for (const bound *b = list->items; b < list->items + list->count; b++) {
        const unsigned uses = declaration_uses(given, b->schema);
        const char *name = b->schema->name;
        if (b->access == NEAP_WRITE && !(uses & USE_WRITE) && (def->write || uses & USE_READ))
            return FAIL(&store->error,
                        "the kernel writes %s; put it in write = {…}, or leave "
                        "read and write to the kernel",
                        name);
        if (b->access == NEAP_READ && def->read && !(uses & (USE_READ | USE_WRITE)) &&
            !kernel_writes(list, b->schema))
            return FAIL(&store->error,
                        "the kernel reads %s; put it in read = {…}, or leave "
                        "read and write to the kernel",
                        name);
    }
    return true;
}

static bool add_bound(store *store, struct system *system, const bound_list *list, bool lookups) {
    static const use uses[] = {
        [NEAP_READ] = USE_READ, [NEAP_WRITE] = USE_WRITE,     [NEAP_OPTIONAL] = USE_OPTIONAL,
        [NEAP_WITH] = USE_WITH, [NEAP_WITHOUT] = USE_WITHOUT, [NEAP_UP] = USE_UP};
    for (const bound *b = list->items; b < list->items + list->count; b++) {
        if (bound_folds(b)) {
            if (!(lookups ? add_accumulation : add_reduction)(store, system, b->field, b->access))
                return false;
            continue;
        }
        if (b->access == NEAP_CARRY) continue;
        const use looking = b->access == NEAP_WRITE ? USE_EDIT : USE_LOOKUP;
        if (!declaration_add(store, &system->declaration, b->schema,
                             lookups ? looking : uses[b->access]))
            return false;
    }
    return true;
}

static bool add_kernel(store *store, struct system *system, const neap_system_def *def) {
    declaration *declaration = &system->declaration;
    const binding *binding = &system->run.binding;
    if (!check_covered(store, declaration, def, &binding->columns) ||
        !check_covered(store, declaration, def, &binding->resources) ||
        !add_bound(store, system, &binding->columns, false) ||
        !add_bound(store, system, &binding->resources, false) ||
        !add_bound(store, system, &binding->lookups, true))
        return false;
    for (const bound_bundle *b = binding->bundles; b < binding->bundles + binding->bundle_count;
         b++)
        if (b->bundle->kind == KIND_EVENT &&
            !(declaration_uses(declaration, b->bundle->schemas[0]) & USE_ON) &&
            !declaration_add(store, declaration, b->bundle->schemas[0],
                             b->access == NEAP_READ ? USE_CONSUME : USE_EMIT))
            return false;
    return true;
}

static bool check_term(store *store, const struct system *system, const term *term) {
    neap_error *error = &store->error;
    const unsigned uses = term->uses;
    const char *name = term->schema->name;
    const bool is_component = term->schema->kind == KIND_COMPONENT;
    if (uses & USE_WITHOUT && uses & USES_MATCHING)
        return FAIL(error, "%s is under both %s and without, so nothing can match; drop one", name,
                    use_name(uses & USES_MATCHING));
    if (uses & USE_REMOVED && uses & (USE_READ | USE_WRITE | USE_WITH | USE_WHERE))
        return FAIL(error,
                    "%s is under both %s and removed, but a row that has lost it can't have it; "
                    "leave it only under removed, or use an observer, whose exit reads its last "
                    "values",
                    name, use_name(uses & (USE_READ | USE_WRITE | USE_WITH | USE_WHERE)));
    if (uses & USE_OPTIONAL && uses & USE_WRITE)
        return FAIL(error,
                    "%s is under both write and %s, but what is written must be there; "
                    "use a second system, or edit = { \"%s\" }",
                    name, use_name(uses & (USE_OPTIONAL | USE_ANY)), name);
    if (uses & USE_LOOKUP && uses & USE_WRITE && !(uses & USE_EDIT) && !term->schema->grid)
        return FAIL(error,
                    "it looks up %s, which it also writes, so rows would see each other half "
                    "done; use edit = { \"%s\" } to act in turn, accumulate to add to "
                    "others, or write a second component",
                    name, name);
    if (term->schema->shared && uses & (USE_WRITE | USE_EDIT))
        return FAIL(error, "%s is shared, so it can't be written in place; read it and use ctx:set",
                    name);
    const unsigned of_rows =
        USES_MATCHING | USE_WITHOUT | USE_OPTIONAL | USES_OPTIONAL_TOO | USE_UP;
    if (system->declaration.handles && is_component && uses & of_rows)
        return FAIL(error,
                    "an `on` system has no rows, so %s can't be under %s; move it to lookup or "
                    "edit, and reach entities with ctx:get or ctx:each",
                    name, use_name(uses & of_rows));
    if (system->declaration.handles && uses & (USE_CONSUME | USE_CHANGED | USE_LOOKUP_CHANGED))
        return FAIL(error,
                    "an `on` system is called for one event at a time, so %s can't be under %s; "
                    "drop that, or give it a system of its own",
                    name, use_name(uses & (USE_CONSUME | USE_CHANGED | USE_LOOKUP_CHANGED)));
    if (system->body.once && is_component && uses & of_rows)
        return FAIL(error,
                    "a `run` body has no rows, so %s can't be under %s; use `each`, or move it to "
                    "lookup or edit",
                    name, use_name(uses & of_rows));
    if (term->schema->kind == KIND_RELATION && uses & USE_EDIT)
        return FAIL(error, "the relation %s changes only by command; list it as NEAP_READ", name);
    if (uses & USE_UP && (system->def.order || system->body.observes))
        return FAIL(error,
                    "`up` visits parents first, so it can't go with an order or an observer");
    if (system->body.observes && uses & (USE_ADDED | USE_CHANGED | USE_REMOVED | USE_CONSUME |
                                         USE_REDUCE | USE_LOOKUP_CHANGED))
        return FAIL(error, "an observer can't have added, changed, removed, consume or reduce; use "
                           "a system, or its change function");
    if (system->body.observes && uses & USE_WHERE)
        return FAIL(error, "an observer matches by components alone, so it takes no where; test "
                           "the field in its enter and change functions");
    if (term->schema->index && uses & USE_EDIT && uses & USE_LOOKUP_CHANGED)
        return FAIL(error,
                    "the index %s changes as the system edits it, so it can't be under changed; "
                    "name its components there instead",
                    name);
    return true;
}

/* An order and a live index are built from the components as they are when the run begins. A Lua
 * body on the main thread can order a loop by any sorted index that it looks up. */
static bool add_indexes(store *store, struct system *system) {
    declaration *declaration = &system->declaration;
    const search_index *order = system->rows.ordering.index;
    const bool may_loop = system->body.scripted && declaration->main_thread;
    if (order && !declaration_add(store, declaration, order->schema, USE_ORDER)) return false;
    for (size_t i = 0; i < declaration->terms.count; i++) {
        search_index *index = declaration->terms.items[i].schema->index;
        if (!index) continue;
        const bool edits = declaration->terms.items[i].uses & USE_EDIT;
        if (edits && !VECTOR_PUSH(&store->memory, &system->run.live_indexes, index))
            return FAIL_MEMORY(&store->error);
        const bool orders = index == order || (may_loop && index->sorted);
        const uint32_t read = edits ? index->field_count : orders ? index->part_count : 0;
        for (uint32_t f = 0; f < read; f++)
            if (!declaration_add(store, declaration, index->fields[f]->schema,
                                 edits ? USE_INDEXED : USE_SORTED))
                return false;
    }
    return true;
}

/* What is looked up, and not a row's own, makes all rows news when it changes. */
static void find_changed_lookups(struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms) {
        const bool is_looked_up = term->schema->kind == KIND_COMPONENT
                                      ? (term->uses & (USE_LOOKUP | USE_EDIT)) == USE_LOOKUP
                                      : term->schema->kind != KIND_RESOURCE;
        if (!is_looked_up || !(term->uses & USE_CHANGED)) continue;
        term->uses ^= USE_CHANGED | USE_LOOKUP_CHANGED;
        if (term->schema->index && !(term->uses & USE_EDIT)) term->uses |= USE_LOOKUP;
    }
}

/* A kernel that only looks a grid up reaches no field of it but those that it lists. */
static field_uses find_field_uses(const bound_list *lookups, const term *term) {
    field_uses found = {0};
    if (!term->schema->grid || term->uses & ~(USE_LOOKUP | USE_EDIT)) return found;
    for (const bound *b = lookups->items; b < lookups->items + lookups->count; b++) {
        if (b->schema != term->schema || !b->field) continue;
        const uint16_t bit = 1U << b->field->index % 16;
        found.used |= bit;
        if (b->access == NEAP_WRITE) found.written |= bit;
    }
    return found;
}

bool terms_gather(store *store, struct system *system, const neap_system_def *def) {
    /* A compiled body uses only what its script declared, and must match just the same. */
    if (!add_given(store, system, def) ||
        (!system->body.scripted && !add_kernel(store, system, def)))
        return false;
    find_changed_lookups(system);
    if (!add_indexes(store, system) || !grid_terms_gather(store, system)) return false;
    VECTOR_EACH (term, &system->declaration.terms) {
        if (!check_term(store, system, term)) return false;
        if (!system->body.scripted)
            term->fields = find_field_uses(&system->run.binding.lookups, term);
    }
    return true;
}
