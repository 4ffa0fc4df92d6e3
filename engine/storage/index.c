/* index.h: declaring and freeing an index, and growing a list of results. */
#include "storage/index.h"

#include "storage/value.h"

#include <math.h>
#include <stdio.h>

static bool add_part(store *store, search_index *index, const field *field, bool is_axis) {
    neap_error *error = &store->error;
    if (!field) return false;
    if (index->part_count == (is_axis ? 3 : KEY_PART_LIMIT))
        return FAIL_LIMIT(error, "it can have at most %u fields%s", index->part_count,
                          !is_axis && index->spatial ? ", counting those of its space" : "");
    if (field->is_array || field->element || field->type == NEAP_OBJECT ||
        (is_axis && !type_is_number(field->type)))
        return FAIL(error, "%s.%s can't be indexed: it must be a single %s", field->schema->name,
                    field->name, is_axis ? "number" : "value, and not an object");
    index->fields[index->part_count++] = field;
    index->field_count++;
    index->axis_count += is_axis;
    return true;
}

static bool add_paths(store *store, search_index *index, const char *const *paths, bool are_axes) {
    for (; paths && *paths; paths++)
        if (!add_part(store, index, schema_path(store, *paths, KIND_COMPONENT), are_axes))
            return false;
    return true;
}

/* `space` names a component, or a group of its fields. */
static const field *find_axis(store *store, const char *space, char axis) {
    char path[NAME_LIMIT * 2 + 4];
    snprintf(path, sizeof path, "%.*s.%c", NAME_LIMIT * 2 + 1, space, axis);
    return schema_path(store, path, KIND_COMPONENT);
}

static bool add_space(store *store, search_index *index, const char *space) {
    if (!add_part(store, index, find_axis(store, space, 'x'), true) ||
        !add_part(store, index, find_axis(store, space, 'y'), true))
        return false;
    const field *z = find_axis(store, space, 'z');
    return !z || add_part(store, index, z, true);
}

static bool add_parts(store *store, search_index *index, const neap_index_def *def) {
    return (def->space ? add_space(store, index, def->space)
                       : add_paths(store, index, def->axes, true)) &&
           add_paths(store, index, def->key, index->spatial && !def->space && !def->axes);
}

static bool check_space(store *store, search_index *index, const neap_index_def *def) {
    neap_error *error = &store->error;
    const bool wraps = def->wrap[0] != 0 || def->wrap[1] != 0 || def->wrap[2] != 0;
    if (!index->spatial)
        return !wraps || FAIL(error, "only a spatial index can wrap; give it a cell");
    if (def->sorted) return FAIL(error, "a spatial index can't be sorted; make a second, by key");
    if (index->axis_count < 2) return FAIL(error, "a spatial index needs two or three fields");
    if ((!isnormal(def->cell) || def->cell < 0) &&
        (def->cell != 0 || !index_has_keyed_space(index)))
        return FAIL(error, "cell must be a positive number; about the usual radius is best");
    for (uint32_t d = 0; d < 3; d++) {
        index->wrap[d] = def->wrap[d];
        if (def->wrap[d] != 0 &&
            (!isnormal(def->wrap[d]) || def->wrap[d] < 0 || d >= index->axis_count))
            return FAIL(error, "wrap takes a positive extent, or 0, for each of its %u axes",
                        index->axis_count);
    }
    return true;
}

static bool find_query(store *store, search_index *index, const neap_index_def *def) {
    query_terms terms = {0};
    bool listed = query_terms_add(store, &terms, def->with, def->without, def->any);
    for (uint32_t i = 0; listed && i < index->part_count; i++)
        listed = query_terms_require(store, &terms, index->fields[i]->schema);
    index->query = query_find(store, &terms, listed);
    return index->query != NULL;
}

static bool describe(store *store, search_index *index, const neap_index_def *def) {
    *index = (search_index){.sorted = def->sorted,
                            .spatial = def->space || def->axes || def->cell != 0,
                            .cell = def->cell};
    if (!def->space && !def->axes && !(def->key && *def->key))
        return FAIL(&store->error, "it needs a key, a space, or both");
    if (def->space && def->axes) return FAIL(&store->error, "give it a space or axes, not both");
    if (strcmp(def->name, "shuffle") == 0)
        return FAIL(&store->error, "that name is an order's; pick another");
    return add_parts(store, index, def) && check_space(store, index, def) &&
           find_query(store, index, def);
}

