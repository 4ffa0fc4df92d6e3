/* loader.h: grids.
 *
 * A grid that is declared with another size keeps each cell at its coordinates. If that cuts off
 * any value, the grid as it was is carried too, as a backdrop. A later load into a larger grid
 * takes the cells that it lacks from the backdrops. */
#include "persist/loader.h"
#include "storage/grid.h"
#include "storage/value.h"

enum {
    CELL_GRAIN = 1 << 16
};

static size_t cells_of(const neap_grid *shape) {
    return (size_t)shape->size[0] * shape->size[1] * shape->size[2];
}

void read_grid_shape(loader *loader, saved_schema *saved) {
    neap_grid *shape = &saved->shape;
    double cells = 1;
    for (int axis = 0; axis < 3; axis++) {
        shape->size[axis] = (uint32_t)take_up_to(loader, GRID_LIMIT);
        cells *= shape->size[axis];
    }
    shape->axes = (uint32_t)take_up_to(loader, 3);
    shape->wrap = take_up_to(loader, 1);
    const bool has_axes = shape->axes == 3 || (shape->axes == 2 && shape->size[2] == 1);
    loader_expect(loader, cells >= 1 && cells <= GRID_LIMIT && has_axes, "a grid has no shape");
}

void read_grid(loader *loader) {
    saved_schema *saved = take_schema_once(loader, KIND_GRID);
    if (saved) saved->columns = take_columns(loader, saved, cells_of(&saved->shape));
}

/* Copies the cells that a saved field has in common with a column of another shape. Returns whether
 * any of its other cells differs from the default. */
static bool overlay(const saved_schema *saved, uint32_t field, const neap_grid *shape,
                    uint8_t *to) {
    const uint32_t *sides = saved->shape.size;
    const size_t size = saved->fields[field].size;
    const uint8_t *line = saved->columns[field];
    bool is_cut = false;
    for (size_t z = 0; z < sides[2]; z++)
        for (size_t y = 0; y < sides[1]; y++, line += sides[0] * size) {
            size_t kept = sides[0] < shape->size[0] ? sides[0] : shape->size[0];
            if (y >= shape->size[1] || z >= shape->size[2])
                kept = 0;
            else
                memcpy(to + (y + shape->size[1] * z) * shape->size[0] * size, line, kept * size);
            for (size_t x = kept; !is_cut && x < sides[0]; x++)
                is_cut = memcmp(line + x * size, saved->fields[field].defaults, size) != 0;
        }
    return is_cut;
}

static void carry_backdrop(loader *loader, const saved_schema *saved) {
    saved_schema *copy = loader_copy_schema(loader, saved);
    if (!copy) return;
    carry_schema(loader, copy, loader_derived_name(loader, saved->now->name, "grid"));
    if (!loader->failed) match_fields(loader, copy);
    copy->columns = loader_alloc(loader, (size_t)2 * copy->field_count, sizeof *copy->columns);
    if (loader->failed) return;
    memcpy(copy->columns, saved->columns, sizeof *copy->columns * copy->field_count);
    copy->is_read = true;
    loader_note(loader, "carried along: grid \"%s\" as it was, as its new size cuts cells off",
                saved->name);
}

/* Gives the saved columns another shape. */
static void resize(loader *loader, saved_schema *saved, const neap_grid *shape) {
    uint8_t **columns = loader_alloc(loader, saved->field_count, sizeof *columns);
    if (!columns) return;
    bool is_cut = false;
    for (uint32_t i = 0; i < saved->field_count; i++) {
        const saved_field *field = &saved->fields[i];
        if (!field->kept) continue;
        columns[i] = loader_alloc(loader, cells_of(shape), field->size);
        if (!columns[i]) return;
        values_fill(columns[i], field->defaults, field->size, cells_of(shape));
        VECTOR_EACH (each, &loader->schemas) {
            const saved_schema *backdrop = *each;
            const saved_field *old = backdrop->front == saved && backdrop->is_read
                                         ? backdrop_field(backdrop, field)
                                         : NULL;
            if (old) overlay(backdrop, (uint32_t)(old - backdrop->fields), shape, columns[i]);
        }
        is_cut |= overlay(saved, i, shape, columns[i]);
    }
    if (is_cut && saved->is_merged)
        loader_note(loader, "dropped: what was carried of %s.%s in the cells that are cut off",
                    saved->within->name, saved->fields->name);
    else if (is_cut)
        carry_backdrop(loader, saved);
    if (!loader->failed) memcpy(saved->columns, columns, sizeof *columns * saved->field_count);
    saved->shape = *shape;
}

static void fit_grid(loader *loader, saved_schema *saved) {
    const neap_grid *shape = &saved->now->grid->shape;
    if (is_resized(saved, shape)) {
        loader_note(loader, "altered: grid \"%s\" has a new size; its cells keep their coordinates",
                    saved->name);
        resize(loader, saved, shape);
    }
    for (saved_schema *carried = saved->carried_fields; carried; carried = carried->next_carried)
        if (carried->is_merged && carried->is_read && is_resized(carried, shape))
            resize(loader, carried, shape);
    if (!loader->failed)
        merge_fields(loader, saved, saved->columns, cells_of(shape), false, carry_columns, NULL);
}

void fit_grids(loader *loader) {
    for (size_t i = 0; !loader->failed && i < loader->described; i++) {
        saved_schema *saved = loader->schemas.items[i];
        if (saved->kind == KIND_GRID && saved->is_read && saved->now) fit_grid(loader, saved);
    }
}

typedef struct grid_load {
    const loader *loader;
    const saved_schema *saved; /* NULL if the body has no cells for it */
    const grid *grid;
} grid_load;

static void place_cells(void *user, uint32_t part, size_t begin, size_t end) {
    const grid_load *load = user;
    const schema *now = load->grid->schema;
    (void)part;
    for (const field *f = now->fields; f < now->fields + now->field_count; f++) {
        if (!loader_sets_field(load->loader, load->saved, f)) continue;
        const strided cells = {grid_value(load->grid, f, (uint32_t)begin), f->size, end - begin};
        if (load->saved)
            convert_field(load->loader, load->saved, load->saved->columns, begin, f, cells);
        else
            convert_column(load->loader, NULL, NULL, 0, f, cells);
    }
}

void place_grids(const loader *loader) {
    pool *pool = &loader->store->pool;
    VECTOR_EACH (each, &loader->store->schemas) {
        const grid *grid = (*each)->undeclared ? NULL : (*each)->grid;
        if (!grid) continue;
        const saved_schema *saved = loader_saved_as(loader, *each);
        parallel_for(pool, grid->cells, parallel_parts(pool, grid->cells, CELL_GRAIN), place_cells,
                     &(grid_load){loader, saved && saved->is_read ? saved : NULL, grid});
    }
}
