/* Grids through neap.h. */
#include "support.h"

static const neap_field_def fields[] = {{.name = "n", .type = NEAP_I32, .initial = 1}, {0}};
static const neap_grid_def map = {
    .name = "Map", .fields = fields, .size = {300, 200}, .wrap = true};

static void add_left(const neap_batch *batch) {
    int32_t *n = batch->columns[0];
    const int32_t *before = batch->grids[0].values;
    for (uint32_t i = 0; i < batch->count; i++)
        n[i] += before[neap_cell(batch->grids, (int64_t)batch->x + i - 1, batch->y, 0)];
}

static const neap_column written[] = {{"Map.n", NEAP_I32, NEAP_WRITE}, {0}};
static const neap_column looked_up[] = {{"Map.n", NEAP_I32, NEAP_READ}, {0}};
static const neap_kernel stencil = {.run = add_left, .columns = written, .lookups = looked_up};

static int32_t *cell_of(neap_world *world, int64_t x, int64_t y) {
    neap_grid grid;
    OK(neap_world_cells(world, "Map.n", NEAP_I32, &grid));
    return (int32_t *)grid.values + neap_cell(&grid, x, y, 0);
}

static void a_host_fills_a_grid_and_runs_a_stencil_on_it(void **state) {
    neap_world *world = *state;
    neap_grid grid;
    REFUSED(neap_world_grid(world, &(neap_grid_def){.name = "Map"}), "needs a size");
    OK(neap_world_grid(world, &map));
    REFUSED(neap_world_cells(world, "Map.n", NEAP_F32, &grid), "Map.n is i32");
    REFUSED(neap_world_cells(world, "A.n", NEAP_I32, &grid), "world:grid");
    *cell_of(world, -1, 7) = 10;
    OK(neap_world_each(world, &stencil, NULL));
    OK(neap_world_system(world, SYSTEM(.name = "add", .body = &stencil, .over = "Map")));
    OK(neap_world_step(world, 1));
    assert_int_equal(*cell_of(world, 0, 7), 22);
    assert_int_equal(*cell_of(world, 1, 7), 13);
    assert_int_equal(*cell_of(world, 2, 7), 4);
}

/* Each call is refused one allocation, and then works when it is made again. */
static void a_call_that_runs_out_of_memory_changes_no_cell(void **state) {
    (void)state;
    const neap_system_def def = {.name = "add", .body = &stencil, .order = "shuffle"};
    for (long refused = 1, refusals = 1; refusals; refused++) {
        ration ration = {0};
        neap_world *world =
            small_world((neap_world_def){.threads = 1, .allocator = ration_allocator(&ration)});
        ration.first_refused = ration.last_refused = ration.requests + refused;
        if (neap_world_grid(world, &map) != NEAP_OK) OK(neap_world_grid(world, &map));
        if (neap_world_system(world, &def) != NEAP_OK) OK(neap_world_system(world, &def));
        if (neap_world_step(world, 1) != NEAP_OK) OK(neap_world_step(world, 1));
        refusals = ration.refusals;
        ration.first_refused = ration.last_refused = 0;
        assert_int_equal(*cell_of(world, 299, 199), 2);
        assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
        assert_int_equal(ration.blocks, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        THREADS_TEST(a_host_fills_a_grid_and_runs_a_stencil_on_it),
        cmocka_unit_test(a_call_that_runs_out_of_memory_changes_no_cell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
