#include "kernel/binding.h"

#include "storage/grid.h"
#include "storage/index.h"

#include <stdio.h>
#include <string.h>

typedef struct list_rules {
    const char *name;
    unsigned kinds;
    unsigned accesses; /* a bit for each that is allowed */
} list_rules;

#define ACCESS(name) (1U << NEAP_##name)

static const list_rules column_rules = {"columns", KIND_COMPONENT | KIND_GRID,
                                        ACCESS(READ) | ACCESS(WRITE) | ACCESS(OPTIONAL) |
                                            ACCESS(WITH) | ACCESS(WITHOUT) | ACCESS(UP) |
                                            ACCESS(REPLACE)};
static const list_rules resource_rules = {"resources", KIND_RESOURCE,
                                          ACCESS(READ) | ACCESS(WRITE) | ACCESS(SUM) | ACCESS(MIN) |
                                              ACCESS(MAX)};
static const list_rules lookup_rules = {
    "lookups", KIND_COMPONENT | KIND_INDEX | KIND_RELATION | KIND_GRID,
    ACCESS(READ) | ACCESS(WRITE) | ACCESS(CARRY) | ACCESS(SUM) | ACCESS(MIN) | ACCESS(MAX)};

/* Whether a name that ends in "?" stands for nothing: it is not bound, or it is a field that its
 * component lacks. */
static bool is_absent(const store *store, const char *name, const neap_bind *binds) {
    if (strchr(name, '.')) return !item_peek(store, name, binds);
    while (binds && binds->from && strcmp(binds->from, name) != 0) binds++;
    return !binds || !binds->from;
}

/* What is absent becomes a whole schema, which has no values: its own, or that of the entry before.
 */
static bool bind_absent(store *store, char *name, const neap_bind *binds, const list_rules *rules,
                        const bound *before, bound *out) {
    const neap_access access = rules == &column_rules ? NEAP_WITH : NEAP_READ;
    char *dot = strchr(name, '.');
    item item = {.schema = before ? before->schema : NULL};
    if (dot) *dot = 0;
    if (dot &&
        !item_resolve(store, &(neap_column){name, NEAP_TAG, access}, binds, rules->kinds, &item))
        return false;
    if (!item.schema || (rules != &column_rules && !item.schema->grid))
        return FAIL(&store->error, "the kernel's %s can't have \"%s?\" there", rules->name, name);
    *out = (bound){.schema = item.schema, .access = access};
    return true;
}

static bool bind_one(store *store, const neap_column *column, const neap_bind *binds,
                     const list_rules *rules, const bound *before, bound *out) {
    if ((unsigned)column->access >= 32 || !(rules->accesses >> column->access & 1))
        return FAIL(&store->error, "the kernel's %s give \"%s\" an access that they can't have",
                    rules->name, column->name);
    char name[2 * NAME_LIMIT + 16];
    const size_t length = strcspn(column->name, "?");
    snprintf(name, sizeof name, "%.*s", (int)length, column->name);
    if (column->name[length] && is_absent(store, name, binds))
        return bind_absent(store, name, binds, rules, before, out);
    item item;
    const bool replaces = column->access == NEAP_REPLACE;
    const neap_column plain = {name, column->type, replaces ? NEAP_WRITE : column->access};
    if (!item_resolve(store, &plain, binds, rules->kinds, &item)) return false;
    *out = (bound){item.schema, item.field, plain.access, .replaces = replaces};
    if (!item.field && item.schema->kind == KIND_RESOURCE)
        return FAIL(&store->error, "the kernel's resources must name a field of %s", column->name);
    if (bound_folds(out) && (!item.field || item.schema->kind == KIND_RELATION))
        return FAIL(&store->error,
                    "the kernel can accumulate only into a field of a component or a grid, not %s",
                    column->name);
    return true;
}

static bool bind_list(store *store, arena *arena, const neap_column *columns,
                      const neap_bind *binds, const list_rules *rules, bound_list *list) {
    while (columns && columns[list->count].name) list->count++;
    list->items = arena_alloc(arena, sizeof(bound) * list->count);
    if (!list->items) return FAIL_MEMORY(&store->error);
    for (uint32_t i = 0; i < list->count; i++)
        if (!bind_one(store, &columns[i], binds, rules, i ? &list->items[i - 1] : NULL,
                      &list->items[i]))
            return false;
    return true;
}

/* Kernels take their columns as `restrict`. */
static bool check_overlap(store *store, const bound_list *columns) {
    for (const bound *a = columns->items; a < columns->items + columns->count; a++)
        for (const bound *b = columns->items; b < a; b++)
            if (a->field && a->field == b->field && a->access != NEAP_UP && b->access != NEAP_UP &&
                (a->access == NEAP_WRITE || b->access == NEAP_WRITE))
                return FAIL(&store->error, "the kernel would get %s.%s twice; bind it only once",
                            a->schema->name, a->field->name);
    return true;
}

static bool bind_carried(store *store, const bound_list *lookups) {
    const bound *owner = NULL;
    for (bound *b = lookups->items; b < lookups->items + lookups->count; b++) {
        if (b->access != NEAP_CARRY) {
            owner = b->schema->index ? b : NULL;
            continue;
        }
        if (!owner || b - owner > CARRY_LIMIT || !b->field || b->schema->kind != KIND_COMPONENT)
            return FAIL(&store->error,
                        "NEAP_CARRY takes a component's field, right after an index "
                        "or at most %d others",
                        CARRY_LIMIT - 1);
        if (!index_carry(store, owner->schema->index, b->field, &b->carried_at)) return false;
    }
    return true;
}

