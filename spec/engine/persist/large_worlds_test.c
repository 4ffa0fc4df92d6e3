/* A world so large that several threads build its indexes, hash it, capture it and restore it. */
#include "persist/capture.h"
#include "persist/load.h"
#include "support.h"

enum {
    ENTITIES = 40001
};

static neap_world *large_world(uint32_t threads, ration *ration) {
    neap_world *world =
        small_world((neap_world_def){.threads = threads, .allocator = ration_allocator(ration)});
    spawn_numbered(world, ENTITIES, NULL);
    OK(neap_world_index(world, &(neap_index_def){"by_n", NAMES("A.n"), .sorted = true}));
    return world;
}

static bytes body_of(neap_world *world, memory *memory) {
    bytes body = {0};
    assert_true(capture_world(&(writer){.world = world, .memory = memory, .body = &body}));
    return body;
}

static void a_body_has_the_same_bytes_on_any_threads(void **state) {
    (void)state;
    ration ration = {0};
    memory memory;
    memory_init(&memory, ration_allocator(&ration), SIZE_MAX);
    bytes bodies[3];
    for (uint32_t i = 0; i < 3; i++) {
        neap_world *world = large_world((uint32_t[]){1, 2, 8}[i], &ration);
        bodies[i] = body_of(world, &memory);
        OK(neap_world_destroy(world, NULL));
        assert_int_equal(bodies[i].count, bodies[0].count);
        assert_true(memcmp(bodies[i].items, bodies[0].items, bodies[0].count) == 0);
    }
    for (uint32_t i = 0; i < 3; i++) VECTOR_FREE(&memory, &bodies[i]);
}

static void a_body_with_an_id_twice_is_refused(void **state) {
    (void)state;
    ration ration = {0};
    neap_world *world = large_world(8, &ration);
    memory *memory = &world_store(world)->memory;
    bytes body = body_of(world, memory);
    const load_source source = {.body = body.items, .size = body.count};
    assert_true(load_body(world, source));
    neap_entity *ids = NULL;
    for (size_t at = 0; !ids && at + 16 <= body.count; at++)
        if (memcmp(body.items + at, (neap_entity[]){ENTITIES - 1, ENTITIES}, 16) == 0)
            ids = (neap_entity *)(body.items + at);
    assert_non_null(ids);
    ids[1] = 1;
    assert_false(load_body(world, source));
    assert_non_null(strstr(world_store(world)->error.message, "is used twice"));
    VECTOR_FREE(memory, &body);
    OK(neap_world_destroy(world, NULL));
}

/* Uses each job once, and checks whatever it gives. */
static neap_status use_all(neap_world *world, const digest *expected) {
    neap_found found;
    digest hash;
    neap_snapshot *snapshot = NULL;
    neap_status status = neap_world_hash(world, hash.hex);
    if (!status) assert_string_equal(hash.hex, expected->hex);
    if (!status) status = neap_world_snapshot(world, &snapshot);
    if (!status) status = neap_world_restore(world, snapshot);
    if (!status) status = neap_world_range(world, "by_n", NULL, NULL, 0, &found);
    if (!status) assert_int_equal(found.count, ENTITIES);
    for (uint32_t i = 0; !status && i < ENTITIES; i++)
        if (found.entities[i] != i + 1) fail_msg("result %u is out of order", i);
    neap_snapshot_free(snapshot);
    return status;
}

static void any_allocation_may_fail_and_leaves_the_world_as_it_was(void **state) {
    (void)state;
    ration ration = {0};
    neap_world *world = large_world(1, &ration);
    const digest expected = digest_of(world);
    OK(neap_world_destroy(world, NULL));
    long refused = 0;
    do {
        world = large_world(2, &ration);
        ration.refusals = 0;
        ration.first_refused = ration.last_refused = ration.requests + ++refused;
        const neap_status status = use_all(world, &expected);
        assert_true(status == NEAP_OK || (ration.refusals && status == NEAP_NO_MEMORY));
        ration.first_refused = ration.last_refused = 0;
        OK(use_all(world, &expected));
        OK(neap_world_destroy(world, NULL));
        assert_int_equal(ration.blocks, 0);
    } while (ration.refusals);
    assert_true(refused > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_body_has_the_same_bytes_on_any_threads),
        cmocka_unit_test(a_body_with_an_id_twice_is_refused),
        cmocka_unit_test(any_allocation_may_fail_and_leaves_the_world_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
