/* accumulate, any, removed, conditions and `change` from a C host, also as allocations fail. */
#include "support.h"

enum {
    ROWS = 40
};

static void add_to_target(const neap_batch *batch) {
    const neap_entity *target = batch->user;
    for (uint32_t row = 0; row < batch->count; row++) neap_accumulate(batch, row, 0, *target, 1);
}

/* With memory back, a call that was refused for the want of it can be made again. */
#define RETRIED(call)                                                                              \
    do {                                                                                           \
        if ((call) == NEAP_NO_MEMORY) OK(call);                                                    \
    } while (0)

/* Half the entities lose B, and half of those have Tag. Each of those adds 1 to the first's A. */
static bool play(uint32_t threads, long refused) {
    ration ration = {0};
    neap_world *world =
        small_world((neap_world_def){.threads = threads, .allocator = ration_allocator(&ration)});
    const uint32_t b = BUNDLE({"B", NEAP_TAG, NEAP_WRITE});
    const uint32_t tag = BUNDLE({"Tag", NEAP_TAG, NEAP_WRITE});
    neap_entity entities[ROWS];
    spawn_numbered(world, ROWS, entities);
    for (int i = 0; i < ROWS; i++) OK(neap_world_add(world, entities[i], b, NULL));
    for (int i = 0; i < ROWS; i += 4) OK(neap_world_add(world, entities[i], tag, NULL));
    const neap_kernel kernel = {.run = add_to_target,
                                .lookups = COLUMNS({"A.n", NEAP_I32, NEAP_SUM})};
    const neap_system_def def = {.name = "count",
                                 .body = &kernel,
                                 .user = entities,
                                 .any = NAMES("B", "Tag"),
                                 .removed = NAMES("B"),
                                 .when = "R.n == 0",
                                 .when_all = NAMES("R.sum < 1", "R.sum > -1")};

    ration.first_refused = ration.last_refused = ration.requests + refused;
    RETRIED(neap_world_system(world, &def));
    for (int i = 0; i < ROWS; i += 2) RETRIED(neap_world_remove(world, entities[i], b));
    RETRIED(neap_world_step(world, 1));
    RETRIED(neap_world_step(world, 1));
    uint32_t count = 0;
    RETRIED(neap_world_count_any(world, NULL, NULL, def.any, &count));
    ration.first_refused = ration.last_refused = 0;

    assert_int_equal(count, ROWS / 2 + ROWS / 4);
    assert_int_equal(number_of(world, entities[0], "A.n"), ROWS / 4);
    assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
    assert_int_equal(ration.blocks, 0);
    return ration.refusals > 0;
}

static void no_news_or_contribution_is_lost_or_repeated(void **state) {
    (void)state;
    for (uint32_t threads = 1; threads <= 2; threads++) {
        long refused = 1;
        while (play(threads, refused)) refused++;
        assert_true(refused > 10);
    }
}

static void add_rows(const neap_batch *batch) {
    *(uint32_t *)batch->user += batch->count;
}

/* A quarter of the entities pass at first, and one more once it has been changed. */
static bool play_where(long refused) {
    ration ration = {0};
    neap_world *world =
        small_world((neap_world_def){.threads = 1, .allocator = ration_allocator(&ration)});
    const uint32_t n = BUNDLE({"A.n", NEAP_I32, NEAP_WRITE});
    neap_entity entities[ROWS];
    spawn_numbered(world, ROWS, entities);
    for (int32_t i = 0; i < ROWS; i++) OK(neap_world_set(world, entities[i], n, &i));
    uint32_t rows = 0, changes = 0, count = 0;
    const neap_kernel kernel = {.run = add_rows, .columns = COLUMNS({"A.n", NEAP_I32, NEAP_READ})};
    const neap_system_def def = {.name = "new",
                                 .body = &kernel,
                                 .user = &rows,
                                 .added = NAMES("A"),
                                 .where = NAMES("A.n < 10")};
    const neap_system_def observer = {
        .name = "o", .body = &kernel, .user = &changes, .change = add_rows};

    ration.first_refused = ration.last_refused = ration.requests + refused;
    RETRIED(neap_world_system(world, &def));
    RETRIED(neap_world_observe(world, &observer, NULL, NULL));
    RETRIED(neap_world_step(world, 1));
    RETRIED(neap_world_set(world, entities[ROWS - 1], n, &(int32_t){0}));
    RETRIED(neap_world_step(world, 1));
    RETRIED(neap_world_count_where(world, NULL, NULL, NULL, def.where, &count));
    ration.first_refused = ration.last_refused = 0;

    assert_int_equal(count, 11);
    assert_int_equal(rows, 11);
    assert_int_equal(changes, 1);
    assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
    assert_int_equal(ration.blocks, 0);
    return ration.refusals > 0;
}

static void nothing_owed_to_a_skipped_row_or_an_observer_is_lost(void **state) {
    (void)state;
    long refused = 1;
    while (play_where(refused)) refused++;
    assert_true(refused > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_news_or_contribution_is_lost_or_repeated),
        cmocka_unit_test(nothing_owed_to_a_skipped_row_or_an_observer_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
