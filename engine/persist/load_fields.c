/* loader.h: matching a schema's saved fields with its declared ones, so that no value is lost.
 *
 * Values that have no place are kept in a carried field: a schema of that one field, which belongs
 * to the schema that they came from. A later load takes them back once they fit. So a declared
 * field may have several sources, which a merge turns into one column and, perhaps, a new carried
 * field. */
#include "persist/loader.h"
#include "storage/value.h"

#include <stdlib.h>

/* A saved field, of the schema itself or of one of its carried fields. */
typedef struct source {
    saved_schema *holder;
    saved_field *field;
    const char *name; /* that it goes by now */
    bool is_renamed;
    bool is_replaced; /* by a field that was renamed to its name */
    size_t place;
} source;

/* The sources that have one name and convertible types, and the single column that they become. */
typedef struct merge {
    const source *sources; /* the first that has a value gives it */
    size_t count;
    const field *to; /* NULL if all is carried */
    saved_field shape;
    const char *why; /* some values may have to be carried; NULL if none will */
    saved_schema *carried_field;
    struct merge *next;
} merge;

/* The type that holds the values of all types that convert to this one. */
static neap_type widest(neap_type type) {
    if (type_is_number(type) || type == NEAP_BOOL) return NEAP_F64;
    return type == NEAP_ENUM ? NEAP_STRING : type;
}

/* Single values, arrays and lists convert to each other. */
static neap_type family(const saved_field *field) {
    return widest(ELEMENT_TYPE(field));
}

/* ---- Names ---- */

static saved_field *own_field(const saved_schema *saved, const char *name) {
    for (saved_field *f = saved->fields; f < saved->fields + saved->field_count; f++)
        if (strcmp(f->name, name) == 0) return f;
    return NULL;
}

static bool is_declared(const schema *now, const char *name) {
    for (const field *f = now->fields; f < now->fields + now->field_count; f++)
        if (strcmp(f->name, name) == 0) return true;
    return false;
}

/* A rename applies once, and is undone if only its old name is declared. */
static const char *new_name(const saved_schema *saved, const saved_field *from) {
    const schema *now = saved->now;
    for (const field *to = now->fields; to < now->fields + now->field_count; to++) {
        if (!to->was || !names_include(to->was, from->name)) continue;
        const saved_field *same_name = own_field(saved, to->name);
        if (!same_name || !names_include(same_name->was, from->name)) return to->name;
    }
    for (const field *to = now->fields; from->was && to < now->fields + now->field_count; to++)
        if (names_include(from->was, to->name) && !own_field(saved, to->name) &&
            !is_declared(now, from->name))
            return to->name;
    return NULL;
}

static int compare_sources(const void *left, const void *right) {
    const source *a = left;
    const source *b = right;
    const int order = strcmp(a->name, b->name);
    if (order) return order;
    if (family(a->field) != family(b->field)) return (int)family(a->field) - (int)family(b->field);
    if (a->is_renamed != b->is_renamed) return b->is_renamed - a->is_renamed;
    return (a->place > b->place) - (a->place < b->place);
}

static bool go_together(const source *a, const source *b) {
    return strcmp(a->name, b->name) == 0 && family(a->field) == family(b->field);
}

static source make_source(const saved_schema *saved, saved_schema *holder, saved_field *field,
                          size_t place) {
    const char *name = new_name(saved, field);
    return (source){holder, field, name ? name : field->name, name != NULL, false, place};
}

/* Sorted, so that those of one merge are together. */
static source *list_sources(loader *loader, saved_schema *saved, size_t *count) {
    size_t most = saved->field_count;
    for (const saved_schema *r = saved->carried_fields; r; r = r->next_carried) most++;
    source *sources = loader_alloc(loader, 2 * most, sizeof *sources);
    size_t n = 0;
    for (; sources && n < saved->field_count; n++)
        sources[n] = make_source(saved, saved, &saved->fields[n], n);
    for (saved_schema *r = saved->carried_fields; sources && r; r = r->next_carried, n++)
        sources[n] = make_source(saved, r, r->fields, n);
    if (n) qsort(sources, n, sizeof *sources, compare_sources);
    *count = n;
    for (size_t i = 1, first = 0; i < n; i++) {
        if (!go_together(&sources[first], &sources[i])) first = i;
        if (first == i || !sources[first].is_renamed ||
            strcmp(sources[first].field->name, sources[i].field->name) == 0)
            continue;
        source *copy = &sources[(*count)++];
        *copy = sources[i];
        copy->name = loader_derived_name(loader, sources[i].field->name, "replaced");
        copy->is_replaced = true;
    }
    return loader->failed ? NULL : sources;
}

