/* List fields, through kernels and neap.h. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

#define LIST_OF(called, ...)                                                                       \
    { .name = called, .type = NEAP_LIST, .of = __VA_ARGS__ }

enum {
    ROWS = 600,
    LONGEST = 160
};

static neap_entity spawn(neap_world *world, uint32_t bundle, const void *values) {
    neap_entity entity;
    OK(neap_world_spawn(world, bundle, values, &entity));
    return entity;
}

static const void *items_of(neap_world *world, neap_entity entity, const char *field,
                            neap_type type, uint32_t *count) {
    neap_list list;
    OK(neap_world_get(world, entity, BUNDLE({field, type, NEAP_WRITE}), &list));
    return neap_world_list_items(world, list, count);
}

/* ---- Against a model ---- */

typedef struct model {
    int32_t items[LONGEST];
    uint32_t count;
} model;

/* By A.n. `copies` are what each row's Copy must hold. */
static model models[ROWS], copies[ROWS], before[ROWS];
static bool reported[ROWS];

static bool holds(const neap_batch *batch, neap_list list, const model *model) {
    uint32_t count;
    const void *items = neap_list_items(batch, list, &count);
    return count == model->count && memcmp(items, model->items, count * sizeof(int32_t)) == 0;
}

/* Most edits are at the ends, where a list goes on using a buffer that its copies share. */
static bool edit(const neap_batch *batch, uint32_t row, uint64_t *draws, neap_list *list,
                 model *model) {
#define BELOW(limit) (uint32_t)(neap_random(batch, row, (*draws)++) * (limit))
    const uint32_t kind = BELOW(8), count = model->count;
    uint32_t at = count, removed = 0, added = 0;
    if (kind < 3) added = BELOW(6);
    if (kind == 3 || kind == 4) removed = BELOW(count < 5 ? count + 1 : 5);
    if (kind == 3 || kind == 4) at = kind == 3 ? 0 : count - removed;
    if (kind == 5) at = BELOW(count + 1), added = removed = at < count;
    if (kind == 6) at = BELOW(count + 1), removed = BELOW(count - at + 1) / 4, added = BELOW(9);
    if (count - removed + added > LONGEST) at = added = 0, removed = count;
    int32_t *items = neap_list_splice(batch, list, NEAP_I32, at, removed, added);
    if (!items) return false;
    memmove(model->items + at + added, model->items + at + removed,
            (count - at - removed) * sizeof *items);
    model->count += added - removed;
    for (uint32_t i = 0; i < added; i++) model->items[at + i] = items[i] = (int32_t)BELOW(2);
    return true;
}

static void churn(const neap_batch *batch) {
    const int32_t *numbers = batch->columns[0];
    neap_list *own = batch->columns[1], *copy = batch->columns[2];
    for (uint32_t row = 0; row < batch->count; row++) {
        model *model = &models[numbers[row]], *copied = &copies[numbers[row]];
        uint64_t used = 0, *draws = &used;
        for (uint32_t left = BELOW(3); left; left--)
            if (!edit(batch, row, draws, &own[row], model)) return;
        if (!holds(batch, own[row], model) || !holds(batch, copy[row], copied))
            return neap_fail(batch, row, "a list is not as its model");
        const uint32_t kind = BELOW(8);
        if (kind == 0) copy[row] = neap_list_copy(batch, own[row]);
        if (kind == 1) neap_set(batch, row, batch->entities[row], 0, &own[row]);
        if (kind < 2) *copied = *model;
        if (kind == 2 && !edit(batch, row, draws, &copy[row], copied)) return;
    }
}

static void note_changes(const neap_batch *batch) {
    for (uint32_t row = 0; row < batch->count; row++)
        reported[((const int32_t *)batch->columns[0])[row]] = true;
}

static const neap_kernel CHURN = {
    .run = churn,
    .columns = COLUMNS({"A.n", NEAP_I32, NEAP_READ}, {"Own.items[]", NEAP_I32, NEAP_WRITE},
                       {"Copy.items[]", NEAP_I32, NEAP_WRITE}),
    .bundles = BUNDLES({COLUMNS({"Copy.items[]", NEAP_I32, NEAP_WRITE}), NULL})};
