/* neap.h: declaring, ordering and running systems and packs, and what happens when they go wrong.
 */
#include "support.h"

static const neap_kernel counting = {
    .name = "count", .run = count_rows, .columns = COLUMNS({"A.n", NEAP_I32, NEAP_READ})};

static void append_digit(const neap_batch *batch) {
    int32_t *n = batch->resources[0];
    *n = *n * 10 + (int32_t)batch->params[0];
}

static const neap_kernel appending = {.run = append_digit,
                                      .params = (const neap_param[]){{"digit", 9}, {0}},
                                      .resources = COLUMNS({"R.n", NEAP_I32, NEAP_WRITE})};

#define DIGIT(number, ...)                                                                         \
    SYSTEM(.name = #number, .body = &appending,                                                    \
           .params = (const neap_param[]){{"digit", number}, {0}}, __VA_ARGS__)
#define NAMED(name) ((const neap_constraint[]){{name, NEAP_SYSTEM}, {0}})

static int32_t digits(neap_world *world) {
    return *(int32_t *)neap_world_resource_field(world, "R.n", NEAP_I32);
}

static void systems_run_by_phase_then_constraints_then_declaration(void **state) {
    neap_world *world = *state;
    OK(neap_world_phase(world, "early", NULL, "update"));
    OK(neap_world_system(world, DIGIT(5, .phase = "post")));
    OK(neap_world_system(world, DIGIT(3, .after = NAMED("2"))));
    OK(neap_world_system(world, DIGIT(2, .after = NAMED("absent?"))));
    OK(neap_world_system(world, DIGIT(4, .main_thread = true)));
    OK(neap_world_system(world, DIGIT(1, .phase = "early")));
    OK(neap_world_system(world, DIGIT(6, .phase = "manual")));
    OK(neap_world_step(world, 1));
    OK(neap_world_run(world, "6"));
    assert_int_equal(digits(world), 123456);
    assert_int_equal(neap_world_tick(world), 1);

    const neap_plan_entry *plan;
    OK(neap_world_plan(world, &plan));
    for (int i = 0; i < 6; i++) assert_true(plan[i].name[0] == '1' + i && plan[i].runs == 1);
    assert_null(plan[6].name);
    assert_string_equal(plan[2].waits[0].system, "2");
    assert_string_equal(plan[3].where, "main thread");
    assert_string_equal(plan[0].uses[0].key, "write");
}

static void every_when_enable_and_remove_decide_what_runs(void **state) {
    neap_world *world = *state;
    OK(neap_world_system(world, DIGIT(1, .when = "R.n < 100")));
    OK(neap_world_system(world, DIGIT(2, .every = 2)));
    OK(neap_world_step(world, 4));
    OK(neap_world_enable(world, "2", false));
    OK(neap_world_step(world, 2));
    OK(neap_world_enable(world, "2", true));
    OK(neap_world_step(world, 2));
    OK(neap_world_remove_system(world, "2"));
    OK(neap_world_step(world, 2));
    assert_int_equal(digits(world), 11222);
    REFUSED(neap_world_enable(world, "2", true), "unknown system");
    REFUSED(neap_world_run(world, "1"), "manual");
}

static void a_cycle_stops_the_step_until_it_is_broken(void **state) {
    neap_world *world = *state;
    OK(neap_world_system(world, DIGIT(1, .after = NAMED("2"))));
    REFUSED(neap_world_step(world, 1), "\"2\"");
    OK(neap_world_system(world, DIGIT(2, .after = NAMED("1"))));
    REFUSED(neap_world_step(world, 1), "cycle");
    OK(neap_world_remove_system(world, "2"));
    OK(neap_world_system(world, DIGIT(2, .every = 1)));
    OK(neap_world_step(world, 1));
    assert_int_equal(digits(world), 21);
}

static void a_bad_system_is_refused_and_leaves_its_name_free(void **state) {
    neap_world *world = *state;
#define BAD(words, ...) REFUSED(neap_world_system(world, SYSTEM(.name = "s", __VA_ARGS__)), words)
    BAD("one body", .every = 1);
    BAD("one body", .body = &counting, .kernel = "motion.integrate");
    BAD(".run", .body = KERNEL(.name = "k"));
    BAD("\"motion.integrate\"?", .kernel = "motion.integrat");
    BAD("Position", .kernel = "motion.integrate");
    BAD("nothing can match", .body = &counting, .without = NAMES("A"));
    BAD("kernel reads A", .body = &counting, .read = NAMES("B"));
    BAD("kernel writes R", .body = &appending, .read = NAMES("R"));
    BAD("edit", .body = &counting, .write = NAMES("A"), .lookup = NAMES("A"));
    BAD("event", .body = &counting, .emit = NAMES("A"));
    BAD("\"digit\"?", .body = &appending, .params = (const neap_param[]){{"digt", 1}, {0}});
    BAD("doesn't use", .body = &counting, .bind = (const neap_bind[]){{"B", "A"}, {0}});
    BAD("manual", .body = &counting, .phase = "manual", .every = 2);
    BAD("access", .body = KERNEL(.run = count_rows, .columns = COLUMNS({.name = "Tag"})));
    BAD("sum, min or max", .body = &counting, .reduce = COLUMNS({.name = "R.sum"}));
    REFUSED(neap_world_system(world, SYSTEM(.body = &counting)), "name");
    OK(neap_world_system(world, SYSTEM(.name = "s", .body = &counting, .source = "a.c:1")));
    BAD("a.c:1", .body = &counting);
}

