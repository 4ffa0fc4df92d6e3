#include "storage/schema.h"

#include "storage/list_fields.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

const char *schema_kind_name(schema_kind kind) {
    if (kind & KIND_COMPONENT) return "component";
    if (kind & KIND_RESOURCE) return "resource";
    if (kind & KIND_EVENT) return "event";
    if (kind == KIND_GRID) return "grid";
    return kind & KIND_RELATION ? "relation" : "index";
}

int compare_schemas(const void *left, const void *right) {
    return strcmp((*(schema *const *)left)->name, (*(schema *const *)right)->name);
}

bool schema_allows_byte(unsigned char byte) {
    return byte >= 0x80 || isalnum(byte) || byte == '_' || byte == '-' || byte == ':';
}

/* In the name of a nested field, dots join the names of its groups to its own. */
static bool check_name(store *store, const char *what, const char *name, bool is_field) {
    if (!name || !*name) return FAIL(&store->error, "every %s needs a name", what);
    if (strlen(name) > NAME_LIMIT)
        return FAIL_LIMIT(&store->error, "the name \"%.40s...\" is over %d bytes; shorten it", name,
                          NAME_LIMIT);
    for (const char *at = name; *at; at++)
        if (!schema_allows_byte((unsigned char)*at) &&
            !(is_field && *at == '.' && at > name && at[1] && at[1] != '.'))
            return FAIL(&store->error,
                        "bad %s name \"%s\"; use only letters, digits, _, - and :", what, name);
    return true;
}

bool schema_check_name(store *store, const char *what, const char *name) {
    return check_name(store, what, name, false);
}

static bool copy_enum(store *store, schema *schema, field *field, const char *const *values) {
    uint32_t count = 0;
    while (values && values[count] && count <= ENUM_LIMIT) count++;
    if (count == 0 || count > ENUM_LIMIT)
        return FAIL(&store->error, "the enum %s.%s needs from 1 to %d values", schema->name,
                    field->name, ENUM_LIMIT);
    field->value_count = count;
    field->values = arena_alloc(&schema->arena, sizeof(char *) * count * 2);
    if (!field->values) return FAIL_MEMORY(&store->error);
    for (uint32_t i = 0; i < count; i++)
        if (!arena_text(&schema->arena, values[i], &field->values[i]))
            return FAIL_MEMORY(&store->error);
    const char **sorted = memcpy(field->values + count, field->values, sizeof(char *) * count);
    qsort(sorted, count, sizeof *sorted, compare_texts);
    for (uint32_t i = 1; i < count; i++)
        if (strcmp(sorted[i - 1], sorted[i]) == 0)
            return FAIL(&store->error, "the enum %s.%s lists \"%s\" twice", schema->name,
                        field->name, sorted[i]);
    return true;
}

/* The field, if any, whose name is that of one of a nested field's groups. */
static const field *field_above(const schema *schema, const char *name) {
    char group[NAME_LIMIT + 1];
    const field *found = NULL;
    for (const char *dot = strchr(name, '.'); dot && !found; dot = strchr(dot + 1, '.')) {
        snprintf(group, sizeof group, "%.*s", (int)(dot - name), name);
        found = bsearch(&(const char *){group}, schema->fields, schema->field_count, sizeof(field),
                        compare_texts);
    }
    return found;
}

static bool add_element(store *store, field *list, const neap_field_def *def) {
    schema *schema = list->schema;
    if (!type_is_element(def->of))
        return FAIL(&store->error, "the list %s.%s needs an `of`: any type but object and list",
                    schema->name, def->name);
    const char *name = def->records ? def->records : def->name;
    const size_t size = strlen(schema->name) + strlen(name) + 2;
    char *path = arena_alloc(&schema->arena, size);
    field *element = arena_alloc(&schema->arena, sizeof *element);
    if (!path || !element || !arena_text(&schema->arena, def->records, &list->records))
        return FAIL_MEMORY(&store->error);
    if (def->of == NEAP_ENUM && !copy_enum(store, schema, list, def->values)) return false;
    snprintf(path, size, "%s.%s", schema->name, name);
    *element = *list;
    element->type = def->of;
    element->size = type_size(def->of);
    uint64_t initial;
    value_store(def->of, &initial, def->initial);
    list->element = element;
    list->kind = (list_kind){path, def->of, value_load(def->of, &initial)};
    schema->types |= 1U << def->of;
    return true;
}