static const neap_kernel NOTE = {.run = note_changes,
                                 .columns = COLUMNS({"A.n", NEAP_I32, NEAP_READ})};

static neap_world *churning_world(uint32_t threads, bool watched) {
    neap_world *world = small_world((neap_world_def){.threads = threads});
    const double start[] = {1, 0, 1, 1, 0, 1, 1, 1, 0, 1};
    OK(neap_world_component(
        world, DATA(.name = "Own",
                    .fields = FIELDS(LIST_OF("items", NEAP_I32, .count = 10, .initials = start)))));
    OK(neap_world_component(world,
                            DATA(.name = "Copy", .fields = FIELDS(LIST_OF("items", NEAP_I32)))));
    OK(neap_world_system(world, SYSTEM(.name = "churn", .body = &CHURN)));
    if (watched)
        OK(neap_world_system(world,
                             SYSTEM(.name = "note", .body = &NOTE, .changed = NAMES("Own"))));
    const uint32_t bundle = BUNDLE({"A.n", NEAP_I32, NEAP_WRITE}, {"Own", NEAP_TAG, NEAP_WRITE},
                                   {"Copy", NEAP_TAG, NEAP_WRITE});
    for (int32_t n = 0; n < ROWS; n++) {
        spawn(world, bundle, &n);
        models[n] = (model){{1, 0, 1, 1, 0, 1, 1, 1, 0, 1}, 10};
        copies[n].count = 0;
    }
    return world;
}

static bool differ(const model *a, const model *b) {
    return a->count != b->count || memcmp(a->items, b->items, a->count * sizeof(int32_t)) != 0;
}

static digest churn_for(uint32_t threads, bool watched, bool restores) {
    neap_world *world = churning_world(threads, watched);
    neap_snapshot *snapshot = NULL;
    for (int tick = 0; tick < 120; tick++) {
        memcpy(before, models, sizeof models);
        memset(reported, 0, sizeof reported);
        OK(neap_world_step(world, 1));
        for (int n = 0; watched && tick && n < ROWS; n++)
            assert_int_equal(reported[n], differ(&before[n], &models[n]));
        if (!restores || tick % 16) continue;
        OK(neap_world_snapshot(world, &snapshot));
        OK(neap_world_restore(world, snapshot));
    }
    const digest digest = digest_of(world);
    neap_snapshot_free(snapshot);
    neap_world_destroy(world, NULL);
    return digest;
}

static void lists_are_values_on_any_threads_and_through_snapshots(void **state) {
    (void)state;
    const digest expected = churn_for(1, false, false);
    assert_string_equal(churn_for(2, false, true).hex, expected.hex);
    assert_string_equal(churn_for(8, false, false).hex, expected.hex);
}

static void a_change_filter_goes_by_content(void **state) {
    (void)state;
    const digest expected = churn_for(1, true, false);
    assert_string_equal(churn_for(8, true, true).hex, expected.hex);
}

/* ---- Time and memory ---- */

typedef struct counted {
    size_t bytes;
} counted;

static void *count_bytes(void *user, void *block, size_t size) {
    ((counted *)user)->bytes += size;
    if (size) return realloc(block, size);
    free(block);
    return NULL;
}

/* A log, and a queue that is as long from tick 3000 on. */
static void log_and_queue(const neap_batch *batch) {
    const neap_entity spawned = neap_spawn(batch, 0, 0, NULL);
    neap_despawn(batch, 0, spawned);
    for (int i = 0; i < 2; i++) {
        neap_entity *added = neap_list_append(batch, batch->columns[i], NEAP_ENTITY, 1);
        if (added) *added = spawned;
    }
    if (batch->tick > 3000) neap_list_splice(batch, batch->columns[1], NEAP_ENTITY, 0, 1, 0);
}

static void do_nothing(const neap_batch *batch) {
    (void)batch;
}