/* ---- Planning ---- */

static bool lacks_values(const saved_field *from) {
    if (from->element || from->now->element) return list_may_not_fit(from, from->now);
    for (size_t i = 0; from->renumber && i < from->value_count; i++)
        if (!from->renumber[i * 2 + 1]) return true;
    return (from->type == NEAP_STRING && from->now->type == NEAP_ENUM) ||
           may_narrow(from->type, from->now->type);
}

/* Whether a field has become a group or a list of records, or the reverse. */
static bool has_changed_nesting(const schema *now, const char *name) {
    const size_t length = strlen(name);
    for (const field *f = now->fields; f < now->fields + now->field_count; f++) {
        const size_t other = strlen(f->name);
        if (strncmp(f->name, name, other < length ? other : length) == 0 &&
            (other < length ? name[other] : f->name[length]) == '.')
            return true;
    }
    return false;
}

static const field *destination(loader *loader, const saved_schema *saved, const source *first,
                                const char **why) {
    const field *to = schema_field(loader->store, saved->now, first->name);
    if (first->is_replaced)
        *why = "as it was before a renamed field took its place";
    else if (!to && !has_changed_nesting(saved->now, first->name))
        *why = "which is no longer declared";
    else if (!to || widest(ELEMENT_TYPE(to)) != family(first->field))
        *why = "which has changed to a type that it doesn't convert to";
    else if (first->field->kept && !loader->source.whole &&
             !format_keeps(to->type, format_flags(to->schema)))
        *why = "which is now transient";
    return *why ? NULL : to;
}

static const char *why_partly_carried(const saved_field *from, const field *to) {
    if (!to->element && (from->element || to->count < from->count))
        return "past its new last element";
    if (may_narrow(ELEMENT_TYPE(from), ELEMENT_TYPE(to)))
        return "as it was before its type was narrowed";
    return ELEMENT_TYPE(to) == NEAP_ENUM ? "where it has a value that the enum lacks" : NULL;
}

static void shape_merge(loader *loader, const saved_schema *saved, merge *merge) {
    saved_field *shape = &merge->shape;
    const source *end = merge->sources + merge->count;
    *shape = (saved_field){.name = merge->sources->name, .kept = true, .is_merged = true};
    bool is_list = merge->to && merge->to->element;
    for (const source *s = merge->sources; s < end; s++) {
        const neap_type type = ELEMENT_TYPE(s->field);
        is_list |= s->field->element != NULL;
        const bool differs = type == NEAP_ENUM || (shape->type && shape->type != type);
        shape->type = differs ? widest(type) : type;
        shape->is_array |= s->field->is_array;
        if (s->field->count > shape->count) shape->count = s->field->count;
        if (type == NEAP_ENUM)
            loader_add_texts(loader, s->field->element ? s->field->element : s->field);
        if (!shape->was) shape->was = s->field->was;
    }
    const field *declared = schema_field(loader->store, saved->now, shape->name);
    if (declared) shape->was = declared->was;
    if (is_list) {
        shape_list(loader, shape, merge->sources->field);
        if (merge->to) merge->why = why_partly_carried(shape, merge->to);
        return;
    }
    shape->size = shape->count * type_size(shape->type);
    uint8_t *defaults = loader_alloc(loader, 1, shape->size);
    for (const source *s = end; defaults && shape->type != NEAP_OBJECT && s-- > merge->sources;)
        for (size_t i = 0; i < s->field->count; i++)
            put_element(s->field, s->field->defaults + i * type_size(s->field->type), shape->type,
                        defaults + i * type_size(shape->type));
    shape->defaults = defaults;
    if (merge->to) merge->why = why_partly_carried(shape, merge->to);
}

