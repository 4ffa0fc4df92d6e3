/* loader.h: carrying saved schemas that the world doesn't declare.
 *
 * Such a schema is declared as the body describes it, and marked as carried. Its data then moves
 * and is saved like any other. If a later load has no use for it, it is undeclared. */
#include "base/hash.h"
#include "persist/loader.h"
#include "storage/grid.h"
#include "storage/value.h"

#include <stdio.h>

#define CARRIED_SOURCE "the save that was loaded"

/* A nested field's name has dots, which no other name may have. */
static const char *without_dots(loader *loader, const char *name) {
    char *copy = strchr(name, '.') ? loader_alloc(loader, strlen(name) + 1, 2) : NULL;
    for (char *to = copy; copy && *name; name++)
        to += *name == '.' ? sprintf(to, NAME_JOINT) : sprintf(to, "%c", *name);
    return copy ? copy : name;
}

const char *loader_derived_name(loader *loader, const char *stem, const char *suffix) {
    stem = without_dots(loader, stem);
    suffix = without_dots(loader, suffix);
    char *name = loader_alloc(loader, NAME_LIMIT + 1, 1);
    if (!name) return "";
    if (snprintf(name, NAME_LIMIT + 1, "%s" NAME_JOINT "%s", stem, suffix) > NAME_LIMIT)
        snprintf(name, NAME_LIMIT + 1, "%016llx" NAME_JOINT "%.200s",
                 (unsigned long long)hash_text(stem), suffix);
    return name;
}

const saved_schema *loader_saved_as(const loader *loader, const schema *now) {
    return map_get(&loader->claims, (const void *)&now, sizeof(schema *));
}

void loader_claim(loader *loader, saved_schema *saved, schema *now) {
    saved->now = now;
    if (loader_saved_as(loader, now)) return;
    loader_has_room(loader, map_put(&loader->store->memory, &loader->claims,
                                    (const void *)&saved->now, sizeof(schema *), saved));
}

saved_schema *loader_find_saved(const loader *loader, const char *name) {
    return map_get_text(&loader->schema_names, name);
}

static double number_of(const loader *loader, neap_type type, const uint8_t *value) {
    const double number = value_load(type, value);
    return type == NEAP_STRING ? loader_string(loader, (size_t)number) : number;
}

static neap_field_def define_field(loader *loader, const saved_field *field) {
    const saved_list defaults = loader_elements(loader, field, field->defaults);
    double *initials =
        field->defaults ? loader_alloc(loader, defaults.count, sizeof(double)) : NULL;
    for (size_t i = 0; initials && i < defaults.count; i++)
        initials[i] =
            number_of(loader, defaults.type, defaults.items + i * type_size(defaults.type));
    neap_field_def def = {.name = field->name,
                          .type = field->type,
                          .count = field->is_array ? field->count : 0,
                          .initials = initials,
                          .values = field->values};
    if (!field->element) return def;
    def.count = defaults.count;
    def.of = field->element->type;
    def.initial = number_of(loader, def.of, field->element->defaults);
    def.records = field->records;
    return def;
}

/* A field that the body has carried keeps its own size, so no cell is cut off. One that this load
 * starts to carry has no size yet, and takes that of its grid. */
static schema *declare_grid(loader *loader, const saved_schema *saved, const char *name,
                            const neap_field_def *fields) {
    const neap_grid *shape = saved->shape.axes ? &saved->shape : &saved->within->now->grid->shape;
    const neap_grid_def def = {
        .name = name,
        .fields = fields,
        .size = {shape->size[0], shape->size[1], shape->axes == 3 ? shape->size[2] : 0},
        .wrap = shape->wrap,
        .transient = saved->flags & SAVED_TRANSIENT,
        .source = CARRIED_SOURCE};
    return grid_declare(loader->store, &def);
}

