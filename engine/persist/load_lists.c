/* loader.h: making the world's lists from a body's, and converting to and from single values and
 * arrays. Making a list can fail, so all are made before anything is put in place. */
#include "persist/loader.h"
#include "storage/list_fields.h"

/* How the elements of one saved field become those of one of the world's. */
typedef struct element_map {
    const field *to;
    saved_field from;
    struct element_map *next;
} element_map;

/* The values of one field for some columns, ready to be copied. The first two are its key. */
typedef struct list_column {
    const uint8_t *const *columns;
    const field *to;
    uint8_t values[];
} list_column;

void read_lists(loader *loader) {
    for (size_t left = take_count(loader); left && !loader->failed; left--) {
        const uint64_t head = take_number(loader);
        saved_list list = {.count = (uint32_t)head, .type = (neap_type)(head >> 32 & 0xff)};
        if (!loader_expect(loader,
                           !(head >> 40) && type_is_element(list.type) &&
                               list.count - 1 < NEAP_LIST_LIMIT,
                           "a list makes no sense"))
            return;
        list.items = take_array(loader, list.count, type_size(list.type));
        loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->lists, list));
    }
}

saved_list loader_elements(loader *loader, const saved_field *field, const uint8_t *value) {
    if (!field->element) return (saved_list){value, field->count, field->type};
    const uint32_t number = *(const uint32_t *)value;
    const saved_list none = {value, 0, field->element->type};
    if (!number) return none;
    if (number <= loader->lists.count && loader->lists.items[number - 1].type == none.type)
        return loader->lists.items[number - 1];
    loader->tag = "LIST";
    loader_expect(loader, false, "a field refers to a list that it lacks");
    return none;
}

saved_field *loader_map_elements(loader *loader, saved_field *from, const field *to) {
    for (element_map *map = from->element_maps; map; map = map->next)
        if (map->to == to) return loader->failed ? NULL : &map->from;
    element_map *map = loader_alloc(loader, 1, sizeof *map);
    if (!map) return NULL;
    *map = (element_map){to, from->element ? *from->element : *from, from->element_maps};
    from->element_maps = map;
    map->from.renumber = NULL;
    loader_map_field(loader, &map->from, to->element ? to->element : to);
    if (map->from.type == NEAP_STRING) loader_map_texts(loader, &map->from);
    return loader->failed ? NULL : &map->from;
}

/* A list of `count` defaults. It is frozen, as a load may put it in several places. */
static uint8_t *make_list(loader *loader, const field *to, void *cell, uint32_t count) {
    *(neap_list *)cell = 0;
    uint8_t *items = field_splice(to, cell, (list_edit){.added = count}, &loader->store->error);
    field_freeze(to, cell, 1);
    return loader_check(loader, items != NULL) ? items : NULL;
}

void convert_lists(loader *loader, saved_field *from, const uint8_t *column, size_t first,
                   const field *to, strided cells) {
    saved_field *element = loader_map_elements(loader, from, to);
    if (!element) return;
    const size_t from_size = type_size(element->type), to_size = type_size(element->now->type);
    const bool is_alike =
        element->type == element->now->type && element->type != NEAP_STRING && !element->renumber;
    for (size_t row = 0; row < cells.count && !loader->failed; row++) {
        const saved_list list = loader_elements(loader, from, column + (first + row) * from->size);
        uint8_t *cell = cells.at + row * cells.stride;
        uint8_t *items = to->element ? make_list(loader, to, cell, list.count)
                                     : memcpy(cell, to->schema->defaults + to->offset, to->size);
        const size_t count = to->element || list.count < to->count ? list.count : to->count;
        if (items && is_alike)
            values_canonicalise(element->type, memcpy(items, list.items, count * to_size), count);
        for (size_t i = 0; items && !is_alike && i < count; i++)
            convert_one(loader, element, list.items + i * from_size, items + i * to_size);
    }
    /* Relaxed: only the stepping thread makes lists. */
    if (atomic_load_explicit(&element->altered, memory_order_relaxed))
        atomic_store_explicit(&from->altered, true, memory_order_relaxed);
}