static bool add_field(store *store, schema *schema, const neap_field_def *def) {
    neap_error *error = &store->error;
    if (!check_name(store, "field", def->name, true)) return false;
    const field *above = field_above(schema, def->name);
    if (above)
        return FAIL(error, "%s.%s is a field, so \"%s\" can't be nested in it; rename one",
                    schema->name, above->name, def->name);
    field *added = &schema->fields[schema->field_count];
    if (schema->field_count && strcmp(added[-1].name, def->name) == 0)
        return FAIL(error, "%s has two fields called \"%s\"", schema->name, def->name);
    if (!type_is_valid(def->type))
        return FAIL(error, "%s.%s needs a type, such as NEAP_F32", schema->name, def->name);
    const uint32_t length = def->type == NEAP_LIST ? 0 : def->count;
    if (length > ARRAY_LIMIT)
        return FAIL_LIMIT(error, "%s.%s has %u elements; an array holds at most %d", schema->name,
                          def->name, def->count, ARRAY_LIMIT);
    if (def->type == NEAP_OBJECT && schema->shared)
        return FAIL(error, "%s is shared, so it can't hold the object \"%s\"", schema->name,
                    def->name);
    const uint32_t count = length ? length : 1;
    *added = (field){.schema = schema,
                     .type = def->type,
                     .is_array = length > 0,
                     .count = count,
                     .size = count * type_size(def->type),
                     .index = schema->field_count++,
                     .offset = (uint32_t)round_up(schema->size, type_size(def->type))};
    schema->size = added->offset + added->size;
    schema->types |= 1U << def->type;
    if (schema->size > RECORD_LIMIT)
        return FAIL_LIMIT(error, "%s is over %d bytes; split it", schema->name, RECORD_LIMIT);
    if (!arena_text(&schema->arena, def->name, &added->name)) return FAIL_MEMORY(error);
    if (def->type == NEAP_LIST) return add_element(store, added, def);
    return def->type != NEAP_ENUM || copy_enum(store, schema, added, def->values);
}

static bool write_numbers(store *store, const field *field, const neap_field_def *def, uint8_t *to,
                          uint32_t count) {
    for (uint32_t i = 0; i < count; i++, to += type_size(field->type)) {
        const double number = def->initials ? def->initials[i] : def->initial;
        if (field->type == NEAP_ENUM && !(number >= 0 && number < field->value_count))
            return FAIL(&store->error, "the default of %s.%s is not one of its %u values",
                        field->schema->name, field->name, field->value_count);
        value_store(field->type, to, number);
        values_canonicalise(field->type, to, 1);
    }
    return true;
}

/* A list is interned, so that equal defaults are equal bytes. */
static bool write_default(store *store, const field *field, const neap_field_def *def) {
    void *to = field->schema->defaults + field->offset;
    if (!field->element) return write_numbers(store, field, def, to, field->count);
    uint8_t *items = field_splice(field, to, (list_edit){.added = def->count}, &store->error);
    return items && write_numbers(store, field->element, def, items, def->count) &&
           write_numbers(store, field->element, &(neap_field_def){.initial = def->initial},
                         (uint8_t *)&(uint64_t){0}, 1) &&
           (list_intern(&store->memory, &store->lists, def->of, to) || FAIL_MEMORY(&store->error));
}

