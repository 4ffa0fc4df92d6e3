/* bundle.h: finding fields and bundles by the names that kernels and C hosts give. */
#include "structure/bundle.h"

#include "storage/value.h"
#include "structure/structure.h"

#include <stdio.h>
#include <stdlib.h>

static const char *bound_name(const char *name, const neap_bind *binds) {
    for (; binds && binds->from; binds++)
        if (strcmp(binds->from, name) == 0) return binds->to;
    return name;
}

enum {
    PATH_SIZE = NAME_LIMIT * 3
};

bool path_starts_with(const char *path, const char *start) {
    const size_t length = strlen(start);
    return strncmp(path, start, length) == 0 && strchr(".[?", path[length]);
}

/* A bind renames a schema, a group of fields or one field. The longest that fits applies. */
static void bind_path(const char *path, const neap_bind *binds, char bound[PATH_SIZE]) {
    const neap_bind *best = &(neap_bind){"", ""};
    for (; binds && binds->from; binds++)
        if (path_starts_with(path, binds->from) && strlen(binds->from) > strlen(best->from))
            best = binds;
    snprintf(bound, PATH_SIZE, "%s%s", best->to, path + strlen(best->from));
}

static bool check_type(store *store, const field *field, neap_type type, unsigned long count) {
    const char *owner = field->schema->name;
    if (field->type == NEAP_OBJECT)
        return FAIL(&store->error, "%s.%s is an object, which only Lua can use", owner,
                    field->name);
    if (field->element && count)
        return FAIL(&store->error, "%s.%s is a list; name it as \"%s.%s[]\"", owner, field->name,
                    owner, field->name);
    if (!field->element && !count)
        return FAIL(&store->error, "%s.%s is not a list; declare it as one", owner, field->name);
    if (field->element) return check_type(store, field->element, type, 1);
    if (field->type != type)
        return FAIL(&store->error, "%s.%s is %s, but %s is needed; declare it as that", owner,
                    field->name, type_name(field->type), type_name(type));
    if (field->count != count)
        return FAIL(&store->error, "%s.%s has a count of %u, but %lu is needed; declare it so",
                    owner, field->name, field->count, count);
    return true;
}

const field *item_field(store *store, schema *schema, const neap_column *column) {
    char name[NAME_LIMIT + 2];
    const char *dot = strchr(column->name, '.');
    const char *start = dot ? dot + 1 : column->name;
    const char *bracket = start + strcspn(start, "[");
    snprintf(name, sizeof name, "%.*s", (int)(bracket - start), start);
    schema->raw |= column->access == NEAP_WRITE;
    const field *found = schema_field(store, schema, name);
    const unsigned long count = *bracket ? strtoul(bracket + 1, NULL, 10) : 1;
    return found && check_type(store, found, column->type, count) ? found : NULL;
}

bool item_resolve(store *store, const neap_column *column, const neap_bind *binds, unsigned kinds,
                  item *item) {
    char path[PATH_SIZE];
    char name[NAME_LIMIT + 2];
    bind_path(column->name, binds, path);
    if (column->type != NEAP_TAG && !strchr(path, '.'))
        return FAIL(
            &store->error,
            "\"%s\" has a type but no field; give it one, as in bind = { %s = \"Name.field\" }",
            column->name, column->name);
    snprintf(name, sizeof name, "%.*s", (int)strcspn(path, "."), path);
    *item = (struct item){.schema = schema_find(store, name, kinds)};
    if (!item->schema) return false;
    item->schema->raw |= column->access == NEAP_WRITE;
    if (column->type == NEAP_TAG && !strchr(column->name, '.')) return true;
    neap_column bound = *column;
    bound.name = path;
    item->field = item_field(store, item->schema, &bound);
    return item->field != NULL;
}

const field *item_peek(const store *store, const char *path, const neap_bind *binds) {
    char bound[PATH_SIZE];
    bind_path(path, binds, bound);
    const char *dot = strchr(bound, '.');
    const schema *schema = dot ? map_get(&store->names, bound, (size_t)(dot - bound)) : NULL;
    for (uint32_t i = 0; schema && i < schema->field_count; i++)
        if (strcmp(schema->fields[i].name, dot + 1) == 0) return &schema->fields[i];
    return NULL;
}

static bool resolve_prefab(structure *structure, const char *given, const neap_bind *binds,
                           const prefab **found) {
    char name[NAME_LIMIT + 2];
    const size_t length = strcspn(given, "?");
    snprintf(name, sizeof name, "%.*s", (int)length, given);
    const char *bound = bound_name(name, binds);
    *found = prefab_find(structure, bound, &structure->store.error);
    return *found || (given[length] && bound == name);
}

bundle *bundle_resolve(structure *structure, const neap_bundle *def, const neap_bind *binds) {
    store *store = &structure->store;
    const prefab *prefab = NULL;
    if (def->prefab && !resolve_prefab(structure, def->prefab, binds, &prefab)) return NULL;
    VECTOR(item) items = {0};
    bool resolved = true;
    for (const neap_column *column = def->fields; resolved && column && column->name; column++) {
        item item;
        resolved = item_resolve(store, column, binds, KIND_COMPONENT | KIND_EVENT | KIND_RELATION,
                                &item) &&
                   (VECTOR_PUSH(&store->memory, &items, item) || FAIL_MEMORY(&store->error));
    }
    bundle *found =
        resolved ? bundle_find(structure, items.items, (uint32_t)items.count, prefab, &store->error)
                 : NULL;
    VECTOR_EACH (item, &items) item->schema->raw = true;
    VECTOR_FREE(&store->memory, &items);
    return found;
}
