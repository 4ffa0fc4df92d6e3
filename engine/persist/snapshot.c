#include "persist/snapshot.h"

#include "os/machine.h"
#include "persist/capture.h"
#include "persist/file.h"

#define CANT_RESTORE "can't restore the string: "

neap_snapshot *snapshot_new(store *store) {
    memory outer;
    memory_init(&outer, store->memory.allocator, machine_memory());
    neap_snapshot *made = memory_alloc(&outer, sizeof *made);
    if (!made) return FAIL_MEMORY_NULL(&store->error);
    memory_init(&made->memory, outer.allocator, outer.limit);
    return made;
}

void snapshot_free(neap_snapshot *snapshot) {
    if (!snapshot) return;
    memory outer = {.allocator = snapshot->memory.allocator};
    VECTOR_FREE(&snapshot->memory, &snapshot->body);
    VECTOR_FREE(&snapshot->memory, &snapshot->packed);
    memory_free(&outer, snapshot);
}

/* Growing to the size of the rows step by step would copy them several times over. */
static bool reserve_rows(store *store, neap_snapshot *snapshot) {
    size_t size = 4096;
    VECTOR_EACH (table, &store->tables)
        for (uint32_t i = 0; i < (*table)->array_count; i++)
            size += (size_t)(*table)->strides[(*table)->arrays[i]] * (*table)->rows;
    return VECTOR_RESERVE(&snapshot->memory, &snapshot->body, size + size / 16) ||
           FAIL_MEMORY(&store->error);
}

bool snapshot_take(neap_world *world, neap_snapshot *into) {
    into->body.count = 0;
    into->is_foreign = false;
    const bool taken =
        (into->body.capacity || reserve_rows(world_store(world), into)) &&
        capture_world(&(writer){.world = world, .memory = &into->memory, .body = &into->body});
    if (!taken) into->body.count = 0;
    return taken;
}

bool snapshot_unpack(neap_world *world, const void *data, size_t size, size_t most,
                     neap_snapshot *into) {
    neap_error *error = &world_store(world)->error;
    into->body.count = 0;
    into->is_foreign = true;
    if (file_unpack(&into->memory, data, size, most ? most : UNPACKED_LIMIT, &into->body, error))
        return true;
    into->body.count = 0;
    error_prefix(error, CANT_RESTORE);
    return false;
}

bool snapshot_restore(neap_world *world, const neap_snapshot *snapshot) {
    neap_error *error = &world_store(world)->error;
    const bytes *body = &snapshot->body;
    if (!body->count && !snapshot->is_foreign)
        return FAIL(error, "this snapshot is empty, as taking it failed; take another");
    const load_source source = {
        .body = body->items, .size = body->count, .trusted = !snapshot->is_foreign};
    if (load_body(world, source)) return true;
    if (snapshot->is_foreign && error->status != NEAP_FAILED) error_prefix(error, CANT_RESTORE);
    return false;
}
