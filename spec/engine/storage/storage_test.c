/* Entity slots, chunks and change stamps, where the public API would take too long to get there. */
#include "support.h"

#include "storage/slab.h"
#include "tick/world.h"

static const table *table_of(neap_world *world, neap_entity entity) {
    const store *store = world_store(world);
    assert_true(neap_world_alive(world, entity));
    return store->chunks.items[store->entities.slots.items[entity_slot(entity)].chunk]->table;
}

static void a_slot_whose_generation_runs_out_is_retired(void **state) {
    (void)state;
    neap_world *world = small_world((neap_world_def){.threads = 1, .max_entities = 1});
    const uint32_t tag = BUNDLE({"Tag", NEAP_TAG, NEAP_WRITE});
    neap_entity entity = 0;
    for (neap_entity generation = 0; generation < 1 << GENERATION_BITS; generation++) {
        const neap_entity before = entity;
        OK(neap_world_spawn(world, tag, NULL, &entity));
        assert_true(entity > before && entity < 100000000000000);
        assert_true(neap_world_alive(world, entity) && !neap_world_alive(world, before));
        OK(neap_world_despawn(world, entity));
    }
    EXPECT(NEAP_LIMIT, neap_world_spawn(world, tag, NULL, NULL), "out of ids");
    assert_false(neap_world_alive(world, 1) || neap_world_alive(world, entity));
    assert_int_equal(neap_world_stats(world).entities, 0);
    assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
}

static void freed_slots_are_reused_newest_first(void **state) {
    neap_world *world = *state;
    neap_entity old[3];
    neap_entity again[4];
    spawn_numbered(world, 3, old);
    for (int i = 0; i < 3; i++) OK(neap_world_despawn(world, old[i]));
    spawn_numbered(world, 4, again);
    for (int i = 0; i < 3; i++) assert_int_equal(again[i], old[2 - i] + (1 << SLOT_BITS));
    assert_int_equal(again[3], 4);
}

static void a_first_chunk_starts_small_and_rows_survive_growth_and_removal(void **state) {
    neap_world *world = *state;
    static neap_entity entities[CHUNK_ROWS * 2 + 1];
    spawn_numbered(world, 1, entities);
    const table *table = table_of(world, entities[0]);
    assert_true(table->chunks.items[0]->capacity <= 8);
    OK(neap_world_despawn(world, entities[0]));
    spawn_numbered(world, COUNT(entities), entities);
    assert_int_equal(table->chunks.count, 3);
    for (size_t i = 0; i < COUNT(entities); i += 3) OK(neap_world_despawn(world, entities[i]));
    for (size_t i = 0; i < COUNT(entities); i++)
        if (i % 3) assert_int_equal(number_of(world, entities[i], "A.n"), i);
    assert_int_equal(table->chunks.items[0]->count, CHUNK_ROWS);
}

static void wide_rows_get_short_chunks_whose_columns_start_on_a_line(void **state) {
    neap_world *world = *state;
    OK(neap_world_component(
        world,
        DATA(.name = "Wide", .fields = FIELDS({.name = "a", .type = NEAP_U8, .count = 600001},
                                              {.name = "b", .type = NEAP_U8}))));
    neap_entity entities[3];
    OK(neap_world_spawn_many(world, BUNDLE({"Wide", NEAP_TAG, NEAP_WRITE}), NULL, 3, entities));
    const table *table = table_of(world, entities[0]);
    assert_int_equal(table->chunks.count, 3);
    VECTOR_EACH (chunk, &table->chunks)
        for (uint32_t i = 0; i < table->array_count; i++)
            assert_int_equal((uintptr_t)(*chunk)->columns[table->arrays[i]] % CACHE_LINE, 0);
}

static void an_emptied_table_gives_its_chunks_back_over_time(void **state) {
    neap_world *world = *state;
    static neap_entity entities[CHUNK_ROWS * 12];
    OK(neap_world_spawn_many(world, BUNDLE({"A", NEAP_TAG, NEAP_WRITE}), NULL, COUNT(entities),
                             entities));
    const table *table = table_of(world, entities[0]);
    for (size_t i = 0; i < COUNT(entities); i++) OK(neap_world_despawn(world, entities[i]));
    OK(neap_world_step(world, 200));
    assert_true(table->chunks.count <= 1);
    spawn_numbered(world, CHUNK_ROWS + 1, entities);
    assert_int_equal(number_of(world, entities[CHUNK_ROWS], "A.n"), CHUNK_ROWS);
}