static bool lay_out(store *store, schema *schema, const neap_field_def *defs) {
    uint32_t count = 0;
    while (defs && defs[count].name && count <= FIELD_LIMIT) count++;
    if (count > FIELD_LIMIT)
        return FAIL_LIMIT(&store->error, "%s has over %d fields; split it, or use an array",
                          schema->name, FIELD_LIMIT);
    neap_field_def *sorted = arena_alloc(&schema->arena, sizeof *sorted * count);
    schema->fields = arena_alloc(&schema->arena, sizeof(field) * count);
    if (!sorted || !schema->fields) return FAIL_MEMORY(&store->error);
    for (uint32_t i = 0; i < count; i++) sorted[i] = defs[i];
    qsort(sorted, count, sizeof *sorted, compare_texts); /* the name is the first member */
    for (uint32_t i = 0; i < count; i++)
        if (!add_field(store, schema, &sorted[i])) return false;

    schema->size = schema->size ? (uint32_t)round_up(schema->size, 8) : 8;
    const bool is_resource = schema->kind == KIND_RESOURCE;
    schema->defaults = arena_alloc(&schema->arena, (size_t)schema->size * (is_resource ? 3 : 1));
    if (!schema->defaults) return FAIL_MEMORY(&store->error);
    for (uint32_t i = 0; i < count; i++)
        if (!write_default(store, &schema->fields[i], &sorted[i])) return false;
    if (is_resource) {
        schema->value = memcpy(schema->defaults + schema->size, schema->defaults, schema->size);
        schema->noted = schema->value + schema->size;
    }
    return true;
}

static bool build(store *store, schema *schema, const neap_data_def *def) {
    if (!arena_text(&schema->arena, def->name, &schema->name) ||
        !arena_text(&schema->arena, def->source, &schema->source))
        return FAIL_MEMORY(&store->error);
    if ((def->within || def->shared) && schema->kind != KIND_COMPONENT)
        return FAIL(&store->error, "%s is not a component, so it can't be within or shared",
                    def->name);
    if (def->sparse && schema->kind != KIND_COMPONENT)
        return FAIL(&store->error, "%s is not a component, so it can't be sparse", def->name);
    if (def->sparse && schema->shared)
        return FAIL(&store->error,
                    "%s can't be both shared and sparse: a shared value chooses an entity's table, "
                    "and a sparse component never does; drop one",
                    def->name);
    if (def->within) {
        schema->within = schema_find(store, def->within, KIND_COMPONENT);
        if (!schema->within) return false;
    }
    return lay_out(store, schema, def->fields);
}

static bool same_field(const field *a, const field *b) {
    if (strcmp(a->name, b->name) != 0 || a->type != b->type || a->is_array != b->is_array ||
        a->count != b->count || a->value_count != b->value_count || a->kind.type != b->kind.type ||
        !a->records != !b->records)
        return false;
    for (uint32_t i = 0; i < a->value_count; i++)
        if (strcmp(a->values[i], b->values[i]) != 0) return false;
    return true;
}

static bool same_fields(const schema *a, const schema *b) {
    if (a->field_count != b->field_count) return false;
    for (uint32_t i = 0; i < a->field_count; i++)
        if (!same_field(&a->fields[i], &b->fields[i])) return false;
    return true;
}

static bool adds_old_names(const char *was, const char *now) {
    return now && (!was || strcmp(was, now) != 0);
}

bool schema_is_compatible(const schema *a, const schema *b) {
    bool alike = b && a->kind == b->kind && a->shared == b->shared && same_fields(a, b) &&
                 !adds_old_names(a->was, b->was);
    for (uint32_t i = 0; alike && i < a->field_count; i++)
        alike = !adds_old_names(a->fields[i].was, b->fields[i].was);
    return alike;
}

/* What sets two declarations of one name apart, or NULL. */
static const char *difference(const schema *a, const schema *b, bool is_sparse) {
    if (!same_fields(a, b)) return "fields";
    if (memcmp(a->defaults, b->defaults, a->size) != 0) return "defaults";
    for (uint32_t i = 0; i < a->field_count; i++)
        if (values_differ(NEAP_F64, &a->fields[i].kind.initial, &b->fields[i].kind.initial,
                          sizeof(double)))
            return "defaults";
    const bool same = a->within == b->within && a->shared == b->shared &&
                      !a->sparse == !is_sparse && a->saves_values == b->saves_values;
    return same && a->transient == b->transient ? NULL : "options";
}

