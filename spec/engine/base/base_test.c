/* The containers and helpers of base/. */
#include "support.h"

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"

#include <limits.h>

static ration heap_ration;
static memory heap;

static int open_heap(void **state) {
    (void)state;
    heap_ration = (ration){0};
    memory_init(&heap, ration_allocator(&heap_ration), 1 << 24);
    return 0;
}

static int close_heap(void **state) {
    (void)state;
    return heap_ration.blocks != 0 || memory_used(&heap) != 0;
}

static void refuse_all(void) {
    heap_ration.last_refused = LONG_MAX;
}

static void a_map_agrees_with_an_array_through_puts_and_removals(void **state) {
    (void)state;
    /* Few keys keep the table small, so that runs of entries wrap round its end. */
    for (uint64_t key_count = 7; key_count < 600; key_count *= 3) {
        uint64_t keys[600];
        bool present[600] = {0};
        map map = {0};
        for (uint64_t i = 0; i < key_count; i++) keys[i] = neap_mix(i + key_count);
        for (uint64_t turn = 0; turn < 2000; turn++) {
            const uint64_t at = neap_mix(turn) % key_count;
            if (present[at])
                map_remove(&map, &keys[at], sizeof *keys);
            else
                assert_true(map_put(&heap, &map, &keys[at], sizeof *keys, &keys[at]));
            present[at] = !present[at];
            size_t count = 0;
            for (uint64_t i = 0; i < key_count; count += present[i++])
                assert_ptr_equal(map_get(&map, &keys[i], sizeof *keys),
                                 present[i] ? &keys[i] : NULL);
            assert_int_equal(map.count, count);
        }
        map_free(&heap, &map);
    }
}

static void a_map_tells_a_key_from_its_prefix_and_ignores_absent_removals(void **state) {
    map map = {0};
    map_remove(&map, "ab", 2);
    assert_true(map_put(&heap, &map, "ab", 2, state));
    map_remove(&map, "ab", 1);
    assert_null(map_get(&map, "ab", 1));
    assert_ptr_equal(map_get(&map, "ab", 2), state);
    map_free(&heap, &map);
}

static void a_vector_that_cannot_grow_keeps_its_items(void **state) {
    (void)state;
    VECTOR(int) numbers = {0};
    while (numbers.count < 100 || numbers.count < numbers.capacity) {
        const int next = (int)numbers.count;
        assert_true(VECTOR_PUSH(&heap, &numbers, next));
    }
    assert_false(VECTOR_RESERVE(&heap, &numbers, SIZE_MAX / 2));
    refuse_all();
    assert_false(VECTOR_PUSH(&heap, &numbers, -1));
    assert_int_equal(numbers.count, numbers.capacity);
    VECTOR_EACH (number, &numbers) assert_int_equal(*number, number - numbers.items);
    VECTOR_FREE(&heap, &numbers);
}

static void removing_from_a_vector_keeps_the_order(void **state) {
    (void)state;
    bytes text = {0};
    assert_non_null(bytes_append(&heap, &text, "banana", 7));
    VECTOR_REMOVE(&text, 'a');
    assert_string_equal((char *)text.items, "bnn");
    VECTOR_FREE(&heap, &text);
}

static void bits_start_clear_and_are_clear_past_the_end(void **state) {
    (void)state;
    bytes bits = {0};
    assert_true(bits_reserve(&heap, &bits, 16));
    bits_put(&bits, 15, true);
    bits_put(&bits, 16, true);
    bits_put(&bits, 15, false);
    for (size_t i = 0; i < 100; i++) assert_int_equal(bits_has(&bits, i), i == 16);
    VECTOR_FREE(&heap, &bits);
}

static void an_arena_gives_aligned_zeroed_blocks_that_do_not_overlap(void **state) {
    (void)state;
    arena arena = {.memory = &heap};
    uint8_t *blocks[200];
    for (size_t size = 0; size < COUNT(blocks); size++) {
        blocks[size] = size % 2 ? arena_alloc(&arena, size) : arena_lines(&arena, size);
        assert_int_equal((uintptr_t)blocks[size] % (size % 2 ? 16 : CACHE_LINE), 0);
        for (size_t i = 0; size % 2 && i < size; i++) assert_int_equal(blocks[size][i], 0);
        memset(blocks[size], (int)size, size);
    }
    for (size_t size = 0; size < COUNT(blocks); size++)
        for (size_t i = 0; i < size; i++) assert_int_equal(blocks[size][i], size);
    assert_null(arena_alloc(&arena, SIZE_MAX));
    assert_null(arena_lines(&arena, SIZE_MAX));
    arena_free(&arena);
}

static void a_reset_arena_reuses_its_largest_block(void **state) {
    (void)state;
    arena arena = {.memory = &heap};
    assert_true(arena_alloc(&arena, 10) && arena_alloc(&arena, 5000));
    arena_reset(&arena);
    assert_int_equal(heap_ration.blocks, 1);
    refuse_all();
    assert_non_null(arena_alloc(&arena, 5000));
    arena_free(&arena);
}

static void memory_past_the_limit_is_refused_without_asking_the_allocator(void **state) {
    (void)state;
    void *block = memory_resize(&heap, NULL, 1 << 16);
    assert_null(memory_alloc(&heap, heap.limit - 1000));
    assert_null(memory_resize(&heap, block, SIZE_MAX));
    assert_int_equal(heap_ration.requests, 1);
    memory_free(&heap, block);
}

static void nearest_suggests_only_what_is_close(void **state) {
    (void)state;
    char huge[NAME_LIMIT * 2] = {0};
    memset(huge, 'x', sizeof huge - 1);
    const char *const cases[][2] = {{"Positoin", "; did you mean \"Position\"?"},
                                    {"POSITION", "; did you mean \"Position\"?"},
                                    {"Potions", "; did you mean \"Potion\"?"},
                                    {"Wheel", "none"},
                                    {"", "none"},
                                    {huge, "none"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        nearest nearest = {.wanted = cases[i][0]};
        nearest_offer(&nearest, "Potion");
        nearest_offer(&nearest, huge);
        nearest_offer(&nearest, "Position");
        assert_string_equal(nearest_hint(&nearest, "none"), cases[i][1]);
    }
}

static void a_message_that_is_too_long_ends_with_dots(void **state) {
    (void)state;
    neap_error error;
    error_set(&error, NEAP_LIMIT, "%5000d", 1);
    error_append(&error, "after");
    error_prefix(&error, "before");
    assert_memory_equal(error.message, "before ", 7);
    assert_string_equal(error.message + sizeof error.message - 5, " ...");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, open_heap, close_heap)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_map_agrees_with_an_array_through_puts_and_removals),
        TEST(a_map_tells_a_key_from_its_prefix_and_ignores_absent_removals),
        TEST(a_vector_that_cannot_grow_keeps_its_items),
        TEST(removing_from_a_vector_keeps_the_order),
        TEST(bits_start_clear_and_are_clear_past_the_end),
        TEST(an_arena_gives_aligned_zeroed_blocks_that_do_not_overlap),
        TEST(a_reset_arena_reuses_its_largest_block),
        TEST(memory_past_the_limit_is_refused_without_asking_the_allocator),
        TEST(nearest_suggests_only_what_is_close),
        TEST(a_message_that_is_too_long_ends_with_dots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
