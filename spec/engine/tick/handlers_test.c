/* Delayed events and `on` systems in a C host, with crashes and with allocations that fail. */
#include "support.h"

#include <math.h>

/* Each event up to number 40 schedules two more. */
static void branch(const neap_batch *batch) {
    int32_t n;
    neap_event(batch, 0, 0, &n);
    for (int32_t next = n * 2; n <= 40 && next <= n * 2 + 1; next++)
        neap_emit_after(batch, 0, 1, &next, neap_random(batch, 0, (uint64_t)next));
}

/* It crashes once, on the event whose number is at `user`. */
static void note(const neap_batch *batch) {
    int32_t n;
    volatile int32_t *crashes_at = batch->user;
    double *sum = batch->resources[0];
    neap_event(batch, 0, 0, &n);
    if (n == *crashes_at) {
        *crashes_at = 0;
        __builtin_trap();
    }
    *sum = *sum / 2 + n + batch->time;
}

static const neap_column handled[] = {{"E.n", NEAP_I32, NEAP_READ}, {0}};
static const neap_column emitted[] = {{"E.n", NEAP_I32, NEAP_WRITE}, {0}};
static const neap_column total[] = {{"R.sum", NEAP_F64, NEAP_WRITE}, {0}};
static const neap_bundle bundles[] = {{.fields = handled}, {.fields = emitted}, {0}};
static const neap_kernel branching = {.run = branch, .bundles = bundles};
static const neap_kernel noting = {.run = note, .resources = total, .bundles = bundles};

/* Makes a call again until it succeeds, and counts the failures. */
#define INSIST(call)                                                                               \
    while ((call) != NEAP_OK) assert_true(++*failures < 3)

static digest play(ration *ration, long refused, int32_t crashes_at, int *failures) {
    neap_world *world = small_world((neap_world_def){.threads = 1,
                                                     .dt = 2,
                                                     .deadline = crashes_at ? 10 : 0,
                                                     .allocator = ration_allocator(ration)});
    const uint32_t bundle = bundle_of(world, emitted);
    neap_snapshot *snapshot = NULL;
    if (refused) ration->first_refused = ration->last_refused = ration->requests + refused;
    INSIST(neap_world_emit_after(world, bundle, &(int32_t){1}, 0.5));
    INSIST(neap_world_system(world, SYSTEM(.name = "branch", .on = "E", .body = &branching)));
    INSIST(neap_world_system(
        world, SYSTEM(.name = "note", .on = "E", .body = &noting, .user = &crashes_at)));
    INSIST(neap_world_step(world, 1));
    INSIST(neap_world_snapshot(world, &snapshot));
    INSIST(neap_world_step(world, 1));
    INSIST(neap_world_restore(world, snapshot));
    assert_true(neap_world_stats(world).timers > 0);
    INSIST(neap_world_step(world, 10 - neap_world_tick(world)));
    ration->first_refused = ration->last_refused = 0;
    assert_true(neap_world_time(world) == 20 && neap_world_stats(world).timers == 0);
    const digest result = digest_of(world);
    neap_snapshot_free(snapshot);
    OK(neap_world_destroy(world, NULL));
    assert_int_equal(ration->blocks, 0);
    return result;
}

static void no_event_is_lost_whichever_allocation_fails(void **state) {
    (void)state;
    int failures = 0;
    const digest expected = play(&(ration){0}, 0, 0, &failures);
    for (long refused = 1;; refused++) {
        ration ration = {0};
        failures = 0;
        assert_string_equal(play(&ration, refused, 0, &failures).hex, expected.hex);
        if (!ration.refusals) break;
    }
}

static void a_call_that_crashes_is_made_again(void **state) {
    (void)state;
    int failures = 0;
    const digest expected = play(&(ration){0}, 0, 0, &failures);
    for (int32_t n = 1; n <= 81; n += 10) {
        failures = 0;
        assert_string_equal(play(&(ration){0}, 0, n, &failures).hex, expected.hex);
        assert_int_equal(failures, 1);
    }
}

static void a_bad_delay_is_refused(void **state) {
    neap_world *world = *state;
    const uint32_t bundle = bundle_of(world, emitted);
    REFUSED(neap_world_emit_after(world, bundle, NULL, -1), "0 or more, not -1");
    REFUSED(neap_world_emit_after(world, bundle, NULL, NAN), "not nan");
    assert_int_equal(neap_world_stats(world).timers, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_event_is_lost_whichever_allocation_fails),
        cmocka_unit_test(a_call_that_crashes_is_made_again),
        WORLD_TEST(a_bad_delay_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
