/* neap.h between ticks: worlds, data and entities, used rightly and wrongly. */
#include "support.h"

#include <math.h>
#include <stdio.h>

#define A_N                                                                                        \
    { "A.n", NEAP_I32, NEAP_WRITE }
#define B_N                                                                                        \
    { "B.n", NEAP_I32, NEAP_WRITE }

static void a_world_needs_no_definition(void **state) {
    (void)state;
    neap_world *world = neap_world_create(NULL, NULL);
    OK(neap_world_step(world, 3));
    assert_int_equal(neap_world_tick(world), 3);
    assert_true(neap_world_stats(world).threads >= 1);
    assert_int_equal(strspn(digest_of(world).hex, "0123456789abcdef"), 32);
    assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
    assert_int_equal(neap_world_destroy(NULL, NULL), NEAP_OK);
}

static void a_bad_world_definition_is_refused(void **state) {
    (void)state;
    const struct {
        neap_world_def def;
        neap_status status;
        const char *words;
    } cases[] = {{{.threads = 100000}, NEAP_LIMIT, "threads"},
                 {{.max_entities = 1 << 28}, NEAP_LIMIT, "max_entities"},
                 {{.dt = -1}, NEAP_INVALID, "dt"},
                 {{.dt = NAN}, NEAP_INVALID, "dt"},
                 {{.dt = INFINITY}, NEAP_INVALID, "dt"},
                 {{.on_error = 7}, NEAP_INVALID, "on_error"},
                 {{.max_memory = 100}, NEAP_NO_MEMORY, "max_memory"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        neap_error error;
        assert_null(neap_world_create(&cases[i].def, NULL));
        assert_null(neap_world_create(&cases[i].def, &error));
        assert_int_equal(error.status, cases[i].status);
        assert_non_null(strstr(error.message, cases[i].words));
    }
}

static void the_seed_fixes_a_worlds_random_numbers(void **state) {
    neap_world *same = small_world((neap_world_def){.threads = 1});
    neap_world *other = small_world((neap_world_def){.threads = 1, .seed = 2});
    for (int i = 0; i < 100; i++) {
        const double number = neap_world_random(*state);
        assert_true(number >= 0 && number < 1);
        assert_true(number == neap_world_random(same) && number != neap_world_random(other));
    }
    neap_world_destroy(same, NULL);
    neap_world_destroy(other, NULL);
}

static void a_spawn_past_a_limit_changes_nothing(void **state) {
    (void)state;
    neap_world *world =
        small_world((neap_world_def){.max_entities = 1000000, .max_memory = 1 << 20});
    const uint32_t a = BUNDLE(A_N);
    const digest before = digest_of(world);
    EXPECT(NEAP_LIMIT, neap_world_spawn_many(world, a, NULL, UINT32_MAX, NULL), "out of ids");
    EXPECT(NEAP_NO_MEMORY, neap_world_spawn_many(world, a, NULL, 1000000, NULL), "max_memory");
    EXPECT(NEAP_NO_MEMORY, neap_world_spawn_many(world, a, NULL, 100000, NULL), "max_memory");
    assert_string_equal(digest_of(world).hex, before.hex);
    OK(neap_world_spawn_many(world, a, NULL, 100, NULL));
    neap_world_destroy(world, NULL);
}

static void a_refused_spawn_keeps_none_of_the_memory(void **state) {
    (void)state;
    neap_world *world = small_world((neap_world_def){.max_memory = 1 << 20});
    const uint32_t a = BUNDLE(A_N);
    EXPECT(NEAP_NO_MEMORY, neap_world_spawn_many(world, a, NULL, 110000, NULL), "max_memory");
    OK(neap_world_spawn_many(world, a, NULL, 20000, NULL));
    neap_world_destroy(world, NULL);
}

static void null_arguments_are_refused(void **state) {
    neap_world *world = *state;
    neap_string string;
    uint32_t bundle = BUNDLE(A_N);
    REFUSED(neap_world_component(world, NULL), "NULL");
    REFUSED(neap_world_resource(world, NULL), "NULL");
    REFUSED(neap_world_event(world, NULL), "NULL");
    REFUSED(neap_world_rule(world, NULL), "NULL");
    REFUSED(neap_world_prefab(world, NULL, bundle, NULL), "name");
    REFUSED(neap_world_intern(world, NULL, 1, &string), "NULL");
    REFUSED(neap_world_intern(world, "a", 1, NULL), "NULL");
    REFUSED(neap_world_bundle(world, NULL, &bundle), "NULL");
    REFUSED(neap_world_bundle(world, &(neap_bundle){0}, NULL), "NULL");
    REFUSED(neap_world_get(world, 1, bundle, NULL), "NULL");
    REFUSED(neap_world_count(world, NULL, NULL, NULL), "NULL");
    REFUSED(neap_world_each(world, NULL, NULL), "NULL");
    REFUSED(neap_world_load_pack(world, NULL), "NULL");
    REFUSED(neap_world_add_pack(world, NULL), "NULL");
    REFUSED(neap_world_phase(world, NULL, NULL, NULL), "name");
    REFUSED(neap_world_system(world, NULL), "NULL");
    REFUSED(neap_world_observe(world, NULL, NULL, NULL), "NULL");
    REFUSED(neap_world_enable(world, NULL, true), "NULL");
    REFUSED(neap_world_remove_system(world, NULL), "NULL");
    REFUSED(neap_world_run(world, NULL), "NULL");
    REFUSED(neap_world_hash(world, NULL), "NULL");
    REFUSED(neap_world_plan(world, NULL), "NULL");
    assert_null(neap_world_resource_field(world, NULL, NEAP_I32));
    assert_false(neap_world_has(world, 1, NULL));
}

static neap_status declare_field(neap_world *world, neap_field_def field) {
    return neap_world_component(world, DATA(.name = "C", .fields = FIELDS(field)));
}

static void a_bad_declaration_is_refused_and_leaves_its_name_free(void **state) {
    neap_world *world = *state;
    neap_field_def x = {.name = "x", .type = NEAP_F32};
    REFUSED(neap_world_component(world, DATA(.name = "")), "needs a name");
    REFUSED(neap_world_component(world, DATA(.name = "C.x")), "bad component name");
    REFUSED(neap_world_component(world, DATA(.name = "C", .fields = FIELDS(x, x))), "two fields");
    REFUSED(neap_world_component(world, DATA(.name = "C", .within = "Tga")), "\"Tag\"?");
    REFUSED(neap_world_resource(world, DATA(.name = "C", .shared = true)), "not a component");
    REFUSED(declare_field(world, (neap_field_def){.name = "x"}), "needs a type");
    REFUSED(declare_field(world, (neap_field_def){.name = "x", .type = 99}), "needs a type");
    x.type = NEAP_ENUM;
    REFUSED(declare_field(world, x), "values");
    x.values = NAMES("a", "b", "a");
    REFUSED(declare_field(world, x), "twice");
    x.values = NAMES("a", "b");
    x.initial = 2;
    REFUSED(declare_field(world, x), "default");
    OK(neap_world_component(world, DATA(.name = "C")));
}

static void declarations_stop_at_their_limits(void **state) {
    neap_world *world = *state;
    static char names[1025][16];
    static neap_field_def fields[1026];
    for (int i = 0; i < 1025; i++) {
        snprintf(names[i], sizeof *names, "f%d", i);
        fields[i] = (neap_field_def){.name = names[i], .type = NEAP_U8};
    }
    EXPECT(NEAP_LIMIT, neap_world_event(world, DATA(.name = "C", .fields = fields)), "fields");
    OK(neap_world_event(world, DATA(.name = "Most", .fields = fields + 1)));
    const neap_field_def huge = {.name = "x", .type = NEAP_F64, .count = UINT32_MAX};
    EXPECT(NEAP_LIMIT, declare_field(world, huge), "at most");
    char name[257] = {0};
    memset(name, 'x', 256);
    EXPECT(NEAP_LIMIT, neap_world_component(world, DATA(.name = name)), "shorten");
    OK(neap_world_component(world, DATA(.name = name + 1)));
    REFUSED(
        neap_world_bundle(world, &(neap_bundle){.fields = COLUMNS({.name = name})}, &(uint32_t){0}),
        "unknown");
}

static void declaring_again_must_match(void **state) {
    neap_world *world = *state;
    neap_field_def n = {.name = "n", .type = NEAP_I32};
    OK(neap_world_component(world, DATA(.name = "A", .fields = FIELDS(n))));
    REFUSED(neap_world_component(world, DATA(.name = "A")), "different fields");
    REFUSED(neap_world_component(world, DATA(.name = "Tag", .transient = true)), "options");
    REFUSED(neap_world_event(world, DATA(.name = "A", .fields = FIELDS(n))), "already");
    n.initial = 1;
    REFUSED(neap_world_component(world, DATA(.name = "A", .fields = FIELDS(n))), "defaults");
}

static void a_bundles_values_are_laid_out_as_a_c_struct(void **state) {
    neap_world *world = *state;
    OK(neap_world_component(
        world,
        DATA(.name = "C",
             .fields = FIELDS(
                 {.name = "z", .type = NEAP_I8, .initial = -5},
                 {.name = "y", .type = NEAP_F64, .initial = 0.5},
                 {.name = "x", .type = NEAP_U16, .count = 3, .initials = (const double[]){1, 2, 3}},
                 {.name = "w", .type = NEAP_ENTITY}))));
    const uint32_t bundle = BUNDLE({"C.z", NEAP_I8, NEAP_WRITE}, {"Tag", NEAP_TAG, NEAP_WRITE},
                                   {"C.y", NEAP_F64, NEAP_WRITE}, {"C.x[3]", NEAP_U16, NEAP_WRITE},
                                   {"C.w", NEAP_ENTITY, NEAP_WRITE});
    struct {
        int8_t z;
        double y;
        uint16_t x[3];
        neap_entity w;
    } values;
    neap_entity entity;
    OK(neap_world_spawn(world, bundle, NULL, &entity));
    OK(neap_world_get(world, entity, bundle, &values));
    assert_true(values.z == -5 && values.y == 0.5 && values.x[2] == 3 && values.w == 0);
    values.w = entity;
    OK(neap_world_set(world, entity, bundle, &values));
    OK(neap_world_get(world, entity, BUNDLE({"C.w", NEAP_ENTITY, NEAP_READ}), &values));
    assert_memory_equal(&values, &entity, sizeof entity);
}

static void a_bad_bundle_is_refused(void **state) {
    neap_world *world = *state;
    const struct {
        neap_bundle def;
        const char *words;
    } cases[] = {{{.fields = COLUMNS({"A.n", NEAP_F32, NEAP_WRITE})}, "is i32"},
                 {{.fields = COLUMNS({"A.m", NEAP_I32, NEAP_WRITE})}, "no field"},
                 {{.fields = COLUMNS({"A", NEAP_I32, NEAP_WRITE})}, "no field"},
                 {{.fields = COLUMNS({"A.n[2]", NEAP_I32, NEAP_WRITE})}, "count"},
                 {{.fields = COLUMNS({"R.n", NEAP_I32, NEAP_WRITE})}, "resource"},
                 {{.fields = COLUMNS(A_N, A_N)}, "twice"},
                 {{.fields = COLUMNS(A_N, {"E.n", NEAP_I32, NEAP_WRITE})}, "split"},
                 {{.prefab = "Wolf"}, "unknown prefab"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        REFUSED(neap_world_bundle(world, &cases[i].def, &(uint32_t){0}), cases[i].words);
    REFUSED(neap_world_spawn(world, 999, NULL, NULL), "not a bundle");
    REFUSED(neap_world_spawn(world, BUNDLE({"E", NEAP_TAG, NEAP_WRITE}), NULL, NULL), "component");
    REFUSED(neap_world_emit(world, BUNDLE(A_N), NULL), "event");
}

static void adding_and_removing_keep_the_other_components(void **state) {
    neap_world *world = *state;
    neap_entity entities[3];
    spawn_numbered(world, 3, entities);
    REFUSED(neap_world_set(world, entities[1], BUNDLE(A_N, B_N), (int32_t[]){8, 9}), "has no B");
    REFUSED(neap_world_get(world, entities[1], BUNDLE(B_N), &(int32_t){0}), "has no B");
    set_number(world, entities[1], "B.n", 7);
    assert_int_equal(number_of(world, entities[1], "A.n"), 1);
    for (int i = 0; i < 2; i++) OK(neap_world_remove(world, entities[1], BUNDLE(A_N)));
    assert_false(neap_world_has(world, entities[1], "A") ||
                 neap_world_has(world, entities[1], "R"));
    assert_int_equal(number_of(world, entities[1], "B.n"), 7);
    assert_int_equal(number_of(world, entities[2], "A.n"), 2);
    OK(neap_world_remove(world, entities[1], BUNDLE(B_N)));
    uint32_t bare;
    OK(neap_world_count(world, NULL, NAMES("A", "B"), &bare));
    assert_int_equal(bare, 1);
}

static void dead_and_made_up_ids_reach_nothing(void **state) {
    neap_world *world = *state;
    neap_entity dead;
    spawn_numbered(world, 1, &dead);
    OK(neap_world_despawn(world, dead));
    spawn_numbered(world, 1, NULL);
    const digest before = digest_of(world);
    const neap_entity ids[] = {dead, 0, 12345, 1ULL << 45 | 1, 1ULL << 60 | 1, UINT64_MAX};
    for (size_t i = 0; i < COUNT(ids); i++) {
        assert_false(neap_world_alive(world, ids[i]) || neap_world_has(world, ids[i], "A"));
        REFUSED(neap_world_add(world, ids[i], BUNDLE(B_N), NULL), "");
        REFUSED(neap_world_get(world, ids[i], BUNDLE(A_N), &(int32_t){0}), "");
        if (i < 4) OK(neap_world_despawn(world, ids[i]));
        if (i < 4) OK(neap_world_remove(world, ids[i], BUNDLE(A_N)));
    }
    OK(neap_world_spawn_many(world, BUNDLE(B_N), NULL, 0, NULL));
    assert_string_equal(digest_of(world).hex, before.hex);
}

static void a_number_past_an_enums_values_is_refused(void **state) {
    neap_world *world = *state;
    OK(declare_field(
        world, (neap_field_def){.name = "mode", .type = NEAP_ENUM, .values = NAMES("a", "b")}));
    const uint32_t mode = BUNDLE({"C.mode", NEAP_ENUM, NEAP_WRITE});
    OK(neap_world_spawn(world, mode, &(uint16_t){1}, NULL));
    REFUSED(neap_world_spawn(world, mode, &(uint16_t){2}, NULL), "C.mode");
}

static void a_resources_field_is_reached_by_name_and_type(void **state) {
    neap_world *world = *state;
    int32_t *n = neap_world_resource_field(world, "R.n", NEAP_I32);
    const digest before = digest_of(world);
    *n = 4;
    assert_string_not_equal(digest_of(world).hex, before.hex);
    assert_null(neap_world_resource_field(world, "R.n", NEAP_F32));
    assert_null(neap_world_resource_field(world, "R", NEAP_TAG));
    assert_null(neap_world_resource_field(world, "A.n", NEAP_I32));
}

static void a_string_lasts_while_the_world_holds_it(void **state) {
    neap_world *world = *state;
    OK(declare_field(world, (neap_field_def){.name = "text", .type = NEAP_STRING}));
    neap_string kept, same, passing, empty;
    OK(neap_world_intern(world, "a\0b", 3, &kept));
    OK(neap_world_intern(world, "a\0bc", 3, &same));
    OK(neap_world_intern(world, "a", 1, &passing));
    OK(neap_world_intern(world, "", 0, &empty));
    assert_true(kept == same && kept != passing && empty == 0);
    OK(neap_world_spawn(world, BUNDLE({"C.text", NEAP_STRING, NEAP_WRITE}), &kept, NULL));
    OK(neap_world_step(world, 100));
    size_t length;
    assert_memory_equal(neap_world_text(world, kept, &length), "a\0b", 4);
    assert_int_equal(length, 3);
    assert_int_equal(neap_world_stats(world).strings, 1);
    assert_string_equal(neap_world_text(world, UINT32_MAX, NULL), "");
}

static void a_prefab_takes_what_it_leaves_unsaid_from_its_parent(void **state) {
    neap_world *world = *state;
    uint32_t bundle;
    neap_entity entity;
    OK(neap_world_prefab(world, "Animal", BUNDLE(A_N, B_N), (int32_t[]){1, 2}));
    OK(neap_world_bundle(world, &(neap_bundle){COLUMNS(B_N), "Animal"}, &bundle));
    OK(neap_world_prefab(world, "Wolf", bundle, &(int32_t){3}));
    REFUSED(neap_world_prefab(world, "Wolf", bundle, NULL), "already");
    OK(neap_world_bundle(world, &(neap_bundle){.prefab = "Wolf"}, &bundle));
    OK(neap_world_spawn(world, bundle, NULL, &entity));
    assert_int_equal(number_of(world, entity, "A.n"), 1);
    assert_int_equal(number_of(world, entity, "B.n"), 3);
    OK(neap_world_bundle(world, &(neap_bundle){.prefab = "Bear?"}, &bundle));
}

static void a_rule_holds_for_old_and_new_entities(void **state) {
    neap_world *world = *state;
    neap_entity entities[3];
    spawn_numbered(world, 2, entities);
    OK(neap_world_rule(world, RULE(.with = NAMES("A"), .without = NAMES("B"), .derive = "Tag")));
    spawn_numbered(world, 1, entities + 2);
    set_number(world, entities[0], "B.n", 0);
    assert_int_equal(count_with(world, NAMES("Tag")), 2);
    const uint32_t tag = BUNDLE({"Tag", NEAP_TAG, NEAP_WRITE});
    REFUSED(neap_world_add(world, entities[0], tag, NULL), "derived");
    REFUSED(neap_world_remove(world, entities[1], tag), "derived");
    REFUSED(neap_world_rule(world, RULE(.with = NAMES("Tag"), .derive = "B")), "can't settle");
    REFUSED(neap_world_rule(world, RULE(.derive = "B")), "needs");
    assert_true(neap_world_has(world, entities[0], "B"));
}

static void a_component_goes_with_the_one_that_it_is_within(void **state) {
    neap_world *world = *state;
    OK(neap_world_component(world, DATA(.name = "C", .within = "A")));
    OK(neap_world_component(world, DATA(.name = "D", .within = "C")));
    const neap_column c = {"C", NEAP_TAG, NEAP_WRITE};
    neap_entity entity;
    REFUSED(neap_world_spawn(world, BUNDLE(c), NULL, NULL), "within A");
    OK(neap_world_spawn(world, BUNDLE({"D", NEAP_TAG, NEAP_WRITE}, c, A_N), NULL, &entity));
    OK(neap_world_remove(world, entity, BUNDLE(A_N)));
    assert_false(neap_world_has(world, entity, "C") || neap_world_has(world, entity, "D"));
}

static void the_hash_leaves_out_transient_components(void **state) {
    neap_world *world = *state;
    OK(neap_world_component(world, DATA(.name = "C", .transient = true,
                                        .fields = FIELDS({.name = "n", .type = NEAP_I32}))));
    neap_entity entity;
    spawn_numbered(world, 1, &entity);
    const digest before = digest_of(world);
    set_number(world, entity, "C.n", 5);
    assert_string_equal(digest_of(world).hex, before.hex);
    set_number(world, entity, "A.n", 5);
    assert_string_not_equal(digest_of(world).hex, before.hex);
}

static void a_key_index_shows_the_world_as_it_is_now(void **state) {
    neap_world *world = *state;
    neap_entity entities[5];
    neap_found found;
    spawn_numbered(world, 5, entities);
    REFUSED(neap_world_index(world, NULL), "NULL");
    REFUSED(neap_world_index(world, &(neap_index_def){.name = "i", .key = NAMES("A.m")}),
            "no field");
    OK(neap_world_index(world,
                        &(neap_index_def){.name = "i", .key = NAMES("A.n"), .sorted = true}));
    OK(neap_world_find(world, "i", &(double){3}, 1, &found));
    assert_true(found.count == 1 && found.entities[0] == entities[3]);
    set_number(world, entities[0], "A.n", 9);
    OK(neap_world_range(world, "i", &(double){3}, NULL, 1, &found));
    assert_true(found.count == 3 && found.entities[2] == entities[0]);
    REFUSED(neap_world_find(world, "i", NULL, 1, &found), "");
    REFUSED(neap_world_find(world, NULL, &(double){3}, 1, &found), "");
    REFUSED(neap_world_find(world, "i", &(double){3}, 1, NULL), "");
    REFUSED(neap_world_near(world, "i", 0, 0, 0, 1, &found), "");
}

static void an_index_with_axes_and_a_key_is_searched_by_place(void **state) {
    neap_world *world = *state;
    neap_entity entities[5];
    neap_found found;
    const double key = 3;
    spawn_numbered(world, 5, entities);
    OK(neap_world_index(world,
                        &(neap_index_def){.name = "i", .axes = NAMES("A.n", "A.n"), .cell = 1}));
    OK(neap_world_nearest(world, "i", entities[2], 2, 2, 0, INFINITY, NULL, 0, &found));
    assert_true(found.count == 1 && found.entities[0] == entities[1] && found.dx[0] == -1);
    OK(neap_world_in_box(world, "i", 3, 9, 0, 1, 2, 0, NULL, 0, &found));
    assert_true(found.count == 2 && found.entities[1] == entities[3] && !found.dx);
    OK(neap_world_along(world, "i", 4, 4, 0, 1, 1, 0, 0, NULL, 0, &found));
    assert_true(found.count == 4 && found.entities[0] == entities[4]);
    REFUSED(neap_world_nearest(world, "i", 0, NAN, 0, 0, 1, NULL, 0, &found), "NaN");
    REFUSED(neap_world_near_key(world, "i", 0, 0, 0, 1, &key, 1, &found), "0 parts");
    OK(neap_world_index(
        world, &(neap_index_def){.name = "k", .axes = NAMES("A.n", "A.n"), .key = NAMES("A.n")}));
    OK(neap_world_near_key(world, "k", 0, 0, 0, 9, &key, 1, &found));
    assert_true(found.count == 1 && found.entities[0] == entities[3]);
    REFUSED(neap_world_near(world, "k", 0, 0, 0, 9, &found), "near_key");
}

static void children_go_with_their_parent_and_cannot_loop(void **state) {
    neap_world *world = *state;
    neap_entity entities[4];
    neap_found found;
    spawn_numbered(world, 4, entities);
    const uint32_t child_of = BUNDLE({"ChildOf", NEAP_TAG, NEAP_WRITE});
    for (int i = 1; i < 3; i++)
        OK(neap_world_relate(world, entities[i], child_of, entities[i - 1], NULL));
    REFUSED(neap_world_relate(world, entities[0], child_of, entities[2], NULL), "");
    REFUSED(neap_world_relate(world, entities[0], BUNDLE(A_N), entities[3], NULL), "relation");
    REFUSED(neap_world_related(world, entities[2], child_of, entities[0], NULL), "");
    OK(neap_world_sources(world, entities[0], "ChildOf", &found));
    assert_true(found.count == 1 && found.entities[0] == entities[1]);
    OK(neap_world_despawn(world, entities[0]));
    assert_int_equal(count_with(world, NULL), 1);
}

static void a_link_is_among_its_sources_targets_until_it_is_cut(void **state) {
    neap_world *world = *state;
    neap_entity entities[2];
    neap_found found;
    spawn_numbered(world, 2, entities);
    const uint32_t child_of = BUNDLE({"ChildOf", NEAP_TAG, NEAP_WRITE});
    OK(neap_world_relate(world, entities[1], child_of, entities[0], NULL));
    OK(neap_world_targets(world, entities[1], "ChildOf", &found));
    assert_true(found.count == 1 && found.entities[0] == entities[0]);
    OK(neap_world_unrelate(world, entities[1], child_of, entities[0]));
    OK(neap_world_targets(world, entities[1], "ChildOf", &found));
    assert_int_equal(found.count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_world_needs_no_definition),
        WORLD_TEST(a_bad_world_definition_is_refused),
        WORLD_TEST(the_seed_fixes_a_worlds_random_numbers),
        WORLD_TEST(a_spawn_past_a_limit_changes_nothing),
        WORLD_TEST(a_refused_spawn_keeps_none_of_the_memory),
        WORLD_TEST(null_arguments_are_refused),
        WORLD_TEST(a_bad_declaration_is_refused_and_leaves_its_name_free),
        WORLD_TEST(declarations_stop_at_their_limits),
        WORLD_TEST(declaring_again_must_match),
        WORLD_TEST(a_bundles_values_are_laid_out_as_a_c_struct),
        WORLD_TEST(a_bad_bundle_is_refused),
        WORLD_TEST(adding_and_removing_keep_the_other_components),
        WORLD_TEST(dead_and_made_up_ids_reach_nothing),
        WORLD_TEST(a_number_past_an_enums_values_is_refused),
        WORLD_TEST(a_resources_field_is_reached_by_name_and_type),
        WORLD_TEST(a_string_lasts_while_the_world_holds_it),
        WORLD_TEST(a_prefab_takes_what_it_leaves_unsaid_from_its_parent),
        WORLD_TEST(a_rule_holds_for_old_and_new_entities),
        WORLD_TEST(a_component_goes_with_the_one_that_it_is_within),
        WORLD_TEST(the_hash_leaves_out_transient_components),
        WORLD_TEST(a_key_index_shows_the_world_as_it_is_now),
        WORLD_TEST(an_index_with_axes_and_a_key_is_searched_by_place),
        WORLD_TEST(children_go_with_their_parent_and_cannot_loop),
        WORLD_TEST(a_link_is_among_its_sources_targets_until_it_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