static void a_watched_log_or_queue_is_not_copied_each_tick(void **state) {
    (void)state;
    counted counted = {0};
    neap_world *world =
        small_world((neap_world_def){.threads = 1, .allocator = {count_bytes, &counted}});
    OK(neap_world_component(
        world, DATA(.name = "L",
                    .fields = FIELDS(LIST_OF("log", NEAP_ENTITY), LIST_OF("queue", NEAP_ENTITY)))));
    OK(neap_world_system(
        world, SYSTEM(.name = "add",
                      .body = KERNEL(.run = log_and_queue,
                                     .columns = COLUMNS({"L.log[]", NEAP_ENTITY, NEAP_WRITE},
                                                        {"L.queue[]", NEAP_ENTITY, NEAP_WRITE}),
                                     .bundles = BUNDLES(
                                         {COLUMNS({"Tag", NEAP_TAG, NEAP_WRITE}), NULL})))));
    OK(neap_world_system(
        world, SYSTEM(.name = "watch", .body = KERNEL(.run = do_nothing), .changed = NAMES("L"))));
    const neap_entity entity = spawn(world, BUNDLE({"L", NEAP_TAG, NEAP_WRITE}), NULL);
    counted.bytes = 0;
    OK(neap_world_step(world, 20000));
    assert_true(counted.bytes < 20000 * 1000); /* copying would take 80,000 bytes a tick */
    uint32_t count;
    const neap_entity *log = items_of(world, entity, "L.log[]", NEAP_ENTITY, &count);
    assert_int_equal(count, 20000);
    for (uint32_t i = 1; i < count; i++) assert_true(log[i] != log[i - 1] && log[i] >> 46 == 0);
    assert_memory_equal(items_of(world, entity, "L.queue[]", NEAP_ENTITY, &count), log + 17000,
                        3000 * sizeof *log);
    assert_int_equal(count, 3000);
    neap_world_destroy(world, NULL);
}

static void replace_by_command(const neap_batch *batch) {
    for (uint32_t row = 0; row < batch->count; row++) {
        char text[32];
        const int length = snprintf(text, sizeof text, "%d", (int)batch->tick);
        neap_list list = 0;
        neap_string *items = neap_list_append(batch, &list, NEAP_STRING, 20);
        if (!items) return;
        items[19] = neap_intern(batch, text, (size_t)length);
        neap_set(batch, row, batch->entities[row], 0, &list);
    }
}

static void replaced_lists_are_freed_and_kept_ones_keep_their_strings(void **state) {
    neap_world *world = *state;
    OK(neap_world_component(world,
                            DATA(.name = "L", .fields = FIELDS(LIST_OF("texts", NEAP_STRING)))));
    OK(neap_world_system(
        world,
        SYSTEM(.name = "replace", .with = NAMES("Tag"),
               .body = KERNEL(.run = replace_by_command,
                              .bundles = BUNDLES(
                                  {COLUMNS({"L.texts[]", NEAP_STRING, NEAP_WRITE}), NULL})))));
    neap_entity entities[1000];
    OK(neap_world_spawn_many(world,
                             BUNDLE({"L", NEAP_TAG, NEAP_WRITE}, {"Tag", NEAP_TAG, NEAP_WRITE}),
                             NULL, 1000, entities));
    OK(neap_world_step(world, 20));
    OK(neap_world_remove(world, entities[0], BUNDLE({"Tag", NEAP_TAG, NEAP_WRITE})));
    const uint64_t memory = neap_world_stats(world).memory;
    OK(neap_world_step(world, 200));
    assert_true(neap_world_stats(world).memory < memory + (1 << 20));
    assert_true(neap_world_stats(world).strings < 10);
    const neap_string *kept = items_of(world, entities[0], "L.texts[]", NEAP_STRING, NULL);
    assert_string_equal(neap_world_text(world, kept[19], NULL), "20");
}

/* ---- Where lists may be ---- */

static void send_placeholders(const neap_batch *batch) {
    neap_list *resource = batch->resources[0];
    neap_entity *added = neap_list_append(batch, resource, NEAP_ENTITY, 1);
    if (!added) return;
    *added = neap_spawn(batch, 0, 0, resource);
    neap_emit(batch, 0, 1, resource);
    neap_spawn(batch, 0, 0, resource);
}

