#include "storage/grid.h"

#include "os/machine.h"
#include "storage/value.h"

enum {
    FILL_GRAIN = 1 << 18, /* bytes */
    /* A large block starts at the same place in a page as any other, and arrays that are walked in
     * step would then compete for the same sets of the cache. So each starts further in. */
    STAGGER = 5 * CACHE_LINE,
    STAGGERS = 12,
    STAGGERED_SIZE = 1 << 16
};

/* The block that an array lies in is noted just before the array. */
static uint8_t *make_array(const grid *grid, const field *field, bool is_spare) {
    const size_t size = grid_array_size(grid, field);
    const size_t turn = (size_t)(grid->schema->id + field->index) * 2 + is_spare;
    const size_t lead = sizeof(void *) + (size < STAGGERED_SIZE ? 0 : turn % STAGGERS * STAGGER);
    uint8_t *block = memory_resize(grid->schema->arena.memory, NULL, lead + CACHE_LINE + size);
    if (!block) return NULL;
    uint8_t *array = align_to_line(block + lead);
    memcpy(array - sizeof block, &block, sizeof block);
    machine_prefer_huge_pages(array, size);
    return array;
}

static void free_array(const grid *grid, uint8_t **array) {
    void *block = NULL;
    if (*array) memcpy(&block, *array - sizeof block, sizeof block);
    memory_free(grid->schema->arena.memory, block);
    *array = NULL;
}

bool grid_reserve_spare(grid *grid, const field *field) {
    uint8_t **spare = &grid->spares[field->index];
    if (!*spare) *spare = make_array(grid, field, true);
    return *spare != NULL;
}

void grid_release_spare(grid *grid, const field *field) {
    if (!--grid->holders[field->index]) free_array(grid, &grid->spares[field->index]);
}

void grid_free(grid *grid) {
    for (uint32_t i = 0; i < grid->schema->field_count; i++) {
        free_array(grid, &grid->arrays[i]);
        free_array(grid, &grid->spares[i]);
    }
}

static void fill_cells(void *user, uint32_t part, size_t begin, size_t end) {
    const grid *grid = user;
    const schema *schema = grid->schema;
    (void)part;
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        values_fill(grid_value(grid, f, (uint32_t)begin), schema->defaults + f->offset, f->size,
                    end - begin);
}

static bool check_size(store *store, const neap_grid_def *def, grid *made) {
    const uint32_t *size = def->size;
    if (!size[0] || !size[1])
        return FAIL(&store->error, "the grid %s needs a size, as in size = { 256, 160 }",
                    def->name);
    made->shape = (neap_grid){.size = {size[0], size[1], size[2] ? size[2] : 1},
                              .axes = size[2] ? 3 : 2,
                              .wrap = def->wrap};
    const double cells = (double)size[0] * size[1] * made->shape.size[2];
    if (cells > GRID_LIMIT)
        return FAIL_LIMIT(&store->error,
                          "the grid %s would have %.0f cells, but a grid holds at most %d; make it "
                          "smaller, or use several",
                          def->name, cells, GRID_LIMIT);
    made->cells = (uint32_t)cells;
    return true;
}

static bool check_fields(store *store, const grid *grid) {
    const schema *schema = grid->schema;
    size_t total = 0;
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        if (f->type >= NEAP_OBJECT)
            return FAIL(&store->error,
                        "%s.%s can't be of the type %s, as a cell holds only values of a fixed "
                        "size; give the cell an entity field, and that entity the value",
                        schema->name, f->name, type_name(f->type));
        if ((uint64_t)grid->cells * f->count > GRID_LIMIT)
            return FAIL_LIMIT(&store->error,
                              "%s.%s would have over %d elements in all; split it, or make the "
                              "grid smaller",
                              schema->name, f->name, GRID_LIMIT);
        total += grid_array_size(grid, f);
    }
    if (memory_allows(&store->memory, total)) return true;
    error_set(&store->error, NEAP_NO_MEMORY,
              "out of memory: the grid %s needs %zu bytes; make it smaller, or raise max_memory",
              schema->name, total);
    return false;
}

static bool make_cells(store *store, const grid *described) {
    schema *schema = described->schema;
    if (!check_fields(store, described)) return false;
    grid *made = arena_alloc(&schema->arena, sizeof *made);
    uint8_t **lists = arena_alloc(&schema->arena, sizeof *lists * schema->field_count * 2);
    uint32_t *holders = arena_alloc(&schema->arena, sizeof *holders * schema->field_count);
    if (!made || !lists || !holders) return FAIL_MEMORY(&store->error);
    *made = *described;
    made->arrays = lists;
    made->spares = lists + schema->field_count;
    made->holders = holders;
    schema->grid = made;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        made->arrays[i] = make_array(made, &schema->fields[i], false);
        if (!made->arrays[i]) return FAIL_MEMORY(&store->error);
    }
    const size_t grain = FILL_GRAIN / schema->size + 1;
    parallel_for(&store->pool, made->cells, parallel_parts(&store->pool, made->cells, grain),
                 fill_cells, made);
    return true;
}

/* A system's `c` has these beside its grids. */
static bool is_taken(const char *name) {
    return strcmp(name, "id") == 0 || (strchr("xyz", name[0]) && !name[1]);
}

schema *grid_declare(store *store, const neap_grid_def *def) {
    grid described = {0};
    if (!schema_check_name(store, "grid", def->name) || !check_size(store, def, &described))
        return NULL;
    if (is_taken(def->name))
        return FAIL_NULL(&store->error, "c.%s is taken; pick another name for the grid", def->name);
    const neap_data_def data = {.name = def->name,
                                .fields = def->fields,
                                .transient = def->transient,
                                .source = def->source};
    schema *schema = described.schema = schema_declare(store, KIND_GRID, &data);
    if (!schema) return NULL;
    if (schema->grid) {
        if (grid_is_same_size(schema->grid, &described) && schema->grid->shape.wrap == def->wrap)
            return schema;
        return FAIL_NULL(&store->error,
                         "grid \"%s\" is already declared%s%s with a different size or wrap; "
                         "match it or rename this one",
                         def->name, schema->source ? " at " : "",
                         schema->source ? schema->source : "");
    }
    if (make_cells(store, &described)) return schema;
    if (schema->grid) grid_free(schema->grid);
    map_remove_text(&store->names, schema->name);
    store->schemas.count--;
    schema_free(store, schema);
    return NULL;
}
