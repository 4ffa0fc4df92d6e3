/* Allocations made to fail: the scenario is played again for each allocation that it makes. */
#include "scenario.h"

#include <limits.h>

/* hashes[i] is the world's before step i, when nothing fails. */
static digest hashes[256];

typedef struct tester {
    scene scene;
    ration ration;
    const step *step;
} tester;

#define REQUIRE(tester, condition)                                                                 \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("refusing allocation %ld, in %.70s: not %s; the last message is \"%s\"",      \
                     (tester)->ration.first_refused, (tester)->step->name, #condition,             \
                     neap_world_error((tester)->scene.world));                                     \
    } while (0)

static neap_status play(tester *tester) {
    return tester->step->call(&tester->scene, tester->step->argument);
}

static bool has_hash(const tester *tester, const digest *expected) {
    return strcmp(digest_of(tester->scene.world).hex, expected->hex) == 0;
}

static bool open_tester(tester *tester, neap_world_def def) {
    neap_error error;
    def.allocator = ration_allocator(&tester->ration);
    tester->step = scenario_steps;
    tester->scene.world = neap_world_create(&def, &error);
    if (tester->scene.world) return true;
    assert_int_equal(error.status, NEAP_NO_MEMORY);
    assert_non_null(strstr(error.message, "out of memory"));
    assert_int_equal(tester->ration.blocks, 0);
    return false;
}

static void close_tester(tester *tester, bool starving) {
    const neap_status status = neap_world_destroy(tester->scene.world, NULL);
    assert_true(status == NEAP_OK || (starving && status == NEAP_NO_MEMORY));
    assert_int_equal(tester->ration.blocks, 0);
    if (status == NEAP_OK && tester->scene.enters != tester->scene.exits)
        fail_msg("refusing allocation %ld: %d enters but %d exits", tester->ration.first_refused,
                 tester->scene.enters, tester->scene.exits);
}

static int record_hashes(void **state) {
    (void)state;
    tester tester = {0};
    assert_true(scenario_length < COUNT(hashes) &&
                open_tester(&tester, (neap_world_def){.threads = 1}));
    for (size_t i = 0; i < scenario_length; i++) {
        hashes[i] = digest_of(tester.scene.world);
        tester.step = &scenario_steps[i];
        REQUIRE(&tester, play(&tester) == NEAP_OK);
    }
    hashes[scenario_length] = digest_of(tester.scene.world);
    assert_true(tester.scene.enters > 0);
    close_tester(&tester, false);
    return 0;
}

/* Plays up to the step that meets a refusal, and gives its number, or scenario_length. */
static size_t play_until_refused(tester *tester, neap_status *status) {
    for (size_t i = 0; i < scenario_length; i++) {
        tester->step = &scenario_steps[i];
        *status = play(tester);
        const char *message = neap_world_error(tester->scene.world);
        REQUIRE(tester,
                *status == NEAP_OK || (tester->ration.refusals && *status == NEAP_NO_MEMORY &&
                                       strstr(message, "out of memory")));
        if (tester->ration.refusals) return i;
    }
    return scenario_length;
}

/* With memory back, a call can be repeated and the session ends as if nothing had happened. After
 * systems have failed, the world differs but goes on. */
static void recover(tester *tester, size_t at, neap_status status, neap_on_error on_error) {
    if (tester->step->runs_systems && (status != NEAP_OK || on_error == NEAP_DISABLE)) {
        REQUIRE(tester, neap_world_step(tester->scene.world, 1) == NEAP_OK);
        scenario_check(&tester->scene);
        return;
    }
    if (status != NEAP_OK) {
        REQUIRE(tester, has_hash(tester, &hashes[at]));
        REQUIRE(tester, play(tester) == NEAP_OK);
    }
    REQUIRE(tester, has_hash(tester, &hashes[at + 1]));
    while (++at < scenario_length) {
        tester->step = &scenario_steps[at];
        REQUIRE(tester, play(tester) == NEAP_OK);
    }
    REQUIRE(tester, has_hash(tester, &hashes[scenario_length]));
}

/* Later steps may also be refused for naming what an earlier one failed to declare. */
static void starve(tester *tester, size_t at) {
    while (++at < scenario_length) {
        tester->step = &scenario_steps[at];
        REQUIRE(tester, play(tester) <= NEAP_NO_MEMORY);
    }
    const scene *scene = &tester->scene;
    REQUIRE(tester, neap_world_has(scene->world, scene->entity, "Life") ==
                        neap_world_alive(scene->world, scene->entity));
}

static void refuse_each(neap_world_def def, bool for_good) {
    long refused = 1;
    for (bool reached = true; reached; refused++) {
        tester tester = {
            .ration = {.first_refused = refused, .last_refused = for_good ? LONG_MAX : refused}};
        if (!open_tester(&tester, def)) continue;
        neap_status status;
        const size_t at = play_until_refused(&tester, &status);
        reached = at < scenario_length;
        if (reached && for_good) starve(&tester, at);
        if (reached && !for_good) recover(&tester, at, status, def.on_error);
        close_tester(&tester, for_good || !reached);
    }
    assert_true(refused > (long)scenario_length);
}

static void one_refusal_on_1_thread(void **state) {
    (void)state;
    refuse_each((neap_world_def){.threads = 1}, false);
}

static void one_refusal_on_4_threads(void **state) {
    (void)state;
    refuse_each((neap_world_def){.threads = 4}, false);
}

static void refusals_for_good_on_1_thread(void **state) {
    (void)state;
    refuse_each((neap_world_def){.threads = 1}, true);
}

static void refusals_for_good_on_4_threads(void **state) {
    (void)state;
    refuse_each((neap_world_def){.threads = 4, .on_error = NEAP_DISABLE}, true);
}