static bool bind_bundles(structure *structure, arena *arena, const neap_bundle *defs,
                         binding *binding) {
    while (defs && (defs[binding->bundle_count].fields || defs[binding->bundle_count].prefab))
        binding->bundle_count++;
    binding->bundles = arena_alloc(arena, sizeof(bound_bundle) * binding->bundle_count);
    if (!binding->bundles) return FAIL_MEMORY(&structure->store.error);
    for (uint32_t i = 0; i < binding->bundle_count; i++) {
        const neap_column *first = defs[i].fields;
        binding->bundles[i] = (bound_bundle){bundle_resolve(structure, &defs[i], binding->binds),
                                             first && first->name ? first->access : NEAP_WRITE};
        if (!binding->bundles[i].bundle) return false;
    }
    return true;
}

static bool bind_params(store *store, arena *arena, const neap_param *own, const neap_param *given,
                        binding *binding) {
    size_t count = 0;
    while (own && own[count].name) count++;
    binding->params = arena_alloc(arena, sizeof(double) * count);
    if (!binding->params) return FAIL_MEMORY(&store->error);
    for (size_t i = 0; i < count; i++) binding->params[i] = own[i].value;
    for (; given && given->name; given++) {
        size_t at = 0;
        while (at < count && strcmp(own[at].name, given->name) != 0) at++;
        if (at < count) {
            binding->params[at] = given->value;
            continue;
        }
        nearest nearest = {.wanted = given->name};
        for (size_t i = 0; i < count; i++) nearest_offer(&nearest, own[i].name);
        (void)FAIL(&store->error, "the kernel has no param \"%s\"%s", given->name,
                   nearest_hint(&nearest, count ? "; it takes" : "; it takes none"));
        for (size_t i = 0; !nearest.best && i < count; i++)
            error_append(&store->error, "%s %s", i ? "," : "", own[i].name);
        return false;
    }
    return true;
}

static bool lists(const neap_column *columns, const char *name) {
    for (; columns && columns->name; columns++)
        if (path_starts_with(columns->name, name)) return true;
    return false;
}

static bool mentions(const neap_kernel *kernel, const char *name) {
    for (const neap_bundle *def = kernel->bundles; def && (def->fields || def->prefab); def++)
        if (lists(def->fields, name) || (def->prefab && path_starts_with(def->prefab, name)))
            return true;
    return lists(kernel->columns, name) || lists(kernel->resources, name) ||
           lists(kernel->lookups, name);
}

static bool bind_grids(store *store, arena *arena, binding *binding) {
    const bound_list *lookups = &binding->lookups;
    for (uint32_t i = 0; i < lookups->count && !binding->grids; i++) {
        if (!lookups->items[i].schema->grid) continue;
        binding->grids = arena_alloc(arena, sizeof(neap_grid) * lookups->count);
        if (!binding->grids) return FAIL_MEMORY(&store->error);
    }
    return true;
}

void binding_point_at_grids(binding *binding) {
    for (uint32_t i = 0; i < binding->lookups.count; i++) {
        const bound *b = &binding->lookups.items[i];
        if (b->schema->grid) binding->grids[i] = grid_view(b->schema->grid, b->field);
    }
}

bool binding_make(structure *structure, arena *arena, const neap_kernel *kernel,
                  const neap_param *params, const neap_bind *binds, binding *binding) {
    store *store = &structure->store;
    *binding = (struct binding){.binds = binds};
    for (const neap_bind *bind = binds; bind && bind->from; bind++)
        if (!mentions(kernel, bind->from))
            return FAIL(&store->error,
                        "bind names \"%s\", which the kernel doesn't use; the key is the kernel's "
                        "name for it, and the value is yours",
                        bind->from);
    if (!bind_list(store, arena, kernel->columns, binds, &column_rules, &binding->columns) ||
        !bind_list(store, arena, kernel->resources, binds, &resource_rules, &binding->resources) ||
        !bind_list(store, arena, kernel->lookups, binds, &lookup_rules, &binding->lookups) ||
        !check_overlap(store, &binding->columns) || !bind_carried(store, &binding->lookups) ||
        !bind_grids(store, arena, binding) ||
        !bind_bundles(structure, arena, kernel->bundles, binding) ||
        !bind_params(store, arena, kernel->params, params, binding))
        return false;
    binding->resource_values = arena_alloc(arena, sizeof(void *) * binding->resources.count);
    if (!binding->resource_values) return FAIL_MEMORY(&store->error);
    for (uint32_t i = 0; i < binding->resources.count; i++) {
        const bound *resource = &binding->resources.items[i];
        binding->resource_values[i] = resource->schema->value + resource->field->offset;
    }
    return true;
}

bool binding_check_strings(store *store, const binding *binding) {
    const bound_list lists[] = {binding->columns, binding->resources, binding->lookups};
    for (const bound_list *list = lists; list < lists + 3; list++)
        for (const bound *b = list->items; b < list->items + list->count; b++)
            if (b->access == NEAP_WRITE && b->field && b->field->type == NEAP_STRING)
                return FAIL(&store->error, "a kernel can't write the string %s.%s in place; use %s",
                            b->schema->name, b->field->name,
                            b->schema->grid ? "an enum" : "neap_set");
    return true;
}
