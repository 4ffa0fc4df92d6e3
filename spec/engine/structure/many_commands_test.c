/* What can go wrong while many commands and events are applied in parallel. */
#include "support.h"

enum {
    ROWS = 20000,
    TICKS = 4
};

/* Under TSan, refusing every allocation in turn would take minutes. */
#ifdef __SANITIZE_THREAD__
#define STRIDE 29
#else
#define STRIDE 1
#endif

enum {
    A,
    B,
    E
};

static void command(const neap_batch *batch) {
    const int32_t *numbers = batch->columns[0];
    for (uint32_t i = 0; i < batch->count; i++) {
        const int32_t n = numbers[i], next = n + ROWS;
        if (batch->tick == 1) neap_set(batch, i, 1 + (neap_entity)n * 7 % ROWS, A, &n);
        if (batch->tick == 2 && n % 2) neap_despawn(batch, i, batch->entities[i]);
        if (batch->tick == 2 && n % 5) neap_spawn(batch, i, A, &next);
        if (batch->tick == 3 && n % 3) neap_add(batch, i, batch->entities[i], B, &n);
        if (batch->tick == 4) neap_emit(batch, i, E, &n);
    }
}

static void listen(const neap_batch *batch) {
    int32_t n, *heard = batch->resources[0];
    for (size_t i = 0; neap_event(batch, 0, i, &n); i++) *heard = (*heard * 3 + n) % 1000003;
}

static neap_world *open_commanding(uint32_t threads, ration *ration) {
    neap_world *world =
        small_world((neap_world_def){.threads = threads, .allocator = ration_allocator(ration)});
    spawn_numbered(world, ROWS, NULL);
    OK(neap_world_system(
        world,
        SYSTEM(.name = "command",
               .body = KERNEL(.run = command, .columns = COLUMNS({"A.n", NEAP_I32, NEAP_READ}),
                              .bundles =
                                  BUNDLES({.fields = COLUMNS({"A.n", NEAP_I32, NEAP_WRITE})},
                                          {.fields = COLUMNS({"B.n", NEAP_I32, NEAP_WRITE})},
                                          {.fields = COLUMNS({"E.n", NEAP_I32, NEAP_WRITE})})))));
    OK(neap_world_system(
        world,
        SYSTEM(.name = "listen",
               .body =
                   KERNEL(.run = listen, .resources = COLUMNS({"R.n", NEAP_I32, NEAP_WRITE}),
                          .bundles = BUNDLES({.fields = COLUMNS({"E.n", NEAP_I32, NEAP_READ})})))));
    return world;
}

static void a_refusal_is_reported_or_changes_nothing(void **state) {
    ration plenty = {0};
    neap_world *world = open_commanding(1, &plenty);
    OK(neap_world_step(world, TICKS));
    const digest expected = digest_of(world);
    OK(neap_world_destroy(world, NULL));
    for (long refused = 1, refusals = 1; refusals; refused += STRIDE) {
        ration ration = {0};
        world = open_commanding((uint32_t)(uintptr_t)*state, &ration);
        ration.first_refused = ration.last_refused = ration.requests + refused;
        const neap_status status = neap_world_step(world, TICKS);
        refusals = ration.refusals;
        ration.first_refused = ration.last_refused = 0;
        if (status == NEAP_OK) {
            assert_string_equal(digest_of(world).hex, expected.hex);
        } else {
            EXPECT(NEAP_NO_MEMORY, status, "out of memory");
            OK(neap_world_step(world, TICKS));
        }
        OK(neap_world_destroy(world, NULL));
        assert_int_equal(ration.blocks, 0);
    }
}

/* Gives Link, which no entity has, a number that only looks like one of this run's placeholders. */
static void link_to_nothing(const neap_batch *batch) {
    const neap_entity nothing = (neap_entity)128 << 40, shift = *(const neap_entity *)batch->user;
    for (uint32_t i = 0; i < batch->count; i++)
        neap_set(batch, i, 1 + (batch->entities[i] - 1 + shift) % ROWS, 0, &nothing);
}

static void a_bad_placeholder_is_refused_in_a_set_that_is_dropped(void **state) {
    for (neap_entity shift = 0; shift < 2; shift++) {
        neap_world *world = small_world((neap_world_def){.threads = (uint32_t)(uintptr_t)*state});
        OK(neap_world_component(
            world, DATA(.name = "Link", .fields = FIELDS({.name = "to", .type = NEAP_ENTITY}))));
        spawn_numbered(world, ROWS, NULL);
        OK(neap_world_system(
            world,
            SYSTEM(.name = "link", .user = &shift,
                   .body = KERNEL(.run = link_to_nothing,
                                  .columns = COLUMNS({"A.n", NEAP_I32, NEAP_READ}),
                                  .bundles = BUNDLES({.fields = COLUMNS({"Link.to", NEAP_ENTITY,
                                                                         NEAP_WRITE})})))));
        EXPECT(NEAP_FAILED, neap_world_step(world, 1), "placeholder");
        OK(neap_world_destroy(world, NULL));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(a_refusal_is_reported_or_changes_nothing, (void *)2),
        cmocka_unit_test_prestate(a_refusal_is_reported_or_changes_nothing, (void *)8),
        cmocka_unit_test_prestate(a_bad_placeholder_is_refused_in_a_set_that_is_dropped, (void *)1),
        cmocka_unit_test_prestate(a_bad_placeholder_is_refused_in_a_set_that_is_dropped, (void *)8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