static schema *declare(loader *loader, const saved_schema *saved, const char *name,
                       const neap_field_def *fields) {
    structure *structure = &loader->world->structure;
    if (saved->kind == KIND_GRID) return declare_grid(loader, saved, name, fields);
    if (saved->kind == KIND_RELATION)
        return relation_declare(structure, &(neap_relation_def){
                                               .name = name,
                                               .fields = fields,
                                               .exclusive = saved->flags & SAVED_EXCLUSIVE,
                                               .cascade = saved->flags & SAVED_CASCADE,
                                               .symmetric = saved->flags & SAVED_SYMMETRIC,
                                               .source = CARRIED_SOURCE,
                                           });
    schema *within = saved->within && saved->kind == KIND_COMPONENT ? saved->within->now : NULL;
    const neap_data_def def = {.name = name,
                               .fields = fields,
                               .within = within ? within->name : NULL,
                               .shared = saved->flags & SAVED_SHARED,
                               .transient = saved->flags & SAVED_TRANSIENT,
                               .source = CARRIED_SOURCE,
                               .sparse = saved->flags & SAVED_CARRIED_FIELD
                                             ? within && within->sparse
                                             : saved->flags & SAVED_SPARSE};
    /* No search finds what is carried. */
    const bool hidden = within && within->carried;
    if (hidden) within->carried = false;
    schema *made =
        rules_reserve(structure) ? schema_declare(loader->store, saved->kind, &def) : NULL;
    if (hidden) within->carried = true;
    return made;
}

static void unname(store *store, const schema *schema) {
    map_remove_text(&store->names, schema->name);
}

static bool is_taken(const loader *loader, const saved_schema *saved, const char *name) {
    const schema *found = map_get_text(&loader->store->names, name);
    const saved_schema *other = loader_find_saved(loader, name);
    return (found && (!found->carried || loader_saved_as(loader, found))) ||
           (other && other != saved && !other->is_merged);
}

static void keep_old_names(loader *loader, const saved_schema *saved) {
    schema *now = saved->now;
    bool kept = true;
    for (uint32_t i = 0; i <= saved->field_count; i++) {
        const char **to = i ? &now->fields[i - 1].was : &now->was;
        const char *was = i ? saved->fields[i - 1].was : saved->was;
        if (!was || !*to || strcmp(was, *to) != 0) kept &= arena_text(&now->arena, was, to);
    }
    loader_has_room(loader, kept);
}

void carry_schema(loader *loader, saved_schema *saved, const char *name) {
    neap_error *error = &loader->store->error;
    neap_field_def *fields = loader_alloc(loader, saved->field_count + 1, sizeof *fields);
    for (uint32_t i = 0; fields && i < saved->field_count; i++)
        fields[i] = define_field(loader, &saved->fields[i]);
    while (!loader->failed && is_taken(loader, saved, name))
        name = loader_derived_name(loader, name, "more");
    if (loader->failed) return;
    schema *old = map_get_text(&loader->store->names, name);
    schema *owner = saved->flags & SAVED_CARRIED_FIELD ? saved->within->now : NULL;
    schema *now = !old || old->owner == owner ? declare(loader, saved, name, fields) : NULL;
    if (old) old->carried = true;
    if (!now && old) {
        unname(loader->store, saved->displaced = old);
        now = declare(loader, saved, name, fields);
    }
    if (!now) {
        loader_expect(loader, error->status != NEAP_INVALID, "a declaration makes no sense");
        loader_check(loader, false);
        return;
    }
    now->carried = true;
    now->owner = owner;
    if (owner) owner->is_owner = true;
    if (now != old) rules_note_within(&loader->world->structure, now);
    loader_claim(loader, saved, now);
    keep_old_names(loader, saved);
}

void restore_displaced(loader *loader) {
    store *store = loader->store;
    VECTOR_EACH (saved, &loader->schemas) {
        schema *displaced = (*saved)->displaced;
        if (!displaced) continue;
        unname(store, displaced);
        /* The map has had room for it. */
        (void)map_put_text(&store->memory, &store->names, displaced->name, displaced);
    }
}

/* No script can have a view of a carried grid, so its memory can go. */
static void drop_carried(store *store, schema *schema) {
    schema_undeclare(store, schema);
    if (!schema->grid) return;
    grid_free(schema->grid);
    schema->grid->cells = 0;
}

void place_schemas(loader *loader) {
    VECTOR_EACH (saved, &loader->schemas)
        if ((*saved)->displaced) drop_carried(loader->store, (*saved)->displaced);
    VECTOR_EACH (each, &loader->store->schemas) {
        schema *schema = *each;
        if (schema->carried && !loader_saved_as(loader, schema))
            drop_carried(loader->store, schema);
    }
}
