/* Schedules and runs on one entity, from C. */
#include "support.h"

enum {
    ROWS = 40000
};

static void double_up(const neap_batch *batch) {
    int32_t *n = batch->columns[0];
    for (uint32_t i = 0; i < batch->count; i++) n[i] *= 2;
}

static void add_one(const neap_batch *batch) {
    int32_t *n = batch->columns[0];
    for (uint32_t i = 0; i < batch->count; i++) n[i]++;
}

static const neap_kernel doubling = {.run = double_up,
                                     .columns = COLUMNS({"A.n", NEAP_I32, NEAP_WRITE})};
static const neap_kernel adding = {.run = add_one,
                                   .columns = COLUMNS({"A.n", NEAP_I32, NEAP_WRITE})};

static void declare(neap_world *world) {
    OK(neap_world_system(world, SYSTEM(.name = "double", .body = &doubling, .phase = "manual")));
    OK(neap_world_system(world, SYSTEM(.name = "add", .body = &adding, .phase = "manual")));
    OK(neap_world_system(world, SYSTEM(.name = "up", .members = NAMES("double", "add"))));
    OK(neap_world_system(world, SYSTEM(.name = "down", .members = NAMES("add", "double"))));
}

static void fused_kernels_keep_each_schedule_s_order(void **state) {
    neap_world *world = *state;
    static neap_entity entities[ROWS];
    const neap_plan_entry *entries;
    spawn_numbered(world, ROWS, entities);
    declare(world);
    OK(neap_world_plan_schedule(world, "down", &entries));
    assert_string_equal(entries[0].name, "add");
    assert_int_equal(entries[1].group, 1);
    OK(neap_world_run(world, "up"));
    OK(neap_world_run(world, "add"));
    OK(neap_world_enable(world, "add", false));
    OK(neap_world_run(world, "down"));
    OK(neap_world_enable(world, "add", true));
    OK(neap_world_run_on(world, "up", entities[20000]));
    OK(neap_world_run(world, "down"));
    for (int32_t i = 0; i < ROWS; i++) {
        const int32_t before = (i * 2 + 2) * 2;
        assert_int_equal(number_of(world, entities[i], "A.n"),
                         ((i == 20000 ? before * 2 + 1 : before) + 1) * 2);
    }
}

static void a_schedule_has_only_manual_members(void **state) {
    neap_world *world = *state;
    OK(neap_world_system(world, SYSTEM(.name = "add", .body = &adding)));
    REFUSED(neap_world_system(world, SYSTEM(.name = "s", .members = NAMES("add"), .body = &adding)),
            "only a name and members");
    OK(neap_world_system(world, SYSTEM(.name = "s", .members = NAMES("add"))));
    REFUSED(neap_world_run(world, "s"), "part of the tick");
}

static void a_schedule_that_was_short_of_memory_can_be_run_again(void **state) {
    (void)state;
    for (long spared = 0, refusals = 1; refusals; spared++) {
        ration ration = {0};
        neap_world *world =
            small_world((neap_world_def){.threads = 1, .allocator = ration_allocator(&ration)});
        neap_entity entity;
        spawn_numbered(world, 1, &entity);
        declare(world);
        ration.first_refused = ration.last_refused = ration.requests + 1 + spared;
        const neap_status status = neap_world_run_on(world, "down", entity);
        assert_true(status == NEAP_OK || status == NEAP_NO_MEMORY);
        refusals = ration.refusals;
        ration.first_refused = ration.last_refused = 0;
        set_number(world, entity, "A.n", 2);
        OK(neap_world_run_on(world, "down", entity));
        assert_int_equal(number_of(world, entity, "A.n"), 6);
        neap_world_destroy(world, NULL);
        assert_int_equal(ration.blocks, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        THREADS_TEST(fused_kernels_keep_each_schedule_s_order),
        WORLD_TEST(a_schedule_has_only_manual_members),
        cmocka_unit_test(a_schedule_that_was_short_of_memory_can_be_run_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