static bool is_unchanged(const saved_field *from, const field *to) {
    return from->type == to->type && ELEMENT_TYPE(from) == ELEMENT_TYPE(to) &&
           from->count == to->count && from->value_count == to->value_count && !lacks_values(from);
}

static void carry_as_it_is(loader *loader, const saved_schema *saved, const source *source,
                           const char *why) {
    source->holder->is_merged = false;
    carry_schema(loader, source->holder, source->holder->name);
    loader_note(loader, "carried along: %s.%s, %s", saved->now->name, source->name,
                why ? why : "as it was before this declaration");
}

/* If the declaration is as it was, its carried fields stay just as they are, so that a load is
 * exact. */
static bool keep_carried(loader *loader, saved_schema *saved, const source *sources, size_t count,
                         const field *to, const char *why) {
    bool is_steady = !to || (sources->holder == saved && is_unchanged(sources->field, to));
    const source *first = to ? sources + 1 : sources;
    for (const source *s = first; s < sources + count; s++)
        is_steady &= s->holder != saved && !s->is_replaced;
    const bool may_lose_values = loader->source.purged && to && ELEMENT_TYPE(to) == NEAP_ENUM;
    if (!is_steady || sources->is_renamed || may_lose_values) return false;
    for (const source *s = first; s < sources + count; s++)
        carry_as_it_is(loader, saved, s, to ? why_partly_carried(s->field, to) : why);
    return true;
}

static void match_sources(loader *loader, saved_schema *saved, const source *sources,
                          size_t count) {
    const char *why = NULL;
    const field *to = destination(loader, saved, sources, &why);
    bool is_plain = count == 1 && to && sources->holder == saved;
    bool is_kept = true;
    for (const source *s = sources + count; s-- > sources;) {
        is_kept &= s->field->kept;
        if (!to || s->holder != saved) continue;
        saved->sources[to->index] = s->field;
        loader_map_field(loader, s->field, to);
        is_plain &= (to->element || s->field->count <= to->count) && !lacks_values(s->field);
    }
    /* Transient data has no values to merge with what was carried for it. */
    for (const source *s = sources; !is_kept && s < sources + count; s++)
        if (s->holder != saved) carry_as_it_is(loader, saved, s, why);
    if (is_plain || !is_kept || keep_carried(loader, saved, sources, count, to, why)) return;
    const bool is_lasting = saved->kind != KIND_EVENT && !(saved->flags & SAVED_TRANSIENT) &&
                            (!saved->now->transient || sources->holder != saved);
    if (!is_lasting) {
        if (why) loader_note(loader, "dropped: %s.%s, %s", saved->name, sources->field->name, why);
        return;
    }
    merge *made = loader_alloc(loader, 1, sizeof *made);
    if (!made) return;
    *made = (merge){.sources = sources, .count = count, .to = to, .why = why};
    shape_merge(loader, saved, made);
    merge **last = &saved->merges;
    while (*last) last = &(*last)->next;
    *last = made;
    if (to) saved->merged[to->index] = &made->shape;
}

void match_fields(loader *loader, saved_schema *saved) {
    const schema *now = saved->now;
    saved->sources = loader_alloc(loader, now->field_count, sizeof(saved_field *));
    saved->merged = loader_alloc(loader, now->field_count, sizeof(saved_field *));
    for (uint32_t i = 0; now->carried && !loader->failed && i < saved->field_count; i++) {
        saved->sources[i] = &saved->fields[i];
        loader_map_field(loader, &saved->fields[i], &now->fields[i]);
    }
    size_t count = 0;
    const source *sources = now->carried ? NULL : list_sources(loader, saved, &count);
    for (size_t first = 0, end; sources && first < count && !loader->failed; first = end) {
        for (end = first + 1; end < count && go_together(&sources[first], &sources[end]);) end++;
        match_sources(loader, saved, sources + first, end - first);
    }
}

void map_merges(loader *loader) {
    VECTOR_EACH (saved, &loader->schemas) {
        for (saved_field *f = (*saved)->fields; f < (*saved)->fields + (*saved)->field_count; f++)
            if (f->now && f->type == NEAP_STRING) loader_map_texts(loader, f);
        for (merge *m = (*saved)->merges; m; m = m->next) {
            m->shape.now = m->to;
            if (m->to && m->shape.type == NEAP_STRING) loader_map_texts(loader, &m->shape);
        }
    }
}

