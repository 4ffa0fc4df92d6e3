/* loader.h: matching a body's schemas with the world's, by name.
 *
 * What the world lacks is declared as the body describes it, and marked as carried: it then moves
 * and is saved like any other data. Once loaded it lasts as long as the world, so if it is no
 * longer wanted it is undeclared: it loses its name, and is left out of hashes and saves. */
#include "base/hash.h"
#include "persist/loader.h"
#include "storage/value.h"

#include <stdio.h>

#define CARRIED_SOURCE "the save that was loaded"
#define JOINT "\xc2\xb7" /* a middle dot */

const char *loader_derived_name(loader *loader, const char *stem, const char *suffix) {
    char *name = loader_alloc(loader, NAME_LIMIT + 1, 1);
    if (!name) return "";
    if (snprintf(name, NAME_LIMIT + 1, "%s" JOINT "%s", stem, suffix) > NAME_LIMIT)
        snprintf(name, NAME_LIMIT + 1, "%016llx" JOINT "%.200s",
                 (unsigned long long)hash_text(stem), suffix);
    return name;
}

const saved_schema *loader_saved_as(const loader *loader, const schema *now) {
    return map_get(&loader->claims, (const void *)&now, sizeof(schema *));
}

static void claim(loader *loader, saved_schema *saved, schema *now) {
    saved->now = now;
    if (loader_saved_as(loader, now)) return;
    loader_has_room(loader, map_put(&loader->store->memory, &loader->claims,
                                    (const void *)&saved->now, sizeof(schema *), saved));
}

static saved_schema *find_saved(const loader *loader, const char *name) {
    return map_get(&loader->schema_names, name, strlen(name));
}

static schema *find_declared(const loader *loader, const char *name) {
    schema *found = map_get(&loader->store->names, name, strlen(name));
    return found && !found->carried ? found : NULL;
}

/* ---- Carrying ---- */

static neap_field_def define_field(loader *loader, const saved_field *field) {
    double *initials = field->defaults ? loader_alloc(loader, field->count, sizeof(double)) : NULL;
    for (uint32_t i = 0; initials && i < field->count; i++) {
        initials[i] = value_load(field->type, field->defaults + (size_t)i * type_size(field->type));
        if (field->type == NEAP_STRING) initials[i] = loader_string(loader, (size_t)initials[i]);
    }
    return (neap_field_def){.name = field->name,
                            .type = field->type,
                            .count = field->is_array ? field->count : 0,
                            .initials = initials,
                            .values = field->values};
}

static schema *declare(loader *loader, const saved_schema *saved, const char *name,
                       const neap_field_def *fields) {
    structure *structure = &loader->world->structure;
    if (saved->kind == KIND_RELATION)
        return relation_declare(structure, &(neap_relation_def){
                                               .name = name,
                                               .fields = fields,
                                               .exclusive = saved->flags & SAVED_EXCLUSIVE,
                                               .cascade = saved->flags & SAVED_CASCADE,
                                               .source = CARRIED_SOURCE,
                                           });
    schema *within = saved->within && saved->kind == KIND_COMPONENT ? saved->within->now : NULL;
    const neap_data_def def = {.name = name,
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

static bool is_taken(const loader *loader, const saved_schema *saved, const char *name) {
    const schema *found = map_get(&loader->store->names, name, strlen(name));
    const saved_schema *other = find_saved(loader, name);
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
    schema *old = map_get(&loader->store->names, name, strlen(name));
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
    claim(loader, saved, now);
    keep_old_names(loader, saved);
}

/* ---- Matching ---- */

/* A rename applies once: not if the body knew of it. */
static void match_renamed(loader *loader, schema *now) {
    const saved_schema *same_name = find_saved(loader, now->name);
    VECTOR_EACH (each, &loader->schemas) {
        saved_schema *saved = *each;
        if (saved->now || saved->kind != now->kind || saved->flags & SAVED_CARRIED_FIELD ||
            !names_include(now->was, saved->name) ||
            (same_name && names_include(same_name->was, saved->name)))
            continue;
        if (now->kind == KIND_COMPONENT || !loader_saved_as(loader, now)) claim(loader, saved, now);
    }
}

/* For one whose own name is not declared: a rename that is undone, or a kind that is back. */
static schema *find_earlier(loader *loader, const saved_schema *saved) {
    char name[NAME_LIMIT + 1];
    for (const char *at = saved->was; at && *at; at += strspn(at, " ")) {
        const size_t length = strcspn(at, " ");
        snprintf(name, sizeof name, "%.*s", (int)length, at);
        at += length;
        schema *found = find_declared(loader, name);
        if (found && !find_saved(loader, name)) return found;
    }
    const char *joint = strstr(saved->name, JOINT);
    if (!joint || strcmp(joint + strlen(JOINT), schema_kind_name(saved->kind)) != 0) return NULL;
    snprintf(name, sizeof name, "%.*s", (int)(joint - saved->name), saved->name);
    return find_declared(loader, name);
}

static void carry_as_replaced(loader *loader, saved_schema *saved) {
    carry_schema(loader, saved, loader_derived_name(loader, saved->name, "replaced"));
    loader_note(loader, "carried along: %s \"%s\" as it was before a renamed one took its place",
                schema_kind_name(saved->kind), saved->name);
}

saved_schema *carry_replaced(loader *loader, saved_schema *saved) {
    if (saved->replaced) return saved->replaced;
    saved_schema *copy = loader_alloc(loader, 1, sizeof *copy);
    saved_field *fields = loader_alloc(loader, saved->field_count, sizeof *fields);
    if (loader->failed ||
        !loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->schemas, copy)))
        return NULL;
    for (uint32_t i = 0; i < saved->field_count; i++) {
        fields[i] = saved->fields[i];
        fields[i].renumber = NULL;
    }
    *copy = (saved_schema){.name = saved->name,
                           .kind = saved->kind,
                           .flags = saved->flags,
                           .clock = saved->clock,
                           .fields = fields,
                           .field_count = saved->field_count};
    carry_as_replaced(loader, copy);
    if (!loader->failed) match_fields(loader, copy);
    return saved->replaced = copy;
}

