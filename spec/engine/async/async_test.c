/* Work beside the tick, from a C host. */
#include "async/pending_state.h"
#include "support.h"

#include <math.h>
#include <pthread.h>
#include <unistd.h>

static void add_one(const neap_batch *batch) {
    usleep((useconds_t)(100 * neap_random(batch, 0, 0)));
    ++*(int32_t *)batch->columns[0];
}

static void add_message(const neap_batch *batch, void *const *state, const void *message,
                        size_t size) {
    (void)batch;
    if (size == sizeof(int32_t)) *(int32_t *)state[0] += *(const int32_t *)message;
}

static void publish(const neap_batch *batch, void *const *state) {
    *(int32_t *)batch->resources[0] = *(const int32_t *)state[0];
}

static void twice(const neap_batch *batch) {
    *(int32_t *)batch->columns[1] = 2 * *(const int32_t *)batch->columns[0];
}

static void ask(const neap_batch *batch) {
    const int32_t *n = batch->columns[0];
    for (uint32_t i = 0; i < batch->count && batch->tick % 4 == 1; i++)
        neap_submit(batch, i, "twice", &n[i], sizeof *n, batch->entities[i], 3);
}

static void sum(const neap_batch *batch) {
    for (uint32_t i = 0; i < batch->count; i++)
        atomic_fetch_add((atomic_int *)batch->user, ((const int32_t *)batch->columns[0])[i]);
}

static const neap_column READS_A[] = {{"A.n", NEAP_I32, NEAP_READ}, {0}};
static const neap_kernel ASK = {.run = ask, .columns = READS_A};
static const neap_kernel SUM = {.run = sum, .columns = READS_A};

static neap_status count(neap_world *world,
                         neap_status (*call)(neap_world *, const neap_background_def *)) {
    const neap_background_def counting = {
        .system = {.name = "count",
                   .body = KERNEL(.resources = COLUMNS({"R.n", NEAP_I32, NEAP_WRITE}))},
        .state = FIELDS({.name = "n", .type = NEAP_I32}),
        .step = KERNEL(.run = add_one, .columns = COLUMNS({"State.n", NEAP_I32, NEAP_WRITE})),
        .apply = publish,
        .on_message = add_message};
    return call(world, &counting);
}

static neap_status declare(neap_world *world, atomic_int *total) {
    const neap_task_def doubling = {
        .name = "twice",
        .result = "B",
        .body = KERNEL(.run = twice, .columns = COLUMNS({"Input.n", NEAP_I32, NEAP_READ},
                                                        {"B.n", NEAP_I32, NEAP_WRITE}))};
    const neap_system_def tail = {
        .name = "sum", .body = &SUM, .user = total, .thread = "audio", .tail = true};
    neap_status status = count(world, neap_world_background);
    if (!status) status = neap_world_task(world, &doubling);
    if (!status) status = neap_world_system(world, SYSTEM(.name = "ask", .body = &ASK));
    return status ? status : neap_world_system(world, &tail);
}

static void runs_steps_tasks_and_tails(void **state) {
    neap_world *world = *state;
    neap_entity entities[10];
    atomic_int total = 0;
    uint64_t number;
    spawn_numbered(world, 10, entities);
    OK(declare(world, &total));
    OK(neap_world_post(world, "count", &(int32_t){100}, sizeof(int32_t), &number));
    OK(neap_world_step(world, 1));
    OK(count(world, neap_world_patch_background));
    OK(neap_world_step(world, 3));
    OK(neap_world_remove_system(world, "sum"));
    assert_int_equal(103, *(int32_t *)neap_world_resource_field(world, "R.n", NEAP_I32));
    assert_true(neap_world_handled(world, "count", number));
    assert_int_equal(18, number_of(world, entities[9], "B.n"));
    assert_int_equal(4 * 45, total);
}

