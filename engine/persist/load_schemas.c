/* loader.h: the schemas and fields that a body describes. */
#include "persist/loader.h"
#include "storage/value.h"

enum {
    KNOWN_KINDS = KIND_COMPONENT | KIND_RESOURCE | KIND_EVENT | KIND_RELATION | KIND_GRID,
    LATEST_CLOCK = 0x7fffffff
};

static void read_element(loader *loader, saved_field *list) {
    const neap_type type = (neap_type)take_up_to(loader, NEAP_STRING);
    loader_expect(loader, type_is_element(type), "a field makes no sense");
    list->element = loader_alloc(loader, 1, sizeof *list->element);
    if (!list->element) return;
    *list->element = (saved_field){.type = type, .count = 1, .size = type_size(type)};
    list->element->defaults = take_array(loader, 1, type_size(type));
    const char *records = take_name(loader);
    list->records = *records ? records : NULL;
}

static void read_field(loader *loader, const saved_schema *schema, saved_field *field) {
    field->name = take_name(loader);
    field->type =
        (neap_type)take_up_to(loader, schema->kind == KIND_GRID ? NEAP_STRING : NEAP_LIST);
    if (field->type == NEAP_LIST) read_element(loader, field);
    const uint32_t length = (uint32_t)take_up_to(loader, field->element ? 0 : ARRAY_LIMIT);
    const size_t value_count = take_count(loader);
    const bool counted =
        ELEMENT_TYPE(field) == NEAP_ENUM ? value_count - 1 < ENUM_LIMIT : !value_count;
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
    if (field->element) {
        field->element->values = field->values;
        field->element->value_count = field->value_count;
    }
    const bool whole = loader->source.whole;
    if (whole || field->type != NEAP_OBJECT) field->defaults = take_array(loader, 1, field->size);
    field->kept = whole || format_keeps(field->type, schema->flags);
}

/* Format 1 has none. */
static void read_old_names(loader *loader, saved_schema *saved) {
    if (loader->at == loader->end) return;
    for (uint32_t i = 0; !loader->failed && i <= saved->field_count; i++) {
        const char *was = take_name(loader);
        *(i ? &saved->fields[i - 1].was : &saved->was) = *was ? was : NULL;
    }
}

static bool is_sound_carried_field(const saved_schema *saved) {
    const saved_schema *owner = saved->within;
    return owner && owner->kind == saved->kind && !(owner->flags & SAVED_CARRIED_FIELD) &&
           saved->field_count == 1 && saved->kind != KIND_EVENT &&
           (saved->flags & ~(uint64_t)(SAVED_RAW | SAVED_SPARSE)) ==
               (SAVED_CARRIED_FIELD | SAVED_OBJECTS);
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
    if (kind == KIND_GRID) read_grid_shape(loader, saved);
    saved->field_count = (uint32_t)take_up_to(loader, FIELD_LIMIT);
    const size_t length = strlen(saved->name);
    loader_expect(loader,
                  kind == saved->kind && __builtin_popcountll(kind) == 1 && saved->clock &&
                      !map_get(&loader->schema_names, saved->name, length) &&
                      (kind == KIND_COMPONENT || !(saved->flags & SAVED_SHARED)) &&
                      (!(saved->flags & SAVED_CARRIED_FIELD) || is_sound_carried_field(saved)),
                  "a declaration makes no sense");
    saved->fields = loader_alloc(loader, saved->field_count, sizeof(saved_field));
    for (uint32_t i = 0; !loader->failed && i < saved->field_count; i++)
        read_field(loader, saved, &saved->fields[i]);
    read_old_names(loader, saved);
    if (!loader->failed)
        loader_has_room(loader,
                        VECTOR_PUSH(memory, &loader->schemas, saved) &&
                            map_put(memory, &loader->schema_names, saved->name, length, saved));
}

static void note_altered(loader *loader, const saved_schema *saved, const saved_field *f) {
    /* Relaxed: see mark_altered. */
    if (!f || !atomic_load_explicit(&f->altered, memory_order_relaxed)) return;
    if (ELEMENT_TYPE(f->now) != NEAP_ENUM)
        loader_note(loader, "altered: %s.%s had %s values that %s doesn't hold exactly",
                    saved->now->name, f->now->name, type_name(ELEMENT_TYPE(f)),
                    type_name(ELEMENT_TYPE(f->now)));
    else if (!f->is_merged)
        loader_note(loader, "altered: %s.%s has its default in place of values that are gone",
                    saved->now->name, f->now->name);
}

void note_losses(loader *loader) {
    VECTOR_EACH (each, &loader->schemas) {
        const saved_schema *saved = *each;
        if (saved->ruled_out)
            loader_note(loader, "dropped: component \"%s\", where the rules no longer allow it",
                        saved->name);
        for (uint32_t i = 0; saved->now && i < saved->now->field_count; i++) {
            note_altered(loader, saved, saved->sources[i]);
            note_altered(loader, saved, saved->merged[i]);
        }
    }
}
