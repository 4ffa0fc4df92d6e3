/* loader.h: matching a body's schemas with the world's, by their present and earlier names. */
#include "persist/loader.h"
#include "storage/grid.h"

#include <stdio.h>

static schema *find_declared(const loader *loader, const char *name) {
    schema *found = map_get_text(&loader->store->names, name);
    return found && !found->carried ? found : NULL;
}

/* A rename applies once: not if the body knew of it. */
static void match_renamed(loader *loader, schema *now) {
    const saved_schema *same_name = loader_find_saved(loader, now->name);
    VECTOR_EACH (each, &loader->schemas) {
        saved_schema *saved = *each;
        if (saved->now || saved->kind != now->kind || saved->flags & SAVED_CARRIED_FIELD ||
            !names_include(now->was, saved->name) ||
            (same_name && names_include(same_name->was, saved->name)))
            continue;
        if (now->kind == KIND_COMPONENT || !loader_saved_as(loader, now))
            loader_claim(loader, saved, now);
    }
}

/* The state of a pack's background system is `pack:name:state`, and in format 1 `name:state`. */
static schema *find_packs_state(const loader *loader, const saved_schema *saved) {
    if (saved->kind != KIND_RESOURCE || !strstr(saved->name, ":state")) return NULL;
    candidates candidates = {0};
    VECTOR_EACH (each, &loader->store->schemas) {
        const char *name = (*each)->name, *colon = strchr(name, ':');
        if ((*each)->hidden && colon && strcmp(colon + 1, saved->name) == 0 &&
            find_declared(loader, name) == *each && !loader_find_saved(loader, name))
            candidates_offer(loader, &candidates, name, (size_t)(colon - name));
    }
    return candidates.count == 1 ? find_declared(loader, candidates.name) : NULL;
}

/* For one whose own name is not declared: a rename that is undone, or a kind that is back. */
static schema *find_earlier(loader *loader, const saved_schema *saved) {
    char name[NAME_LIMIT + 1];
    for (const char *at = saved->was; at && *at; at += strspn(at, " ")) {
        const size_t length = strcspn(at, " ");
        snprintf(name, sizeof name, "%.*s", (int)length, at);
        at += length;
        schema *found = find_declared(loader, name);
        if (found && !loader_find_saved(loader, name)) return found;
    }
    const char *joint = strstr(saved->name, NAME_JOINT);
    if (!joint || strcmp(joint + strlen(NAME_JOINT), schema_kind_name(saved->kind)) != 0)
        return find_packs_state(loader, saved);
    snprintf(name, sizeof name, "%.*s", (int)(joint - saved->name), saved->name);
    return find_declared(loader, name);
}

static void carry_as_replaced(loader *loader, saved_schema *saved) {
    carry_schema(loader, saved, loader_derived_name(loader, saved->name, "replaced"));
    loader_note(loader, "carried along: %s \"%s\" as it was before a renamed one took its place",
                schema_kind_name(saved->kind), saved->name);
}

saved_schema *loader_copy_schema(loader *loader, const saved_schema *saved) {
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
                           .field_count = saved->field_count,
                           .shape = saved->shape};
    return copy;
}

saved_schema *carry_replaced(loader *loader, saved_schema *saved) {
    if (saved->replaced) return saved->replaced;
    saved_schema *copy = loader_copy_schema(loader, saved);
    if (!copy) return NULL;
    carry_as_replaced(loader, copy);
    if (!loader->failed) match_fields(loader, copy);
    return saved->replaced = copy;
}

static void carry_whole(loader *loader, saved_schema *saved, const schema *found) {
    const char *kind = schema_kind_name(saved->kind);
    const bool is_carried_field = saved->flags & SAVED_CARRIED_FIELD;
    if (loader_purges(loader, saved->name)) {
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

static bool lies_within(const neap_grid *inner, const neap_grid *outer) {
    return inner->size[0] <= outer->size[0] && inner->size[1] <= outer->size[1] &&
           inner->size[2] <= outer->size[2];
}

static bool has_every_field(const saved_schema *front, const saved_schema *backdrop) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < front->field_count; i++)
        count += backdrop_field(backdrop, &front->fields[i]) != NULL;
    return count == backdrop->field_count;
}

/* Finds out whether a grid is a backdrop, and returns whether another takes all of it back. */
static bool match_backdrop(loader *loader, saved_schema *saved) {
    const char *joint = strstr(saved->name, NAME_JOINT "grid");
    saved_schema *front =
        joint ? map_get(&loader->schema_names, saved->name, (size_t)(joint - saved->name)) : NULL;
    if (!front || front->kind != KIND_GRID || !front->now) return false;
    saved->front = front;
    const neap_grid *now = &front->now->grid->shape;
    return is_resized(front, now) && lies_within(&saved->shape, now) &&
           has_every_field(front, saved);
}

/* The entities of a component may have two names for it, if it was renamed while they lived. */
static void match(loader *loader, saved_schema *saved) {
    if (saved->kind == KIND_GRID && match_backdrop(loader, saved)) return;
    schema *same_name = find_declared(loader, saved->name);
    schema *found = same_name ? same_name : find_earlier(loader, saved);
    const bool is_free =
        found && (found->kind == KIND_COMPONENT || !loader_saved_as(loader, found));
    if (is_free && found->kind == saved->kind)
        loader_claim(loader, saved, found);
    else
        carry_whole(loader, saved, same_name);
}

static void match_carried_field(loader *loader, saved_schema *carried_field) {
    saved_schema *owner = carried_field->within;
    if (!owner->now) return;
    if (loader_purges(loader, carried_field->name)) {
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
