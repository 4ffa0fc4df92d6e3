/* loader.h: matching a body's schemas and fields with the world's, by name.
 *
 * What the world lacks is declared as the body describes it, and marked as carried: it then moves
 * and is saved like any other data. Once loaded it lasts as long as the world, so if it is no
 * longer wanted it is buried: it loses its name, and is left out of hashes and saves. */
#include "persist/loader.h"
#include "storage/value.h"

#define CARRIED_SOURCE "the save that was loaded"

enum {
    KNOWN_KINDS = KIND_COMPONENT | KIND_RESOURCE | KIND_EVENT | KIND_RELATION,
    LATEST_CLOCK = 0x7fffffff
};

static void read_field(loader *loader, const saved_schema *schema, saved_field *field) {
    field->name = take_name(loader);
    field->type = (neap_type)take_up_to(loader, NEAP_OBJECT);
    const uint32_t length = (uint32_t)take_up_to(loader, ARRAY_LIMIT);
    const size_t value_count = take_count(loader);
    const bool counted = field->type == NEAP_ENUM ? value_count - 1 < ENUM_LIMIT : !value_count;
    const bool in_order = field == schema->fields || strcmp(field[-1].name, field->name) < 0;
    if (!loader_expect(loader, type_is_valid(field->type) && counted && in_order,
                       "a field makes no sense"))
        return;
    field->is_array = length > 0;
    field->count = length ? length : 1;
    field->size = field->count * type_size(field->type);
    field->value_count = (uint32_t)value_count;
    field->values = loader_alloc(loader, value_count + 1, sizeof(char *));
    for (size_t i = 0; field->values && i < value_count; i++) field->values[i] = take_name(loader);
    const bool whole = loader->source.whole;
    if (whole || field->type != NEAP_OBJECT) field->defaults = take_array(loader, 1, field->size);
    field->kept = whole || format_keeps(field->type, schema->flags);
}

static neap_field_def define_field(loader *loader, const saved_field *field) {
    double *initials = field->defaults ? loader_alloc(loader, field->count, sizeof(double)) : NULL;
    for (uint32_t i = 0; initials && i < field->count; i++) {
        initials[i] = value_load(field->type, field->defaults + (size_t)i * type_size(field->type));
        if (field->type != NEAP_STRING) continue;
        const size_t number = (size_t)initials[i];
        initials[i] = number < loader->string_count ? loader->strings[number] : 0;
    }
    return (neap_field_def){.name = field->name,
                            .type = field->type,
                            .count = field->is_array ? field->count : 0,
                            .initials = initials,
                            .values = field->values};
}

static schema *declare(loader *loader, const saved_schema *saved, const neap_field_def *fields) {
    structure *structure = &loader->world->structure;
    if (saved->kind == KIND_RELATION)
        return relation_declare(structure, &(neap_relation_def){
                                               .name = saved->name,
                                               .fields = fields,
                                               .exclusive = saved->flags & SAVED_EXCLUSIVE,
                                               .cascade = saved->flags & SAVED_CASCADE,
                                               .source = CARRIED_SOURCE,
                                           });
    schema *within = saved->within ? saved->within->now : NULL;
    const neap_data_def def = {.name = saved->name,
                               .fields = fields,
                               .within = within ? within->name : NULL,
                               .shared = saved->flags & SAVED_SHARED,
                               .transient = saved->flags & SAVED_TRANSIENT,
                               .source = CARRIED_SOURCE};
    /* No search finds what is carried. */
    const bool hidden = within && within->carried;
    if (hidden) within->carried = false;
    schema *made =
        rules_reserve(structure) ? schema_declare(loader->store, saved->kind, &def) : NULL;
    if (hidden) within->carried = true;
    return made;
}

static void unname(store *store, const schema *schema) {
    map_remove(&store->names, schema->name, strlen(schema->name));
}

static void carry(loader *loader, saved_schema *saved, schema *old) {
    neap_error *error = &loader->store->error;
    neap_field_def *fields = loader_alloc(loader, saved->field_count + 1, sizeof *fields);
    for (uint32_t i = 0; fields && i < saved->field_count; i++)
        fields[i] = define_field(loader, &saved->fields[i]);
    if (loader->failed) return;
    saved->now = declare(loader, saved, fields);
    if (old) old->carried = true;
    if (!saved->now && old) {
        unname(loader->store, saved->rival = old);
        saved->now = declare(loader, saved, fields);
    }
    if (!saved->now) {
        loader_expect(loader, error->status != NEAP_INVALID, "a declaration makes no sense");
        loader_check(loader, false);
        return;
    }
    saved->now->carried = true;
    if (saved->now != old) rules_note_within(&loader->world->structure, saved->now);
    loader_note(loader, "carried along: %s \"%s\", which nothing declares",
                schema_kind_name(saved->kind), saved->name);
}