enum {
    SMALL_TABLES = 100,
    SMALL_TABLE_ROWS = 2049
};

/* Checks each row's value, and returns how many of the tables are in a slab. */
static int count_in_slabs(neap_world *world, neap_entity (*entities)[SMALL_TABLE_ROWS]) {
    int count = 0;
    for (int t = 0; t < SMALL_TABLES; t++) {
        count += chunk_is_in_slab(table_of(world, entities[t][0])->chunks.items[0]);
        for (int row = 0; row < SMALL_TABLE_ROWS; row += 64) {
            assert_int_equal(number_of(world, entities[t][row], "A.n"), t * row);
            assert_int_equal(number_of(world, entities[t][row], "S.n"), t);
        }
    }
    return count;
}

/* It steps `ticks` after each table, and returns the bundle. */
static uint32_t fill_small_tables(neap_world *world, neap_entity (*entities)[SMALL_TABLE_ROWS],
                                  uint64_t ticks) {
    OK(neap_world_component(world, DATA(.name = "S", .shared = true,
                                        .fields = FIELDS({.name = "n", .type = NEAP_I32}))));
    const uint32_t bundle = BUNDLE({"A.n", NEAP_I32, NEAP_WRITE}, {"S.n", NEAP_I32, NEAP_WRITE});
    for (int32_t t = 0; t < SMALL_TABLES; t++) {
        for (int32_t row = 0; row < SMALL_TABLE_ROWS; row++)
            OK(neap_world_spawn(world, bundle, (int32_t[]){t * row, t}, &entities[t][row]));
        OK(neap_world_step(world, ticks));
    }
    return bundle;
}

static void no_tick_pauses_to_gather_tables_that_came_a_few_at_a_time(void **state) {
    static neap_entity entities[SMALL_TABLES][SMALL_TABLE_ROWS];
    fill_small_tables(*state, entities, 2);
    assert_int_equal(count_in_slabs(*state, entities), 0);
}

static void many_small_tables_share_a_slab_until_most_have_grown(void **state) {
    neap_world *world = *state;
    static neap_entity entities[SMALL_TABLES][SMALL_TABLE_ROWS];
    const uint32_t bundle = fill_small_tables(world, entities, 0);
    const size_t before = neap_world_stats(world).memory;
    OK(neap_world_step(world, 1));
    assert_int_equal(count_in_slabs(world, entities), SMALL_TABLES);
    assert_true(neap_world_stats(world).memory < before + before / 100);
    for (int32_t t = 0; t < 60; t++)
        OK(neap_world_spawn_many(world, bundle, (int32_t[]){0, t}, SMALL_TABLE_ROWS, NULL));
    assert_int_equal(count_in_slabs(world, entities), SMALL_TABLES - 60);
    OK(neap_world_step(world, 64));
    assert_int_equal(count_in_slabs(world, entities), 0);
}

static void passing_shared_values_leave_no_tables_behind(void **state) {
    neap_world *world = *state;
    OK(neap_world_component(world, DATA(.name = "S", .shared = true,
                                        .fields = FIELDS({.name = "n", .type = NEAP_I32}))));
    neap_entity entity;
    spawn_numbered(world, 1, &entity);
    for (int32_t n = 0; n < 2000; n++) {
        set_number(world, entity, "S.n", n);
        OK(neap_world_step(world, 1));
        assert_int_equal(number_of(world, entity, "S.n"), n);
        assert_int_equal(count_with(world, NAMES("S")), 1);
    }
    assert_true(neap_world_stats(world).tables < 200);
}

/* ---- Rebasing stamps ---- */

static void sign(const neap_batch *batch) {
    uint64_t *sum = batch->user;
    *sum += batch->count ? 0 : neap_mix(batch->tick);
    for (uint32_t row = 0; row < batch->count; row++)
        *sum += neap_mix(batch->entities[row] ^ neap_mix(batch->tick));
}

