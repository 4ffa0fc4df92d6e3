/* A system's `when`. */
#include "support.h"

#include "tick/world.h"

#include <math.h>

static neap_world *with_game(void **state) {
    neap_world *world = *state;
    OK(neap_world_resource(
        world,
        DATA(.name = "G", .fields = FIELDS({.name = "lives", .type = NEAP_I32, .initial = -3},
                                           {.name = "rate", .type = NEAP_F32, .initial = 0.1},
                                           {.name = "lost", .type = NEAP_F64, .initial = NAN},
                                           {.name = "on", .type = NEAP_BOOL, .initial = 1},
                                           {.name = "boss", .type = NEAP_ENTITY},
                                           {.name = "title", .type = NEAP_STRING},
                                           {.name = "list", .type = NEAP_I32, .count = 2},
                                           {.name = "mode",
                                            .type = NEAP_ENUM,
                                            .initial = 1,
                                            .values = NAMES("day", "late night")}))));
    return world;
}

static void expect_all(neap_world *world, const char *const *texts, bool holds) {
    for (conditions parsed; *texts; texts++)
        if (!conditions_parse(world_store(world), &world->report, SYSTEM(.when = *texts),
                              &parsed) ||
            conditions_hold(&parsed) != holds)
            fail_msg("\"%s\" should be %d: %s", *texts, holds, neap_world_error(world));
}

static void numbers_compare_in_every_way(void **state) {
    neap_world *world = with_game(state);
    expect_all(world,
               NAMES("G.lives", "G.lives == -3", "G.lives<=-3", "G.lives >= -3", "G.lives < -2.5",
                     "G.lives > -4", "G.lives ~= 3", "G.lives != 3", "  not  G.lives > 0 ",
                     "G.rate == 0.1"),
               true);
    expect_all(world,
               NAMES("not G.lives", "G.lives == 3", "G.lives < -3", "G.lives > -3", "G.lives <= -4",
                     "G.lives >= -2", "G.lives ~= -3", "G.rate > 0.1"),
               false);
}

static void nan_is_unequal_to_everything(void **state) {
    neap_world *world = with_game(state);
    expect_all(world, NAMES("G.lost ~= 0", "not G.lost < 0"), true);
    expect_all(world, NAMES("G.lost == 0", "G.lost <= 0", "G.lost >= 0"), false);
}

static void bools_enums_and_entities_can_be_tested(void **state) {
    neap_world *world = with_game(state);
    expect_all(world,
               NAMES("G.on", "G.on == true", "G.mode ~= day", "G.mode == late night",
                     "G.mode == 'late night'", "not G.boss"),
               true);
    expect_all(world, NAMES("not G.on", "G.on == false", "G.mode == \"day\"", "G.boss"), false);
}

static void a_bad_condition_is_refused_with_its_cause(void **state) {
    neap_world *world = with_game(state);
    const char *const cases[][2] = {{"", "names no field"},
                                    {"G", "names no field"},
                                    {"H.on", "unknown resource"},
                                    {"A.n", "component"},
                                    {"G.live", "did you mean \"lives\""},
                                    {"G.lives = 3", "write it as"},
                                    {"G.lives ==", "not a number"},
                                    {"G.lives > 0 and G.on", "give a list"},
                                    {"G.on == 1", "neither true nor false"},
                                    {"G.mode", "compare the enum"},
                                    {"G.mode == dya", "did you mean \"day\""},
                                    {"G.title < a", "have no order"},
                                    {"G.list", "can test only"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        REFUSED(neap_world_system(world, SYSTEM(.name = "s", .body = KERNEL(.run = count_rows),
                                                .when = cases[i][0])),
                cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(numbers_compare_in_every_way),
        WORLD_TEST(nan_is_unequal_to_everything),
        WORLD_TEST(bools_enums_and_entities_can_be_tested),
        WORLD_TEST(a_bad_condition_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
