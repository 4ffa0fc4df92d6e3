#include "tick/cells.h"

#include "tick/ordering.h"

bool cells_shuffle(store *store, const grid *grid, uint64_t key, cell_order *order) {
    order->count = 0;
    if (!VECTOR_RESERVE(&store->memory, order, grid->cells)) return FAIL_MEMORY(&store->error);
    ordering_shuffle_numbers(key, order->items, grid->cells);
    order->count = grid->cells;
    return true;
}

static bool is_among(const buffered_field *buffered, uint32_t count, const field *field) {
    for (uint32_t i = 0; i < count; i++)
        if (buffered[i].field == field) return true;
    return false;
}

bool cells_is_settled(const cells *cells, const field *field) {
    return is_among(cells->buffered, cells->settled, field);
}

void cells_buffer(cells *cells, const field *field, bool is_replaced) {
    grid_hold_spare(field->schema->grid, field);
    cells->buffered[cells->buffered_count++] = (buffered_field){field, is_replaced};
}

bool cells_begin_run(store *store, cells *cells, const bound_list *columns, bool is_lua) {
    cells->is_lua = is_lua;
    cells->settled = cells->buffered_count;
    for (const buffered_field *b = cells->buffered; b < cells->buffered + cells->settled; b++)
        if (!grid_reserve_spare(b->field->schema->grid, b->field))
            return FAIL_MEMORY(&store->error);
    for (uint32_t i = 0; i < columns->count; i++) {
        const field *field = columns->items[i].field;
        if (!field) continue;
        const grid *grid = field->schema->grid;
        uint8_t **arrays = cells_is_settled(cells, field) ? grid->spares : grid->arrays;
        cells->columns[i] = (cell_column){arrays[field->index], field->size};
    }
    return true;
}

bool cells_claim(cells *cells, const field *field) {
    grid *grid = field->schema->grid;
    if (is_among(cells->buffered, cells->buffered_count, field)) return true;
    if (!grid_reserve_spare(grid, field)) return false;
    memcpy(grid->spares[field->index], grid->arrays[field->index], grid_array_size(grid, field));
    cells_buffer(cells, field, false);
    return true;
}

void cells_commit(cells *cells) {
    for (uint32_t i = 0; i < cells->buffered_count; i++)
        grid_swap(cells->buffered[i].field->schema->grid, cells->buffered[i].field);
}

void cells_trim(cells *cells) {
    for (const buffered_field *b = cells->buffered; b < cells->buffered + cells->buffered_count;
         b++) {
        grid_release_spare(b->field->schema->grid, b->field);
        grid_hold_spare(b->field->schema->grid, b->field);
    }
}

void cells_release(cells *cells) {
    for (uint32_t i = 0; i < cells->buffered_count; i++)
        grid_release_spare(cells->buffered[i].field->schema->grid, cells->buffered[i].field);
    cells->buffered_count = cells->settled = 0;
}
