/* batch.h: the batches of a system over a grid. */
#include "tick/batch.h"
#include "tick/where.h"

/* The entities of any slice of cells. It is never written. */
static neap_entity nobody[SLICE_CELLS];

cell_walk batch_cell_walk(const struct system *system, uint32_t batch) {
    const cells *cells = &system->rows.cells;
    const uint32_t first = batch * system->batches.grain, left = system->rows.count - first;
    return cell_walk_of(cells->grid, &cells->order, first,
                        first + (left < system->batches.grain ? left : system->batches.grain));
}

static inline __attribute__((always_inline)) bool
enter(context *context, const struct system *system, cell_walk *walk) {
    neap_batch *batch = &context->batch;
    span slice;
    if (!cell_walk_next(walk, &slice) || slice.first >= run_failed_row(&system->run)) return false;
    batch_enter(context, slice);
    batch->count = slice.count;
    batch->entities = nobody;
    batch->x = walk->at[0];
    batch->y = walk->at[1];
    batch->z = walk->at[2];
    batch->cell = slice.begin;
    batch->has_cells = true;
    cells_copy_slice(&system->rows.cells, slice);
    return true;
}

bool batch_enter_cells(context *context, const struct system *system, cell_walk *walk) {
    return enter(context, system, walk);
}

static inline void call_at(context *context, const struct system *system, size_t cell) {
    const cell_column *columns = system->rows.cells.columns;
    void **pointers = context->columns.items;
    for (uint32_t i = 0, count = system->run.binding.columns.count; i < count; i++)
        pointers[i] = columns[i].values ? columns[i].values + cell * columns[i].size : NULL;
    batch_invoke(context, system->traits.kernel);
}

/* Shuffled cells go to a compiled body many at a time, as rows of a chunk do: see `turns`. */
static void run_turns(context *context, const struct system *system, cell_walk walk) {
    turns *turns = &context->turns;
    while (walk.row < walk.end && walk.row < run_failed_row(&system->run)) {
        const uint32_t count = walk.end - walk.row < MOST_TURNS ? walk.end - walk.row : MOST_TURNS;
        batch_enter(context, (span){NULL, 0, count, walk.row});
        for (uint32_t i = 0; i < count; i++) {
            turns->rows[i] = walk.order[walk.row++];
            turns->entities[i] = (neap_entity)turns->rows[i] + 1;
        }
        context->batch.count = count;
        context->batch.entities = turns->entities;
        call_at(context, system, 0);
    }
}

/* For a kernel with a `where`: calls it for each stretch of the context's slice that passes. */
static void call_masked(context *context, const struct system *system) {
    const span whole = context->slice;
    const uint8_t *mask = selection_mask(&system->rows) + whole.first;
    neap_batch *batch = &context->batch;
    const uint32_t x = batch->x;
    for (uint32_t at, end = 0; (at = mask_find(mask, end, whole.count, true)) < whole.count &&
                               whole.first + at < run_failed_row(&system->run);) {
        end = mask_find(mask, at, whole.count, false);
        batch_enter(context, (span){NULL, whole.begin + at, end - at, whole.first + at});
        batch->count = end - at;
        batch->entities = nobody;
        batch->x = x + at;
        batch->cell = whole.begin + at;
        call_at(context, system, whole.begin + at);
    }
}

void batch_run_cells(context *context, const struct system *system, uint32_t batch) {
    const cells *cells = &system->rows.cells;
    cell_walk walk = batch_cell_walk(system, batch);
    /* Entering a Lua state costs too much to do for each line, so its loop walks the batch. */
    if (cells->is_lua) {
        batch_enter(context, (span){NULL, 0, walk.end - walk.row, walk.row});
        batch_invoke(context, system->traits.kernel);
    } else if (walk.order && system->run.edits && system->body.takes_turns && !cells->settled) {
        run_turns(context, system, walk);
    } else {
        if (system->run.edits && !system->body.takes_turns) walk.longest = 1;
        walk.crosses_lines = system->body.takes_turns;
        const bool is_masked = system->rows.where.has_mask && !system->body.scripted;
        while (enter(context, system, &walk))
            if (is_masked)
                call_masked(context, system);
            else
                call_at(context, system, context->slice.begin);
    }
}