static bool is_same(const search_index *a, const search_index *b) {
    for (uint32_t d = 0; d < 3; d++)
        if (a->wrap[d] != b->wrap[d]) return false;
    return a->query == b->query && a->part_count == b->part_count && a->sorted == b->sorted &&
           a->axis_count == b->axis_count && a->cell == b->cell &&
           memcmp(a->fields, b->fields, sizeof(field *) * a->part_count) == 0;
}

schema *index_declare(store *store, const neap_index_def *def) {
    if (!schema_check_name(store, "index", def->name)) return NULL;
    search_index *made = memory_alloc(&store->memory, sizeof *made);
    schema *named = NULL;
    if (!made)
        (void)FAIL_MEMORY(&store->error);
    else if (describe(store, made, def))
        named = schema_declare(store, KIND_INDEX,
                               &(neap_data_def){.name = def->name, .source = def->source});
    if (named && !named->index) {
        made->schema = named;
        named->index = made;
        for (uint32_t i = 0; i < made->part_count; i++) made->fields[i]->schema->indexed = true;
        store->indexing = true;
        made->next = store->indexes;
        store->indexes = made;
        return named;
    }
    if (named && !is_same(named->index, made)) {
        (void)FAIL(&store->error, "it is already declared differently; match that or rename this");
        named = NULL;
    }
    if (!named) error_prefix(&store->error, "index \"%s\": ", def->name);
    memory_free(&store->memory, made);
    return named;
}

bool index_carry(store *store, search_index *index, const field *field, uint32_t *at) {
    for (*at = index->part_count; *at < index->field_count; ++*at)
        if (index->fields[*at] == field) return true;
    if (field->is_array || field->element)
        return FAIL(&store->error, "an index can't carry the %s %s.%s",
                    field->element ? "list" : "array", field->schema->name, field->name);
    if (index->field_count == index->part_count + CARRY_LIMIT)
        return FAIL_LIMIT(&store->error,
                          "the index %s can carry at most %d fields; look the rest up",
                          index->schema->name, CARRY_LIMIT);
    index->fields[index->field_count++] = field;
    index->held_at = 0;
    index->frozen.fingerprint = index->live.fingerprint = index->ordered.fingerprint = 0;
    field->schema->indexed = true;
    return true;
}

void buckets_free(memory *memory, index_buckets *buckets) {
    VECTOR_FREE(memory, &buckets->entries);
    VECTOR_FREE(memory, &buckets->starts);
    VECTOR_FREE(memory, &buckets->numbers);
    VECTOR_FREE(memory, &buckets->rows);
    VECTOR_FREE(memory, &buckets->sorted);
    VECTOR_FREE(memory, &buckets->firsts);
    VECTOR_FREE(memory, &buckets->unmixed);
    VECTOR_FREE(memory, &buckets->by_slot);
    VECTOR_FREE(memory, &buckets->by_early);
    VECTOR_FREE(memory, &buckets->heads);
    VECTOR_FREE(memory, &buckets->links);
    VECTOR_FREE(memory, &buckets->nodes);
    VECTOR_FREE(memory, &buckets->places);
    kd_free(memory, &buckets->kd);
}

void index_free(memory *memory, search_index *index) {
    buckets_free(memory, &index->frozen);
    buckets_free(memory, &index->live);
    buckets_free(memory, &index->ordered);
    buckets_free(memory, &index->held);
    memory_free(memory, index);
}

bool found_grow(memory *memory, found *found, size_t extra) {
    const size_t capacity = (found->count + extra) * 2;
    uint64_t *block = memory_resize(memory, NULL, sizeof *block * capacity * 5);
    if (!block) return false;
    for (size_t i = 0; found->count && i < 5; i++)
        memcpy(block + capacity * i, (uint64_t *)found->block + found->capacity * i,
               sizeof *block * found->count);
    void *old = found->block;
    found->block = found->entities = block;
    found->entries = block + capacity;
    for (size_t d = 0; d < 3; d++) found->offsets[d] = (double *)(block + capacity * (2 + d));
    found->capacity = capacity;
    memory_free(memory, old);
    return true;
}
