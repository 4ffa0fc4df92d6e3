/* neap.h: saves and snapshots. */
#include "api/api.h"

#include "os/machine.h"
#include "persist/capture.h"
#include "persist/file.h"
#include "persist/load.h"

/* It has its own memory, as it may outlast its world. */
struct neap_snapshot {
    memory memory;
    bytes body;
};

neap_status neap_world_save(neap_world *world, const char *path) {
    if (!api_is_idle(world) || !api_given(world, path, "path")) return NEAP_INVALID;
    return api_status(world, file_save(world, path));
}

static neap_status finish_load(neap_world *world, bool loaded) {
    const neap_status status = api_status(world, loaded);
    for (size_t i = 0; loaded && i < world->loading.hooks.count; i++)
        world->loading.hooks.items[i].call(world, world->loading.hooks.items[i].user);
    return status;
}

neap_status neap_world_load(neap_world *world, const char *path) {
    if (!api_is_idle(world) || !api_given(world, path, "path")) return NEAP_INVALID;
    return finish_load(world, file_load(world, path, NULL));
}

void neap_snapshot_free(neap_snapshot *snapshot) {
    if (!snapshot) return;
    memory outer = {.allocator = snapshot->memory.allocator};
    VECTOR_FREE(&snapshot->memory, &snapshot->body);
    memory_free(&outer, snapshot);
}

static neap_snapshot *make_snapshot(store *store) {
    memory outer;
    memory_init(&outer, store->memory.allocator, machine_memory());
    neap_snapshot *made = memory_alloc(&outer, sizeof *made);
    if (!made) return NULL;
    memory_init(&made->memory, outer.allocator, machine_memory());
    /* Growing to the size of the rows step by step would copy them several times over. */
    size_t size = 4096;
    VECTOR_EACH (table, &store->tables)
        for (uint32_t i = 0; i < (*table)->array_count; i++)
            size += (size_t)(*table)->strides[(*table)->arrays[i]] * (*table)->rows;
    if (VECTOR_RESERVE(&made->memory, &made->body, size + size / 16)) return made;
    neap_snapshot_free(made);
    return NULL;
}

neap_status neap_world_snapshot(neap_world *world, neap_snapshot **snapshot) {
    if (!api_is_idle(world) || !api_given(world, snapshot, "snapshot")) return NEAP_INVALID;
    neap_snapshot *into = *snapshot ? *snapshot : make_snapshot(world_store(world));
    if (!into) return api_status(world, FAIL_MEMORY(&world_store(world)->error));
    into->body.count = 0;
    const bool taken =
        capture_world(&(writer){.world = world, .memory = &into->memory, .body = &into->body});
    if (taken)
        *snapshot = into;
    else if (*snapshot)
        into->body.count = 0;
    else
        neap_snapshot_free(into);
    return api_status(world, taken);
}

size_t neap_snapshot_size(const neap_snapshot *snapshot) {
    return snapshot ? snapshot->body.count : 0;
}

neap_status neap_world_restore(neap_world *world, const neap_snapshot *snapshot) {
    if (!api_is_idle(world) || !api_given(world, snapshot, "snapshot")) return NEAP_INVALID;
    const bytes *body = &snapshot->body;
    if (!body->count)
        return api_status(world, FAIL(&world_store(world)->error,
                                      "this snapshot is empty, as taking it failed; take another"));
    return finish_load(
        world,
        load_body(world, (load_source){.body = body->items, .size = body->count, .trusted = true}));
}

neap_status neap_world_purge(neap_world *world) {
    return api_status(world, api_is_idle(world) && load_purge(world));
}

neap_status neap_world_on_load(neap_world *world, neap_load_hook *hook, void *user) {
    store *store = world_store(world);
    return api_status(
        world, api_is_idle(world) && (hook || FAIL(&store->error, "`hook` must not be NULL")) &&
                   (VECTOR_PUSH(&store->memory, &world->loading.hooks, (load_hook){hook, user}) ||
                    FAIL_MEMORY(&store->error)));
}

const char *neap_world_load_report(const neap_world *world) {
    return world->loading.report.items ? (const char *)world->loading.report.items : "";
}