static void definitions_are_copied(void **state) {
    neap_world *world = *state;
    char name[] = "s", phase[] = "post", from[] = "A", to[] = "B";
    atomic_int rows = 0;
    OK(neap_world_system(world,
                         SYSTEM(.name = name, .body = &counting, .phase = phase,
                                .bind = (const neap_bind[]){{from, to}, {0}}, .user = &rows)));
    *name = *phase = *from = *to = '!';
    OK(neap_world_spawn_many(world, BUNDLE({"B", NEAP_TAG, NEAP_WRITE}), NULL, 3, NULL));
    OK(neap_world_step(world, 1));
    OK(neap_world_remove_system(world, "s"));
    assert_int_equal(rows, 3);
}

static void a_bad_pack_is_refused(void **state) {
    neap_world *world = *state;
    static neap_kernel kernels[3];
    static neap_pack pack = {NEAP_ABI + 1,      sizeof(neap_kernel), sizeof(neap_batch),
                             sizeof(neap_host), "my.pack",           kernels};
    kernels[0] = kernels[1] = counting;
    REFUSED(neap_world_add_pack(world, &pack), "later Neap");
    pack.abi = NEAP_ABI;
    REFUSED(neap_world_add_pack(world, &pack), "no dot");
    pack.name = "mine";
    REFUSED(neap_world_add_pack(world, &pack), "two kernels");
    kernels[1].name = NULL;
    pack.name = "motion";
    REFUSED(neap_world_add_pack(world, &pack), "already");
    pack.name = "mine";
    OK(neap_world_add_pack(world, &pack));
    OK(neap_world_system(world, SYSTEM(.name = "s", .kernel = "mine.count")));
    REFUSED(neap_world_load_pack(world, "no such pack.so"), "no such pack.so");
}

static void call_the_world(const neap_batch *batch) {
    neap_world *world = batch->user;
    const neap_entity self = batch->entities[0];
    uint32_t number;
    const neap_status statuses[] = {
        neap_world_step(world, 1),
        neap_world_run(world, "s"),
        neap_world_each(world, &counting, NULL),
        neap_world_hash(world, (char[33]){0}),
        neap_world_component(world, DATA(.name = "C")),
        neap_world_rule(world, RULE(.with = NAMES("A"), .derive = "Tag")),
        neap_world_prefab(world, "P", 0, NULL),
        neap_world_bundle(world, &(neap_bundle){0}, &number),
        neap_world_spawn(world, 0, NULL, NULL),
        neap_world_despawn(world, self),
        neap_world_add(world, self, 0, NULL),
        neap_world_set(world, self, 0, NULL),
        neap_world_get(world, self, 0, &number),
        neap_world_remove(world, self, 0),
        neap_world_count(world, NULL, NULL, &number),
        neap_world_phase(world, "p", NULL, NULL),
        neap_world_system(world, SYSTEM(.name = "t", .body = &counting)),
        neap_world_enable(world, "s", false),
        neap_world_remove_system(world, "s"),
        neap_world_plan(world, &(const neap_plan_entry *){NULL}),
        neap_world_destroy(world, NULL),
        neap_world_resource_field(world, "R.n", NEAP_I32) ? NEAP_OK : NEAP_INVALID};
    for (size_t i = 0; i < COUNT(statuses); i++)
        if (statuses[i] != NEAP_INVALID) neap_fail(batch, 0, "a call was let through");
}

static const neap_kernel calling = {.run = call_the_world,
                                    .columns = COLUMNS({"A", NEAP_TAG, NEAP_WITH})};

static void the_world_refuses_calls_from_systems_loops_and_observers(void **state) {
    neap_world *world = *state;
    spawn_numbered(world, 1, NULL);
    OK(neap_world_system(world, SYSTEM(.name = "s", .body = &calling, .user = world)));
    OK(neap_world_observe(world, SYSTEM(.name = "o", .body = &calling, .user = world),
                          call_the_world, call_the_world));
    EXPECT(NEAP_OK, neap_world_step(world, 1), "inside a system");
    OK(neap_world_each(world, &calling, world));
}

