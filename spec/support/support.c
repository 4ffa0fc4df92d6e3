#include "support.h"

#include <stdlib.h>

void check_status(const neap_world *world, neap_status status, neap_status expected,
                  const char *words, const char *file, int line) {
    /* With no words to find, the call may have destroyed the world. */
    if (status == expected && (!*words || strstr(neap_world_error(world), words))) return;
    print_error("wanted status %d and \"%s\", got status %d and \"%s\"\n", expected, words, status,
                neap_world_error(world));
    _fail(file, line);
}

uint32_t bundle_of(neap_world *world, const neap_column *fields) {
    uint32_t bundle = 0;
    OK(neap_world_bundle(world, &(neap_bundle){.fields = fields}, &bundle));
    return bundle;
}

uint32_t count_with(neap_world *world, const char *const *with) {
    uint32_t count = 0;
    OK(neap_world_count(world, with, NULL, &count));
    return count;
}

digest digest_of(neap_world *world) {
    digest digest;
    OK(neap_world_hash(world, digest.hex));
    return digest;
}

neap_world *small_world(neap_world_def def) {
    neap_world *world = neap_world_create(&def, NULL);
    assert_non_null(world);
    const neap_field_def n = {.name = "n", .type = NEAP_I32};
    OK(neap_world_component(world, DATA(.name = "A", .fields = FIELDS(n))));
    OK(neap_world_component(world, DATA(.name = "B", .fields = FIELDS(n))));
    OK(neap_world_component(world, DATA(.name = "Tag")));
    OK(neap_world_resource(
        world, DATA(.name = "R", .fields = FIELDS(n, {.name = "sum", .type = NEAP_F64}))));
    OK(neap_world_event(world, DATA(.name = "E", .fields = FIELDS(n))));
    return world;
}

void spawn_numbered(neap_world *world, int32_t count, neap_entity *entities) {
    const uint32_t bundle = BUNDLE({"A.n", NEAP_I32, NEAP_WRITE});
    for (int32_t n = 0; n < count; n++)
        OK(neap_world_spawn(world, bundle, &n, entities ? &entities[n] : NULL));
}

int32_t number_of(neap_world *world, neap_entity entity, const char *field) {
    int32_t number = 0;
    OK(neap_world_get(world, entity, BUNDLE({field, NEAP_I32, NEAP_READ}), &number));
    return number;
}

void set_number(neap_world *world, neap_entity entity, const char *field, int32_t number) {
    OK(neap_world_add(world, entity, BUNDLE({field, NEAP_I32, NEAP_WRITE}), &number));
}

void count_rows(const neap_batch *batch) {
    atomic_fetch_add_explicit((atomic_int *)batch->user, (int)batch->count, memory_order_relaxed);
}

int open_world(void **state) {
    *state = small_world((neap_world_def){.threads = (uint32_t)(uintptr_t)*state});
    return 0;
}

int close_world(void **state) {
    return (int)neap_world_destroy(*state, NULL);
}

static void *ration_resize(void *user, void *block, size_t size) {
    ration *ration = user;
    if (size == 0) {
        atomic_fetch_sub_explicit(&ration->blocks, block != NULL, memory_order_relaxed);
        free(block);
        return NULL;
    }
    const long request = atomic_fetch_add_explicit(&ration->requests, 1, memory_order_relaxed) + 1;
    if (request >= ration->first_refused && request <= ration->last_refused) {
        atomic_fetch_add_explicit(&ration->refusals, 1, memory_order_relaxed);
        return NULL;
    }
    if (block) return realloc(block, size);
    atomic_fetch_add_explicit(&ration->blocks, 1, memory_order_relaxed);
    return memset(malloc(size), 0x5a, size);
}

neap_allocator ration_allocator(ration *ration) {
    return (neap_allocator){ration_resize, ration};
}
