/* What kernels can do through kernel.h. Each test runs on 1, 2 and 8 threads, and has enough rows
 * to be split among them. */
#include "scenario.h"

#include <math.h>
#include <stdio.h>

enum {
    ROWS = 9000
};

static neap_entity entities[ROWS];

#define NUMBER(name, access)                                                                       \
    { name, NEAP_I32, NEAP_##access }
#define READ_A COLUMNS(NUMBER("A.n", READ))
#define EACH_ROW(row) for (uint32_t row = 0; row < batch->count; row++)

static int32_t number_at(const neap_batch *batch, uint32_t row) {
    return ((const int32_t *)batch->columns[0])[row];
}

static neap_world *populated(void **state) {
    spawn_numbered(*state, ROWS, entities);
    return *state;
}

static void declare_one(neap_world *world, const char *name, neap_field_def field) {
    OK(neap_world_component(world, DATA(.name = name, .fields = FIELDS(field))));
}

static void spawn_twins(const neap_batch *batch) {
    for (uint32_t row = batch->count; row--;) {
        void *columns[1];
        const neap_entity first = neap_spawn_many(batch, row, 0, 2, columns);
        if (!first) return;
        ((int32_t *)columns[0])[1] = number_at(batch, row);
        ((neap_entity *)batch->columns[1])[row] = first + 1;
        neap_despawn(batch, row, first);
    }
}

static void placeholders_become_ids_in_row_order(void **state) {
    neap_world *world = populated(state);
    declare_one(world, "Link", (neap_field_def){.name = "to", .type = NEAP_ENTITY});
    const neap_column to = {"Link.to", NEAP_ENTITY, NEAP_WRITE};
    const uint32_t link = BUNDLE(to);
    for (int i = 0; i < ROWS; i++) OK(neap_world_add(world, entities[i], link, NULL));
    OK(neap_world_system(
        world,
        SYSTEM(.name = "s",
               .body = KERNEL(.run = spawn_twins, .columns = COLUMNS(NUMBER("A.n", READ), to),
                              .bundles = BUNDLES({.fields = COLUMNS(NUMBER("B.n", WRITE))})))));
    OK(neap_world_step(world, 1));
    for (int i = 0; i < ROWS; i++) {
        neap_entity child;
        OK(neap_world_get(world, entities[i], link, &child));
        assert_int_equal(child, ROWS + 2 * i + 2);
        assert_int_equal(number_of(world, child, "B.n"), i);
    }
    assert_int_equal(count_with(world, NAMES("B")), ROWS);
}

static void write_to_first(const neap_batch *batch) {
    EACH_ROW(row) {
        neap_add(batch, row, entities[0], 0, &(int32_t){-1});
        neap_set(batch, row, entities[0], 0, &(int32_t){number_at(batch, row)});
        neap_set(batch, row, entities[1], 0, NULL);
    }
}

static void the_last_command_wins_and_those_that_miss_are_counted(void **state) {
    neap_world *world = populated(state);
    OK(neap_world_system(
        world,
        SYSTEM(.name = "s",
               .body = KERNEL(.run = write_to_first, .columns = READ_A,
                              .bundles = BUNDLES({.fields = COLUMNS(NUMBER("B.n", WRITE))})))));
    OK(neap_world_step(world, 1));
    assert_int_equal(number_of(world, entities[0], "B.n"), ROWS - 1);
    assert_int_equal(neap_world_stats(world).dropped, ROWS);
    assert_int_equal(neap_world_stats(world).wakes > 0, neap_world_stats(world).threads > 1);
}

static void copy_from_next(const neap_batch *batch) {
    EACH_ROW(row) {
        const int32_t *next = neap_lookup(batch, 0, batch->entities[row] + 1);
        const bool alive = neap_alive(batch, batch->entities[row] + 1);
        ((int32_t *)batch->columns[0])[row] = next ? *next : alive ? -1 : -2;
    }
}

static void a_lookup_is_null_for_the_dead_and_the_lacking(void **state) {
    neap_world *world = populated(state);
    set_number(world, entities[5], "B.n", 77);
    OK(neap_world_system(
        world, SYSTEM(.name = "s", .body = KERNEL(.run = copy_from_next,
                                                  .columns = COLUMNS(NUMBER("A.n", WRITE)),
                                                  .lookups = COLUMNS(NUMBER("B.n", READ))))));
    OK(neap_world_step(world, 1));
    assert_int_equal(number_of(world, entities[4], "A.n"), 77);
    assert_int_equal(number_of(world, entities[5], "A.n"), -1);
    assert_int_equal(number_of(world, entities[ROWS - 1], "A.n"), -2);
}

static void bump_hundreds(const neap_batch *batch) {
    int32_t *n = batch->columns[0];
    EACH_ROW(row) n[row] += n[row] % 100 == 0;
}

static const neap_kernel counting = {.run = count_rows};

static const neap_kernel bumping = {.run = bump_hundreds, .columns = COLUMNS(NUMBER("A.n", WRITE))};

static void filters_match_exactly_the_rows_that_are_news(void **state) {
    neap_world *world = populated(state);
    static atomic_int changed, added;
    changed = added = 0;
    OK(neap_world_system(
        world, SYSTEM(.name = "c", .body = &counting, .changed = NAMES("A"), .user = &changed)));
    OK(neap_world_system(
        world, SYSTEM(.name = "a", .body = &counting, .added = NAMES("A"), .user = &added)));
    OK(neap_world_system(world, SYSTEM(.name = "bump", .body = &bumping)));
    OK(neap_world_step(world, 1));
    assert_true(changed == ROWS && added == ROWS);
    set_number(world, entities[100], "B.n", 1); /* changed, then moved */
    set_number(world, entities[7], "B.n", 1);   /* only moved */
    set_number(world, entities[8], "A.n", 8);   /* the same bytes */
    set_number(world, entities[9], "A.n", -9);
    spawn_numbered(world, 2, NULL); /* bump changes one of them again */
    OK(neap_world_step(world, 4));
    assert_int_equal(changed - ROWS, ROWS / 100 + 1 + 2 + 1);
    assert_int_equal(added - ROWS, 2);
}

static void emit_numbers(const neap_batch *batch) {
    EACH_ROW(row) neap_emit(batch, row, 0, &(int32_t){number_at(batch, row)});
}

static void expect_numbers(const neap_batch *batch) {
    int *heard = batch->user;
    int32_t n;
    for (size_t i = 0; neap_event(batch, 0, i, &n); i++)
        if (n != (*heard)++ % ROWS) neap_fail(batch, 0, "an event is out of order");
}

static const neap_kernel hearing = {.run = expect_numbers,
                                    .bundles = BUNDLES({.fields = COLUMNS(NUMBER("E.n", READ))})};

static const neap_kernel emitting = {.run = emit_numbers,
                                     .columns = READ_A,
                                     .bundles = BUNDLES({.fields = COLUMNS(NUMBER("E.n", WRITE))})};

static void each_consumer_hears_each_event_once_in_order(void **state) {
    neap_world *world = populated(state);
    int before = 0, after = 0, slow = 0;
    OK(neap_world_system(world, SYSTEM(.name = "before", .body = &hearing, .user = &before)));
    OK(neap_world_system(world, SYSTEM(.name = "emit", .body = &emitting)));
    OK(neap_world_system(world, SYSTEM(.name = "after", .body = &hearing, .user = &after)));
    OK(neap_world_system(world,
                         SYSTEM(.name = "slow", .body = &hearing, .user = &slow, .every = 3)));
    OK(neap_world_step(world, 4));
    assert_true(before == 3 * ROWS && after == 4 * ROWS && slow == 3 * ROWS);
    OK(neap_world_remove_system(world, "emit"));
    OK(neap_world_emit(world, BUNDLE(NUMBER("E.n", WRITE)), NULL));
    OK(neap_world_step(world, 3));
    assert_true(before == 4 * ROWS + 1 && after == before && slow == before);
}

static void reduce_random(const neap_batch *batch) {
    EACH_ROW(row) {
        neap_reduce(batch, row, 0, neap_random(batch, row, 0) / (number_at(batch, row) + 1));
        neap_reduce(batch, row, 1, number_at(batch, row));
    }
}

static const neap_kernel reducing = {
    .run = reduce_random,
    .columns = READ_A,
    .resources = COLUMNS({"R.sum", NEAP_F64, NEAP_SUM}, NUMBER("R.n", MAX))};

static double reduce_in(neap_world *world) {
    OK(neap_world_system(world, SYSTEM(.name = "s", .body = &reducing)));
    double *sum = neap_world_resource_field(world, "R.sum", NEAP_F64);
    *sum = NAN;
    OK(neap_world_step(world, 1));
    assert_true(*sum == 0);
    spawn_numbered(world, ROWS, NULL);
    OK(neap_world_step(world, 1));
    assert_int_equal(*(int32_t *)neap_world_resource_field(world, "R.n", NEAP_I32), ROWS - 1);
    return *sum;
}

static void a_reduction_has_the_bits_that_it_has_on_one_thread(void **state) {
    neap_world *alone = small_world((neap_world_def){.threads = 1});
    const double sum = reduce_in(alone);
    neap_world_destroy(alone, NULL);
    assert_true(sum > 2 && sum < 8 && sum == reduce_in(*state));
}

static void label(const neap_batch *batch) {
    struct {
        uint16_t mode;
        neap_string text;
    } values = {neap_enum(batch, "State.mode", "walk"), 0};
    EACH_ROW(row) {
        char text[16];
        const int length = snprintf(text, sizeof text, "%d", number_at(batch, row) % 10);
        values.text = neap_intern(batch, text, (size_t)length);
        if (strcmp(neap_text(batch, values.text, NULL), text) != 0) neap_fail(batch, row, text);
        neap_add(batch, row, batch->entities[row], 0, &values);
    }
}

static void check_labels(const neap_batch *batch) {
    EACH_ROW(row) {
        const char *text = neap_text(batch, ((const neap_string *)batch->columns[1])[row], NULL);
        if (*text - '0' != number_at(batch, row) % 10 || ((uint16_t *)batch->columns[2])[row] != 1)
            neap_fail(batch, row, "a wrong label");
    }
    count_rows(batch);
}

static void strings_enums_and_shared_values_reach_kernels(void **state) {
    neap_world *world = populated(state);
    declare_one(
        world, "State",
        (neap_field_def){.name = "mode", .type = NEAP_ENUM, .values = NAMES("sit", "walk")});
    OK(neap_world_component(world, DATA(.name = "Label", .shared = true,
                                        .fields = FIELDS({.name = "text", .type = NEAP_STRING}))));
    const neap_column mode = {"State.mode", NEAP_ENUM, NEAP_WRITE};
    const neap_column text = {"Label.text", NEAP_STRING, NEAP_WRITE};
    OK(neap_world_system(
        world,
        SYSTEM(.name = "s", .body = KERNEL(.run = label, .columns = READ_A,
                                           .bundles = BUNDLES({.fields = COLUMNS(mode, text)})))));
    OK(neap_world_step(world, 1));
    atomic_int rows = 0;
    OK(neap_world_each(
        world,
        KERNEL(.run = check_labels,
               .columns = COLUMNS(NUMBER("A.n", READ), {text.name, text.type, NEAP_READ},
                                  {mode.name, mode.type, NEAP_OPTIONAL})),
        &rows));
    assert_int_equal(rows, ROWS);
    assert_int_equal(neap_world_stats(world).strings, 10);
}

static void toggle_b(const neap_batch *batch) {
    EACH_ROW(row) {
        if (number_at(batch, row) % 2) continue;
        if (batch->columns[1])
            neap_remove(batch, row, batch->entities[row], 0);
        else
            neap_add(batch, row, batch->entities[row], 0, NULL);
    }
}

static void add_number(const neap_batch *batch) {
    *(int64_t *)batch->user += number_at(batch, 0);
}

static void take_number(const neap_batch *batch) {
    *(int64_t *)batch->user -= number_at(batch, 0);
}

static const neap_kernel toggling = {.run = toggle_b,
                                     .columns =
                                         COLUMNS(NUMBER("A.n", READ), NUMBER("B.n", OPTIONAL)),
                                     .bundles = BUNDLES({.fields = COLUMNS(NUMBER("B.n", WRITE))})};

static void observers_follow_a_rule_that_commands_switch(void **state) {
    neap_world *world = populated(state);
    static int64_t sum;
    sum = 0;
    OK(neap_world_rule(world, RULE(.with = NAMES("A", "B"), .derive = "Tag")));
    OK(neap_world_system(world, SYSTEM(.name = "s", .body = &toggling)));
    OK(neap_world_observe(
        world,
        SYSTEM(.name = "o", .body = KERNEL(.columns = READ_A), .with = NAMES("Tag"), .user = &sum),
        add_number, take_number));
    for (int tick = 1; tick <= 3; tick++) {
        OK(neap_world_step(world, 1));
        assert_int_equal(count_with(world, NAMES("Tag")), tick % 2 * ROWS / 2);
        assert_int_equal(sum, tick % 2 * (ROWS / 2) * (ROWS / 2 - 1));
    }
    OK(neap_world_despawn(world, entities[10]));
    OK(neap_world_remove_system(world, "o"));
    assert_int_equal(sum, 0);
}

static digest play_scenario(neap_world_def def) {
    scene scene = {.world = neap_world_create(&def, NULL)};
    neap_world *world = scene.world;
    for (const step *step = scenario_steps; step < scenario_steps + scenario_length; step++)
        OK(step->call(&scene, step->argument));
    OK(neap_world_step(world, 20));
    scenario_check(&scene);
    const digest digest = digest_of(world);
    assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
    return digest;
}

static void the_scenario_ends_as_on_one_thread_without_simd(void **state) {
    assert_string_equal(
        play_scenario((neap_world_def){.threads = neap_world_stats(*state).threads}).hex,
        play_scenario((neap_world_def){.threads = 1, .baseline = true}).hex);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        THREADS_TEST(placeholders_become_ids_in_row_order),
        THREADS_TEST(the_last_command_wins_and_those_that_miss_are_counted),
        THREADS_TEST(a_lookup_is_null_for_the_dead_and_the_lacking),
        THREADS_TEST(filters_match_exactly_the_rows_that_are_news),
        THREADS_TEST(each_consumer_hears_each_event_once_in_order),
        THREADS_TEST(a_reduction_has_the_bits_that_it_has_on_one_thread),
        THREADS_TEST(strings_enums_and_shared_values_reach_kernels),
        THREADS_TEST(observers_follow_a_rule_that_commands_switch),
        THREADS_TEST(the_scenario_ends_as_on_one_thread_without_simd),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