static void misuse(const neap_batch *batch) {
    switch (*(const int *)batch->user) {
    case 0: neap_spawn(batch, 0, 9, NULL); break;
    case 1: neap_spawn(batch, batch->count, 0, NULL); break;
    case 2: neap_spawn(batch, 0, 1, NULL); break;
    case 3: neap_emit(batch, 0, 0, NULL); break;
    case 4: neap_event(batch, 1, 0, NULL); break;
    case 5: neap_lookup(batch, 0, 1); break;
    case 6: neap_reduce(batch, 0, 0, 1); break;
    case 7: neap_enum(batch, "A.n", "x"); break;
    case 8: neap_despawn(batch, 0, UINT64_MAX); break;
    case 9: neap_fail(batch, UINT32_MAX, NULL); break;
    case 10: neap_spawn_many(batch, 0, 0, UINT32_MAX, NULL); break;
    default: neap_scratch(batch, SIZE_MAX);
    }
}

static void a_kernels_misuse_fails_its_system_and_changes_nothing(void **state) {
    neap_world *world = *state;
    const neap_kernel *kernel =
        KERNEL(.run = misuse, .columns = counting.columns,
               .resources = COLUMNS({"R.n", NEAP_I32, NEAP_READ}),
               .bundles = BUNDLES({.fields = COLUMNS({"B.n", NEAP_I32, NEAP_WRITE})},
                                  {.fields = COLUMNS({"E.n", NEAP_I32, NEAP_WRITE})}));
    const char *const words[] = {"bundles[9]",  "past the batch", "component",  "event",
                                 "NEAP_READ",   "lookups[0]",     "NEAP_SUM",   "not an enum",
                                 "placeholder", "kernel failed",  "out of ids", "out of memory"};
    int which;
    spawn_numbered(world, 1, NULL);
    OK(neap_world_system(world, SYSTEM(.name = "s", .body = kernel, .user = &which)));
    const digest before = digest_of(world);
    for (which = 0; which < (int)COUNT(words); which++) {
        const neap_status status = which < 10    ? NEAP_FAILED
                                   : which == 10 ? NEAP_LIMIT
                                                 : NEAP_NO_MEMORY;
        EXPECT(status, neap_world_step(world, 1), words[which]);
        assert_string_equal(digest_of(world).hex, before.hex);
    }
}

static void despawn_and_fail(const neap_batch *batch) {
    for (uint32_t row = 0; row < batch->count; row++) {
        neap_despawn(batch, row, batch->entities[row]);
        if (((const int32_t *)batch->columns[0])[row] % 700 != 699) continue;
        neap_fail(batch, row, "bad luck");
        return;
    }
}

static void a_failure_is_the_first_in_row_order_and_drops_the_commands(void **state) {
    (void)state;
    for (uint32_t threads = 1; threads <= 8; threads *= 2) {
        const bool stops = threads % 3 == 1;
        neap_world *world = small_world(
            (neap_world_def){.threads = threads, .on_error = stops ? NEAP_STOP : NEAP_DISABLE});
        spawn_numbered(world, 5000, NULL);
        OK(neap_world_system(
            world, SYSTEM(.name = "s",
                          .body = KERNEL(.run = despawn_and_fail, .columns = counting.columns))));
        EXPECT(stops ? NEAP_FAILED : NEAP_OK, neap_world_step(world, 3), "");
        assert_string_equal(stops ? neap_world_error(world) : neap_world_failure(world, 0)->message,
                            "bad luck (system \"s\", tick 1, entity 700)");
        assert_null(neap_world_failure(world, !stops));
        assert_int_equal(neap_world_tick(world), stops ? 0 : 3);
        assert_int_equal(neap_world_stats(world).entities, 5000);
        neap_world_destroy(world, NULL);
    }
}

static void stop_on_3(const neap_batch *batch) {
    if (batch->tick == 3) neap_stop(batch);
}

static void stop_ends_a_step_after_its_tick(void **state) {
    neap_world *world = *state;
    OK(neap_world_system(world, SYSTEM(.name = "s", .body = KERNEL(.run = stop_on_3))));
    OK(neap_world_step(world, 10));
    assert_true(neap_world_tick(world) == 3 && neap_world_stats(world).stopped);
    OK(neap_world_step(world, 2));
    assert_true(neap_world_tick(world) == 5 && !neap_world_stats(world).stopped);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(systems_run_by_phase_then_constraints_then_declaration),
        WORLD_TEST(every_when_enable_and_remove_decide_what_runs),
        WORLD_TEST(a_cycle_stops_the_step_until_it_is_broken),
        WORLD_TEST(a_bad_system_is_refused_and_leaves_its_name_free),
        WORLD_TEST(definitions_are_copied),
        WORLD_TEST(a_bad_pack_is_refused),
        WORLD_TEST(the_world_refuses_calls_from_systems_loops_and_observers),
        WORLD_TEST(a_kernels_misuse_fails_its_system_and_changes_nothing),
        WORLD_TEST(a_failure_is_the_first_in_row_order_and_drops_the_commands),
        WORLD_TEST(stop_ends_a_step_after_its_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