static bool agrees(store *store, const schema *old, const schema *again, bool is_sparse) {
    const char *at = old->source ? " at " : "";
    const char *source = old->source ? old->source : "";
    if (old->kind != again->kind)
        return FAIL(&store->error, "\"%s\" is already the %s declared%s%s; pick another name",
                    old->name, schema_kind_name(old->kind), at, source);
    const char *what = difference(old, again, is_sparse);
    if (!what) return true;
    return FAIL(&store->error,
                "%s \"%s\" is already declared%s%s with different %s; match it or rename this one",
                schema_kind_name(old->kind), old->name, at, source, what);
}

static bool enrol(store *store, schema *schema, bool is_sparse) {
    if (store->schemas.count == SCHEMA_LIMIT)
        return FAIL_LIMIT(&store->error, "a world holds at most %d declared names", SCHEMA_LIMIT);
    schema->id = (uint32_t)store->schemas.count;
    if (!VECTOR_RESERVE(&store->memory, &store->schemas, 1) ||
        (is_sparse && !sparse_start(store, schema)) ||
        !map_put_text(&store->memory, &store->names, schema->name, schema))
        return FAIL_MEMORY(&store->error);
    store->schemas.items[store->schemas.count++] = schema;
    return true;
}

schema *schema_declare(store *store, schema_kind kind, const neap_data_def *def) {
    if (!schema_check_name(store, schema_kind_name(kind), def->name)) return NULL;
    if (kind == KIND_COMPONENT && (strcmp(def->name, "id") == 0 || strcmp(def->name, "up") == 0))
        return FAIL_NULL(&store->error, "e.%s is taken; pick another name for the component",
                         def->name);
    arena arena = {.memory = &store->memory};
    schema *made = arena_alloc(&arena, sizeof *made);
    if (!made) return FAIL_MEMORY_NULL(&store->error);
    *made = (schema){.arena = arena,
                     .store = store,
                     .kind = kind,
                     .shared = def->shared && !def->transient,
                     .saves_values = def->shared && def->transient,
                     .transient = def->transient,
                     .clock = 1};
    schema *old = map_get_text(&store->names, def->name);
    const bool is_sparse = kind == KIND_COMPONENT && (def->sparse || def->transient);
    const bool built = build(store, made, def);
    if (built && !old && enrol(store, made, is_sparse)) return made;
    if (!built || (old && !agrees(store, old, made, is_sparse))) old = NULL;
    if (old) old->carried = false;
    schema_free(store, made);
    return old;
}

bool schema_set_fields(store *store, schema *schema, const neap_field_def *fields) {
    struct schema was = *schema;
    schema->field_count = schema->size = schema->types = 0;
    if (lay_out(store, schema, fields) &&
        (!schema->sparse || sparse_restart(store, schema) || FAIL_MEMORY(&store->error)))
        return true;
    was.arena = schema->arena;
    was.tables = schema->tables;
    *schema = was;
    return false;
}

void schema_undeclare(store *store, schema *schema) {
    if (map_get_text(&store->names, schema->name) == schema)
        map_remove_text(&store->names, schema->name);
    schema->name = "";
    schema->carried = false;
    schema->undeclared = schema->transient = true;
}

void schema_free(store *store, schema *schema) {
    if (schema->sparse) sparse_free(store, schema->sparse);
    arena arena = schema->arena;
    VECTOR_FREE(arena.memory, &schema->watches);
    VECTOR_FREE(arena.memory, &schema->tables);
    arena_free(&arena);
}