/* ---- Merging ---- */

/* The saved columns of some rows. */
typedef struct merge_input {
    const saved_schema *saved;
    const uint8_t *const *columns;
    bool is_shared;
} merge_input;

static const uint8_t *column_of(const merge_input *input, const source *source) {
    if (source->holder == input->saved) return input->columns[source->field - input->saved->fields];
    return source->holder->columns ? source->holder->columns[0] : NULL;
}

static const uint8_t *element_of(const merge_input *input, const source *source, size_t row,
                                 size_t i) {
    const uint8_t *column = column_of(input, source);
    if (source->holder == input->saved && input->is_shared) row = 0;
    if (source->holder->link_rows) row = source->holder->link_rows[row];
    if (!column || row == NO_LINK_ROW || i >= source->field->count) return NULL;
    return column + row * source->field->size + i * type_size(source->field->type);
}

/* Whether a value is only there in place of a carried one. In an enum, that is the name that the
 * carried field has as its default. */
static bool stands_in(const loader *loader, const merge_input *input, const source *source,
                      size_t row, size_t i) {
    const saved_field *carried_field = source[1].field;
    const uint8_t *value = element_of(input, source, row, i);
    const uint8_t *kept = element_of(input, source + 1, row, i);
    if (source[1].holder == input->saved || !kept) return false;
    if (source->field->type != NEAP_ENUM)
        return is_narrowed_from(source->field->type, value, carried_field->type, kept);
    if (carried_field->type != NEAP_STRING || !*(const uint32_t *)kept) return false;
    return loader_string(loader, text_of(source->field, value)) ==
           loader_string(loader, ((const uint32_t *)carried_field->defaults)[i]);
}

static void merge_element(const loader *loader, const merge_input *input, const merge *merge,
                          size_t row, size_t i, uint8_t *to) {
    const source *end = merge->sources + merge->count;
    for (const source *s = merge->sources; s < end; s++) {
        const uint8_t *value = element_of(input, s, row, i);
        if (!value || (s + 1 < end && stands_in(loader, input, s, row, i))) continue;
        put_element(s->field, value, merge->shape.type, to);
        return;
    }
}

/* The first source that a row has gives the list, and the next may add what that had no place for.
 */
static uint32_t merge_row_list(loader *loader, const merge_input *input, const merge *merge,
                               size_t row) {
    const source *s = merge->sources, *end = s + merge->count;
    while (s < end && !element_of(input, s, row, 0)) s++;
    if (s == end) return 0;
    const source *rest = s + 1;
    while (rest < end && (rest->holder == input->saved || !element_of(input, rest, row, 0))) rest++;
    return merge_lists(loader, merge->shape.element->type, s->field, element_of(input, s, row, 0),
                       rest < end ? rest->field : NULL,
                       rest < end ? element_of(input, rest, row, 0) : NULL);
}

/* NULL if the rows have none of the sources. */
static const uint8_t *merge_column(loader *loader, const merge_input *input, const merge *merge,
                                   size_t rows) {
    const saved_field *shape = &merge->shape;
    const source *first = merge->sources;
    bool has_any = false;
    for (const source *s = first; s < first + merge->count; s++) has_any |= !!column_of(input, s);
    if (!has_any) return NULL;
    if (shape->element) {
        uint32_t *numbers = loader_alloc(loader, rows, sizeof *numbers);
        for (size_t row = 0; !loader->failed && row < rows; row++)
            numbers[row] = merge_row_list(loader, input, merge, row);
        return loader->failed ? NULL : (const uint8_t *)numbers;
    }
    if (merge->count == 1 && first->field->type == shape->type && !input->is_shared &&
        !first->holder->link_rows)
        return column_of(input, first);
    uint8_t *column = loader_alloc(loader, rows, shape->size);
    if (column) values_fill(column, shape->defaults, shape->size, rows);
    for (size_t row = 0; column && row < rows; row++)
        for (size_t i = 0; i < shape->count; i++)
            merge_element(loader, input, merge, row, i,
                          column + row * shape->size + i * type_size(shape->type));
    return column;
}