static void closes_a_thousand_times_with_work_in_flight(void **state) {
    (void)state;
    for (uint32_t i = 0; i < 1000; i++) {
        ration ration = {0};
        atomic_int total = 0;
        neap_world *world = small_world((neap_world_def){
            .seed = i, .threads = 1 + i % 2, .allocator = ration_allocator(&ration)});
        spawn_numbered(world, 20, NULL);
        OK(declare(world, &total));
        OK(neap_world_step(world, 1));
        assert_int_equal(NEAP_OK, neap_world_destroy(world, NULL));
        assert_int_equal(0, ration.blocks);
    }
}

static void survives_each_refused_allocation(void **state) {
    (void)state;
    for (long nth = 1, refused = 1; refused; nth++) {
        ration ration = {0};
        atomic_int total = 0;
        neap_world *world =
            small_world((neap_world_def){.threads = 1, .allocator = ration_allocator(&ration)});
        spawn_numbered(world, 2, NULL);
        ration.first_refused = ration.last_refused = ration.requests + nth;
        if (declare(world, &total) == NEAP_OK) {
            neap_world_step(world, 2);
            count(world, neap_world_patch_background);
            neap_world_step(world, 2);
        }
        neap_world_destroy(world, NULL);
        assert_int_equal(0, ration.blocks);
        refused = ration.refusals;
    }
}

static void copy_step(void *world, const pending_step *step) {
    assert_true(pending_state_restore_step(world, step));
}

static void copy_result(void *world, const pending_result *result) {
    assert_true(pending_state_restore_result(world, result));
}

static void restores_work_in_flight(void **state) {
    neap_world *const worlds[] = {*state, small_world((neap_world_def){.threads = 1})};
    static atomic_int total;
    for (int i = 0; i < 2; i++) {
        neap_world *world = worlds[i];
        world->options.seed = 1;
        spawn_numbered(world, 5, NULL);
        OK(declare(world, &total));
        OK(neap_world_step(world, 1));
    }
    assert_int_equal(NEAP_OK, neap_world_post(worlds[0], "count", &(int32_t){7}, 4, NULL));
    neap_world *world = worlds[1];
    pending_state_clear(world);
    pending_state_settle(worlds[0], true);
    assert_true(pending_state_visit(
        worlds[0], true, &(pending_state_visitor){world, copy_step, copy_result, NULL, false}));
    const schema *kept = map_get(&world_store(world)->names, "count:state", strlen("count:state"));
    *(int32_t *)kept->value = 1;
    for (int i = 0; i < 2; i++) assert_int_equal(NEAP_OK, neap_world_step(worlds[i], 3));
    assert_int_equal(5, count_with(world, NAMES("B")));
    assert_string_equal(digest_of(worlds[0]).hex, digest_of(world).hex);
    neap_world_destroy(world, NULL);
}

typedef struct guest {
    neap_thread *thread;
    pthread_t self;
    atomic_int calls_here;
    atomic_bool tired;
} guest;

static _Thread_local bool is_guest;

static void *serve(void *argument) {
    guest *guest = argument;
    is_guest = true;
    while (!guest->tired && neap_thread_serve(guest->thread, 0.001)) continue;
    neap_thread_leave(guest->thread);
    return NULL;
}

static void note_thread(const neap_batch *batch) {
    ((guest *)batch->user)->calls_here += is_guest;
}

static const neap_kernel NOTE = {.run = note_thread, .columns = READS_A};

static neap_world *hosting(guest *guest, double deadline) {
    neap_world *world = small_world((neap_world_def){.threads = 1, .on_error = NEAP_DISABLE});
    spawn_numbered(world, 1, NULL);
    OK(neap_world_join(world, "render", &guest->thread));
    OK(neap_world_system(world, SYSTEM(.name = "draw", .body = &NOTE, .user = guest,
                                       .thread = "render", .deadline = deadline)));
    return world;
}

static void runs_systems_and_finalizers_on_a_joined_thread(void **state) {
    (void)state;
    guest guest = {0};
    neap_world *world = hosting(&guest, 0);
    OK(neap_world_observe(world,
                          SYSTEM(.name = "free", .body = &NOTE, .user = &guest, .thread = "render"),
                          NULL, note_thread));
    pthread_create(&guest.self, NULL, serve, &guest);
    OK(neap_world_step(world, 3));
    assert_int_equal(NEAP_OK, neap_world_destroy(world, NULL));
    pthread_join(guest.self, NULL);
    assert_int_equal(4, guest.calls_here);
}

