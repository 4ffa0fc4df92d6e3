/* neap.h: saves and snapshots. */
#include "api/api.h"

#include "persist/delta.h"
#include "persist/file.h"
#include "persist/purge.h"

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
    snapshot_free(snapshot);
}

neap_status neap_world_snapshot(neap_world *world, neap_snapshot **snapshot) {
    if (!api_is_idle(world) || !api_given(world, snapshot, "snapshot")) return NEAP_INVALID;
    neap_snapshot *into = *snapshot ? *snapshot : snapshot_new(world_store(world));
    const bool taken = into && snapshot_take(world, into, false);
    if (taken)
        *snapshot = into;
    else if (!*snapshot)
        snapshot_free(into);
    return api_status(world, taken);
}

size_t neap_snapshot_size(const neap_snapshot *snapshot) {
    return snapshot ? snapshot->body.count : 0;
}

neap_status neap_world_restore(neap_world *world, const neap_snapshot *snapshot) {
    if (!api_is_idle(world) || !api_given(world, snapshot, "snapshot")) return NEAP_INVALID;
    return finish_load(world, snapshot_restore(world, snapshot));
}

neap_status neap_snapshot_bytes(neap_snapshot *snapshot, const void **data, size_t *size) {
    if (!neap_snapshot_size(snapshot) || !data || !size) return NEAP_INVALID;
    if (!file_pack(&snapshot->memory, &snapshot->body, &snapshot->packed)) return NEAP_NO_MEMORY;
    *data = snapshot->packed.items;
    *size = snapshot->packed.count;
    return NEAP_OK;
}

typedef bool string_reader(neap_world *world, const void *data, size_t size, size_t most,
                           neap_snapshot *into);

static neap_status load_string(neap_world *world, string_reader *read, const void *data,
                               size_t size, size_t most) {
    if (!api_is_idle(world) || !api_given(world, data, "data")) return NEAP_INVALID;
    neap_snapshot *made = snapshot_new(world_store(world));
    const bool loaded =
        made && read(world, data, size, most, made) && snapshot_restore(world, made);
    snapshot_free(made);
    return finish_load(world, loaded);
}

neap_status neap_world_restore_bytes(neap_world *world, const void *data, size_t size,
                                     size_t max_size) {
    return load_string(world, snapshot_unpack, data, size, max_size);
}

neap_status neap_world_delta(neap_world *world, neap_snapshot *since, const void **data,
                             size_t *size) {
    if (!api_is_idle(world) || !api_given(world, since, "since") ||
        !api_given(world, data, "data") || !api_given(world, size, "size"))
        return NEAP_INVALID;
    if (!delta_write(world, since)) return api_status(world, false);
    *data = since->packed.items;
    *size = since->packed.count;
    return NEAP_OK;
}

neap_status neap_world_apply(neap_world *world, const void *data, size_t size, size_t max_size) {
    return load_string(world, delta_read, data, size, max_size);
}

neap_status neap_world_purge(neap_world *world) {
    return api_status(world, api_is_idle(world) && purge_all(world));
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
