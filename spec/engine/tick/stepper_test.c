/* A tick beside the host, and a background step's events, from a C host. */
#include "support.h"

#include <pthread.h>
#include <unistd.h>

typedef struct scene {
    pthread_t host;
    atomic_bool is_open;  /* the gate that `await_gate` stands at */
    atomic_int elsewhere; /* calls of main-thread code on another thread */
    int calls;
} scene;

static void await_gate(const neap_batch *batch) {
    for (int i = 0; i < 20000 && !((scene *)batch->user)->is_open; i++) usleep(500);
    for (uint32_t i = 0; i < batch->count; i++) ((int32_t *)batch->columns[0])[i] += 3;
}

static void note_thread(const neap_batch *batch) {
    scene *scene = batch->user;
    scene->elsewhere += !pthread_equal(pthread_self(), scene->host);
    scene->calls++;
}

static void fail_now(const neap_batch *batch) {
    neap_fail(batch, 0, "no luck");
}

static const neap_column WRITES_A[] = {{"A.n", NEAP_I32, NEAP_WRITE}, {0}};
static const neap_kernel AWAIT = {.run = await_gate, .columns = WRITES_A};
static const neap_kernel NOTE = {.run = note_thread, .columns = WRITES_A};
static const neap_kernel FAIL_NOW = {.run = fail_now};

static void declare(neap_world *world, scene *scene) {
    scene->host = pthread_self();
    spawn_numbered(world, 100, NULL);
    OK(neap_world_system(world, SYSTEM(.name = "await", .body = &AWAIT, .user = scene)));
    OK(neap_world_system(
        world, SYSTEM(.name = "note", .body = &NOTE, .user = scene, .main_thread = true)));
}

static void is_closed_until_the_tick_has_been_waited_for(void **state) {
    neap_world *world = *state;
    scene scene = {0};
    declare(world, &scene);
    OK(neap_world_step_async(world));
    assert_false(neap_world_step_done(world));
    REFUSED(neap_world_step(world, 1), "neap_world_step_wait");
    REFUSED(neap_world_step_async(world), "under way");
    assert_null(neap_world_resource_field(world, "R.n", NEAP_I32));
    assert_false(neap_world_alive(world, 1));
    assert_int_equal(0, neap_world_tick(world));
    scene.is_open = true;
    while (!neap_world_step_done(world)) usleep(100);
    OK(neap_world_step_wait(world));
    assert_int_equal(1, neap_world_tick(world));
    assert_int_equal(3, number_of(world, 1, "A.n"));
    OK(neap_world_step_wait(world));
}

static void gives_the_hash_of_step_and_keeps_main_thread_systems_on_the_host(void **state) {
    neap_world *world = *state, *plain = small_world((neap_world_def){.threads = 1});
    scene ours = {.is_open = true}, theirs = {.is_open = true};
    declare(world, &ours);
    declare(plain, &theirs);
    for (int i = 0; i < 50; i++) {
        OK(neap_world_step_async(world));
        assert_int_equal(NEAP_OK, neap_world_step(plain, 1));
        OK(neap_world_step_wait(world));
    }
    assert_string_equal(digest_of(plain).hex, digest_of(world).hex);
    assert_int_equal(50, ours.calls);
    assert_int_equal(0, ours.elsewhere);
    neap_world_destroy(plain, NULL);
}

static void reports_a_failure_from_wait_or_else_from_destroy(void **state) {
    (void)state;
    neap_world *world = small_world((neap_world_def){.threads = 2});
    neap_error error;
    OK(neap_world_system(world, SYSTEM(.name = "unlucky", .body = &FAIL_NOW)));
    OK(neap_world_step_async(world));
    EXPECT(NEAP_FAILED, neap_world_step_wait(world), "no luck");
    OK(neap_world_step_async(world));
    assert_int_equal(NEAP_FAILED, neap_world_destroy(world, &error));
    assert_non_null(strstr(error.message, "no luck"));
}

static void emit_digits(const neap_batch *batch) {
    neap_emit(batch, 0, 0, &(int32_t){1});
    neap_emit_after(batch, 0, 0, &(int32_t){2}, 0);
}

static void emit_message(const neap_batch *batch, void *const *state, const void *message,
                         size_t size) {
    (void)state;
    (void)size;
    neap_emit(batch, 0, 0, message);
}

static void lands_the_events_of_a_steps_kernel(void **state) {
    neap_world *world = *state;
    const uint32_t event = BUNDLE({"E.n", NEAP_I32, NEAP_READ});
    neap_background_def def = {
        .system = {.name = "digits"},
        .step = KERNEL(.run = emit_digits,
                       .bundles = BUNDLES({.fields = COLUMNS({"A.n", NEAP_I32, NEAP_WRITE})})),
        .on_message = emit_message};
    REFUSED(neap_world_background(world, &def), "can only be an event");
    def.step = KERNEL(.run = emit_digits,
                      .bundles = BUNDLES({.fields = COLUMNS({"E.n", NEAP_I32, NEAP_WRITE})}));
    OK(neap_world_background(world, &def));
    OK(neap_world_post(world, "digits", &(int32_t){7}, sizeof(int32_t), NULL));
    OK(neap_world_step(world, 1));
    assert_false(neap_world_step_event(world, event, 0, NULL));
    OK(neap_world_step(world, 1));
    int32_t digits = 0, digit;
    for (size_t i = 0; neap_world_step_event(world, event, i, &digit); i++)
        digits = digits * 10 + digit;
    assert_int_equal(712, digits);
    OK(neap_world_check_events(world, event));
    for (int i = 0; i <= 65536; i++) OK(neap_world_emit_after(world, event, &digit, 1e-3));
    OK(neap_world_step(world, 1));
    assert_int_equal(NEAP_LIMIT, neap_world_check_events(world, event));
    OK(neap_world_remove_system(world, "digits"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        THREADS_TEST(is_closed_until_the_tick_has_been_waited_for),
        THREADS_TEST(gives_the_hash_of_step_and_keeps_main_thread_systems_on_the_host),
        cmocka_unit_test(reports_a_failure_from_wait_or_else_from_destroy),
        WORLD_TEST(lands_the_events_of_a_steps_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
