/* Seeded sessions: the scenario is played over and over in one world, with steps left out, so that
 * its calls meet in many orders. */
#include "scenario.h"

enum {
    SEEDS = 40,
    ROUNDS = 4
};

/* A bundle is never left out, since the values of the steps after it are made for it. */
static void play_round(scene *scene, uint64_t *dice, ration *ration) {
    for (const step *step = scenario_steps; step < scenario_steps + scenario_length; step++) {
        *dice = neap_mix(*dice);
        if (*dice % 3 == 0 && strncmp(step->name, "bundle", 6) != 0) continue;
        if (ration) {
            ration->first_refused = ration->requests + 1 + (long)(*dice >> 8) % 24;
            ration->last_refused = ration->first_refused + (long)(*dice >> 32) % 3;
        }
        const neap_status status = step->call(scene, step->argument);
        if (status != NEAP_OK && status != NEAP_INVALID && !(ration && status == NEAP_NO_MEMORY))
            fail_msg("%.70s: %s", step->name, neap_world_error(scene->world));
    }
    if (ration) ration->last_refused = 0;
}

static digest play_session(uint64_t seed, uint32_t threads, bool refusing) {
    ration ration = {0};
    const neap_world_def def = {
        .seed = seed, .threads = threads, .allocator = ration_allocator(&ration)};
    scene scene = {.world = neap_world_create(&def, NULL)};
    neap_world *world = scene.world;
    for (size_t i = 0; i < scenario_length; i++)
        OK(scenario_steps[i].call(&scene, scenario_steps[i].argument));
    for (int round = 0; round < ROUNDS; round++) {
        play_round(&scene, &seed, refusing ? &ration : NULL);
        OK(neap_world_step(world, 1));
        scenario_check(&scene);
    }
    const digest digest = digest_of(world);
    assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
    assert_int_equal(ration.blocks, 0);
    assert_int_equal(scene.enters, scene.exits);
    return digest;
}

static void a_session_ends_alike_on_1_2_and_8_threads(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS / 4; seed++) {
        const digest alone = play_session(seed, 1, false);
        assert_string_equal(play_session(seed, 2, false).hex, alone.hex);
        assert_string_equal(play_session(seed, 8, false).hex, alone.hex);
    }
}

static void a_world_stays_whole_through_many_refused_allocations(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) play_session(seed, seed % 2 ? 4 : 1, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_session_ends_alike_on_1_2_and_8_threads),
        cmocka_unit_test(a_world_stays_whole_through_many_refused_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