static void expect_gone(neap_world *world) {
    const neap_thread_report *threads;
    OK(neap_world_step(world, 2));
    assert_string_equal("thread", neap_world_failure(world, 0)->kind);
    OK(neap_world_threads(world, &threads));
    assert_string_equal("gone", threads[1].health);
}

static void skips_the_systems_of_a_thread_that_has_left(void **state) {
    (void)state;
    guest guest = {0};
    neap_world *world = hosting(&guest, 0);
    pthread_create(&guest.self, NULL, serve, &guest);
    OK(neap_world_step(world, 1));
    guest.tired = true;
    pthread_join(guest.self, NULL);
    expect_gone(world);
    assert_int_equal(1, guest.calls_here);
    assert_int_equal(NEAP_OK, neap_world_destroy(world, NULL));
}

static void gives_up_on_a_thread_that_never_comes(void **state) {
    (void)state;
    guest guest = {0};
    neap_world *world = hosting(&guest, 0.02);
    expect_gone(world);
    neap_thread_leave(guest.thread);
    assert_int_equal(NEAP_OK, neap_world_destroy(world, NULL));
}

static neap_world *hosting_a_tail(guest *guest, double deadline) {
    neap_world *world = hosting(guest, deadline);
    OK(neap_world_patch_system(world,
                               SYSTEM(.name = "draw", .body = &NOTE, .user = guest,
                                      .thread = "render", .tail = true, .deadline = deadline)));
    return world;
}

static void advances_past_a_tail_whose_thread_is_gone(void **state) {
    (void)state;
    for (int leaves = 0; leaves < 2; leaves++) {
        guest guest = {0};
        neap_world *world = hosting_a_tail(&guest, leaves ? INFINITY : 0.02);
        OK(neap_world_step(world, 1));
        if (leaves) neap_thread_leave(guest.thread);
        for (int i = 0; i < 10000 && neap_world_tick(world) == 1; i++)
            OK(neap_world_advance(world, 1, 1, NULL));
        assert_int_equal(2, neap_world_tick(world));
        assert_string_equal("thread", neap_world_failure(world, 0)->kind);
        if (!leaves) neap_thread_leave(guest.thread);
        assert_int_equal(NEAP_OK, neap_world_destroy(world, NULL));
    }
}

static void lets_a_thread_take_the_place_of_one_that_has_left(void **state) {
    (void)state;
    guest guest = {0};
    neap_thread *second;
    neap_world *world = hosting(&guest, 0);
    assert_int_equal(NEAP_INVALID, neap_world_join(world, "render", &second));
    neap_thread_leave(guest.thread);
    expect_gone(world);
    OK(neap_world_join(world, "render", &guest.thread));
    OK(neap_world_enable(world, "draw", true));
    pthread_create(&guest.self, NULL, serve, &guest);
    OK(neap_world_step(world, 2));
    assert_int_equal(NEAP_OK, neap_world_destroy(world, NULL));
    pthread_join(guest.self, NULL);
    assert_int_equal(2, guest.calls_here);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        THREADS_TEST(runs_steps_tasks_and_tails),
        WORLD_TEST(restores_work_in_flight),
        cmocka_unit_test(closes_a_thousand_times_with_work_in_flight),
        cmocka_unit_test(survives_each_refused_allocation),
        cmocka_unit_test(runs_systems_and_finalizers_on_a_joined_thread),
        cmocka_unit_test(skips_the_systems_of_a_thread_that_has_left),
        cmocka_unit_test(gives_up_on_a_thread_that_never_comes),
        cmocka_unit_test(advances_past_a_tail_whose_thread_is_gone),
        cmocka_unit_test(lets_a_thread_take_the_place_of_one_that_has_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