static schema *schema_named(neap_world *world, const char *name) {
    return map_get(&world_store(world)->names, name, strlen(name));
}

typedef struct signatures {
    uint64_t of[6];
} signatures;

/* What watches of many paces see in 30 ticks, if the clocks jump to `clock` on tick `jump`. */
static signatures watch_session(uint64_t jump, uint32_t clock) {
    neap_world *world = small_world((neap_world_def){.threads = 1});
    signatures seen = {0};
    const neap_system_def defs[COUNT(seen.of)] = {
        {.name = "each", .changed = NAMES("A")},
        {.name = "third", .changed = NAMES("A"), .every = 3},
        {.name = "rare", .changed = NAMES("A"), .every = 14},
        {.name = "added", .added = NAMES("A"), .every = 5},
        {.name = "resource", .changed = NAMES("R")},
        {.name = "slow resource", .changed = NAMES("R"), .every = 4}};
    static const neap_kernel signing = {.run = sign};
    for (size_t i = 0; i < COUNT(defs); i++) {
        neap_system_def def = defs[i];
        def.body = &signing;
        def.user = &seen.of[i];
        OK(neap_world_system(world, &def));
    }
    neap_entity entities[80];
    spawn_numbered(world, 50, entities);
    for (uint64_t tick = 0; tick < 30; tick++) {
        if (tick == jump) schema_named(world, "A")->clock = schema_named(world, "R")->clock = clock;
        set_number(world, entities[neap_mix(tick) % 50], "A.n", -(int32_t)tick);
        set_number(world, entities[neap_mix(~tick) % 50], "B.n", 1);
        spawn_numbered(world, 1, &entities[50 + tick]);
        *(int32_t *)neap_world_resource_field(world, "R.n", NEAP_I32) = (int32_t)tick / 7;
        OK(neap_world_step(world, 1));
    }
    assert_true(schema_named(world, "A")->clock < 1000);
    assert_int_equal(neap_world_destroy(world, NULL), NEAP_OK);
    return seen;
}

static void every_watch_sees_the_same_across_a_rebase(void **state) {
    (void)state;
    const signatures expected = watch_session(UINT64_MAX, 0);
    for (size_t i = 0; i < COUNT(expected.of); i++) assert_int_not_equal(expected.of[i], 0);
    for (uint64_t jump = 0; jump < 20; jump++)
        for (uint32_t margin = 0; margin < 8; margin++) {
            const signatures seen = watch_session(jump, 0x7f000001U - margin);
            assert_memory_equal(&seen, &expected, sizeof seen);
        }
}

static void a_rebase_renumbers_every_row_of_a_large_table(void **state) {
    neap_world *world = *state;
    atomic_int rows = 0;
    static const neap_kernel counting = {.run = count_rows};
    static neap_entity entities[3 * CHUNK_ROWS];
    OK(neap_world_system(
        world, SYSTEM(.name = "count", .body = &counting, .user = &rows, .changed = NAMES("A"))));
    schema_named(world, "A")->clock = 0x7f000001U;
    spawn_numbered(world, COUNT(entities), entities);
    OK(neap_world_step(world, 1));
    assert_true(schema_named(world, "A")->clock < 1000);
    for (size_t i = 0; i < COUNT(entities); i += CHUNK_ROWS)
        set_number(world, entities[i], "A.n", -1);
    OK(neap_world_step(world, 1));
    assert_int_equal(rows, COUNT(entities) + 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_slot_whose_generation_runs_out_is_retired),
        WORLD_TEST(freed_slots_are_reused_newest_first),
        WORLD_TEST(a_first_chunk_starts_small_and_rows_survive_growth_and_removal),
        WORLD_TEST(wide_rows_get_short_chunks_whose_columns_start_on_a_line),
        WORLD_TEST(an_emptied_table_gives_its_chunks_back_over_time),
        WORLD_TEST(no_tick_pauses_to_gather_tables_that_came_a_few_at_a_time),
        WORLD_TEST(many_small_tables_share_a_slab_until_most_have_grown),
        WORLD_TEST(passing_shared_values_leave_no_tables_behind),
        WORLD_TEST(every_watch_sees_the_same_across_a_rebase),
        THREADS_TEST(a_rebase_renumbers_every_row_of_a_large_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
