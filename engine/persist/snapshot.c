#include "persist/snapshot.h"

#include "os/machine.h"
#include "persist/capture.h"
#include "persist/file.h"

neap_snapshot *snapshot_new(store *store) {
    memory outer = store_memory_apart(store);
    neap_snapshot *made = memory_alloc(&outer, sizeof *made);
    if (!made) return FAIL_MEMORY_NULL(&store->error);
    made->memory = store_memory_apart(store);
    return made;
}

void snapshot_free(neap_snapshot *snapshot) {
    if (!snapshot) return;
    memory outer = {.allocator = snapshot->memory.allocator};
    VECTOR_FREE(&snapshot->memory, &snapshot->body);
    VECTOR_FREE(&snapshot->memory, &snapshot->packed);
    VECTOR_FREE(&snapshot->memory, &snapshot->outline.stretches);
    memory_free(&outer, snapshot);
}

/* Fresh memory costs a fault for each page, which for a large body is most of the work. */
bool snapshot_reserve(neap_snapshot *snapshot, size_t size) {
    if (!VECTOR_RESERVE(&snapshot->memory, &snapshot->body, size)) return false;
    machine_prefer_huge_pages(snapshot->body.items, snapshot->body.capacity);
    return true;
}

/* Growing to the size of the rows step by step would copy them several times over. */
static bool reserve_rows(store *store, neap_snapshot *snapshot) {
    size_t size = 4096;
    VECTOR_EACH (table, &store->tables)
        for (uint32_t i = 0; i < (*table)->array_count; i++)
            size += (size_t)(*table)->strides[(*table)->arrays[i]] * (*table)->rows;
    return snapshot_reserve(snapshot, size + size / 16) || FAIL_MEMORY(&store->error);
}

bool snapshot_take(neap_world *world, neap_snapshot *into, bool levels_stamps) {
    into->body.count = into->outline.stretches.count = 0;
    into->outline = (outline){.stretches = into->outline.stretches};
    const bool taken = (into->body.capacity || reserve_rows(world_store(world), into)) &&
                       capture_world(&(writer){.world = world,
                                               .memory = &into->memory,
                                               .body = &into->body,
                                               .outline = &into->outline,
                                               .levels_stamps = levels_stamps});
    if (!taken) into->body.count = 0;
    return taken;
}

bool snapshot_unpack(neap_world *world, const void *data, size_t size, size_t most,
                     neap_snapshot *into) {
    neap_error *error = &world_store(world)->error;
    into->max_size = snapshot_limit(most);
    into->failure = "can't restore the string";
    if (file_unpack(&into->memory, data, size, into->max_size, &into->body, error)) return true;
    into->body.count = 0;
    error_prefix(error, "%s: ", into->failure);
    return false;
}

bool snapshot_check(store *store, const neap_snapshot *snapshot) {
    return snapshot->body.count || snapshot->max_size ||
           FAIL(&store->error, "this snapshot is empty, as taking it failed; take another");
}

bool snapshot_restore(neap_world *world, const neap_snapshot *snapshot) {
    store *store = world_store(world);
    const load_source source = {.body = snapshot->body.items,
                                .size = snapshot->body.count,
                                .trusted = !snapshot->max_size,
                                .max_size = snapshot->max_size};
    if (snapshot_check(store, snapshot) && load_body(world, source)) return true;
    if (snapshot->failure && store->error.status != NEAP_FAILED)
        error_prefix(&store->error, "%s: ", snapshot->failure);
    return false;
}
