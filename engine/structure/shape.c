#include "structure/shape.h"

#include "structure/structure.h"

#include <string.h>

static part *find(const shape *shape, const schema *schema) {
    VECTOR_EACH (part, &shape->parts)
        if (part->schema == schema) return part;
    return NULL;
}

bool shape_has(const shape *shape, const schema *schema) {
    return find(shape, schema) != NULL;
}

bool shape_add(store *store, shape *shape, schema *schema, const uint8_t *record) {
    if (schema->sparse || find(shape, schema)) return true;
    if (!VECTOR_RESERVE(&store->memory, &shape->parts, 1)) return FAIL_MEMORY(&store->error);
    part *parts = shape->parts.items;
    size_t at = shape->parts.count++;
    for (; at > 0 && strcmp(parts[at - 1].schema->name, schema->name) > 0; at--)
        parts[at] = parts[at - 1];
    parts[at] = (part){schema, schema->shared ? record : NULL};
    return true;
}

static void remove_part(shape *shape, const schema *schema) {
    part *found = find(shape, schema);
    if (!found) return;
    const part *end = shape->parts.items + --shape->parts.count;
    memmove(found, found + 1, (size_t)(end - found) * sizeof *found);
}

static bool begin(store *store, shape *shape, const table *from) {
    arena_reset(&shape->records);
    shape->parts.count = 0;
    for (uint32_t i = 0; from && i < from->part_count; i++)
        if (!VECTOR_PUSH(&store->memory, &shape->parts, from->parts[i]))
            return FAIL_MEMORY(&store->error);
    return true;
}

static bool add_bundle(store *store, shape *shape, const bundle *bundle, const uint8_t *values) {
    for (uint32_t i = 0; i < bundle->schema_count; i++)
        if (!shape_add(store, shape, bundle->schemas[i], bundle->schemas[i]->defaults))
            return false;
    if (!bundle->gives_shared) return true;
    VECTOR_EACH (part, &shape->parts) {
        if (!part->shared) continue;
        uint8_t *record = arena_alloc(&shape->records, part->schema->size);
        if (!record) return FAIL_MEMORY(&store->error);
        part->shared = memcpy(record, part->shared, part->schema->size);
        bundle_to_record(bundle, values, part->schema, record);
    }
    return true;
}

static table *finish(store *store, const shape *shape) {
    return table_find(store, shape->parts.items, (uint32_t)shape->parts.count);
}

static table *work_out(structure *structure, const table *from, change change, const bundle *bundle,
                       const uint8_t *values) {
    store *store = &structure->store;
    shape *shape = &structure->shape;
    if (!begin(store, shape, from)) return NULL;
    if (change != CHANGE_REMOVE && !add_bundle(store, shape, bundle, values)) return NULL;
    /* Only its rules take a derived component away. */
    for (uint32_t i = 0; change == CHANGE_REMOVE && i < bundle->schema_count; i++)
        if (!bundle->schemas[i]->derived) remove_part(shape, bundle->schemas[i]);
    return finish(store, shape);
}

static size_t edge_number(const table *from, change change, const bundle *bundle) {
    return neap_mix((uintptr_t)from + (uint64_t)bundle->id * 4 + change) % EDGE_CACHE;
}

table *shape_known(const structure *structure, const table *from, change change,
                   const bundle *bundle) {
    const edge *edge = &structure->edges[edge_number(from, change, bundle)];
    return edge->from == from && edge->bundle == bundle && edge->change == change &&
                   edge->layout_version == structure->store.layout_version
               ? edge->to
               : NULL;
}

table *shape_change(structure *structure, table *from, change change, const bundle *bundle,
                    const uint8_t *values) {
    if (change != CHANGE_REMOVE && bundle->gives_shared)
        return work_out(structure, from, change, bundle, values);
    if (change == CHANGE_SET) return from;
    table *to = shape_known(structure, from, change, bundle);
    if (to) return to;
    to = work_out(structure, from, change, bundle, values);
    structure->edges[edge_number(from, change, bundle)] =
        (edge){from, bundle, change, structure->store.layout_version, to};
    return to;
}

table *shape_spawn(structure *structure, const bundle *bundle, const uint8_t *values) {
    store *store = &structure->store;
    shape *shape = &structure->shape;
    const prefab *prefab = bundle->prefab;
    if (!begin(store, shape, NULL)) return NULL;
    for (uint32_t i = 0; prefab && i < prefab->part_count; i++)
        if (!shape_add(store, shape, prefab->parts[i].schema, prefab->parts[i].shared)) return NULL;
    if (!add_bundle(store, shape, bundle, values)) return NULL;
    return finish(store, shape);
}