static void carry_whole(loader *loader, saved_schema *saved, const schema *found) {
    const char *kind = schema_kind_name(saved->kind);
    const bool is_carried_field = saved->flags & SAVED_CARRIED_FIELD;
    if (loader->source.purges) {
        if (!is_carried_field) loader_note(loader, "dropped: %s \"%s\"", kind, saved->name);
    } else if (!found) {
        carry_schema(loader, saved, saved->name);
        if (!is_carried_field)
            loader_note(loader, "carried along: %s \"%s\", which nothing declares", kind,
                        saved->name);
    } else if (found->kind != saved->kind) {
        carry_schema(loader, saved, loader_derived_name(loader, saved->name, kind));
        loader_note(loader, "carried along: %s \"%s\", as that name is now declared with world:%s",
                    kind, saved->name, schema_kind_name(found->kind));
    } else {
        carry_as_replaced(loader, saved);
    }
}

/* The entities of a component may have two names for it, if it was renamed while they lived. */
static void match(loader *loader, saved_schema *saved) {
    schema *same_name = find_declared(loader, saved->name);
    schema *found = same_name ? same_name : find_earlier(loader, saved);
    const bool is_free =
        found && (found->kind == KIND_COMPONENT || !loader_saved_as(loader, found));
    if (is_free && found->kind == saved->kind)
        claim(loader, saved, found);
    else
        carry_whole(loader, saved, same_name);
}

static void match_carried_field(loader *loader, saved_schema *carried_field) {
    saved_schema *owner = carried_field->within;
    if (!owner->now) return;
    if (loader->source.purges) {
        loader_note(loader, "dropped: what was carried of %s.%s", owner->name,
                    carried_field->fields->name);
    } else if (owner->now->carried) {
        carry_whole(loader, carried_field, find_declared(loader, carried_field->name));
    } else {
        carried_field->is_merged = true;
        carried_field->next_carried = owner->carried_fields;
        owner->carried_fields = carried_field;
    }
}

void match_schemas(loader *loader) {
    loader->described = loader->schemas.count;
    VECTOR_EACH (now, &loader->store->schemas)
        if ((*now)->was && !(*now)->carried && !(*now)->undeclared) match_renamed(loader, *now);
    VECTOR_EACH (each, &loader->schemas) {
        if (loader->failed || (*each)->now) continue;
        if ((*each)->flags & SAVED_CARRIED_FIELD)
            match_carried_field(loader, *each);
        else
            match(loader, *each);
    }
    VECTOR_EACH (saved, &loader->schemas)
        if ((*saved)->now && !loader->failed) match_fields(loader, *saved);
    if (!loader->failed) map_merges(loader);
}

void restore_displaced(loader *loader) {
    store *store = loader->store;
    VECTOR_EACH (saved, &loader->schemas) {
        schema *displaced = (*saved)->displaced;
        if (!displaced) continue;
        unname(store, displaced);
        /* The map has had room for it. */
        (void)map_put(&store->memory, &store->names, displaced->name, strlen(displaced->name),
                      displaced);
    }
}

void place_schemas(loader *loader) {
    VECTOR_EACH (saved, &loader->schemas)
        if ((*saved)->displaced) schema_undeclare(loader->store, (*saved)->displaced);
    VECTOR_EACH (each, &loader->store->schemas) {
        schema *schema = *each;
        if (schema->carried && !loader_saved_as(loader, schema))
            schema_undeclare(loader->store, schema);
    }
}