static void refuse_next(ration *ration, long nth) {
    ration->first_refused = ration->last_refused = ration->requests + nth;
}

static void a_watch_that_failed_to_start_leaves_no_stale_stamps(void **state) {
    (void)state;
    for (long nth = 1, refusals = 1; refusals; nth++) {
        ration ration = {0};
        neap_world *world =
            small_world((neap_world_def){.threads = 1, .allocator = ration_allocator(&ration)});
        neap_entity first;
        spawn_numbered(world, 1, &first);
        set_number(world, first, "B.n", 1);
        atomic_int rows = 0;
        const neap_system_def *def = SYSTEM(.name = "news", .body = KERNEL(.run = count_rows),
                                            .changed = NAMES("A"), .user = &rows);
        refuse_next(&ration, nth);
        const neap_status status = neap_world_system(world, def);
        refusals = ration.refusals;
        ration.last_refused = 0;
        spawn_numbered(world, 3, NULL);
        if (status != NEAP_OK) OK(neap_world_system(world, def));
        OK(neap_world_step(world, 3));
        assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
        assert_int_equal(rows, 4);
    }
}

static void removing_an_observer_without_memory_loses_no_exit(void **state) {
    (void)state;
    ration ration = {0};
    neap_world *world =
        small_world((neap_world_def){.threads = 1, .allocator = ration_allocator(&ration)});
    atomic_int exits = 0;
    OK(neap_world_observe(
        world, SYSTEM(.name = "o", .body = KERNEL(.name = "o"), .read = NAMES("A"), .user = &exits),
        NULL, count_rows));
    spawn_numbered(world, 10, NULL);
    OK(neap_world_step(world, 1));
    refuse_next(&ration, 1);
    (void)neap_world_remove_system(world, "o");
    ration.last_refused = 0;
    assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
    assert_int_equal(exits, 10);
}

enum {
    CROWD = 200
};

/* Every row spawns, and the odd ones despawn. */
static void replace_odd(const neap_batch *batch) {
    const int32_t *n = batch->columns[0];
    for (uint32_t i = 0; i < batch->count; i++) {
        neap_spawn(batch, i, 0, &(int32_t){CROWD + n[i]});
        if (n[i] % 2) neap_despawn(batch, i, batch->entities[i]);
    }
}

static void copy_even(const neap_batch *batch) {
    const int32_t *n = batch->columns[0];
    for (uint32_t i = 0; i < batch->count; i++)
        if (n[i] % 2 == 0) neap_add(batch, i, batch->entities[i], 0, &n[i]);
}

/* Its rows are so wide that they fill several chunks, in blocks that they share. */
static neap_world *crowded_world(ration *ration, neap_entity *entities) {
    neap_world *world =
        small_world((neap_world_def){.threads = 1, .allocator = ration_allocator(ration)});
    OK(neap_world_component(
        world, DATA(.name = "Wide",
                    .fields = FIELDS({.name = "padding", .type = NEAP_F64, .count = 2100}))));
    OK(neap_world_spawn_many(world,
                             BUNDLE({"A", NEAP_TAG, NEAP_WRITE}, {"Wide", NEAP_TAG, NEAP_WRITE}),
                             NULL, CROWD, entities));
    for (int32_t n = 0; n < CROWD; n++) set_number(world, entities[n], "A.n", n);
    return world;
}

static void commands_in_bulk_leave_each_row_whole(void **state) {
    (void)state;
    const neap_column *read = COLUMNS({"A.n", NEAP_I32, NEAP_READ});
    const neap_kernel *replace =
        KERNEL(.run = replace_odd, .columns = read,
               .bundles = BUNDLES({.fields = COLUMNS({"A.n", NEAP_I32, NEAP_WRITE},
                                                     {"Wide", NEAP_TAG, NEAP_WRITE})}));
    const neap_kernel *copy =
        KERNEL(.run = copy_even, .columns = read,
               .bundles = BUNDLES({.fields = COLUMNS({"B.n", NEAP_I32, NEAP_WRITE})}));
    for (long nth = 1, refusals = 1; refusals; nth++) {
        ration ration = {0};
        neap_entity entities[CROWD];
        neap_world *world = crowded_world(&ration, entities);
        OK(neap_world_system(world, SYSTEM(.name = "replace", .body = replace)));
        OK(neap_world_system(world, SYSTEM(.name = "copy", .body = copy)));
        OK(neap_world_step(world, 0));
        refuse_next(&ration, nth);
        const neap_status status = neap_world_step(world, 1);
        refusals = ration.refusals;
        ration.last_refused = 0;
        assert_true(status == NEAP_OK || (refusals && status == NEAP_NO_MEMORY));
        for (int32_t n = 0; n < CROWD; n++) {
            if (n % 2 && !neap_world_alive(world, entities[n])) continue;
            assert_int_equal(number_of(world, entities[n], "A.n"), n);
            if (status == NEAP_OK || neap_world_has(world, entities[n], "B"))
                assert_int_equal(number_of(world, entities[n], "B.n"), n);
        }
        if (status == NEAP_OK)
            assert_int_equal(count_with(world, NAMES("Wide")), CROWD + CROWD / 2);
        assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
        assert_int_equal(ration.blocks, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_refusal_on_1_thread),
        cmocka_unit_test(one_refusal_on_4_threads),
        cmocka_unit_test(refusals_for_good_on_1_thread),
        cmocka_unit_test(refusals_for_good_on_4_threads),
        cmocka_unit_test(a_watch_that_failed_to_start_leaves_no_stale_stamps),
        cmocka_unit_test(removing_an_observer_without_memory_loses_no_exit),
        cmocka_unit_test(commands_in_bulk_leave_each_row_whole),
    };
    return cmocka_run_group_tests(tests, record_hashes, NULL);
}