static void receive_ids(const neap_batch *batch) {
    neap_list list;
    for (size_t i = 0; neap_event(batch, 0, i, &list); i++)
        *(neap_entity *)batch->user = *(const neap_entity *)neap_list_items(batch, list, NULL);
}

static void placeholders_in_lists_become_ids(void **state) {
    neap_world *world = *state;
    const neap_field_def *fields = FIELDS(LIST_OF("ids", NEAP_ENTITY));
    OK(neap_world_component(world, DATA(.name = "Group", .fields = fields, .shared = true)));
    OK(neap_world_resource(world, DATA(.name = "All", .fields = fields)));
    OK(neap_world_event(world, DATA(.name = "Sent", .fields = fields)));
    OK(neap_world_phase(world, "later", NULL, NULL));
    neap_entity received = 0;
    const neap_kernel send = {
        .run = send_placeholders,
        .resources = COLUMNS({"All.ids[]", NEAP_ENTITY, NEAP_WRITE}),
        .bundles = BUNDLES({COLUMNS({"Group.ids[]", NEAP_ENTITY, NEAP_WRITE}), NULL},
                           {COLUMNS({"Sent.ids[]", NEAP_ENTITY, NEAP_WRITE}), NULL})};
    const neap_kernel receive = {
        .run = receive_ids,
        .bundles = BUNDLES({COLUMNS({"Sent.ids[]", NEAP_ENTITY, NEAP_READ}), NULL})};
    OK(neap_world_system(world, SYSTEM(.name = "send", .body = &send)));
    OK(neap_world_system(
        world, SYSTEM(.name = "receive", .body = &receive, .user = &received, .phase = "later")));
    OK(neap_world_step(world, 1));
    assert_true(neap_world_has(world, received, "Group"));
    const neap_list *all = neap_world_resource_field(world, "All.ids[]", NEAP_ENTITY);
    assert_int_equal(*(const neap_entity *)neap_world_list_items(world, *all, NULL), received);
    assert_int_equal(
        *(const neap_entity *)items_of(world, received + 1, "Group.ids[]", NEAP_ENTITY, NULL),
        received);
}

static void list_rows(const neap_batch *batch) {
    char *text = batch->user;
    sprintf(text + strlen(text), "%u of %u; ", batch->count,
            *(const uint8_t *)neap_list_items(batch, *(neap_list *)batch->columns[0], NULL));
}

static void equal_shared_lists_share_a_table(void **state) {
    neap_world *world = *state;
    OK(neap_world_component(
        world, DATA(.name = "S", .fields = FIELDS(LIST_OF("bytes", NEAP_U8)), .shared = true)));
    for (uint8_t i = 0; i < 5; i++) {
        neap_list list;
        OK(neap_world_list(world, NEAP_U8, (uint8_t[]){7 - i % 2, 9}, 2, &list));
        spawn(world, BUNDLE({"S.bytes[]", NEAP_U8, NEAP_WRITE}), &list);
    }
    char text[64] = "";
    OK(neap_world_each(
        world, KERNEL(.run = list_rows, .columns = COLUMNS({"S.bytes[]", NEAP_U8, NEAP_READ})),
        text));
    assert_string_equal(text, "2 of 6; 3 of 7; ");
}

/* ---- Mistakes ---- */

static void misuse(const neap_batch *batch) {
    const uint32_t *how = batch->user;
    neap_list_splice(batch, batch->columns[how[0]], (neap_type)how[1], how[2], how[3], how[4]);
}