static void match_enum(loader *loader, saved_field *from, const field *to) {
    bool same = from->value_count <= to->value_count;
    for (uint32_t i = 0; same && i < from->value_count; i++)
        same = strcmp(from->values[i], to->values[i]) == 0;
    if (same) return;
    map numbers = {0};
    for (const char **value = to->values; value < to->values + to->value_count; value++)
        loader_has_room(loader,
                        map_put(&loader->store->memory, &numbers, *value, strlen(*value), value));
    /* Each has its number, then whether it has one. */
    from->renumber = loader_alloc(loader, from->value_count, sizeof(uint16_t) * 2);
    for (size_t i = 0; from->renumber && i < from->value_count; i++) {
        const char **found = map_get(&numbers, from->values[i], strlen(from->values[i]));
        from->renumber[i * 2] = found ? (uint16_t)(found - to->values) : 0;
        from->renumber[i * 2 + 1] = found != NULL;
    }
    map_free(&loader->store->memory, &numbers);
}

static bool is_numeric(neap_type type) {
    return type_is_number(type) || type == NEAP_BOOL;
}

static void match_field(loader *loader, saved_schema *saved, saved_field *from) {
    const field *to = schema_field(loader->store, saved->now, from->name);
    const char *why = NULL;
    if (!to)
        why = "is no longer declared";
    else if (from->type != to->type && !(is_numeric(from->type) && is_numeric(to->type)))
        why = "has changed to a type that it doesn't convert to";
    else if (from->kept && !loader->source.whole &&
             !format_keeps(to->type, format_flags(to->schema)))
        why = "is now transient";
    if (why && from->kept)
        loader_note(loader, "dropped: %s.%s, which %s", saved->name, from->name, why);
    if (why) return;
    from->now = to;
    saved->sources[to->index] = from;
    if (from->kept && to->count < from->count)
        loader_note(loader, "dropped: %s.%s past element %u, where it now ends", saved->name,
                    from->name, to->count);
    if (from->type == NEAP_ENUM) match_enum(loader, from, to);
}

static void match(loader *loader, saved_schema *saved) {
    schema *found = map_get(&loader->store->names, saved->name, strlen(saved->name));
    if (!found || found->carried)
        carry(loader, saved, found);
    else if (found->kind == saved->kind)
        saved->now = found;
    else
        loader_note(loader, "dropped: %s \"%s\", as that name is now declared with world:%s",
                    schema_kind_name(saved->kind), saved->name, schema_kind_name(found->kind));
    if (!saved->now) return;
    saved->sources = loader_alloc(loader, saved->now->field_count, sizeof(saved_field *));
    for (uint32_t i = 0; !loader->failed && i < saved->field_count; i++)
        match_field(loader, saved, &saved->fields[i]);
}

void read_schema(loader *loader) {
    memory *memory = &loader->store->memory;
    saved_schema *saved = loader_alloc(loader, 1, sizeof *saved);
    if (!saved) return;
    saved->name = take_name(loader);
    const uint64_t kind = take_number(loader);
    saved->kind = (schema_kind)(kind & KNOWN_KINDS);
    saved->flags = take_number(loader);
    const uint64_t within = take_up_to(loader, loader->schemas.count);
    saved->within = within ? loader->schemas.items[within - 1] : NULL;
    saved->clock = (uint32_t)take_up_to(loader, LATEST_CLOCK);
    saved->field_count = (uint32_t)take_up_to(loader, FIELD_LIMIT);
    const size_t length = strlen(saved->name);
    loader_expect(loader,
                  kind == saved->kind && __builtin_popcountll(kind) == 1 && saved->clock &&
                      !map_get(&loader->schema_names, saved->name, length) &&
                      (kind == KIND_COMPONENT || !(saved->flags & SAVED_SHARED)),
                  "a declaration makes no sense");
    saved->fields = loader_alloc(loader, saved->field_count, sizeof(saved_field));
    for (uint32_t i = 0; !loader->failed && i < saved->field_count; i++)
        read_field(loader, saved, &saved->fields[i]);
    if (!loader->failed && loader_has_room(loader, VECTOR_PUSH(memory, &loader->schemas, saved) &&
                                                       map_put(memory, &loader->schema_names,
                                                               saved->name, length, saved)))
        match(loader, saved);
}

void restore_rivals(loader *loader) {
    store *store = loader->store;
    VECTOR_EACH (saved, &loader->schemas) {
        schema *rival = (*saved)->rival;
        if (!rival) continue;
        unname(store, rival);
        /* The map has had room for it. */
        (void)map_put(&store->memory, &store->names, rival->name, strlen(rival->name), rival);
    }
}

void place_schemas(loader *loader) {
    VECTOR_EACH (saved, &loader->schemas)
        if ((*saved)->rival) schema_bury(loader->store, (*saved)->rival);
    VECTOR_EACH (each, &loader->store->schemas) {
        schema *schema = *each;
        if (!schema->carried || map_get(&loader->schema_names, schema->name, strlen(schema->name)))
            continue;
        schema_bury(loader->store, schema);
    }
}

void note_losses(loader *loader) {
    VECTOR_EACH (each, &loader->schemas) {
        const saved_schema *saved = *each;
        if (saved->ruled_out)
            loader_note(loader, "dropped: component \"%s\", where the rules no longer allow it",
                        saved->name);
        for (const saved_field *f = saved->fields; f < saved->fields + saved->field_count; f++) {
            if (f->altered && f->type == NEAP_ENUM)
                loader_note(loader,
                            "altered: %s.%s has its default in place of values that are gone",
                            saved->name, f->name);
            else if (f->altered)
                loader_note(loader, "altered: %s.%s had %s values that %s doesn't hold exactly",
                            saved->name, f->name, type_name(f->type), type_name(f->now->type));
        }
    }
}