schema *schema_search(const store *store, const char *name, unsigned kinds, neap_error *error) {
    schema *found = map_get_text(&store->names, name);
    if (found && found->carried) found = NULL;
    if (found && found->hidden)
        return FAIL_NULL(error, "\"%s\" belongs to a background step; use collect and apply", name);
    if (found && (found->kind & kinds)) return found;
    const char *wanted = schema_kind_name(kinds);
    if (found)
        return FAIL_NULL(error,
                         "\"%s\" is declared with world:%s, but this takes one from world:%s", name,
                         schema_kind_name(found->kind), wanted);
    nearest nearest = {.wanted = name};
    VECTOR_EACH (other, &store->schemas)
        if ((*other)->kind & kinds && !(*other)->hidden && !(*other)->carried &&
            !(*other)->undeclared)
            nearest_offer(&nearest, (*other)->name);
    return FAIL_NULL(error, "unknown %s \"%s\"%s", wanted, name,
                     nearest_hint(&nearest, "; declare it first"));
}

schema *schema_find(store *store, const char *name, unsigned kinds) {
    return schema_search(store, name, kinds, &store->error);
}

const field *schema_field(store *store, const schema *schema, const char *name) {
    const field *found =
        bsearch(&name, schema->fields, schema->field_count, sizeof(field), compare_texts);
    if (found) return found;
    nearest nearest = {.wanted = name};
    const size_t length = strlen(name);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        if (strncmp(f->name, name, length) == 0 && f->name[length] == '.')
            return FAIL_NULL(&store->error,
                             "%s.%s has nested fields; name one of them, such as %s.%s",
                             schema->name, name, schema->name, f->name);
        nearest_offer(&nearest, f->name);
    }
    return FAIL_NULL(&store->error, "%s has no field \"%s\"%s", schema->name, name,
                     nearest_hint(&nearest, "; add it to the declaration"));
}

const field *schema_path(store *store, const char *path, unsigned kinds) {
    const char *dot = strchr(path, '.');
    if (!dot)
        return FAIL_NULL(&store->error, "\"%s\" names no field; write it as \"%s.field\"", path,
                         path);
    char name[NAME_LIMIT + 2];
    snprintf(name, sizeof name, "%.*s", (int)(dot - path), path);
    const schema *schema = schema_find(store, name, kinds);
    return schema ? schema_field(store, schema, dot + 1) : NULL;
}

bool names_include(const char *names, const char *name) {
    const size_t length = strlen(name);
    for (const char *at = names; at && *at; at += strspn(at, " ")) {
        const size_t next = strcspn(at, " ");
        if (next == length && memcmp(at, name, length) == 0) return true;
        at += next;
    }
    return false;
}

bool schema_add_old_name(store *store, const char *path, const char *old_name) {
    const unsigned kinds = KIND_ANY & ~KIND_INDEX;
    const bool is_field = strchr(path, '.') != NULL;
    const field *found = is_field ? schema_path(store, path, kinds) : NULL;
    schema *schema = is_field ? (found ? found->schema : NULL) : schema_find(store, path, kinds);
    if (!schema || !check_name(store, "earlier", old_name, is_field)) return false;
    if (strcmp(found ? found->name : schema->name, old_name) == 0)
        return FAIL(&store->error, "%s has its own name under `was`; give the earlier one", path);
    const char **was = found ? &schema->fields[found->index].was : &schema->was;
    if (names_include(*was, old_name)) return true;
    const size_t size = (*was ? strlen(*was) : 0) + strlen(old_name) + 2;
    char *names = arena_alloc(&schema->arena, size);
    if (!names) return FAIL_MEMORY(&store->error);
    snprintf(names, size, "%s%s%s", *was ? *was : "", *was ? " " : "", old_name);
    *was = names;
    return true;
}

bool field_enum_value(const field *field, const char *name, uint16_t *value, neap_error *error) {
    for (uint32_t i = 0; i < field->value_count; i++) {
        if (strcmp(field->values[i], name) != 0) continue;
        *value = (uint16_t)i;
        return true;
    }
    nearest nearest = {.wanted = name};
    for (uint32_t i = 0; i < field->value_count; i++) nearest_offer(&nearest, field->values[i]);
    return FAIL(error, "%s.%s has no value \"%s\"%s", field->schema->name, field->name, name,
                nearest_hint(&nearest, "; add it to the enum"));
}