static void mistakes_are_refused(void **state) {
    neap_world *world = *state;
    REFUSED(
        neap_world_component(world, DATA(.name = "L", .fields = FIELDS(LIST_OF("a", NEAP_OBJECT)))),
        "the list L.a needs an `of`");
    OK(neap_world_component(
        world, DATA(.name = "L", .fields = FIELDS(LIST_OF("a", NEAP_U8), LIST_OF("b", NEAP_U8)))));
    REFUSED(neap_world_component(world, DATA(.name = "L", .fields = FIELDS(LIST_OF("a", NEAP_I8),
                                                                           LIST_OF("b", NEAP_U8)))),
            "different fields");
    uint32_t bundle;
#define NAMING(name, type)                                                                         \
    neap_world_bundle(world, &(neap_bundle){COLUMNS({name, type, NEAP_WRITE}), NULL}, &bundle)
    REFUSED(NAMING("L.a", NEAP_U8), "L.a is a list; name it as \"L.a[]\"");
    REFUSED(NAMING("L.a[]", NEAP_F32), "L.a is u8, but f32 is needed");
    REFUSED(NAMING("A.n[]", NEAP_I32), "A.n is not a list");
    REFUSED(neap_world_index(world, &(neap_index_def){.name = "i", .key = NAMES("L.a")}),
            "can't be indexed");
    OK(NAMING("L.a[]", NEAP_U8));
    neap_list list;
    OK(neap_world_list(world, NEAP_F32, &(float){1}, 1, &list));
    REFUSED(neap_world_spawn(world, bundle, &list, NULL), "L.a takes a list of u8");
    spawn(world, bundle, NULL);
    const neap_kernel kernel = {
        .run = misuse,
        .columns = COLUMNS({"L.a[]", NEAP_U8, NEAP_WRITE}, {"L.b[]", NEAP_U8, NEAP_READ})};
#define SPLICE(...) neap_world_each(world, &kernel, (uint32_t[]){__VA_ARGS__})
    EXPECT(NEAP_FAILED, SPLICE(0, NEAP_F32, 0, 0, 1), "writes f32 to a list of another type");
    EXPECT(NEAP_FAILED, SPLICE(1, NEAP_U8, 0, 0, 1), "writes L.b; list that as NEAP_WRITE");
    EXPECT(NEAP_FAILED, SPLICE(0, NEAP_U8, 0, 1, 0), "replaces 1 elements from 0, in a list of 0");
    EXPECT(NEAP_LIMIT, SPLICE(0, NEAP_U8, 0, 0, (1 << 26) + 1), "over 67108864 elements");
}

static void a_restore_that_runs_out_of_memory_changes_nothing(void **state) {
    (void)state;
    ration ration = {0};
    neap_world *world =
        small_world((neap_world_def){.threads = 1, .allocator = ration_allocator(&ration)});
    OK(neap_world_component(
        world, DATA(.name = "L", .fields = FIELDS(LIST_OF("a", NEAP_F64, .count = 9)))));
    OK(neap_world_spawn_many(world, BUNDLE({"L", NEAP_TAG, NEAP_WRITE}), NULL, 70, NULL));
    const digest saved = digest_of(world);
    neap_snapshot *snapshot = NULL;
    OK(neap_world_snapshot(world, &snapshot));
    spawn(world, BUNDLE({"L", NEAP_TAG, NEAP_WRITE}), NULL);
    const digest later = digest_of(world);
    for (long n = 1;; n++) {
        ration.first_refused = ration.last_refused = ration.requests + n;
        const neap_status status = neap_world_restore(world, snapshot);
        ration.first_refused = ration.last_refused = 0;
        assert_string_equal(digest_of(world).hex, status == NEAP_OK ? saved.hex : later.hex);
        if (status == NEAP_OK) break;
        assert_int_equal(status, NEAP_NO_MEMORY);
    }
    neap_snapshot_free(snapshot);
    neap_world_destroy(world, NULL);
    assert_int_equal(ration.blocks, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_are_values_on_any_threads_and_through_snapshots),
        cmocka_unit_test(a_change_filter_goes_by_content),
        cmocka_unit_test(a_watched_log_or_queue_is_not_copied_each_tick),
        THREADS_TEST(replaced_lists_are_freed_and_kept_ones_keep_their_strings),
        WORLD_TEST(placeholders_in_lists_become_ids),
        WORLD_TEST(equal_shared_lists_share_a_table),
        WORLD_TEST(mistakes_are_refused),
        cmocka_unit_test(a_restore_that_runs_out_of_memory_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