/* What is to be carried of a merged column; NULL if nothing is. */
static const uint8_t *leftovers(loader *loader, const merge *merge, const uint8_t *column,
                                size_t rows) {
    const saved_field *shape = &merge->shape;
    if (shape->element)
        return merge->to ? list_leftovers(loader, (saved_field *)shape, column, rows) : column;
    bool has_any = !merge->to || merge->to->count < shape->count ||
                   !numbers_fit(shape->type, column, rows * shape->count, merge->to->type);
    if (merge->sources->is_replaced) {
        has_any = false;
        for (size_t row = 0; row < rows; row++)
            has_any |= memcmp(column + row * shape->size, shape->defaults, shape->size) != 0;
    }
    if (!merge->to || merge->to->type != NEAP_ENUM) return has_any ? column : NULL;
    uint32_t *texts = loader_alloc(loader, rows, shape->size);
    for (size_t i = 0; texts && i < rows * shape->count; i++) {
        const uint32_t number = ((const uint32_t *)column)[i];
        const bool fits = number >= shape->value_count || shape->renumber[number * 2 + 1] ||
                          (number && loader_purges_value(loader, merge->to, number));
        if (!fits || i % shape->count >= merge->to->count) texts[i] = number;
        has_any |= texts[i] != 0;
    }
    return has_any ? (const uint8_t *)texts : NULL;
}

static void note_stand_ins(loader *loader, saved_field *carried_field, const field *to) {
    saved_field names = {.values = to->values, .value_count = to->value_count};
    const uint16_t *stand_ins = (const uint16_t *)(to->schema->defaults + to->offset);
    uint32_t *defaults = loader_alloc(loader, 1, carried_field->size);
    loader_add_texts(loader, &names);
    if (loader->failed || !carried_field->defaults) return;
    carried_field->defaults = memcpy(defaults, carried_field->defaults, carried_field->size);
    for (size_t i = 0; i < carried_field->count && i < to->count; i++)
        defaults[i] = names.first_text + stand_ins[i];
}

static saved_schema *make_carried_field(loader *loader, saved_schema *saved, const merge *merge) {
    saved_schema *made = loader_alloc(loader, 1, sizeof *made);
    saved_field *field = loader_alloc(loader, 1, sizeof *field);
    if (loader->failed) return NULL;
    *field = merge->shape;
    field->renumber = NULL;
    if (field->type == NEAP_OBJECT) field->defaults = NULL;
    if (merge->to && merge->to->type == NEAP_ENUM && !field->element)
        note_stand_ins(loader, field, merge->to);
    const char *name = loader_derived_name(loader, saved->now->name, field->name);
    *made = (saved_schema){
        .name = loader_derived_name(loader, name, type_name(family(field))),
        .kind = saved->kind,
        .flags = SAVED_OBJECTS | SAVED_CARRIED_FIELD,
        .within = saved,
        .clock = 1,
        .fields = field,
        .field_count = 1,
    };
    loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->schemas, made));
    if (!loader->failed) carry_schema(loader, made, made->name);
    loader_note(loader, "carried along: %s.%s, %s", saved->now->name,
                merge->sources->is_replaced ? merge->sources->field->name : field->name,
                merge->why);
    if (!loader->failed) match_fields(loader, made);
    return loader->failed ? NULL : made;
}

void merge_fields(loader *loader, saved_schema *saved, const uint8_t **columns, size_t rows,
                  bool is_shared, carry_rows *carry, void *user) {
    const merge_input input = {saved, columns, is_shared};
    for (merge *m = saved->merges; m && !loader->failed; m = m->next) {
        const uint8_t *column = merge_column(loader, &input, m, rows);
        if (m->to) columns[saved->field_count + m->to->index] = column;
        const uint8_t *rest = column && m->why ? leftovers(loader, m, column, rows) : NULL;
        if (rest && !m->carried_field) m->carried_field = make_carried_field(loader, saved, m);
        const uint8_t **carried = rest ? loader_alloc(loader, 2, sizeof *carried) : NULL;
        if (!carried) continue;
        carried[0] = rest;
        carry(loader, m->carried_field, carried, user);
    }
}