/* A field that the body lacks has its default. But a new member of a list of records is as long as
 * the others. */
static void add_member(loader *loader, const saved_schema *schema, const uint8_t *const *columns,
                       size_t first, const field *to, strided cells) {
    const field *fields = schema->now->fields;
    for (size_t row = 0; row < cells.count && !loader->failed; row++) {
        bool has_others = false;
        uint32_t count = 0;
        for (const field *f = fields; to->records && f < fields + schema->now->field_count; f++) {
            saved_field *from;
            const uint8_t *column = column_for(schema, columns, f, &from);
            if (!column || !f->records || strcmp(f->records, to->records) != 0) continue;
            const saved_list other =
                loader_elements(loader, from, column + (first + row) * from->size);
            has_others = true;
            if (other.count > count) count = other.count;
        }
        uint8_t *cell = cells.at + row * cells.stride;
        if (has_others)
            make_list(loader, to, cell, count);
        else
            memcpy(cell, to->schema->defaults + to->offset, to->size);
    }
}

static list_column *find_prepared(const loader *loader, const uint8_t *const *columns,
                                  const field *to) {
    return map_get(&loader->list_columns, &(list_column){columns, to}, sizeof(list_column));
}

void convert_list_field(loader *loader, const saved_schema *schema, const uint8_t *const *columns,
                        size_t first, const field *to, strided cells) {
    const list_column *prepared = find_prepared(loader, columns, to);
    saved_field *from;
    const uint8_t *column = column_for(schema, columns, to, &from);
    if (prepared)
        for (size_t row = 0; row < cells.count; row++)
            value_copy(cells.at + row * cells.stride, prepared->values + (first + row) * to->size,
                       to->size);
    else if (column)
        convert_lists(loader, from, column, first, to, cells);
    else
        add_member(loader, schema, columns, first, to, cells);
}

static void prepare_columns(loader *loader, const saved_schema *schema,
                            const uint8_t *const *columns, size_t count) {
    const struct schema *now = schema->now;
    for (uint32_t i = 0; now && columns && !loader->failed && i < now->field_count; i++) {
        const field *to = &now->fields[i];
        saved_field *from;
        column_for(schema, columns, to, &from);
        if (!(to->element || (from && from->element)) || find_prepared(loader, columns, to))
            continue;
        list_column *made = loader_alloc(loader, 1, sizeof *made + count * to->size);
        if (!made) return;
        made->columns = columns;
        made->to = to;
        convert_list_field(loader, schema, columns, 0, to,
                           (strided){made->values, to->size, count});
        loader_has_room(loader, map_put(&loader->store->memory, &loader->list_columns, made,
                                        sizeof *made, made));
    }
}

/* A section's last piece comes first, as that says how many rows its columns have. */
void prepare_lists(loader *loader) {
    for (size_t i = loader->pieces.count; i--;) {
        const piece *piece = &loader->pieces.items[i];
        for (const saved_part *p = piece->parts; p < piece->parts + piece->part_count; p++)
            if (!p->schema->now->shared)
                prepare_columns(loader, p->schema, p->columns,
                                p->is_shared ? 1 : piece->begin + piece->count);
    }
    for (const saved_heap *heap = loader->heaps; heap; heap = heap->next)
        prepare_columns(loader, heap->schema, heap->columns, heap->count);
    VECTOR_EACH (each, &loader->schemas) {
        const saved_schema *saved = *each;
        if (!saved->is_read || saved->kind == KIND_RELATION) continue;
        prepare_columns(loader, saved, saved->columns,
                        saved->kind == KIND_EVENT ? saved->count : 1);
        prepare_columns(loader, saved, saved->noted, 1);
    }
}
