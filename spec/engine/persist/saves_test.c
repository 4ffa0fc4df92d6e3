/* Saves and snapshots through neap.h, at every step of the scenario, and short of memory. */
#include "scenario.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char path[] = "/tmp/neap-saves-XXXXXX";

static void play(scene *scene, size_t first, size_t end) {
    neap_world *world = scene->world;
    for (size_t i = first; i < end; i++)
        OK(scenario_steps[i].call(scene, scenario_steps[i].argument));
}

static scene open_scene(neap_world_def def) {
    def.threads = 1;
    scene scene = {.world = neap_world_create(&def, NULL)};
    assert_non_null(scene.world);
    return scene;
}

static void expect_hash(neap_world *world, const digest *expected) {
    assert_string_equal(digest_of(world).hex, expected->hex);
}

static void a_detour_before_any_step_changes_nothing(void **state) {
    (void)state;
    scene plain = open_scene((neap_world_def){0});
    scene detoured = open_scene((neap_world_def){0});
    neap_world *world = detoured.world;
    for (size_t i = 0; i < scenario_length; i++) {
        /* A handle that the world doesn't hold yet lasts only until a load. */
        if (!strstr(scenario_steps[i].name, "add_string")) {
            OK(neap_world_save(world, path));
            OK(neap_world_load(world, path));
            assert_string_equal(neap_world_load_report(world), "");
        }
        play(&plain, i, i + 1);
        play(&detoured, i, i + 1);
        const digest expected = digest_of(plain.world);
        expect_hash(world, &expected);
    }
    OK(neap_world_destroy(world, NULL));
    assert_int_equal(neap_world_destroy(plain.world, NULL), NEAP_OK);
}

static void count_loads(neap_world *world, void *loads) {
    *(uint64_t *)loads += 1 + neap_world_tick(world);
}

static void a_snapshot_outlasts_its_world(void **state) {
    (void)state;
    neap_world *world = small_world((neap_world_def){.threads = 1, .seed = 5});
    neap_snapshot *snapshot = NULL;
    spawn_numbered(world, 20000, NULL);
    OK(neap_world_step(world, 3));
    OK(neap_world_snapshot(world, &snapshot));
    assert_true(neap_snapshot_size(snapshot) > 20000 * sizeof(neap_entity));
    const digest taken = digest_of(world);
    OK(neap_world_destroy(world, NULL));

    world = small_world((neap_world_def){.threads = 1});
    uint64_t loads = 0;
    OK(neap_world_on_load(world, count_loads, &loads));
    OK(neap_world_restore(world, snapshot));
    expect_hash(world, &taken);
    assert_int_equal(loads, 4);
    neap_snapshot_free(snapshot);
    OK(neap_world_destroy(world, NULL));
}

static void misuse_is_refused(void **state) {
    neap_world *world = *state;
    REFUSED(neap_world_save(world, NULL), "`path`");
    REFUSED(neap_world_load(world, NULL), "`path`");
    REFUSED(neap_world_snapshot(world, NULL), "`snapshot`");
    REFUSED(neap_world_restore(world, NULL), "`snapshot`");
    REFUSED(neap_world_on_load(world, NULL, NULL), "`hook`");
    EXPECT(NEAP_FILE, neap_world_load(world, ""), "No such file");
    assert_int_equal(neap_snapshot_size(NULL), 0);
    neap_snapshot_free(NULL);
}

/* Refuses each allocation in turn, and all after it, until the call needs no more. */
static void starve(size_t steps, neap_status (*call)(neap_world *, const char *)) {
    scene saved = open_scene((neap_world_def){0});
    play(&saved, 0, scenario_length - 1);
    assert_int_equal(neap_world_save(saved.world, path), NEAP_OK);
    assert_int_equal(neap_world_destroy(saved.world, NULL), NEAP_OK);
    neap_status status = NEAP_NO_MEMORY;
    long allowed = 0;
    for (; status != NEAP_OK; allowed++) {
        ration ration = {0};
        scene scene = open_scene((neap_world_def){.allocator = ration_allocator(&ration)});
        neap_world *world = scene.world;
        play(&scene, 0, steps);
        const digest before = digest_of(world);
        ration.first_refused = ration.requests + allowed + 1;
        ration.last_refused = LONG_MAX;
        status = call(world, path);
        ration.first_refused = ration.last_refused = 0;
        if (status != NEAP_OK && status != NEAP_FAILED) {
            EXPECT(NEAP_NO_MEMORY, status, "memory");
            expect_hash(world, &before);
        }
        OK(neap_world_load(world, path));
        OK(neap_world_step(world, 1));
        OK(neap_world_destroy(world, NULL));
        assert_int_equal(ration.blocks, 0);
    }
    assert_true(allowed > 3);
}

static void a_load_short_of_memory_changes_nothing(void **state) {
    (void)state;
    starve(0, neap_world_load);
    starve(scenario_length / 2, neap_world_load);
}

static void a_save_short_of_memory_leaves_the_old_one(void **state) {
    (void)state;
    starve(scenario_length - 1, neap_world_save);
}

/* The client is a tick behind, and each call is refused each allocation in turn. */
static void bytes_and_deltas_short_of_memory_change_nothing(void **state) {
    (void)state;
    ration ration = {0};
    const neap_world_def def = {.threads = 1, .allocator = ration_allocator(&ration)};
    scene server = open_scene(def), client = open_scene(def);
    neap_world *world = server.world;
    neap_snapshot *since = NULL;
    const void *data = NULL;
    size_t size = 0;
    play(&server, 0, scenario_length / 2);
    OK(neap_world_snapshot(world, &since));
    OK(neap_world_step(world, 1));
    for (int call = 0; call < 4; call++) {
        const digest before = digest_of(client.world);
        neap_status status = NEAP_NO_MEMORY;
        for (long allowed = 0; status == NEAP_NO_MEMORY; allowed++) {
            expect_hash(client.world, &before);
            ration.first_refused = ration.requests + allowed + 1;
            ration.last_refused = LONG_MAX;
            status = call == 0   ? neap_snapshot_bytes(since, &data, &size)
                     : call == 1 ? neap_world_restore_bytes(client.world, data, size, 0)
                     : call == 2 ? neap_world_delta(world, since, &data, &size)
                                 : neap_world_apply(client.world, data, size, 0);
            ration.first_refused = ration.last_refused = 0;
        }
        assert_int_equal(status, NEAP_OK);
    }
    const digest served = digest_of(world);
    expect_hash(client.world, &served);
    REFUSED(neap_world_apply(world, data, size, 0), "this world is at tick");
    EXPECT(NEAP_FILE, neap_world_apply(world, data, size - 1, 0), "cut short");
    REFUSED(neap_world_apply(world, NULL, 0, 0), "`data`");
    REFUSED(neap_world_delta(world, NULL, &data, &size), "`since`");
    neap_snapshot_free(since);
    neap_world_destroy(client.world, NULL);
    neap_world_destroy(world, NULL);
    assert_int_equal(ration.blocks, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_detour_before_any_step_changes_nothing),
        cmocka_unit_test(a_snapshot_outlasts_its_world),
        cmocka_unit_test(bytes_and_deltas_short_of_memory_change_nothing),
        WORLD_TEST(misuse_is_refused),
        cmocka_unit_test(a_load_short_of_memory_changes_nothing),
        cmocka_unit_test(a_save_short_of_memory_leaves_the_old_one),
    };
    const int descriptor = mkstemp(path);
    if (descriptor < 0) return EXIT_FAILURE;
    close(descriptor);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    remove(path);
    return failures;
}
